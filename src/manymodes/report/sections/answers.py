"""What did it write? As many of the test answers as fit, for the page's browser."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from manymodes.records import Step, Trajectory
from manymodes.report.parts import Section
from manymodes.report.runs import ReportedRun
from manymodes.runtime.files import digest
from manymodes.store.answers import read_steps
from manymodes.strategies import posed

LONGEST_TEXT = 200_000
MOST_INFLATION = 8
"""Loops compress to almost nothing, and the browser has to hold them whole."""


@dataclass(frozen=True)
class PackedAnswers:
    name: str
    models: list[str]
    total: int
    kept: int
    problems: str
    """JSON Lines, deflated, in base 64."""


def answers_section(runs: Sequence[ReportedRun], packed: Sequence[PackedAnswers]) -> Section:
    answers = [each for run in runs for each in run.answers[run.models[-1]]]
    writer = f"The last model, {runs[0].label(runs[0].models[-1])}," if len(runs) == 1 else "The last models"
    sentences = [
        f"{writer} got {sum(each.correct for each in answers):,} of {len(answers):,} answers right; "
        f"{sum(each.unparsed for each in answers):,} unparsed, "
        f"{sum(not each.finished for each in answers):,} cut off."
    ]
    total, kept = sum(each.total for each in packed), sum(each.kept for each in packed)
    if kept < total:
        sentences.append(
            f"To keep this file small, the answers to {total - kept:,} of {total:,} problems were left out "
            "at random. Charts and tables count them all, and eval/ in the run folder holds them."
        )
    return Section("answers", "What did it write?", sentences)


def pack_answers(runs: Sequence[ReportedRun], room: int) -> list[PackedAnswers]:
    """Within `room` bytes. Short runs go first, so that long ones get the room that they do not need."""
    packed = {}
    for done, run in enumerate(sorted(runs, key=_characters)):
        kept, problems = _deflated(_problems(run), room // (len(runs) - done))
        models = list(map(run.label, run.models))
        packed[run.name] = PackedAnswers(run.name, models, len(run.problems), kept, problems)
        room -= len(problems)
    return [packed[run.name] for run in runs]


def _characters(run: ReportedRun) -> int:
    return sum(len(each.text) for answers in run.answers.values() for each in answers)


def _deflated(rows: Iterable[dict[str, Any]], room: int) -> tuple[int, str]:
    """The rows that fit, and their number."""
    compressor, chunks = zlib.compressobj(), []
    size = inflated = 0
    for row in rows:
        line = f"{json.dumps(row, ensure_ascii=False, separators=(',', ':'))}\n".encode(errors="replace")
        trial = compressor.copy()
        chunk = trial.compress(line) + trial.flush(zlib.Z_SYNC_FLUSH)
        size, inflated = size + len(chunk), inflated + len(line)
        if size * 4 / 3 > room or inflated > room * MOST_INFLATION:
            break
        compressor = trial
        chunks.append(chunk)
    return len(chunks), base64.b64encode(b"".join(chunks) + compressor.flush()).decode()


def _problems(run: ReportedRun) -> Iterator[dict[str, Any]]:
    """In an order that makes the first ones a fair sample, and the same sample in every run."""
    answers = {model: {each.problem_id: each for each in own} for model, own in run.answers.items()}
    steps = {model: read_steps(run.steps_file(model)) for model in run.summary.get("styles", {})}
    for place, problem in sorted(enumerate(run.problems), key=lambda pair: digest(pair[1].id)):
        yield {
            "place": place,
            "id": problem.id,
            "question": _clipped(posed(problem)),
            "gold": problem.answer,
            "answers": [
                _answer(answers[model][problem.id], steps.get(model, {}).get(problem.id, ()))
                for model in run.models
            ],
        }


def _answer(trajectory: Trajectory, steps: Sequence[Step]) -> dict[str, Any]:
    within = [step for step in steps if step.styles and step.end <= LONGEST_TEXT // 2]
    clipped = len(trajectory.text) > LONGEST_TEXT
    return {
        "outcome": trajectory.outcome,
        "finished": trajectory.finished,
        "answer": trajectory.answer and _clipped(trajectory.answer),
        "pieces": _pieces(_clipped(trajectory.text), within if clipped else steps),
    }


def _clipped(text: str) -> str:
    """The end stays, because the final answer is there."""
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return (
        f"{text[:half]}\n[{len(text) - 2 * half:,} characters were left out of this report]\n{text[-half:]}"
    )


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
