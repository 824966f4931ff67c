"""Intervals and paired tests, all at the 95% level."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import Any

import numpy as np
from scipy import special, stats

from manymodes.errors import InputError
from manymodes.records import Trajectory

Z = float(special.ndtri(0.975))


def accuracy_interval(correct: float, total: int) -> list[float]:
    """Wilson's score interval. `correct` may be a mean over seeds."""
    centre = (correct + Z**2 / 2) / (total + Z**2)
    margin = Z * sqrt(correct * (total - correct) / total + Z**2 / 4) / (total + Z**2)
    return [max(0.0, centre - margin), min(1.0, centre + margin)]


def over_seeds(results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The mean of evaluations on the same problems."""
    means = {
        name: fmean(each[name] for each in results)
        for name in ("accuracy", "unparsed", "truncated", "mean_tokens")
    }
    count = results[0]["n"]
    low, high = accuracy_interval(means["accuracy"] * count, count)
    spread = stdev(each["accuracy"] for each in results) if len(results) > 1 else None
    return {"n": count, **means, "accuracy_low": low, "accuracy_high": high, "sd_over_seeds": spread}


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


def compare_over_seeds(
    before: Sequence[Sequence[Trajectory]], after: Sequence[Sequence[Trajectory]]
) -> dict[str, Any]:
    """Welch's t-test, with the variance over the shared problems and that over each side's seeds."""
    sides = [
        np.array([[each.correct for each in sorted(seed, key=lambda t: t.problem_id)] for seed in side])
        for side in (before, after)
    ]
    if all((side == side[0]).all() for side in sides):
        return compare(before[0], after[0])
    changes = sides[1].mean(0) - sides[0].mean(0)
    samples = [sample for sample in (changes, *(side.mean(1) for side in sides)) if len(sample) > 1]
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples]) + 1e-12
    freedom = variances.sum() ** 2 / (variances**2 / [len(sample) - 1 for sample in samples]).sum()
    difference, error = float(changes.mean()), sqrt(variances.sum())
    margin = float(stats.t.ppf(0.975, freedom)) * error
    return {
        "difference": difference,
        "interval": [max(-1.0, difference - margin), min(1.0, difference + margin)],
        "p_value": float(2 * stats.t.sf(abs(difference) / error, freedom)),
    }


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them is at most the level."""
    corrected, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        corrected[index] = floor = max(floor, min(1.0, p_values[index] * (len(p_values) - rank)))
    return corrected


def _paired(pairs: Sequence[tuple[Trajectory, Trajectory]]) -> dict[str, Any]:
    fixed = sum(after.correct and not before.correct for before, after in pairs)
    broken = sum(before.correct and not after.correct for before, after in pairs)
    # Agresti and Min's interval: Wald's, with half a problem added to each cell of the 2x2 table.
    total = len(pairs) + 2
    centre = (fixed - broken) / total
    margin = Z * sqrt(fixed + broken + 1 - total * centre**2) / total
    return {
        "n": len(pairs),
        "fixed": fixed,
        "broken": broken,
        "difference": (fixed - broken) / len(pairs),
        "interval": [max(-1.0, centre - margin), min(1.0, centre + margin)],
        # McNemar's exact test.
        "p_value": float(stats.binomtest(fixed, fixed + broken).pvalue) if fixed + broken else 1.0,
    }
