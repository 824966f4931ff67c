"""Everything that a GRPO run carries from one step to the next."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import get_linear_schedule_with_warmup

from manymodes.config.schema import GrpoConfig
from manymodes.models.adapter import Adapter
from manymodes.rl.curriculum import Curriculum
from manymodes.rl.guards import TieStreak


@dataclass
class Best:
    step: int = 0
    accuracy: float | None = None
    adapter: Adapter = field(default_factory=Adapter)


class TrainingState:
    """Sampling seeds follow from the step number, so they need no saving."""

    def __init__(self, model: Any, config: GrpoConfig) -> None:
        self.global_step, self.max_steps = 0, config.steps  # TRL's names: reward functions may read them.
        self.best, self.ties, self.curriculum = Best(), TieStreak(), Curriculum()
        self.on_policy_until = 0
        self._prompts_per_step = config.prompts_per_step
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(
            self.parameters, config.learning_rate, weight_decay=config.weight_decay, fused=True
        )
        warmup = config.warmup_steps(config.steps)
        self.schedule = get_linear_schedule_with_warmup(self.optimizer, warmup, config.steps)

    def save(self, folder: Path) -> None:
        saved = {
            "step": self.global_step,
            "parameters": [parameter.detach() for parameter in self.parameters],
            "optimizer": self.optimizer.state_dict(),
            "schedule": self.schedule.state_dict(),
            "ties": asdict(self.ties),
            "curriculum": asdict(self.curriculum),
            "on_policy_until": self.on_policy_until,
            "best": [self.best.step, self.best.accuracy],
        }
        torch.save(saved, folder / "state.pt")
        if self.best.step:
            self.best.adapter.save(folder / "best")

    def load(self, folder: Path) -> None:
        device = self.parameters[0].device
        saved = torch.load(folder / "state.pt", map_location=device, weights_only=True)
        for parameter, value in zip(self.parameters, saved["parameters"], strict=True):
            parameter.data.copy_(value)
        self.optimizer.load_state_dict(saved["optimizer"])
        self.schedule.load_state_dict(saved["schedule"])
        self.global_step, self.ties, self.best = (
            saved["step"],
            TieStreak(**saved["ties"]),
            Best(*saved["best"]),
        )
        self.on_policy_until = saved.get("on_policy_until", 0)
        format_1_curriculum = {"position": self.global_step * self._prompts_per_step}
        self.curriculum = Curriculum(**saved.get("curriculum", format_1_curriculum))
        if self.best.step:
            self.best.adapter = Adapter.load(folder / "best", device)
