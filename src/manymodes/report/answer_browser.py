"""What the report's browser of test answers shows, as JSON values."""

from collections.abc import Iterator, Sequence
from typing import Any

from manymodes.records import Step
from manymodes.report.runs import ReportedRun
from manymodes.store.answers import read_steps
from manymodes.strategies import posed


def browsed_answers(run: ReportedRun, most_problems: int) -> dict[str, Any]:
    """Test problems are stored in random order, so the first ones are a fair sample."""
    problems: dict[str, dict[str, Any]] = {
        each.id: {"id": each.id, "question": posed(each), "gold": each.answer, "answers": []}
        for each in run.problems[:most_problems]
    }
    for model, answers in run.answers.items():
        steps = read_steps(run.steps_file(model)) if model in run.summary.get("styles", {}) else {}
        for each in answers[:most_problems]:
            pieces = list(_pieces(each.text, steps.get(each.problem_id, ())))
            problems[each.problem_id]["answers"].append(
                {"outcome": each.outcome, "answer": each.answer, "pieces": pieces}
            )
    models = list(map(run.label, run.models))
    return {
        "name": run.name,
        "models": models,
        "total": len(run.problems),
        "problems": list(problems.values()),
    }


def _pieces(text: str, steps: Sequence[Step]) -> Iterator[tuple[str, Sequence[str]]]:
    """The whole text, cut where its styles change."""
    shown = 0
    for start, end, styles in steps:
        if styles:
            yield text[shown:start], ()
            yield text[start:end], styles
            shown = end
    yield text[shown:], ()
