"""Accuracy by the columns of the data, with models and runs side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

from manymodes.report.runs import ReportedRun
from manymodes.runtime.tables import Table, percent_range


def shown_breakdowns(runs: Sequence[ReportedRun]) -> dict[str, Any]:
    """Every model of a single run, or the last model of each."""
    if len(runs) == 1:
        return {runs[0].label(model): own for model, own in runs[0].summary.get("breakdowns", {}).items()}
    return {
        run.name: run.summary["breakdowns"][run.models[-1]] for run in runs if "breakdowns" in run.summary
    }


def measure_table(shown: dict[str, Any]) -> Table | None:
    names = list(dict.fromkeys(name for each in shown.values() for name in each["measures"]))
    rows = [
        [label, *(f"{each['measures'][name]:.1%}" if name in each["measures"] else "" for name in names)]
        for label, each in shown.items()
    ]
    return Table("The benchmark's own measures", [["", *names], *rows], "") if names else None


def column_tables(shown: dict[str, Any]) -> Iterator[Table]:
    for column in dict.fromkeys(column for each in shown.values() for column in each["by"]):
        tables = {label: each["by"][column] for label, each in shown.items() if column in each["by"]}
        values = list(dict.fromkeys(value for table in tables.values() for value in table))
        rows = [["", *values], *([label, *map(_cell, map(own.get, values))] for label, own in tables.items())]
        upright = rows if len(values) < len(tables) else list(zip(*rows, strict=True))
        yield Table(
            f"By {column.replace('+', ' and ')}", upright, "Accuracy with its 95% interval, and mean length."
        )


def _cell(result: dict[str, Any] | None) -> str:
    if not result:
        return ""
    accuracy = f"{result['accuracy']:.1%} of {result['n']} ({percent_range(result['interval'])})"
    return f"{accuracy}, {result['mean_tokens']:.0f} tokens"
