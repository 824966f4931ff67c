"""Commands that work on files of problems, completions or labelled steps, without a run."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from manymodes import api
from manymodes.errors import InputError
from manymodes.records import Grade, Kind

log = logging.getLogger("manymodes")

ROWS_PER_WRITE = 100

AnswerKind = Annotated[Kind | None, typer.Option(help="How answers without options are compared.")]
AnswerBase = Annotated[int | None, typer.Option(min=0, max=1, help="What numeric answers count from.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=NAME",
        help="The column for a role, such as question=Stem or options=A1,A2. The roles are "
        "question, context, options, answer, solution, id, split and unused. Repeat it for each.",
    ),
]
Encoding = Annotated[
    str | None, typer.Option(help="The encoding of a text file, such as cp1252. Default: UTF-8.")
]


def data(
    source: Annotated[str, typer.Argument(help="A file, a folder, a benchmark, owner/name or a generator.")],
    kind: AnswerKind = None,
    answer_base: AnswerBase = None,
    column: Columns = None,
    encoding: Encoding = None,
) -> None:
    """Print problems as JSON Lines."""
    for problem in api.data(source, kind, answer_base, columns_by_role(column), encoding):
        _emit(id=problem.id, question=problem.question, choices=problem.choices, answer=problem.answer)


def columns_by_role(options: list[str] | None) -> dict[str, tuple[str, ...]]:
    from manymodes.config.loading import parse_columns

    columns: dict[str, tuple[str, ...]] = {}
    for option in options or ():
        role, equals, names = option.partition("=")
        if not equals:
            raise InputError(f"--column {option}: write a role and its column, such as question=Stem")
        columns[role] = columns.get(role, ()) + parse_columns(names)
    return columns


def grade(
    file: Annotated[Path, typer.Argument(help="JSON Lines with completion, gold, kind and choices.")],
) -> None:
    """Grade completions, printing a line for each."""
    from manymodes.evaluation.completions import grade_file

    # One write for each row would be a system call for each where output is unbuffered.
    lines: list[str] = []
    try:
        for result in grade_file(file):
            lines.append(_grade_line(result))
            if len(lines) == ROWS_PER_WRITE:
                sys.stdout.write("".join(lines))
                lines.clear()
    finally:
        sys.stdout.write("".join(lines))


def _grade_line(result: Grade) -> str:
    """As `json.dumps` would write it, in a third of the time."""
    answer = "null" if result.answer is None else json.dumps(result.answer)
    error = f', "error": {json.dumps(result.error)}' if result.error else ""
    return f'{{"answer": {answer}, "correct": {"true" if result.correct else "false"}{error}}}\n'


def styles(
    file: Annotated[Path, typer.Argument(help="JSON Lines with text, and optionally its question.")],
    steps: Annotated[
        bool, typer.Option("--steps", help="Print a line for each step, as train-styles reads them.")
    ] = False,
    classifier: Annotated[str | None, typer.Option(help="A file that train-styles wrote.")] = None,
    judge: Annotated[str | None, typer.Option(help="Ask this language model instead.")] = None,
    base_url: Annotated[str | None, typer.Option(help="The judge's OpenAI-compatible endpoint.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The variable that holds its key.")] = None,
    max_new_tokens: Annotated[int | None, typer.Option(min=1, help="The limit on its replies.")] = None,
) -> None:
    """Print the share of each reasoning style in each text."""
    from manymodes.styles.labelled import read_texts
    from manymodes.styles.language import ONLY_ENGLISH
    from manymodes.styles.steps import reasoning_steps, shares

    options = {"base_url": base_url, "api_key_env": api_key_env, "max_new_tokens": max_new_tokens}
    options = {name: value for name, value in options.items() if value}
    if options and not judge:
        raise InputError("--base-url, --api-key-env and --max-new-tokens need --judge MODEL")
    texts, questions = read_texts(file)
    labelled = api.styles(texts, classifier, {"model": judge, **options} if judge else None, questions)
    unreadable = [sum(step.styles is None for step in own) for own in labelled]
    for place, (text, own, count) in enumerate(zip(texts, labelled, unreadable, strict=True)):
        if steps:
            asked = {"question": questions[place]} if questions[place] else {}
            for start, end, found in own:
                _emit(text=text[start:end], styles=found, trace=place + 1, **asked)
        elif count and not judge:
            _emit(styles=shares(reasoning_steps(text, own)) if count < len(own) else {}, reason=ONLY_ENGLISH)
        else:
            _emit(styles=shares(reasoning_steps(text, own)), **({"unreadable_steps": count} if judge else {}))
    if judge:
        log.info("%d of %d verdicts were unreadable", sum(unreadable), sum(map(len, labelled)))
    elif any(unreadable):
        log.warning(
            "%d texts have sentences without styles, because %s", sum(map(bool, unreadable)), ONLY_ENGLISH
        )


def train_styles(
    output: Annotated[Path, typer.Argument(help="The .safetensors file to write.")],
    examples: Annotated[
        list[Path] | None, typer.Argument(help="JSON Lines with text and a list of styles.")
    ] = None,
    shipped: Annotated[bool, typer.Option(help="Start from the shipped classifier and examples.")] = True,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the examples.")] = 3,
) -> None:
    """Train the style classifier."""
    from manymodes.styles.labelled import read_labelled

    if output.suffix != ".safetensors" or not output.parent.is_dir() or output.exists():
        raise InputError(f"{output}: name a new .safetensors file in a folder that exists")
    own = read_labelled(examples or ())
    if not own and (examples or not shipped):
        raise InputError("there are no labelled steps of your own to train on")

    from manymodes.styles.training import adapt_classifier, train_classifier

    (adapt_classifier if shipped else train_classifier)(own, output, epochs)
    log.info("Use it with --classifier %s, or styles.classifier in a recipe", output)


def _emit(**row: Any) -> None:
    sys.stdout.write(json.dumps(row) + "\n")
