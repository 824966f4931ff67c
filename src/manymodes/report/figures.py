"""The report's figures. Each function gives None when the runs hold nothing for it to show."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from manymodes.records import STYLES
from manymodes.report.runs import ReportedRun
from manymodes.store.summary import TRAINING_STAGES

LOOK: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # Run names are not formulas.
    "svg.hashsalt": "manymodes",
}
WIDTH = 10
MODEL_COLOURS = {"base": "#9aa3ad", "sft": "#56b4e9", "grpo": "#0b5394"}
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
STYLE_COLOURS = dict(
    zip(STYLES, ("#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#555555"), strict=True)
)
CURVES = {
    "Meta-thinker loss": ("meta", "loss"),
    "SFT loss": ("sft", "loss"),
    "Reward": ("grpo", "reward"),
    "Validation accuracy": ("grpo", "validation/accuracy"),
    "Completion tokens": ("grpo", "mean_tokens"),
    "Tied groups": ("grpo", "tied"),
    "KL to the model before GRPO": ("grpo", "kl"),
}
SMOOTH_POINTS = 30


def render(figure: Figure, image_format: str) -> bytes:
    output = io.BytesIO()
    figure.savefig(output, format=image_format, dpi=150, metadata={"Date": None})
    return output.getvalue()


def accuracy(runs: Sequence[ReportedRun]) -> Figure:
    """Of many runs, only the last models are shown."""
    rows = [(run, model) for run in runs for model in (run.models if len(runs) <= 4 else run.models[-1:])]
    figure = Figure((WIDTH, 0.9 + 0.25 * len(rows)))
    axes = figure.subplots()
    for place, (run, model) in enumerate(rows):
        result, colour = run.summary["eval"][model], MODEL_COLOURS[model]
        axes.plot(result["interval"], [place, place], color=colour, linewidth=2)
        axes.plot(result["accuracy"], place, "o", color=colour)
    names = [f"{run.name}: {run.label(model)}" if len(runs) > 1 else run.label(model) for run, model in rows]
    axes.set_yticks(range(len(rows)), names)
    axes.set(title="Test accuracy, with 95% intervals", ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.3)
    return figure


def types(run: ReportedRun) -> Figure | None:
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


def curves(runs: Sequence[ReportedRun]) -> Figure | None:
    trained = [run for run in runs if any(name in run.summary for name in TRAINING_STAGES)]
    panels = {
        title: [[(row["step"], row[name]) for row in run.metrics(stage) if name in row] for run in trained]
        for title, (stage, name) in CURVES.items()
    }
    panels = {title: lines for title, lines in panels.items() if any(lines)}
    if not panels:
        return None
    rows, legend_rows = -(-len(panels) // 3), -(-len(trained) // 3) * (len(runs) > 1)
    figure, handles = Figure((WIDTH, 2.4 * rows + 0.2 * legend_rows)), {}
    palette: Any = colormaps["tab10" if len(trained) <= 10 else "tab20"]
    for number, (title, lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, 3, number)
        axes.set(title=title, xlabel=f"{CURVES[title][0].upper()} step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        for run, line, colour in zip(trained, lines, cycle(palette.colors)):
            if line:
                steps, values = _smoothed(line)
                [handles[run.name]] = axes.plot(
                    steps, values, color=colour, marker="." if len(line) < 8 else ""
                )
    if len(runs) > 1:
        figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=3)
    return figure


def style_bars(run: ReportedRun) -> Figure | None:
    profiles = {model: each for model, each in run.summary.get("styles", {}).items() if each["shares"]}
    if not profiles:
        return None
    figure = Figure((WIDTH, 3))
    axes, width = figure.subplots(), 0.8 / len(profiles)
    for number, (model, profile) in enumerate(profiles.items()):
        places = np.arange(len(STYLES)) - 0.4 + width * (number + 0.5)
        label = f"{run.label(model)} ({profile['reasoned']} of {profile['n']} answers reason)"
        axes.bar(places, list(profile["shares"].values()), width, color=MODEL_COLOURS[model], label=label)
        low, high = zip(*profile["intervals"].values(), strict=True)
        axes.vlines(places, low, high, color="black", linewidth=1)
    axes.set_xticks(range(len(STYLES)), STYLES)
    _share_axes(axes, "Share of reasoning steps on the test problems, with 95% intervals")
    axes.legend()
    return figure


def drift(run: ReportedRun) -> Figure | None:
    found = run.summary.get("style_drift")
    if not (points := found and found["points"]):
        return None
    figure = Figure((WIDTH, 3))
    axes, steps = figure.subplots(), [point["step"] for point in points]
    for style, colour in STYLE_COLOURS.items():
        axes.plot(steps, [point["shares"][style] for point in points], ".-", color=colour, label=style)
        low, high = zip(*(point["intervals"][style] for point in points), strict=True)
        axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set_xlabel("GRPO step")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _share_axes(
        axes, f"Share of reasoning steps during GRPO, on the same {found['reasoned']} validation problems"
    )
    figure.legend(loc="outside right center")
    return figure


def transitions(run: ReportedRun) -> Figure | None:
    counts = {
        model: np.array([list(row.values()) for row in profile["transitions"].values()])
        for model, profile in run.summary.get("styles", {}).items()
    }
    if not any(each.any() for each in counts.values()):
        return None
    figure = Figure((WIDTH, 3.6))
    figure.suptitle("How often each style (column) follows each other (row)", x=0.01, ha="left")
    panels = figure.subplots(1, len(counts), sharey=True, squeeze=False)[0]
    for axes, (model, table) in zip(panels, counts.items(), strict=True):
        shares = table / table.sum(1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*table.nonzero(), strict=True):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, str(table[row, column]), ha="center", va="center", color=colour, size=7)
        axes.set_title(run.label(model))
        axes.set_xticks(range(len(STYLES)), STYLES, rotation=45, ha="right")
        axes.set_yticks(range(len(STYLES)), STYLES)
    return figure


def _share_axes(axes: Axes, title: str) -> None:
    axes.set_title(title)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _smoothed(line: Sequence[tuple[float, float]]) -> tuple[Any, Any]:
    """A moving average, whose window grows with the run."""
    window = max(1, len(line) // SMOOTH_POINTS)
    steps, values = (np.convolve(each, np.ones(window) / window, "valid") for each in zip(*line, strict=True))
    return steps, values
