"""Checks for the ways in which GRPO goes on running while it learns nothing."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import isfinite

import torch

from manymodes.config.schema import GrpoConfig
from manymodes.errors import TrainingError
from manymodes.models.adapter import Adapter
from manymodes.models.policy import Policy
from manymodes.records import RolloutGroup
from manymodes.runtime.distributed import gather, own_share

ADVICE = {
    "right": "the problems are too easy for this model; use harder ones",
    "wrong": "the problems are too hard for this model; start from SFT or use easier ones",
    "unparsed": "the completions hold no single final answer; check the prompt, or start from SFT",
    "cut off": "the completions hit the token limit; raise max_new_tokens",
}
MOST_CLIPPED = 0.03
FRESHNESS_INTERVAL, FRESHNESS_TOKENS = 20, 256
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


def outran_its_rollouts(steps: Sequence[dict[str, float]]) -> bool:
    """Whether so much of a batch's stale rollouts was clipped that sampling ahead holds learning back."""
    stale = [step for step in steps if step["staleness"]]
    clipped = sum(step["clipped"] * step["trained_tokens"] for step in stale)
    return clipped > MOST_CLIPPED * sum(step["trained_tokens"] for step in stale)


class FreshnessGuard:
    """Catches a sampler whose rollouts fit an earlier policy better than the one it was last given."""

    def __init__(self, policy_for: Callable[[Adapter], Policy]) -> None:
        self._policy_for = policy_for
        self._earlier = Adapter()
        self._strikes = self._due = 0

    def observe(self, step: int, groups: Sequence[RolloutGroup], current: Adapter) -> None:
        if step < self._due:
            return
        # Each process has its own sampler, and checks what that one sampled.
        mine, policies = own_share(groups), [self._policy_for(each) for each in (current, self._earlier)]
        gaps = gather([_gaps(mine, policies)] if mine else [])
        now, before = max(gaps, key=lambda pair: pair[0] - STALE_RATIO * pair[1])
        if now <= STALE_RATIO * before + STALE_MARGIN[policies[0].model.dtype]:
            self._earlier, self._strikes, self._due = current, 0, step + FRESHNESS_INTERVAL
            return
        self._strikes += 1
        if self._strikes == STALE_STRIKES:
            raise GuardError(
                f"grpo: the sampler is running stale weights. Its log-probabilities are {now:.4f} nats a "
                f"token from the current policy's, but only {before:.4f} from those of an earlier one"
            )


def _gaps(groups: Sequence[RolloutGroup], policies: Sequence[Policy]) -> list[float]:
    """For each policy, its mean distance from the log-probabilities of the first few rollouts."""
    rollouts = [each for group in groups for each in zip(group.examples, group.completions, strict=True)]
    tokens = list(accumulate(each.length for _, each in rollouts))
    del rollouts[bisect_left(tokens, FRESHNESS_TOKENS) + 1 :]
    examples = [example for example, _ in rollouts]
    sampled = torch.tensor([value for _, each in rollouts for value in each.logprobs])
    return [(torch.cat(each.logprobs(examples)).cpu() - sampled).abs().mean().item() for each in policies]
