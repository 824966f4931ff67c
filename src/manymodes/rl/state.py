"""Everything that a GRPO run carries from one step to the next."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only
from transformers import get_linear_schedule_with_warmup

from manymodes.config.schema import GrpoConfig
from manymodes.models.adapter import Adapter
from manymodes.rl.curriculum import Curriculum
from manymodes.rl.guards import TieStreak
from manymodes.rl.lookahead import Lookahead
from manymodes.store.migration import upgraded_curriculum


@dataclass
class Best:
    step: int = 0
    accuracy: float | None = None
    adapter: Adapter = field(default_factory=Adapter)


@dataclass(frozen=True)
class Snapshot:
    """A copy of the state, which later steps cannot change."""

    step: int
    values: dict[str, Any]
    best: Best

    def save(self, folder: Path) -> None:
        torch.save(self.values, folder / "state.pt")
        if self.best.step:
            self.best.adapter.save(folder / "best")


class TrainingState:
    """Sampling seeds and the learning rate follow from the step number, so they need no saving."""

    def __init__(self, parameters: list[torch.Tensor], config: GrpoConfig, curriculum: Curriculum) -> None:
        self.global_step, self.max_steps = 0, config.steps  # TRL's names: reward functions may read them.
        self.best, self.ties, self.curriculum = Best(), TieStreak(), curriculum
        self.lookahead = Lookahead(config.steps_per_generation)
        self._config, self.parameters = config, parameters
        self.optimizer = torch.optim.AdamW(
            self.parameters, config.learning_rate, weight_decay=config.weight_decay, fused=True
        )
        self.schedule = self._schedule()

    def snapshot(self) -> Snapshot:
        values = {
            "step": self.global_step,
            "parameters": self.parameters,
            "optimizer": self.optimizer.state_dict(),
            "ties": asdict(self.ties),
            "curriculum": self.curriculum.state_dict(),
            "lookahead": asdict(self.lookahead),
            "best": [self.best.step, self.best.accuracy],
        }
        copied = tree_map_only(torch.Tensor, lambda tensor: tensor.detach().to("cpu", copy=True), values)
        return Snapshot(self.global_step, copied, self.best)

    def load(self, folder: Path) -> None:
        device = self.parameters[0].device
        saved = torch.load(folder / "state.pt", map_location=device, weights_only=True)
        for parameter, value in zip(self.parameters, saved["parameters"], strict=True):
            parameter.data.copy_(value)
        self.optimizer.load_state_dict(saved["optimizer"])
        self.global_step, self.ties, self.best = (
            saved["step"],
            TieStreak(**saved["ties"]),
            Best(*saved["best"]),
        )
        self.schedule = self._schedule()
        self.lookahead = replace(self.lookahead, **saved.get("lookahead", {}))  # Format 2 has none.
        self.curriculum.load_state_dict(upgraded_curriculum(saved["curriculum"]))
        if self.best.step:
            self.best.adapter = Adapter.load(folder / "best", device)

    def _schedule(self) -> Any:
        warmup = self._config.warmup_steps(self.max_steps)
        return get_linear_schedule_with_warmup(self.optimizer, warmup, self.max_steps, self.global_step - 1)
