"""The figures behind a run's style bars, as tables."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from manymodes.records import STYLES
from manymodes.report.runs import ReportedRun
from manymodes.runtime.tables import Table, percent_range, points, points_range
from manymodes.store.summary import shift_verdict


def style_tables(run: ReportedRun) -> Iterator[Table]:
    profiles = run.summary.get("styles", {})
    for before, after in pairwise(profiles):
        title = f"From {run.label(before)} to {run.label(after)}"
        yield _shift(title, run.summary["style_shifts"][f"{after}_vs_{before}"])
    if drift := run.summary.get("style_drift"):
        yield _shift("From the first validation of GRPO to the last", drift["shift"])
    elif profiles and "grpo" in run.summary:
        yield Table("", [], "Drift over steps is not shown, because this run has no validation problems.")
    if profiles:
        labelled = {run.label(model): profile for model, profile in profiles.items()}
        yield _steps(labelled)
        yield _accuracy(labelled)


def _shift(title: str, shift: dict[str, Any] | None) -> Table:
    title = f"{title}: {shift_verdict(shift)}"
    if shift is None:
        return Table(title, [], "")
    rows = [
        ["", *STYLES],
        ["Change, points", *map(points, shift["changes"].values())],
        ["95% interval", *map(points_range, shift["intervals"].values())],
        ["Corrected p", *(f"{p:.2g}" for p in shift["p_values"].values())],
    ]
    note = (
        f"Jensen-Shannon distance {shift['js_distance']:.3f}; chance alone gives up to "
        f"{shift['js_by_chance']:.3f}. Only problems on which both answers reason are compared."
    )
    return Table(title, rows, note)


def _steps(profiles: dict[str, Any]) -> Table:
    header = ["Model", "Steps an answer", "Steps that reason", "Unreadable", "Styles an answer", "Variety"]
    rows = [
        [
            label,
            f"{each['steps'] / each['n']:.1f}",
            f"{each['reasoning_steps'] / max(1, each['steps']):.0%}",
            str(each["unreadable_steps"]),
            f"{each['styles_per_trajectory']:.2f}",
            "" if each["variety"] is None else f"{each['variety']:.2f}",
        ]
        for label, each in profiles.items()
    ]
    note = (
        "Longer answers hold more styles by chance. Variety, the chance that two steps of an answer differ "
        "in style, does not grow with length."
    )
    return Table("Steps and styles", [header, *rows], note)


def _accuracy(profiles: dict[str, Any]) -> Table:
    def cell(found: dict[str, Any] | None) -> str:
        return (
            f"{found['accuracy']:.1%} of {found['n']} ({percent_range(found['interval'])})" if found else ""
        )

    rows = [
        [style, *(cell(each["accuracy_by_style"].get(style)) for each in profiles.values())]
        for style in STYLES
    ]
    note = "Styles go with kinds of problem, so this does not show that a style causes accuracy."
    used = [row for row in rows if any(row[1:])]
    return Table("Accuracy of the answers that use a style", [["Style", *profiles], *used], note)
