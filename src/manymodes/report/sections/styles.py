"""Did the reasoning change?"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from manymodes.records import STYLES
from manymodes.report.charts import (
    MODEL_COLOURS,
    STYLE_COLOURS,
    Cell,
    Estimate,
    grouped_bars,
    heat_map,
    stacked_bars,
)
from manymodes.report.curves import bands, curves
from manymodes.report.parts import Figure, Fold, Part, Section, accuracy_cell, note
from manymodes.report.runs import FEW_RUNS, ReportedRun, charted_models
from manymodes.report.sections.style_labels import english_only, label_tables
from manymodes.runtime.tables import Table, percent_range, points, points_range
from manymodes.store.summary import pair_name, shift_verdict

QUESTION = "Did the reasoning change?"
NO_LABELS = "There are no style labels. Run the recipe again with styles.track=true; no training is repeated."
MOST_DETAILED = 60
"""Runs that get charts and tables of their own."""


class Shift(NamedTuple):
    """One test, which is the source of its sentence, its chart and its table."""

    before: str
    after: str
    test: Any

    @property
    def sentence(self) -> str:
        return f"From {self.before} to {self.after}: {shift_verdict(self.test)}."


def styles_section(runs: Sequence[ReportedRun]) -> Section:
    labelled = [run for run in runs if run.summary.get("styles")]
    if not labelled:
        return Section("styles", QUESTION, [NO_LABELS])
    if len(runs) == 1:
        [run] = runs
        # Mixes of all the answers would contradict those of the pairs, so they only fill a gap.
        paired = {label for each in _shifts(run) if each.test for label in (each.before, each.after)}
        unpaired = [each for each in charted_models(runs) if each[0] not in paired]
        return Section("styles", QUESTION, _findings(run), [*_mixes(unpaired), *_details(run)])
    parts = [*_mixes(charted_models(runs))]
    parts += [Fold(run.name, list(_details(run))) for run in labelled[:MOST_DETAILED]]
    if more := len(labelled[MOST_DETAILED:]):
        parts.append(note(f"The details of {more} more runs were left out. Each run's own report has them."))
    if unlabelled := [run.name for run in runs if run not in labelled]:
        parts.append(note(f"{', '.join(unlabelled)}: {NO_LABELS}"))
    return Section("styles", QUESTION, _findings_across(labelled), parts)


def _shifts(run: ReportedRun) -> list[Shift]:
    return [
        Shift(run.label(before), run.label(after), run.summary["style_shifts"][pair_name(before, after)])
        for before, after in pairwise(run.summary["styles"])
    ]


def _findings(run: ReportedRun) -> list[str]:
    sentences = [each.sentence for each in _shifts(run)]
    if not sentences:
        [(model, profile)] = run.summary["styles"].items()
        shares = profile["shares"]
        main = max(shares, key=shares.get, default=None)
        mix = f"Its main style is {main}, at {shares[main]:.1%}." if main else "No reasoning was found in it."
        sentences = [f"Only {run.label(model)} was labelled. {mix}"]
    return [*sentences, *english_only(run)]


def _findings_across(runs: Sequence[ReportedRun]) -> list[str]:
    if len(runs) <= FEW_RUNS:
        return [f"{run.name}: {' '.join(_findings(run))}" for run in runs]
    tested = [run for run in runs if any(each.test for each in _shifts(run))]
    if not tested:
        return [
            "No run has reasoning from both before and after training. Their mixes are side by side below."
        ]
    shifted = sum(any(each.test and each.test["shifted"] for each in _shifts(run)) for run in tested)
    return [
        f"Training shifted the mix beyond chance in {shifted} of the {len(tested)} runs that can be tested."
    ]


def _mixes(models: Sequence[tuple[str, ReportedRun, str]]) -> Iterator[Part]:
    profiles = {name: run.summary.get("styles", {}).get(model) for name, run, model in models}
    mixes = {name: profile for name, profile in profiles.items() if profile and profile["shares"]}
    if not mixes:
        return
    estimates = [_share(name, style, mix, series=style) for name, mix in mixes.items() for style in STYLES]
    yield Figure(
        "styles", "Share of reasoning steps", [stacked_bars(estimates, STYLE_COLOURS)], STYLE_COLOURS
    )
    rows = [
        [name, f"{mix['reasoned']} of {mix['n']}", *(f"{mix['shares'][style]:.1%}" for style in STYLES)]
        for name, mix in mixes.items()
    ]
    caution = "Each mix is of that model's own answers that reason, so a gap between two rows is not a shift."
    yield Table("", [["Model", "Answers", *STYLES], *rows], caution)


def _share(model: str, style: str, mix: dict[str, Any], series: str) -> Estimate:
    share, (low, high) = mix["shares"][style], mix["intervals"][style]
    tip = f"{model}\n{style}: {share:.1%} ({percent_range([low, high])})"
    return Estimate(model, share, low, high, tip, series)


def _details(run: ReportedRun) -> Iterator[Part]:
    shifts = _shifts(run)
    yield _shift_figure(run, [each for each in shifts if each.test])
    yield from map(_shift_table, shifts)
    yield from _drift(run)
    profiles = {run.label(model): profile for model, profile in run.summary["styles"].items()}
    yield from label_tables(profiles)
    yield _steps(profiles)
    yield _accuracy(profiles)
    yield _transitions(run.name, profiles)


def _shift_figure(run: ReportedRun, shifts: Sequence[Shift]) -> Figure | None:
    colours = {run.label(model): MODEL_COLOURS[model] for model in run.summary["styles"]}
    charts = []
    for before, after, test in shifts:
        estimates = [
            _share(model, style, mix, series=model)._replace(name=style)
            for style in STYLES
            for model, mix in ((before, test["before"]), (after, test["after"]))
        ]
        charts.append(grouped_bars(f"{before} to {after}, {test['n']} problems", estimates, colours))
    title = "Share of reasoning steps, with 95% intervals"
    paired = "Each chart and its table are of the same test problems: those on which both models reason."
    return Figure(f"{run.name}-styles", title, charts, colours, paired) if charts else None


def _shift_table(shift: Shift) -> Table | None:
    if (test := shift.test) is None:
        return None
    rows = [
        [
            style,
            f"{test['before']['shares'][style]:.1%}",
            f"{test['after']['shares'][style]:.1%}",
            points(test["changes"][style]),
            points_range(test["intervals"][style]),
            f"{test['p_values'][style]:.2g}",
        ]
        for style in STYLES
    ]
    header = ["Style", shift.before, shift.after, "Change", "95% interval", "Corrected p"]
    distance = (
        f"Change is in points. The Jensen-Shannon distance is {test['js_distance']:.3f}; chance alone gives "
        f"up to {test['js_by_chance']:.3f}."
    )
    return Table(shift.sentence, [header, *rows], distance)


def _drift(run: ReportedRun) -> Iterator[Part]:
    if not (drift := run.summary.get("style_drift")):
        if "grpo" in run.summary:
            yield note("Drift over steps is not shown, because this run has no validation problems.")
    elif not (mixes := drift["points"]):
        yield note("Drift over steps is not shown, because no problem has reasoning at every validation.")
    else:
        lines = {style: {mix["step"]: mix["shares"][style] for mix in mixes} for style in STYLES}
        chart = curves("", lines, STYLE_COLOURS, step_title="GRPO step", percent=True)
        intervals = {style: {mix["step"]: mix["intervals"][style] for mix in mixes} for style in STYLES}
        chart["layer"].append(bands(intervals, STYLE_COLOURS))
        title = f"Share of reasoning steps during GRPO, on the same {drift['reasoned']} validation problems"
        yield Figure(f"{run.name}-drift", title, [chart], STYLE_COLOURS, "Bands are 95% intervals.")
        first, last = mixes[0], mixes[-1]
        test = drift["shift"]
        yield _shift_table(Shift(f"step {first['step']}", f"step {last['step']}", test))


def _transitions(name: str, profiles: dict[str, Any]) -> Figure | None:
    charts = []
    for label, profile in profiles.items():
        cells = [
            Cell(
                first,
                then,
                count / max(1, sum(row.values())),
                str(count or ""),
                f"{first}, then {then}: {count}",
            )
            for first, row in profile["transitions"].items()
            for then, count in row.items()
        ]
        if any(cell.shade for cell in cells):
            charts.append(heat_map(label, cells, ("", ""), label_angle=-45))
    title = "How often each style (column) follows each other (row)"
    return Figure(f"{name}-transitions", title, charts) if charts else None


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
    meaning = (
        "Longer answers hold more styles by chance. Variety, the chance that two steps of an answer differ "
        "in style, does not grow with length."
    )
    return Table("Steps and styles", [header, *rows], meaning)


def _accuracy(profiles: dict[str, Any]) -> Table | None:
    rows = [
        [style, *(accuracy_cell(each["accuracy_by_style"].get(style)) for each in profiles.values())]
        for style in STYLES
    ]
    caution = "Styles go with kinds of problem, so this does not show that a style causes accuracy."
    used = [row for row in rows if any(row[1:])]
    return (
        Table("Accuracy of the answers that use a style", [["Style", *profiles], *used], caution)
        if used
        else None
    )
