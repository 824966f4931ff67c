"""Which trajectories are trained on, and as which tokens."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.models.chat import ChatFormat
from manymodes.records import Example, Problem, Trajectory
from manymodes.strategies import choose_strategy


def select_examples(
    recipe: Recipe, problems: Sequence[Problem], trajectories: Sequence[Trajectory], chat: ChatFormat
) -> tuple[list[Example], dict[str, int]]:
    """The examples, and how many trajectories were left out for each reason. Nothing is ever shortened."""
    kept: dict[str, list[tuple[int, ...]]] = defaultdict(list)
    left_out: Counter[str] = Counter()
    for trajectory in trajectories:
        token_ids = chat.completion_ids(trajectory.text, trajectory.finished)
        if reason := _reason_to_leave_out(recipe, trajectory, token_ids, kept[trajectory.problem_id]):
            left_out[reason] += 1
        else:
            kept[trajectory.problem_id].append(token_ids)

    strategy = choose_strategy(recipe)
    examples = [
        Example(chat.prompt(strategy.messages(problem)).token_ids, token_ids)
        for problem in problems
        for token_ids in kept[problem.id]
    ]
    if not examples:
        counts = ", ".join(f"{count} {reason.replace('_', ' ')}" for reason, count in left_out.most_common())
        raise InputError(
            f"sft: no trajectory can be trained on ({counts}). Raise max_new_tokens if they are cut off or "
            "too long; otherwise raise collect.samples, use a teacher, or set sft.keep=all"
        )
    return examples, dict(left_out)


def _reason_to_leave_out(
    recipe: Recipe, trajectory: Trajectory, token_ids: tuple[int, ...], kept: list[tuple[int, ...]]
) -> str | None:
    if recipe.sft.keep == "correct" and not trajectory.correct:
        return trajectory.outcome.replace(" ", "_")
    if not trajectory.text.strip():
        return "empty"
    if len(token_ids) > recipe.max_new_tokens:
        return "too_long"
    if token_ids in kept or len(kept) >= recipe.sft.per_problem:
        return "surplus"
    return None
