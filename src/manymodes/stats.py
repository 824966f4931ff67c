"""Rates, intervals and paired tests, all at the 95% level."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import sqrt
from statistics import fmean, stdev
from textwrap import shorten
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from manymodes.errors import InputError
from manymodes.records import Problem, Trajectory

FALSE_ALARM_RATE = 0.05
_UPPER_QUANTILE = 1 - FALSE_ALARM_RATE / 2
Z = float(special.ndtri(_UPPER_QUANTILE))
ROUNDING = 1e-20
COLLAPSED, FEWEST_FOR_COLLAPSE = 0.9, 20


def accuracy_interval(correct: float, total: float) -> list[float]:
    """Wilson's score interval. `correct` may be a mean over seeds."""
    centre = (correct + Z**2 / 2) / (total + Z**2)
    margin = Z * sqrt(correct * (total - correct) / total + Z**2 / 4) / (total + Z**2)
    return [max(0.0, centre - margin), min(1.0, centre + margin)]


def outcome_rates(trajectories: Sequence[Trajectory]) -> dict[str, Any]:
    """Accuracy, with what is needed to interpret it."""
    return {
        "accuracy": fmean(each.correct for each in trajectories),
        "unparsed": fmean(each.unparsed for each in trajectories),
        "truncated": fmean(not each.finished for each in trajectories),
        "grader_errors": fmean(each.grader_error is not None for each in trajectories),
        "mean_tokens": fmean(each.length for each in trajectories),
    }


def collapse(problems: Sequence[Problem], answers: Sequence[Trajectory]) -> str | None:
    """Says so if nearly all problems get one reply or one answer, although their golds differ."""
    if len(answers) < FEWEST_FOR_COLLAPSE:
        return None
    golds = Counter(problem.answer for problem in problems).most_common(1)[0][1]
    for part, values in (("reply", [t.text for t in answers]), ("answer", [t.answer for t in answers])):
        value, count = Counter(values).most_common(1)[0]
        if value is not None and count >= max(COLLAPSED * len(answers), golds + len(answers) / 4):
            return f"{count / len(answers):.0%} of the problems get the {part} {shorten(value, 40)!r}"
    return None


def accuracy_evidence(answers: Sequence[Trajectory]) -> dict[str, Any]:
    """`n` and the `interval`. Variants of one problem count for less, as their `effective_n`."""
    correct, count = np.array([each.correct for each in answers], float), len(answers)
    if not any(each.variant_of for each in answers):
        return {"n": count, "interval": accuracy_interval(float(correct.sum()), count)}
    # Korn and Graubard's effective sample size.
    variance, problems = _variance_of_mean(correct, answers)
    effective = min(count, correct.var() / variance) if variance > ROUNDING else problems
    effective = float(max(1, effective * (Z / stats.t.ppf(_UPPER_QUANTILE, max(1, problems - 1))) ** 2))
    interval = accuracy_interval(float(correct.mean()) * effective, effective)
    return {"n": count, "interval": interval, "distinct": problems, "effective_n": effective}


def over_seeds(results: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The mean of evaluations on the same problems."""
    means = {
        name: fmean(each[name] for each in results)
        for name in ("accuracy", "unparsed", "truncated", "mean_tokens")
    }
    count = results[0]["n"]
    effective = fmean(each.get("effective_n", count) for each in results)
    low, high = accuracy_interval(means["accuracy"] * effective, effective)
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
    # A lone seed is taken to vary as those of the other side do.
    lone = min(map(len, sides)) == 1
    spreads = [
        (side.mean(1).var(ddof=1) * (1 / len(side) + lone), len(side)) for side in sides if len(side) > 1
    ]
    over_problems = _variance_of_mean(changes, sorted(before[0], key=lambda each: each.problem_id))
    test = _t_test(float(changes.mean()), [over_problems, *spreads])
    # The t-test is too bold where few problems change.
    exact = _sign_flip_test(np.rint(changes * len(before) * len(after)).astype(int))
    return test | {"p_value": max(test["p_value"], exact)}


def _paired(pairs: Sequence[tuple[Trajectory, Trajectory]]) -> dict[str, Any]:
    fixed = sum(after.correct and not before.correct for before, after in pairs)
    broken = sum(before.correct and not after.correct for before, after in pairs)
    # Agresti and Min's interval: Wald's, with half a problem added to each cell of the 2x2 table.
    total = len(pairs) + 2
    centre = (fixed - broken) / total
    margin = Z * sqrt(fixed + broken + 1 - total * centre**2) / total
    independent: dict[str, Any] = {
        "n": len(pairs),
        "fixed": fixed,
        "broken": broken,
        "difference": (fixed - broken) / len(pairs),
        "interval": [max(-1.0, centre - margin), min(1.0, centre + margin)],
        # McNemar's exact test.
        "p_value": float(stats.binomtest(fixed, fixed + broken).pvalue) if fixed + broken else 1.0,
    }
    if not any(before.variant_of for before, _ in pairs):
        return independent
    changes = np.array([after.correct - before.correct for before, after in pairs], float)
    clustered = _t_test(float(changes.mean()), [_variance_of_mean(changes, [before for before, _ in pairs])])
    # Few problems can agree by chance, so the more cautious of the two answers stands.
    ends = [*independent["interval"], *clustered["interval"]]
    return independent | {
        "interval": [min(ends), max(ends)],
        "p_value": max(independent["p_value"], clustered["p_value"]),
    }


def _sign_flip_test(changes: NDArray[np.int64]) -> float:
    """The exact p-value if each change is as likely as its opposite. For ones, it is McNemar's."""
    chances = np.ones(1)
    for size in np.abs(changes[changes != 0]):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    gain = changes[changes > 0].sum()
    return float(min(1, 2 * chances[: gain + 1].sum(), 2 * chances[gain:].sum()))


def _variance_of_mean(values: NDArray[np.float64], answers: Sequence[Trajectory]) -> tuple[float, int]:
    """With the variants of a problem as one draw. Also gives the number of draws."""
    _, problems = np.unique([each.variant_of or each.problem_id for each in answers], return_inverse=True)
    sums = np.bincount(problems, values - values.mean())
    return float((sums**2).sum() * len(sums) / max(1, len(sums) - 1) / len(values) ** 2), len(sums)


def _t_test(difference: float, sources: Sequence[tuple[float, int]]) -> dict[str, Any]:
    """Each source of error is a variance and the number of draws that it was estimated from."""
    variances, draws = np.array(sources).T + 1e-12
    freedom = variances.sum() ** 2 / (variances**2 / (draws - 1).clip(1)).sum()
    error = sqrt(variances.sum())
    margin = float(stats.t.ppf(_UPPER_QUANTILE, freedom)) * error
    return {
        "difference": difference,
        "interval": [max(-1.0, difference - margin), min(1.0, difference + margin)],
        "p_value": float(2 * stats.t.sf(abs(difference) / error, freedom)),
    }
