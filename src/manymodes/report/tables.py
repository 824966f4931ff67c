"""The report's tables: accuracy by column, the types of a collection, and the mix of styles."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from manymodes.records import STYLES
from manymodes.report.runs import ReportedRun, shown_models
from manymodes.runtime.tables import Table, percent_range, points, points_range
from manymodes.store.summary import shift_verdict

FILTERED = "What each filter removed"
FILTERS = {
    "samples": "Samples",
    "cut off": "Cut off",
    "unparsed": "Unparsed",
    "wrong": "Wrong",
    "other type": "Another type",
    "unreadable": "Check unreadable",
    "kept": "Kept",
}


def breakdown_tables(runs: Sequence[ReportedRun]) -> Iterator[Table]:
    shown = {label: run.breakdown(model) for label, run, model in shown_models(runs)}
    names = list(dict.fromkeys(name for each in shown.values() for name in each["measures"]))
    rows = [
        [label, *(f"{each['measures'][name]:.1%}" if name in each["measures"] else "" for name in names)]
        for label, each in shown.items()
    ]
    if names:
        yield Table("The benchmark's own measures", [["", *names], *rows], "")
    for column in dict.fromkeys(column for each in shown.values() for column in each["by"]):
        tables = {label: each["by"][column] for label, each in shown.items() if column in each["by"]}
        values = list(dict.fromkeys(value for table in tables.values() for value in table))
        rows = [["", *values]]
        rows += [[label, *map(_accuracy_cell, map(own.get, values))] for label, own in tables.items()]
        upright = rows if len(values) < len(tables) else list(zip(*rows, strict=True))
        yield Table(
            f"By {column.replace('+', ' and ')}", upright, "Accuracy with its 95% interval, and mean length."
        )


def _accuracy_cell(result: dict[str, Any] | None) -> str:
    if not result:
        return ""
    accuracy = f"{result['accuracy']:.1%} of {result['n']} ({percent_range(result['interval'])})"
    return f"{accuracy}, {result['mean_tokens']:.0f} tokens" if "mean_tokens" in result else accuracy


def experience_tables(run: ReportedRun) -> Iterator[Table]:
    """What a collection with several types showed, and how well the meta-thinker learnt it."""
    collected = run.summary.get("collect", {})
    if strategies := collected.get("strategies"):
        rows = [
            [
                name,
                *(str(each[fate]) for fate in FILTERS),
                f"{each['solved']:.1%}",
                f"{each['solved_alone']:.1%}",
            ]
            for name, each in strategies.items()
        ]
        header = ["Type", *FILTERS.values(), "Problems solved", "By it alone"]
        yield Table(FILTERED, [header, *rows], f"{collected['problems']} training problems.")
    if diversity := collected.get("diversity"):
        rows = [[name, *(f"{value:.3f}" for value in each.values())] for name, each in diversity.items()]
        header = ["Samples of one problem", "Levenshtein distance", "Unigram overlap", "4-gram overlap"]
        yield Table(
            "Diversity", [header, *rows], "Means over pairs. More distance and less overlap is more diverse."
        )
    if meta := run.summary.get("meta"):
        yield _meta_thinker(meta["unseen"])
    if types := run.summary.get("types"):
        yield _chosen(types)


def _meta_thinker(unseen: dict[str, Any]) -> Table:
    title = "The meta-thinker on unseen problems"
    if not unseen["n"]:
        return Table(title, [], "No held-out problem has types that differ in effectiveness.")
    figures = {
        "Problems": str(unseen["n"]),
        "Kendall's tau": f"{unseen['kendall_tau']:.2f}",
        "Best type found": f"{unseen['best_type_accuracy']:.1%} ({percent_range(unseen['interval'])})",
        "By chance": f"{unseen['by_chance']:.1%}",
        "By always one type": f"{unseen['by_one_type']:.1%}",
        "Unreadable": str(unseen["unreadable"]),
    }
    return Table(title, [list(figures), list(figures.values())], "")


def _chosen(types: dict[str, Any]) -> Table:
    note = f"{types['unreadable']} unreadable choices count as untyped."
    if "known_type_accuracy" in types:
        note += (
            f" The known type was chosen for {types['known_type_accuracy']:.1%}; "
            f"always choosing one type gives {types['known_type_by_one_type']:.1%}."
        )
    rows = [list(types["chosen"]), list(map(str, types["chosen"].values()))]
    return Table("Types chosen for the test problems", rows, note)


def style_tables(run: ReportedRun) -> Iterator[Table]:
    """The figures behind a run's style bars."""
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
    rows = [
        [style, *(_accuracy_cell(each["accuracy_by_style"].get(style)) for each in profiles.values())]
        for style in STYLES
    ]
    note = "Styles go with kinds of problem, so this does not show that a style causes accuracy."
    used = [row for row in rows if any(row[1:])]
    return Table("Accuracy of the answers that use a style", [["Style", *profiles], *used], note)
