"""What a collection with several strategies shows about each of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from manymodes.records import TYPES, Scores, Trajectory, reasoning_of
from manymodes.stats import accuracy_interval
from manymodes.typedthinker.diversity import mean_diversity
from manymodes.typedthinker.type_prediction import UNREADABLE


def effectiveness(trajectories: Sequence[Trajectory]) -> dict[str, Scores]:
    """By problem id: each type's correct samples over its samples.

    The reverse check plays no part. It cannot drop untyped solutions, which would then nearly always win.
    """
    return {
        problem_id: dict.fromkeys(TYPES, 0.0)
        | {reasoning_of(name): fmean(each.correct for each in own) for name, own in strategies.items()}
        for problem_id, strategies in _grouped(trajectories).items()
    }


def describe_experience(trajectories: Sequence[Trajectory], sampled: Sequence[Trajectory]) -> Any:
    """`sampled` are those among them that were not ready-made."""
    problems = list(_grouped(trajectories).values())
    solvers = [[name for name, own in each.items() if any(t.correct for t in own)] for each in problems]
    strategies = {}
    for name in dict.fromkeys(str(each.strategy) for each in (*sampled, *trajectories)):
        own = [each[name] for each in problems if name in each]
        fates = Counter(_fate(trajectory) for group in own for trajectory in group)
        accuracy = fmean(fmean(each.correct for each in group) for group in own)
        strategies[name] = {
            "samples": fates.total(),
            **{
                fate: fates[fate]
                for fate in ("cut off", "unparsed", "wrong", "other type", UNREADABLE, "kept")
            },
            "accuracy": accuracy,
            "interval": accuracy_interval(accuracy * len(own), len(own)),
            "solved": fmean(name in each for each in solvers),
            "solved_alone": fmean(each == [name] for each in solvers),
        }
    return {"strategies": strategies, "diversity": _diversity(list(_grouped(sampled).values()))}


def _diversity(problems: Sequence[dict[str, list[Trajectory]]]) -> dict[str, dict[str, float]]:
    """One sample of each strategy, against as many repeats of each single one."""
    names = list(problems[0]) if problems else []
    sets = {f"{name}, repeated": [each[name][: max(2, len(names))] for each in problems] for name in names}
    sets["one of each"] = [[own[0] for own in each.values()] for each in problems]
    return {
        label: mean_diversity([[each.text for each in group] for group in groups])
        for label, groups in sets.items()
        if groups and len(groups[0]) > 1
    }


def _fate(trajectory: Trajectory) -> str:
    if not trajectory.correct:
        return trajectory.outcome
    if trajectory.true_to_type:
        return "kept"
    return UNREADABLE if trajectory.found_type == UNREADABLE else "other type"


def _grouped(trajectories: Sequence[Trajectory]) -> dict[str, dict[str, list[Trajectory]]]:
    """By problem id, then by strategy."""
    grouped: dict[str, dict[str, list[Trajectory]]] = defaultdict(dict)
    for each in trajectories:
        grouped[each.problem_id].setdefault(str(each.strategy), []).append(each)
    return grouped
