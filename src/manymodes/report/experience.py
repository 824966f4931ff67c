"""What a collection with several types showed, and how well the meta-thinker learnt it."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from manymodes.report.figures import MODEL_COLOURS, WIDTH
from manymodes.report.runs import ReportedRun
from manymodes.runtime.tables import Table, percent_range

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


def types_figure(run: ReportedRun) -> Figure | None:
    if not (strategies := run.summary.get("collect", {}).get("strategies")):
        return None
    figure = Figure((WIDTH, 1 + 0.3 * len(strategies)))
    accuracy, alone = figure.subplots(1, 2, sharey=True)
    for axes, name, title in (
        (accuracy, "accuracy", "Accuracy of the collected samples, with 95% intervals"),
        (alone, "solved_alone", "Problems that only this type solved"),
    ):
        axes.barh(list(strategies), [each[name] for each in strategies.values()], color=MODEL_COLOURS["sft"])
        axes.set(title=title, xlim=(0, None))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    low, high = zip(*(each["interval"] for each in strategies.values()), strict=True)
    accuracy.hlines(list(strategies), low, high, color="black", linewidth=1)
    accuracy.set_xlim(0, max(high) * 1.05)
    accuracy.invert_yaxis()
    return figure


def experience_tables(run: ReportedRun) -> Iterator[Table]:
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
