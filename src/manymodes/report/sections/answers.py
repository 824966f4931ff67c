"""What did it write? As many of the test answers as fit, for the page's browser."""

from collections.abc import Iterator, Sequence
from typing import Any

from manymodes.records import Step, Trajectory
from manymodes.report.packing import LONGEST_TEXT, Parcel, clipped
from manymodes.report.parts import Browser, Section
from manymodes.report.runs import ReportedRun
from manymodes.runtime.files import digest
from manymodes.store.answers import read_steps
from manymodes.strategies import posed


def answer_parcel(run: ReportedRun) -> Parcel:
    return Parcel(_problems(run), sum(len(each.text) for own in run.answers.values() for each in own))


def answers_section(runs: Sequence[ReportedRun], parcels: Sequence[Parcel]) -> Section:
    answers = [each for run in runs for each in run.answers[run.models[-1]]]
    writer = f"The last model, {runs[0].label(runs[0].models[-1])}," if len(runs) == 1 else "The last models"
    sentences = [
        f"{writer} got {sum(each.correct for each in answers):,} of {len(answers):,} answers right; "
        f"{sum(each.unparsed for each in answers):,} unparsed, "
        f"{sum(not each.finished for each in answers):,} cut off."
    ]
    total, kept = sum(len(run.problems) for run in runs), sum(each.kept for each in parcels)
    if kept < total:
        sentences.append(
            f"To keep this file small, the answers to {total - kept:,} of {total:,} problems were left out "
            "at random. Charts and tables count them all, and eval/ in the run folder holds them."
        )
    browsed = [
        {
            "name": run.name,
            "models": list(map(run.label, run.models)),
            "total": len(run.problems),
            "packed": parcel.packed,
        }
        for run, parcel in zip(runs, parcels, strict=True)
    ]
    return Section("answers", "What did it write?", sentences, [Browser("answer_browser.html", browsed)])


def _problems(run: ReportedRun) -> Iterator[dict[str, Any]]:
    """In an order that makes the first ones a fair sample, and the same sample in every run."""
    answers = {model: {each.problem_id: each for each in own} for model, own in run.answers.items()}
    steps = {model: read_steps(run.steps_file(model)) for model in run.summary.get("styles", {})}
    for place, problem in sorted(enumerate(run.problems), key=lambda pair: digest(pair[1].id)):
        yield {
            "place": place,
            "id": problem.id,
            "question": clipped(posed(problem)),
            "gold": problem.answer,
            "answers": [
                _answer(answers[model][problem.id], steps.get(model, {}).get(problem.id, ()))
                for model in run.models
            ],
        }


def _answer(trajectory: Trajectory, steps: Sequence[Step]) -> dict[str, Any]:
    within = [step for step in steps if step.styles and step.end <= LONGEST_TEXT // 2]
    is_long = len(trajectory.text) > LONGEST_TEXT
    return {
        "outcome": trajectory.outcome,
        "finished": trajectory.finished,
        "answer": trajectory.answer and clipped(trajectory.answer),
        "pieces": _pieces(clipped(trajectory.text), within if is_long else steps),
    }


def _pieces(text: str, steps: Sequence[Step]) -> list[tuple[str, Sequence[str]]]:
    """The whole text, cut where its styles change."""
    pieces: list[tuple[str, Sequence[str]]] = []
    shown = 0
    for step in steps:
        if not step.styles:
            continue
        between = text[shown : step.start]
        if pieces and pieces[-1][1] == step.styles and not between.strip():
            pieces[-1] = pieces[-1][0] + text[shown : step.end], step.styles
        else:
            pieces += [(between, ()), (text[step.start : step.end], step.styles)]
        shown = step.end
    return [*pieces, (text[shown:], ())]
