"""Checks for the ways in which GRPO goes on running while it learns nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite

import torch

from manymodes.config.schema import GrpoConfig
from manymodes.errors import TrainingError
from manymodes.models.scoring import Scorer
from manymodes.records import Example, RolloutGroup, Trajectory

ADVICE = {
    "right": "the problems are too easy for this model; use harder ones",
    "wrong": "the problems are too hard for this model; start from SFT or use easier ones",
    "unparsed": "the completions hold no single final answer; check the prompt, or start from SFT",
    "cut off": "the completions hit the token limit; raise max_new_tokens",
}
# Rounding alone leaves a sampler about as far from older weights as from the current ones.
STALE_RATIO, STALE_MARGIN = 1.5, 0.002


@dataclass
class TieStreak:
    """The unbroken run of tied groups that ends at the present step."""

    groups: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)
    ever_untied: bool = False

    def observe(self, groups: Sequence[RolloutGroup]) -> None:
        if all(group.tied for group in groups):
            self.groups += len(groups)
            latest = Counter(_outcome(trajectory) for group in groups for trajectory in group.trajectories)
            self.outcomes = dict(Counter(self.outcomes) + latest)
        else:
            self.groups, self.outcomes, self.ever_untied = 0, {}, True

    @property
    def mastered(self) -> bool:
        """Training worked, and has left nothing to learn from."""
        return self.ever_untied and self._commonest == "right"

    def diagnosis(self) -> str:
        total = sum(self.outcomes.values())
        shares = ", ".join(
            f"{count / total:.0%} {name}" for name, count in Counter(self.outcomes).most_common()
        )
        return (
            f"{self.groups} groups in a row tied, which gives no gradient. "
            f"Their rollouts were {shares}: {ADVICE[self._commonest]}"
        )

    @property
    def _commonest(self) -> str:
        return max(self.outcomes, key=self.outcomes.__getitem__)


def _outcome(trajectory: Trajectory) -> str:
    if trajectory.correct:
        return "right"
    return "unparsed" if trajectory.unparsed else "wrong" if trajectory.finished else "cut off"


def check_step(metrics: dict[str, float], config: GrpoConfig) -> None:
    if not (isfinite(metrics["loss"]) and isfinite(metrics["grad_norm"])):
        raise TrainingError("grpo: the loss or its gradient is not finite; lower grpo.learning_rate")
    if metrics["logprob_gap"] > config.max_logprob_gap:
        raise TrainingError(
            f"grpo: sampler and trainer disagree by {metrics['logprob_gap']:.3f} nats a token, above "
            f"grpo.max_logprob_gap={config.max_logprob_gap}. The sampler is not running the trained weights"
        )


def check_freshness(groups: Sequence[RolloutGroup], policy: Scorer, earlier_policy: Scorer) -> None:
    """Stop if the rollouts fit an earlier policy better than the current one, however small both gaps are."""
    examples = [Example(g.prompt.token_ids, c.token_ids) for g in groups for c in g.completions]
    sampled = torch.tensor([value for g in groups for c in g.completions for value in c.logprobs])
    now, before = (
        (torch.cat(scorer.logprobs(examples)).cpu() - sampled).abs().mean().item()
        for scorer in (policy, earlier_policy)
    )
    if now > STALE_RATIO * before + STALE_MARGIN:
        raise TrainingError(
            f"grpo: the sampler is running stale weights. Its log-probabilities are {now:.4f} nats a token "
            f"from the trainer's, but only {before:.4f} from those of an earlier policy"
        )
