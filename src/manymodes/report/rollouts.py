"""What the report's rollout browser shows, as JSON values."""

from collections.abc import Iterator, Sequence
from typing import Any

from manymodes.records import OPTION_LETTERS, Step
from manymodes.stored_run import StoredRun


def rollouts(run: StoredRun, most_problems: int) -> dict[str, Any]:
    """Test problems are stored in random order, so the first ones are a fair sample."""
    problems: dict[str, dict[str, Any]] = {}
    for model in run.models:
        steps = run.steps(model)
        for each in run.trajectories(model)[:most_problems]:
            problem = problems.setdefault(each.problem_id, _problem(run, each.problem_id))
            pieces = list(_pieces(each.text, steps.get(each.problem_id, ())))
            problem["answers"].append({"outcome": each.outcome, "answer": each.answer, "pieces": pieces})
    return {
        "name": run.name,
        "models": list(map(run.label, run.models)),
        "total": run.summary["eval"][run.models[0]]["n"],
        "problems": list(problems.values()),
    }


def _problem(run: StoredRun, problem_id: str) -> dict[str, Any]:
    stored = run.problems.get(problem_id, {})
    options = (
        f"{letter}. {text}" for letter, text in zip(OPTION_LETTERS, stored.get("choices") or (), strict=False)
    )
    question = "\n".join([stored.get("question", ""), *options])
    return {"id": problem_id, "question": question, "gold": stored.get("answer"), "answers": []}


def _pieces(text: str, steps: Sequence[Step]) -> Iterator[tuple[str, Sequence[str]]]:
    """The whole text, cut where its styles change."""
    shown = 0
    for start, end, styles in steps:
        if styles:
            yield text[shown:start], ()
            yield text[start:end], styles
            shown = end
    yield text[shown:], ()
