"""What other strategies gain over chain of thought: by implicitness, and for their tokens."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from manymodes.evaluation.breakdown import IMPLICITNESS
from manymodes.report.charts import (
    TIP,
    Cell,
    Estimate,
    coloured,
    colours_for,
    dots,
    heat_map,
    number,
    zero_line,
)
from manymodes.report.parts import Figure
from manymodes.report.runs import ReportedRun, shown_models
from manymodes.runtime.tables import points, points_range
from manymodes.stats import compare

LEVELS = ("0", "1", "2")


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
    gains, costs = [], []
    for run, twin in pairs:
        model = run.models[-1]
        change = compare(twin.answers[model], run.answers[model])
        gain, (low, high) = change["difference"], change["interval"]
        ours, theirs = (each.summary["eval"][model]["mean_tokens"] for each in (run, twin))
        tip = f"{run.name}\n{points(gain)} points ({points_range([low, high])}), {ours - theirs:+.0f} tokens"
        gains.append(Estimate(run.name, gain * 100, low * 100, high * 100, tip, run.name))
        costs.append({"series": run.name, "tokens": ours - theirs, "gain": gain * 100, "tip": tip})
    colours = colours_for(run.name for run, _ in pairs)
    intervals = dots(gains, colours, {"title": "Points, with the paired 95% interval"})
    intervals["layer"].append(zero_line("x"))
    scatter = {
        "mark": {"type": "circle", "size": 110},
        "encoding": {
            "x": number("tokens", "Completion tokens more than CoT"),
            "y": number("gain", "Points"),
            "color": coloured(colours),
            "tooltip": TIP,
        },
    }
    cost = {"data": {"values": costs}, "height": 200, "layer": [zero_line("x"), zero_line("y"), scatter]}
    return Figure("gains", "Gain over CoT, and its cost in tokens", [intervals, cost], colours)


def implicitness_maps(runs: Sequence[ReportedRun]) -> Figure | None:
    """Accuracy at each level or, where a run has a CoT twin, its gain over that."""
    maps = []
    for title, run, model in shown_models(runs):
        if levels := _levels(run, model):
            baseline = _levels(twin, model) if (twin := cot_twin(run, runs)) else {}
            maps.append(heat_map(title, list(_cells(levels, baseline)), ("L-implicitness", "q-implicitness")))
    title = "By implicitness: accuracy in percent, or gain over CoT in points"
    return Figure("implicitness", title, maps) if maps else None


def _cells(levels: dict[str, Any], baseline: dict[str, Any]) -> Iterator[Cell]:
    for row, column in product(LEVELS, LEVELS):
        if (level := f"{row}, {column}") not in levels:
            continue
        accuracy = levels[level]["accuracy"]
        if level in baseline:
            gain = accuracy - baseline[level]["accuracy"]
            yield Cell(
                row, column, gain, f"{gain * 100:+.0f}", f"{accuracy:.1%}, {points(gain)} points over CoT"
            )
        else:
            yield Cell(row, column, accuracy, f"{accuracy * 100:.0f}", f"{accuracy:.1%}")


def _levels(run: ReportedRun, model: str) -> dict[str, Any]:
    return run.breakdown(model)["by"].get(IMPLICITNESS, {})
