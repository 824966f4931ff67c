"""Which trajectories are trained on, and as which tokens."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.models.chat import ChatFormat
from manymodes.records import UNTYPED, Problem, Trajectory


class Target(NamedTuple):
    problem: Problem
    strategy: str
    token_ids: tuple[int, ...]


def select_targets(
    recipe: Recipe, problems: Sequence[Problem], trajectories: Sequence[Trajectory], chat: ChatFormat
) -> tuple[list[Target], dict[str, int]]:
    """Also gives how many trajectories were left out for each reason. Nothing is ever shortened."""
    kept: dict[str, dict[str, list[tuple[int, ...]]]] = defaultdict(lambda: defaultdict(list))
    left_out: Counter[str] = Counter()
    for trajectory in trajectories:
        token_ids = tuple(trajectory.token_ids) or chat.completion_ids(trajectory.text, trajectory.finished)
        if recipe.sft.announce_mode:
            token_ids = chat.mode_ids(trajectory.strategy or UNTYPED) + token_ids
        alike = kept[trajectory.problem_id][trajectory.strategy or ""]
        if reason := _reason_to_leave_out(recipe, trajectory, token_ids, alike):
            left_out[reason] += 1
        else:
            alike.append(token_ids)

    targets = [Target(p, name, ids) for p in problems for name, own in kept[p.id].items() for ids in own]
    if not targets:
        counts = ", ".join(f"{count} {reason.replace('_', ' ')}" for reason, count in left_out.most_common())
        raise InputError(
            f"sft: no trajectory can be trained on ({counts}). Raise max_new_tokens if they are cut off or "
            "too long; otherwise raise collect.samples, use a teacher, or set sft.keep=all"
        )
    return targets, dict(left_out)


def _reason_to_leave_out(
    recipe: Recipe, trajectory: Trajectory, token_ids: tuple[int, ...], kept: list[tuple[int, ...]]
) -> str | None:
    if recipe.sft.keep == "correct" and not trajectory.correct:
        return trajectory.outcome.replace(" ", "_")
    if recipe.sft.keep == "correct" and not trajectory.true_to_type:
        return "failed_reverse_check"
    if not trajectory.text.strip():
        return "empty"
    if len(token_ids) > recipe.max_new_tokens:
        return "too_long"
    if token_ids in kept or len(kept) >= recipe.sft.per_problem:
        return "surplus"
    return None
