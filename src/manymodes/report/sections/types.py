"""Which types of reasoning worked?"""

from collections.abc import Iterator, Sequence
from typing import Any

from manymodes.report.charts import PERCENT, Estimate, colours_for, dots
from manymodes.report.parts import Figure, Fold, Part, Section
from manymodes.report.runs import FEW_RUNS, ReportedRun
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


def types_section(runs: Sequence[ReportedRun]) -> Section | None:
    """Runs of a grid share their collection and their meta-thinker, which are shown once."""
    seen: list[Table] = []
    answer: list[str] = []
    parts: list[Part] = []
    for run in sorted(runs, key=lambda run: "meta" not in run.summary):
        if fresh := [table for table in _tables(run) if table not in seen]:
            seen += fresh
            own: list[Part] = [_figure(run) if fresh[0].title == FILTERED else None, *fresh]
            parts += own if len(runs) == 1 else [Fold(run.name, own)]
            answer.append(_finding(run) if len(runs) == 1 else f"{run.name}: {_finding(run)}")
    return Section("types", "Which types of reasoning worked?", answer[:FEW_RUNS], parts) if parts else None


def _finding(run: ReportedRun) -> str:
    sentences = []
    if strategies := run.summary.get("collect", {}).get("strategies"):
        accuracies = {name: each["accuracy"] for name, each in strategies.items()}
        lowest, highest = min(accuracies.values()), max(accuracies.values())
        leaders = " and ".join(name for name, accuracy in accuracies.items() if accuracy == highest)
        sentences.append(
            f"Collected samples were right from {lowest:.1%} to {highest:.1%} of the time, "
            f"most often with {leaders}."
        )
    if "meta" in run.summary and (unseen := run.summary["meta"]["unseen"])["n"]:
        sentences.append(
            f"The meta-thinker found the best type for {unseen['best_type_accuracy']:.1%} of unseen "
            f"problems, against {unseen['by_chance']:.1%} by chance."
        )
    if types := run.summary.get("types"):
        chosen = types["chosen"]
        sentences.append(f"The type chosen most for the test problems was {max(chosen, key=chosen.get)}.")
    return " ".join(sentences) or "No types were compared."


def _figure(run: ReportedRun) -> Figure:
    strategies = run.summary["collect"]["strategies"]
    accuracies, alone = [], []
    for name, each in strategies.items():
        (low, high), only = each["interval"], each["solved_alone"]
        tip = f"{name}\n{each['accuracy']:.1%} ({percent_range(each['interval'])})"
        accuracies.append(Estimate(name, each["accuracy"], low, high, tip, name))
        alone.append(Estimate(name, only, 0, only, f"{name}\n{only:.1%}", name))
    colours = colours_for(strategies)
    charts = [
        dots(accuracies, colours, PERCENT | {"title": "Accuracy, with its 95% interval"}),
        dots(alone, colours, PERCENT | {"title": "Problems that only this type solved"}),
    ]
    return Figure(f"{run.name}-types", "The collected samples of each type", charts)


def _tables(run: ReportedRun) -> Iterator[Table]:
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
