"""How far ahead to sample. A policy that moves fast learns little from old rollouts."""

from dataclasses import dataclass

MOST_CLIPPED = 0.03
RETREAT, ADVANCE = 0.7, 0.1


@dataclass
class Lookahead:
    steps: float
    """Groups are drawn for this many steps at a time, rounded down."""
    rounding: float = 0.0
    """The share of tokens that was clipped in the latest fresh step, which no staleness explains."""

    def observe(self, metrics: dict[str, float], most_steps: int) -> None:
        if not metrics["trained_tokens"]:
            return
        if not metrics["staleness"]:
            self.rounding = metrics["clipped"]
        outran = metrics["clipped"] - self.rounding > MOST_CLIPPED
        self.steps = max(1, self.steps * RETREAT) if outran else min(most_steps, self.steps + ADVANCE)
