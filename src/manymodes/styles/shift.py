"""A model's mix of styles over many problems, and whether two mixes differ by more than chance.

Every problem counts once, however long its answer, and problems are what is resampled.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import jensenshannon
from scipy.stats import bootstrap

from manymodes.records import STYLES, Labels, Step, Trajectory
from manymodes.stats import FALSE_ALARM_RATE, accuracy_interval
from manymodes.store.answers import read_steps, read_trajectories, validation_files
from manymodes.styles.steps import reasoning_steps, shares

Matrix = NDArray[np.float64]

RESAMPLES, THINNINGS = 2000, 8
FEWEST_TO_RESAMPLE = 10
"""With fewer problems, an interval is the whole range."""


@dataclass(frozen=True)
class Answer:
    reasoning: list[Labels]
    steps: int
    unreadable: int
    correct: bool

    @classmethod
    def of(cls, trajectory: Trajectory, steps: Sequence[Step]) -> Self:
        unreadable = sum(step.styles is None for step in steps)
        return cls(reasoning_steps(trajectory.text, steps), len(steps), unreadable, trajectory.correct)

    @property
    def styles(self) -> set[str]:
        return {style for styles in self.reasoning for style in styles}


def styled_answers(trajectories: Sequence[Trajectory], steps_file: Path) -> dict[str, Answer]:
    steps = read_steps(steps_file)
    return {each.problem_id: Answer.of(each, steps[each.problem_id]) for each in trajectories}


def mean_shares(answers: Sequence[Answer]) -> dict[str, float]:
    """Over the answers that reason; empty if none does."""
    reasoned = [answer.reasoning for answer in answers if answer.reasoning]
    return _by_style(_mixes(reasoned).mean(0)) if reasoned else {}


def profile(answers: Sequence[Answer]) -> dict[str, Any]:
    reasoned = [answer.reasoning for answer in answers if answer.reasoning]
    varieties = [_variety(answer.reasoning) for answer in answers if len(answer.reasoning) > 1]
    return {
        "n": len(answers),
        "reasoned": len(reasoned),
        "steps": sum(answer.steps for answer in answers),
        "reasoning_steps": sum(len(answer.reasoning) for answer in answers),
        "unreadable_steps": sum(answer.unreadable for answer in answers),
        **_mean_mix(_mixes(reasoned)),
        "styles_per_trajectory": fmean(len(answer.styles) for answer in answers),
        "variety": fmean(varieties) if varieties else None,
        "accuracy_by_style": _accuracy_by_style(answers),
        "transitions": _transitions(answers),
    }


def shift(before: Mapping[str, Answer], after: Mapping[str, Answer]) -> dict[str, Any] | None:
    """The mixes and their change, on the problems where both answers reason; None if there are none."""
    pairs = [(before[id_].reasoning, after[id_].reasoning) for id_ in sorted(before)]
    pairs = [pair for pair in pairs if all(pair)]
    if not pairs:
        return None
    earlier, later = (_mixes(side) for side in zip(*pairs, strict=True))
    changes = later - earlier
    change, centre = changes.mean(0), (earlier + later).mean(0) / 2
    picker = Random(0)
    swapped = np.concatenate(
        [_swapped(_thinned(pairs, picker.sample), RESAMPLES // THINNINGS, n) for n in range(THINNINGS)]
    )
    overall = _adjusted_p_values(change, swapped)
    # A longer middle dilutes the styles that open and close an answer, so a shift must also show without it.
    at_ends = _thinned(pairs, _ends)
    matched = _adjusted_p_values(at_ends.mean(0), _swapped(at_ends, RESAMPLES, THINNINGS))
    p_values = np.maximum(overall, np.where(at_ends.mean(0) * change > 0, matched, 1))
    return {
        "n": len(pairs),
        "before": _mean_mix(earlier),
        "after": _mean_mix(later),
        "changes": _by_style(change),
        "intervals": _by_style(_bootstrap_intervals(changes, lowest=-1)),
        "p_values": _by_style(p_values),
        "shifted": _styles_where(p_values <= FALSE_ALARM_RATE),
        "with_length": _styles_where((overall <= FALSE_ALARM_RATE) & (p_values > FALSE_ALARM_RATE)),
        "js_distance": float(_distances(centre, change[None])[0]),
        "js_by_chance": float(np.quantile(_distances(centre, swapped), 1 - FALSE_ALARM_RATE)),
    }


def drift(answers: Mapping[int, Mapping[str, Answer]]) -> dict[str, Any]:
    """The mix at each step, and its shift from first to last, on the problems that reason at every step."""
    first, last = answers[min(answers)], answers[max(answers)]
    steady = [id_ for id_ in sorted(first) if all(own[id_].reasoning for own in answers.values())]
    points = [
        {"step": step, **_mean_mix(_mixes([own[id_].reasoning for id_ in steady]))}
        for step, own in answers.items()
        if steady
    ]
    overall = shift({id_: first[id_] for id_ in steady}, last)
    return {"n": len(first), "reasoned": len(steady), "points": points, "shift": overall}


def _mean_mix(mixes: Matrix) -> dict[str, Any]:
    if not len(mixes):
        return {"shares": {}, "intervals": {}}
    return {"shares": _by_style(mixes.mean(0)), "intervals": _by_style(_bootstrap_intervals(mixes, lowest=0))}


def _thinned(
    pairs: Sequence[tuple[list[Labels], list[Labels]]], keep: Callable[[list[Labels], int], list[Labels]]
) -> Matrix:
    """Each problem's change when the longer answer keeps only as many steps as the shorter has."""
    thinned = [[keep(side, min(map(len, pair))) for side in pair] for pair in pairs]
    earlier, later = (_mixes(side) for side in zip(*thinned, strict=True))
    return later - earlier


