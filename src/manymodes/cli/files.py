"""Commands that read problems and grade completions."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from manymodes import api
from manymodes.records import Kind

AnswerKind = Annotated[Kind | None, typer.Option(help="How answers without options are compared.")]
AnswerBase = Annotated[int | None, typer.Option(min=0, max=1, help="What numeric answers count from.")]


def data(
    source: Annotated[str, typer.Argument(help="A file, a folder, a benchmark or a generator.")],
    kind: AnswerKind = None,
    answer_base: AnswerBase = None,
) -> None:
    """Print problems as JSON Lines."""
    for problem in api.data(source, kind, answer_base):
        emit(id=problem.id, question=problem.question, choices=problem.choices, answer=problem.answer)


def grade(
    file: Annotated[Path, typer.Argument(help="JSON Lines with completion, gold, kind and choices.")],
) -> None:
    """Grade completions, printing a line for each."""
    from manymodes.data.completions import grade_file

    for result in grade_file(file):
        emit(
            answer=result.answer, correct=result.correct, **({"error": result.error} if result.error else {})
        )


def emit(**row: Any) -> None:
    sys.stdout.write(json.dumps(row) + "\n")
