"""Commands that use finished runs."""

import json
from pathlib import Path
from textwrap import indent
from typing import Annotated, Any, Literal

import typer

from manymodes import api
from manymodes.cli.files import AnswerKind, Columns, Encoding, columns_by_role
from manymodes.records import Kind
from manymodes.runtime.tables import as_csv, as_markdown, as_plain

Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders that hold runs.")]
Remote = Annotated[bool, typer.Option("--remote", help="Allow the run's endpoint to be called.")]


def report(
    runs: Runs,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="The file to write. Default: report.html in the one folder given, or else here.",
        ),
    ] = None,
    figures: Annotated[Path | None, typer.Option(help="Also save the figures in this folder.")] = None,
    figure_format: api.FigureFormat = "png",
) -> None:
    """Write one HTML file that shows how accuracy and reasoning changed, and print its path.

    The file stays under 15 MB. Beyond that it shows a sample of the answers and rollouts, and says so. Its
    charts and tables still count every problem.
    """
    typer.echo(api.report(*runs, output=output, figures=figures, figure_format=figure_format))


def compare(
    runs: Runs,
    stage: Annotated[
        Literal["base", "sft", "grpo", "sft+grpo"] | None,
        typer.Option(help="The model to compare. Default: each run's last."),
    ] = None,
    table_format: Annotated[Literal["text", "markdown", "csv"], typer.Option("--format")] = "text",
) -> None:
    """Set runs side by side, with paired tests against the first.

    A single run is compared model by model. Runs with different test problems are refused. Where models
    announce a mode, the CSV also has `mode_share/<mode>` and `mode_accuracy/<mode>`. Those accuracies are on
    different problems, so they do not rank the modes.
    """
    comparison = api.compare(*runs, stage=stage)
    if table_format == "csv":
        typer.echo(as_csv(comparison.rows))
    else:
        layout = as_markdown if table_format == "markdown" else as_plain
        typer.echo(f"{layout(comparison.table)}\n\n{comparison.note}")
        if modes := comparison.modes.table:
            typer.echo(f"\n{layout(modes.rows)}\n\n{modes.note}")


def ask(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    question: str,
    choice: Annotated[list[str] | None, typer.Option(help="An option. Repeat it for each.")] = None,
    kind: Annotated[
        Kind | None, typer.Option(help="The kind of answer. Default: as in the run's problems.")
    ] = None,
    remote: Remote = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Answer a question with a finished run, and show the style of each step."""
    result = api.ask(run, question, choice or (), kind, remote)
    typer.echo(json.dumps(result) if as_json else _in_words(result))


def predict(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    file: Annotated[Path, typer.Argument(help="Questions, in any format that `data` reads.")],
    votes: Annotated[
        int | None, typer.Option(min=1, help="How many samples vote. Default: as evaluated.")
    ] = None,
    table_format: Annotated[Literal["jsonl", "csv"], typer.Option("--format")] = "jsonl",
    kind: AnswerKind = None,
    column: Columns = None,
    encoding: Encoding = None,
    remote: Remote = False,
) -> None:
    """Answer a file of unlabelled questions, and print a line for each, in the file's order.

    The run's `data.columns` apply, and --column adds to them. Votes are sampled at `eval.temperature`, or at
    0.7 if that is 0, and a single vote is greedy. In CSV, line breaks are escaped, and a cell that a
    spreadsheet could take for a formula, such as -3, starts with an apostrophe.
    """
    with api.load(run, remote) as model:
        rows = model.predict(file, votes, kind, columns_by_role(column), encoding)
    typer.echo(as_csv(rows) if table_format == "csv" else "\n".join(map(json.dumps, rows)))


def _in_words(result: dict[str, Any]) -> str:
    lines = []
    if scores := result["type_scores"]:
        lines.append("Type scores: " + ", ".join(f"{name} {score:g}" for name, score in scores.items()))
    for name, examples in result["examples"].items():
        lines.append(f"Examples for {name}:" if examples else f"No examples for {name}.")
        lines += [indent(f"{each['question']}\n{each['solution']}\n", "    ") for each in examples]
    if result["type"]:
        lines.append(f"Reasoning, as {result['type']}:")
    lines += [
        f"[{' + '.join(step['styles'] or ()) or 'none'}] {step['text']}" for step in result["steps"]
    ] or [result["text"]]
    missing = "none was stated" if result["finished"] else "none; the reply reached max_new_tokens"
    lines.append(f"\nFinal answer: {result['answer'] or missing}")
    # A model's text must not steer the terminal.
    return "".join(each if each.isprintable() or each == "\n" else " " for each in "\n".join(lines))
