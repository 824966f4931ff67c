"""Commands that read finished runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from manymodes import api
from manymodes.runtime.tables import as_csv, as_markdown, as_plain

Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders that hold runs.")]


def report(
    runs: Runs,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Default: report.html in the one folder given, or else here."),
    ] = None,
    figures: Annotated[Path | None, typer.Option(help="Also save the figures in this folder.")] = None,
    figure_format: api.FigureFormat = "png",
) -> None:
    """Write one HTML file that shows how accuracy and reasoning changed, and print its path."""
    typer.echo(api.report(*runs, output=output, figures=figures, figure_format=figure_format))


def compare(
    runs: Runs,
    stage: Annotated[
        Literal["base", "sft", "grpo", "sft+grpo"] | None,
        typer.Option(help="Default: each run's last model."),
    ] = None,
    table_format: Annotated[Literal["text", "markdown", "csv"], typer.Option("--format")] = "text",
) -> None:
    """Set runs side by side, with paired tests against the first."""
    comparison = api.compare(*runs, stage=stage)
    if table_format == "csv":
        typer.echo(as_csv(comparison.data))
    else:
        layout = as_markdown if table_format == "markdown" else as_plain
        typer.echo(f"{layout(comparison.table)}\n\n{comparison.note}")
