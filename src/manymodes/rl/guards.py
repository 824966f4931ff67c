"""Checks for the ways in which GRPO goes on running while it learns nothing."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import isfinite

import torch

from manymodes.config.schema import GrpoConfig
from manymodes.errors import TrainingError
from manymodes.models.adapter import Adapter
from manymodes.models.policy import Policy
from manymodes.records import RolloutGroup
from manymodes.runtime.distributed import gather

ADVICE = {
    "right": "the problems are too easy for this model; use harder ones",
    "wrong": "the problems are too hard for this model; start from SFT or use easier ones",
    "unparsed": "the completions hold no single final answer; check the prompt, or start from SFT",
    "cut off": "the completions hit the token limit; raise max_new_tokens",
}
FRESHNESS_INTERVAL = 20
# Rounding can favour the earlier policy by chance, but not clearly and several times in a row.
STALE_RATIO, STALE_STRIKES = 1.5, 3
STALE_MARGIN = {torch.float32: 0.001, torch.bfloat16: 0.01}


class GuardError(TrainingError):
    """Training cannot go on, but its best checkpoint so far is sound."""


@dataclass
class TieStreak:
    """The unbroken run of tied groups that ends at the present step."""

    groups: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)
    ever_untied: bool = False

    def observe(self, groups: Sequence[RolloutGroup]) -> None:
        if all(group.tied for group in groups):
            self.groups += len(groups)
            latest: Counter[str] = Counter(each.outcome for group in groups for each in group.trajectories)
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


def check_step(metrics: dict[str, float], config: GrpoConfig) -> None:
    if not (isfinite(metrics["loss"]) and isfinite(metrics["grad_norm"])):
        raise GuardError("grpo: the loss or its gradient is not finite; lower grpo.learning_rate")
    # Stale rollouts differ from the policy by its own progress as well.
    if not metrics["staleness"] and metrics["logprob_gap"] > config.max_logprob_gap:
        raise GuardError(
            f"grpo: sampler and trainer disagree by {metrics['logprob_gap']:.3f} nats a token, above "
            f"grpo.max_logprob_gap={config.max_logprob_gap}. The sampler is not running the trained weights"
        )


class FreshnessGuard:
    """Catches a sampler whose rollouts fit an earlier policy better than the one it was last given."""

    def __init__(
        self, policy_for: Callable[[Adapter], Policy], sample: Callable[[str], RolloutGroup]
    ) -> None:
        """`sample` gives a few short rollouts from this process's sampler, with a purpose's randomness."""
        self._policy_for, self._sample = policy_for, sample
        self._earlier, self._due = Adapter(), 0

    def observe(self, step: int, current: Adapter) -> None:
        if step < self._due:
            return
        policies = [self._policy_for(each) for each in (current, self._earlier)]
        for strike in range(STALE_STRIKES):
            group = self._sample(f"freshness {step} {strike}")
            gaps = gather([[_gap(group, policy) for policy in policies]])
            now, before = max(gaps, key=lambda pair: pair[0] - STALE_RATIO * pair[1])
            if now <= STALE_RATIO * before + STALE_MARGIN[policies[0].model.dtype]:
                self._earlier, self._due = current, step + FRESHNESS_INTERVAL
                return
        raise GuardError(
            f"grpo: the sampler is running stale weights. Its log-probabilities are {now:.4f} nats a "
            f"token from the current policy's, but only {before:.4f} from those of an earlier one"
        )


def _gap(group: RolloutGroup, policy: Policy) -> float:
    sampled = torch.tensor([value for each in group.completions for value in each.logprobs])
    return (torch.cat(policy.logprobs(group.examples)).cpu() - sampled).abs().mean().item()
