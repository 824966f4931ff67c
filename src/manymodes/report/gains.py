"""What other strategies gain over chain of thought: by implicitness, and for their tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from manymodes.evaluation.breakdown import IMPLICITNESS
from manymodes.report.figures import WIDTH
from manymodes.report.runs import ReportedRun, shown_models
from manymodes.stats import compare

LEVELS = range(3)
MAPS_IN_A_ROW = 5


def cot_twin(run: ReportedRun, runs: Sequence[ReportedRun]) -> ReportedRun | None:
    """The run that differs from this one only in using chain of thought."""

    def traits(each: ReportedRun, strategy: str) -> Any:
        model = each.models[-1]
        return each.label(model), each.settings(model) | {"strategy": strategy}, each.questions

    for other in runs:
        if run.recipe.strategy != "cot" and traits(run, "cot") == traits(other, other.recipe.strategy):
            return other
    return None


def gain_against_cost(runs: Sequence[ReportedRun]) -> Figure | None:
    pairs = [(run, twin) for run in runs if (twin := cot_twin(run, runs))]
    if not pairs:
        return None
    figure = Figure((WIDTH, max(3.5, 1 + 0.25 * len(pairs))))
    gains, costs = figure.subplots(1, 2)
    for place, (run, twin) in enumerate(pairs):
        model = run.models[-1]
        change, colour = compare(twin.answers[model], run.answers[model]), f"C{place % 10}"
        gain, interval = change["difference"] * 100, np.array(change["interval"]) * 100
        ours, theirs = (each.summary["eval"][model]["mean_tokens"] for each in (run, twin))
        gains.plot(interval, [place, place], color=colour, linewidth=2)
        gains.plot(gain, place, "o", color=colour)
        costs.plot(ours - theirs, gain, "o", color=colour, alpha=0.7)
    gains.set_yticks(range(len(pairs)), [run.name for run, _ in pairs])
    gains.set(
        title="Gain over CoT, with paired 95% intervals", xlabel="Points", ylim=(len(pairs) - 0.5, -0.5)
    )
    costs.set(title="Gain against token cost", xlabel="Completion tokens more than CoT", ylabel="Points")
    costs.margins(0.12)
    for line in (gains.axvline, costs.axvline, costs.axhline):
        line(0, color="black", linewidth=0.5)
    return figure


def implicitness_maps(runs: Sequence[ReportedRun]) -> Figure | None:
    """Accuracy at each level or, where a run has a CoT twin, its gain over that."""
    maps = []
    for title, run, model in shown_models(runs):
        if (table := _levels(run, model)) is not None:
            baseline = _levels(twin, model) if (twin := cot_twin(run, runs)) else None
            maps.append((title, table, False) if baseline is None else (title, table - baseline, True))
    if not maps:
        return None
    rows = -(-len(maps) // MAPS_IN_A_ROW)
    figure = Figure((WIDTH, 0.4 + 2.1 * rows))
    figure.suptitle("By implicitness: accuracy in percent, or gain over CoT in points", x=0.01, ha="left")
    for number, (title, table, is_gain) in enumerate(maps, start=1):
        axes = figure.add_subplot(rows, MAPS_IN_A_ROW, number)
        axes.imshow(
            table, cmap="RdBu" if is_gain else "Greens", vmin=-80 * is_gain, vmax=80 if is_gain else 160
        )
        for (row, column), value in np.ndenumerate(table):
            axes.text(column, row, f"{value:+.0f}" if is_gain else f"{value:.0f}", ha="center", va="center")
        axes.set_title(title, size=8)
        axes.set(xticks=LEVELS, yticks=LEVELS, xlabel="q-implicitness", ylabel="L-implicitness")
    return figure


def _levels(run: ReportedRun, model: str) -> Any:
    table = run.breakdown(model)["by"].get(IMPLICITNESS)
    if not table:
        return None
    return (
        np.array([[table.get(f"{row}, {q}", {}).get("accuracy", np.nan) for q in LEVELS] for row in LEVELS])
        * 100
    )