def _ends(steps: list[Labels], count: int) -> list[Labels]:
    return steps[: count - count // 2] + steps[len(steps) - count // 2 :]


def _swapped(changes: Matrix, count: int, seed: int) -> Matrix:
    """If the mix is unchanged, two answers of equal length to one problem could as well be swapped."""
    random = np.random.default_rng(seed)
    return np.array(
        [(random.integers(2, size=len(changes)) * 2.0 - 1) @ changes for _ in range(count)]
    ) / len(changes)


def _adjusted_p_values(change: Matrix, swapped: Matrix) -> Matrix:
    """Each style against the largest standardised change of any style, which corrects for testing seven."""
    spread = swapped.std(0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9)
    largest = np.abs(swapped * scale).max(1)
    as_large = largest[:, None] >= np.abs(change * scale) - 1e-12
    return (as_large.sum(0) + 1) / (len(largest) + 1)


def _distances(centre: Matrix, changes: Matrix) -> Matrix:
    earlier, later = ((centre + sign * changes / 2).clip(0) for sign in (-1, 1))
    with np.errstate(invalid="ignore"):  # Rounding can put the square of a zero distance below zero.
        return np.nan_to_num(jensenshannon(earlier, later, base=2, axis=1))


def _bootstrap_intervals(rows: Matrix, lowest: int) -> Matrix:
    if len(rows) < FEWEST_TO_RESAMPLE:
        return np.array([[lowest, 1.0]] * len(STYLES))
    found = bootstrap((rows,), np.mean, n_resamples=RESAMPLES, batch=100, method="percentile", random_state=0)
    return np.array(found.confidence_interval).T


def _mixes(answers: Sequence[Sequence[Labels]]) -> Matrix:
    return np.array([[mix[style] for style in STYLES] for mix in map(shares, answers)])


def _variety(reasoning: Sequence[Labels]) -> float:
    """The chance that two of the steps differ in main style. It does not grow with length."""
    mains, count = [styles[0] for styles in reasoning], len(reasoning)
    return 1 - sum(mains.count(style) * (mains.count(style) - 1) for style in STYLES) / (count * (count - 1))


def _accuracy_by_style(answers: Sequence[Answer]) -> dict[str, Any]:
    marks = {style: [answer.correct for answer in answers if style in answer.styles] for style in STYLES}
    return {
        style: {"n": len(own), "accuracy": fmean(own), "interval": accuracy_interval(sum(own), len(own))}
        for style, own in marks.items()
        if own
    }


def _transitions(answers: Sequence[Answer]) -> dict[str, dict[str, int]]:
    """How often each main style follows each other one."""
    counts = {style: dict.fromkeys(STYLES, 0) for style in STYLES}
    for answer in answers:
        for first, second in pairwise(answer.reasoning):
            counts[first[0]][second[0]] += 1
    return counts


def _styles_where(mask: NDArray[np.bool_]) -> list[str]:
    return [style for style, chosen in zip(STYLES, mask, strict=True) if chosen]


def _by_style(values: Matrix) -> dict[str, Any]:
    return dict(zip(STYLES, values.tolist(), strict=True))


def stored_drift(grpo_folder: Path, steps_folder: Path) -> dict[str, Any]:
    """Empty if GRPO had no validation problems."""
    answers = {
        step: styled_answers(read_trajectories(file), steps_folder / file.name)
        for step, file in validation_files(grpo_folder).items()
    }
    return drift(answers) if answers else {}
