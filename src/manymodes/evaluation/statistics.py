"""Intervals and paired tests, all at the 95% level."""

from collections.abc import Sequence
from math import sqrt
from typing import Any

from scipy import stats

from manymodes.errors import InputError
from manymodes.records import Trajectory


def accuracy_interval(correct: int, total: int) -> list[float]:
    """Wilson's score interval."""
    return [float(end) for end in stats.binomtest(correct, total).proportion_ci(method="wilson")]


def compare(before: Sequence[Trajectory], after: Sequence[Trajectory]) -> dict[str, Any]:
    """The change in accuracy on the same problems, and again on those that both models answered.

    The second shows whether a gain is more than learning to state an answer.
    """
    later = {trajectory.problem_id: trajectory for trajectory in after}
    if sorted(later) != sorted(trajectory.problem_id for trajectory in before) or len(later) != len(after):
        raise InputError("a paired comparison needs one result for each of the same problems on both sides")
    pairs = [(trajectory, later[trajectory.problem_id]) for trajectory in before]
    answered = [pair for pair in pairs if all(trajectory.answer is not None for trajectory in pair)]
    return _paired(pairs) | {"both_answered": _paired(answered) if answered else None}


def _paired(pairs: Sequence[tuple[Trajectory, Trajectory]]) -> dict[str, Any]:
    fixed = sum(after.correct and not before.correct for before, after in pairs)
    broken = sum(before.correct and not after.correct for before, after in pairs)
    # Agresti and Min's interval: Wald's, with half a problem added to each cell of the 2x2 table.
    total = len(pairs) + 2
    centre = (fixed - broken) / total
    margin = float(stats.norm.ppf(0.975)) * sqrt(fixed + broken + 1 - total * centre**2) / total
    return {
        "n": len(pairs),
        "fixed": fixed,
        "broken": broken,
        "difference": (fixed - broken) / len(pairs),
        "interval": [max(-1.0, centre - margin), min(1.0, centre + margin)],
        # McNemar's exact test.
        "p_value": float(stats.binomtest(fixed, fixed + broken).pvalue) if fixed + broken else 1.0,
    }
