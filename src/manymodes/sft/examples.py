"""Which trajectories are trained on, and as which tokens."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.models.chat import ChatFormat
from manymodes.records import Example, Messages, Problem, Trajectory
from manymodes.strategies import choose_strategy

Pose = Callable[[Sequence[tuple[Problem, str]]], Sequence[Messages]]
"""Gives the prompt of each problem for the strategy named beside it."""


def select_examples(
    recipe: Recipe,
    problems: Sequence[Problem],
    trajectories: Sequence[Trajectory],
    chat: ChatFormat,
    pose: Pose | None = None,
) -> tuple[list[Example], dict[str, int]]:
    """The examples, and how many trajectories were left out for each reason. Nothing is ever shortened.

    Without `pose`, all of them get the recipe's own prompt.
    """
    kept: dict[str, dict[str, list[tuple[int, ...]]]] = defaultdict(lambda: defaultdict(list))
    left_out: Counter[str] = Counter()
    for trajectory in trajectories:
        token_ids = chat.completion_ids(trajectory.text, trajectory.finished)
        alike = kept[trajectory.problem_id][trajectory.strategy or ""]
        if reason := _reason_to_leave_out(recipe, trajectory, token_ids, alike):
            left_out[reason] += 1
        else:
            alike.append(token_ids)

    posed = [(problem, name) for problem in problems for name, own in kept[problem.id].items() if own]
    strategy = choose_strategy(recipe)
    prompts = pose(posed) if pose else [strategy.messages(problem) for problem, _ in posed]
    examples = [
        Example(chat.prompt(messages).token_ids, token_ids)
        for (problem, name), messages in zip(posed, prompts, strict=True)
        for token_ids in kept[problem.id][name]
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
    if recipe.sft.keep == "correct" and not trajectory.true_to_type:
        return "failed_reverse_check"
    if not trajectory.text.strip():
        return "empty"
    if len(token_ids) > recipe.max_new_tokens:
        return "too_long"
    if token_ids in kept or len(kept) >= recipe.sft.per_problem:
        return "surplus"
    return None
