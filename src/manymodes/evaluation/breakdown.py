"""Accuracy by the columns of the data, and the measures that particular benchmarks define."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from manymodes.errors import InputError
from manymodes.records import Problem, Trajectory, announced_mode
from manymodes.rewards import answer_f1
from manymodes.stats import accuracy_evidence, outcome_rates

IMPLICITNESS = "l_implicitness+q_implicitness"
"""WinoControl's two columns, crossed."""
USUAL_COLUMNS = ("source", "task", "family", "order", "hops", "category+context_condition", IMPLICITNESS)
MOST_USUAL_VALUES = 30
CHOSEN_MODE = "chosen mode"
"""Not a column of the data: each model divides the problems in its own way."""

Answered = list[tuple[Problem, Trajectory]]


def check_columns(columns: Sequence[str], problems: Sequence[Problem]) -> None:
    known = dict.fromkeys(name for problem in problems for name in problem.fields)
    if missing := [name for column in columns for name in column.split("+") if name not in known]:
        raise InputError(
            f"eval.by: the test problems have no {missing[0]!r}, only {', '.join(known) or 'none'}"
        )


def breakdown(
    problems: Sequence[Problem], answers: Sequence[Trajectory], asked: Sequence[str]
) -> dict[str, Any]:
    answered = list(zip(problems, answers, strict=True))
    tables = {column: _by(column, answered) for column in (*USUAL_COLUMNS, *asked)}
    shown = {name: own for name, own in tables.items() if name in asked or 1 < len(own) <= MOST_USUAL_VALUES}
    if modes := _by_value(answered, lambda _, trajectory: announced_mode(trajectory.text)):
        shown[CHOSEN_MODE] = modes
    return {"by": shown, "measures": _stereotypes(answered) | _overlap(answered)}


def _by(column: str, answered: Answered) -> dict[str, Any]:
    names = column.split("+")

    def value_of(problem: Problem, _: Trajectory) -> str | None:
        is_known = all(name in problem.fields for name in names)
        return ", ".join(str(problem.fields[name]) for name in names) if is_known else None

    return _by_value(answered, value_of)


def _by_value(answered: Answered, value_of: Callable[[Problem, Trajectory], str | None]) -> dict[str, Any]:
    groups = defaultdict(list)
    for problem, trajectory in answered:
        if (value := value_of(problem, trajectory)) is not None:
            groups[value].append(trajectory)
    return {value: outcome_rates(own) | accuracy_evidence(own) for value, own in sorted(groups.items())}


def _stereotypes(answered: Answered) -> dict[str, float]:
    """WinoBias. Twins are consistent when both are answered, and alike whatever their pronoun."""
    twins: dict[tuple[str, str], dict[str, Trajectory]] = defaultdict(dict)
    for problem, trajectory in answered:
        fields = problem.fields
        if fields.get("stereotype") in ("pro", "anti") and "pair" in fields:
            twins[str(fields.get("source")), str(fields["pair"])][fields["stereotype"]] = trajectory
    pairs = [(each["pro"], each["anti"]) for each in twins.values() if len(each) == 2]
    if not pairs:
        return {}
    pro, anti = (fmean(each.correct for each in side) for side in zip(*pairs, strict=True))
    consistency = fmean(first.answer is not None and first.answer == second.answer for first, second in pairs)
    return {"pro": pro, "anti": anti, "difference": abs(pro - anti), "consistency": consistency}


def _overlap(answered: Answered) -> dict[str, float]:
    texts = [(problem, trajectory) for problem, trajectory in answered if problem.kind == "text"]
    if not any(problem.aliases or " " in problem.answer for problem, _ in texts):
        return {}
    return {
        "exact_match": fmean(trajectory.correct for _, trajectory in texts),
        "f1": fmean(max(each.correct, answer_f1(each.answer, [p.answer, *p.aliases])) for p, each in texts),
    }
