"""Did accuracy rise?"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from manymodes.errors import InputError
from manymodes.evaluation.breakdown import CHOSEN_MODE
from manymodes.report.charts import MODEL_COLOURS, PERCENT, Estimate, dots
from manymodes.report.comparison import Comparison
from manymodes.report.modes import ChosenModes
from manymodes.report.parts import Figure, Fold, Part, Section, accuracy_cell
from manymodes.report.runs import FEW_RUNS, ReportedRun, charted_models, shown_models
from manymodes.report.sections.gains import gain_against_cost, implicitness_maps
from manymodes.runtime.tables import Table, points, points_range
from manymodes.stats import FALSE_ALARM_RATE
from manymodes.store.summary import Summary, pair_name, results_note, results_rows, sample_figures

MODEL_NAMES = {"base": "the base model", "sft": "SFT", "grpo": "GRPO"}
MOST_CELLS = 1000
"""In one breakdown. A column may hold a value of its own for every problem."""
SAMPLES_NOTE = (
    "Single sample is the mean accuracy of the samples that voted. Greedy is one more pass, at "
    "temperature 0. Pass@k is the share of problems on which any of the k samples is right."
)


def accuracy_section(runs: Sequence[ReportedRun]) -> Section:
    answer, tables = _within(runs[0]) if len(runs) == 1 else _between(runs)
    parts = [_figure(runs), *tables, gain_against_cost(runs), implicitness_maps(runs), *_breakdowns(runs)]
    return Section("accuracy", "Did accuracy rise?", [*answer, *_collapses(runs)], parts)


def _within(run: ReportedRun) -> tuple[list[str], list[Part]]:
    answer = []
    for before, after in pairwise(run.models):
        test = run.summary["comparisons"][pair_name(before, after)]
        answer.append(_verdict(MODEL_NAMES[after], MODEL_NAMES[before], test, test["p_value"]))
    if not answer:
        [(model, result)] = run.summary["eval"].items()
        answer = [f"Only {MODEL_NAMES[model]} was tested. Its accuracy is {accuracy_cell(result)}."]
    return answer, list(_results(run))


def _between(runs: Sequence[ReportedRun]) -> tuple[list[str], list[Part]]:
    each_run = Fold("Each run, model by model", [part for run in runs for part in _results(run, run.name)])
    try:
        comparison = Comparison(runs)
    except InputError as refusal:
        return [f"There are no paired tests, because {refusal}."], [each_run]
    first, tests, answer = comparison.first.name, comparison.tests, []
    if len(tests) >= FEW_RUNS:
        clear = [test["difference"] for _, test in tests if test["p_holm"] <= FALSE_ALARM_RATE]
        better = sum(difference > 0 for difference in clear)
        answer.append(
            f"Of {len(tests)} comparisons with {first}, {better} show a gain beyond chance and "
            f"{len(clear) - better} a loss. The highest accuracy:"
        )
        tests = [max(tests, key=lambda pair: pair[1]["difference"])]
    answer += [_verdict(arm.name, first, test, test["p_holm"]) for arm, test in tests]
    return answer, [Table("Side by side", comparison.table, comparison.note), each_run]


def _verdict(after: str, before: str, test: Mapping[str, Any], p_value: float) -> str:
    if p_value <= FALSE_ALARM_RATE:
        outcome = "improved on" if test["difference"] > 0 else "did worse than"
    else:
        outcome = "did not clearly improve on" if test["difference"] > 0 else "did not improve on"
    counts = f"; {test['fixed']} fixed, {test['broken']} broken" if "fixed" in test else ""
    change = f"{points(test['difference'])} points ({points_range(test['interval'])})"
    return f"{after} {outcome} {before}: {change}{counts}."


def _collapses(runs: Sequence[ReportedRun]) -> Iterator[str]:
    collapsed = [
        run.label(model) if len(runs) == 1 else f"{run.name} ({run.label(model)})"
        for run in runs
        for model in run.models
        if "collapse" in run.summary["eval"][model]
    ]
    if collapsed:
        yield f"Collapsed to one answer for nearly every problem: {', '.join(collapsed)}."


def _results(run: ReportedRun, title: str = "") -> Iterator[Table]:
    yield from _tables(title, run.summary)
    for name, scores in run.summary.get("other_sets", {}).items():
        if scores["eval"]:
            yield from _tables(f"On {name}", run.summary | scores)


def _tables(title: str, summary: Summary) -> Iterator[Table]:
    yield Table(title, results_rows(summary), results_note(summary))
    if figures := sample_figures(summary):
        header = ["Model", *map(str.capitalize, next(iter(figures.values())))]
        rows = [[label, *own.values()] for label, own in figures.items()]
        yield Table("Votes and single samples", [header, *rows], SAMPLES_NOTE)


def _figure(runs: Sequence[ReportedRun]) -> Figure:
    estimates = []
    for name, run, model in charted_models(runs):
        result = run.summary["eval"][model]
        low, high = result["interval"]
        estimates.append(
            Estimate(name, result["accuracy"], low, high, f"{name}\n{accuracy_cell(result)}", model)
        )
    return Figure("accuracy", "Test accuracy, with 95% intervals", [dots(estimates, MODEL_COLOURS, PERCENT)])


def _breakdowns(runs: Sequence[ReportedRun]) -> Iterator[Part]:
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
        yield ChosenModes(shown_models(runs)).table if column == CHOSEN_MODE else _breakdown(column, tables)


def _breakdown(column: str, tables: Mapping[str, Any]) -> Table:
    values = list(dict.fromkeys(value for table in tables.values() for value in table))
    kept = values[: max(1, MOST_CELLS // len(tables))]
    rows = [["", *kept]]
    rows += [[label, *map(accuracy_cell, map(own.get, kept))] for label, own in tables.items()]
    upright = rows if len(kept) < len(tables) else list(zip(*rows, strict=True))
    note = "Accuracy with its 95% interval, and mean length."
    if len(kept) < len(values):
        note += f" {len(values) - len(kept)} more values were left out; summary.json has them."
    return Table(f"By {column.replace('+', ' and ')}", upright, note)
