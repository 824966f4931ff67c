"""How much better each rollout, and each mode, did than the rest of its group."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean, stdev
from typing import NamedTuple

from manymodes.config.schema import GrpoConfig
from manymodes.records import RolloutGroup

STD_FLOOR = 1e-4


class Advantages(NamedTuple):
    rollouts: list[float]
    modes: dict[tuple[int, ...], float]
    """By opening. They are zero where a group has only one."""


def advantages_of(groups: Sequence[RolloutGroup], config: GrpoConfig) -> list[Advantages]:
    """A tied group's are exactly zero."""

    def spread(pool: Sequence[RolloutGroup]) -> float:
        return stdev(reward for group in pool for reward in group.rewards) + STD_FLOOR

    if config.scale_rewards == "group":
        return [_advantages(group, spread([group])) for group in groups]
    scale = spread(groups) if groups and config.scale_rewards == "batch" else 1.0
    return [_advantages(group, scale) for group in groups]


def _advantages(group: RolloutGroup, scale: float) -> Advantages:
    """A rollout is set against those of its own mode, and a mode against the worst.

    Pushing a mode down instead would let its chance leak to replies that announce none.
    """
    rollouts = list(zip(group.completions, group.rewards, strict=True))
    by_mode = defaultdict(list)
    for completion, reward in rollouts:
        by_mode[completion.opening].append(reward)
    means = {opening: mean(own) for opening, own in by_mode.items()}
    # A mean that includes a rollout's own reward shrinks its advantage. This leaves what a whole group would.
    size, each_mode = len(rollouts), len(rollouts) // len(by_mode)
    shrinkage = 1 - 1 / size
    unshrunk = shrinkage / (1 - 1 / each_mode) if each_mode > 1 else 0.0
    return Advantages(
        [(reward - means[each.opening]) * unshrunk / scale for each, reward in rollouts],
        {opening: (own - min(means.values())) * shrinkage / scale for opening, own in means.items()},
    )
