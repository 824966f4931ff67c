"""Lines over training steps. What is drawn is what was logged, and a trend never takes its place."""

from collections.abc import Mapping, Sequence
from itertools import batched
from math import ceil
from statistics import fmean
from typing import Any

from manymodes.report.charts import PERCENT, coloured, number
from manymodes.report.parts import Chart

Line = Mapping[int, float]
"""Values by step."""

LONGEST_PLAIN = 100
"""A longer line is too jagged to read without a trend."""
LONGEST_DOTTED, TREND_POINTS, DASH = 25, 40, 7
DIGITS = 6


def curves(
    title: str,
    lines: Mapping[str, Line],
    colours: Mapping[str, str],
    *,
    step_title: str,
    percent: bool = False,
    most_points: int | None = None,
) -> Chart:
    """The page reads exact values from the first layer."""
    turns = _turns(lines)
    rows: list[dict[str, Any]] = [
        _row(name, _extremes(line, most_points), turns[name]) | {"opacity": 0.3 if has_trend(line) else 1}
        for name, line in lines.items()
    ]
    trends = [_row(name, _trend(line), turns[name]) for name, line in lines.items() if has_trend(line)]
    dotted = [row for row in rows if len(row["step"]) <= LONGEST_DOTTED]
    position = {
        "x": number("step", step_title, tickMinStep=1, tickCount=5, format="d", grid=False)
        | {"scale": {"nice": False, "zero": False}},
        "y": number("value", **PERCENT if percent else {"tickCount": 5}),
        "color": coloured(colours),
    }
    dash = {"strokeDash": {"expr": "datum.dash"}, "strokeJoin": "round"}

    logged = {"type": "line", "opacity": {"expr": "datum.opacity"}, "strokeWidth": 1.5, **dash}
    trend = {"type": "line", "strokeWidth": 2.5, **dash}
    dot = {"type": "circle", "opacity": 1, "size": {"expr": "datum.dot"}}
    flatten = [{"flatten": ["step", "value"]}]
    return {
        "title": title,
        "height": 170,
        "usermeta": {"percent": percent},
        "layer": [
            {"data": {"values": own}, "transform": flatten, "mark": mark, "encoding": position}
            for own, mark in ((rows, logged), (trends, trend), (dotted, dot))
            if own
        ],
    }


def bands(intervals: Mapping[str, Mapping[int, Sequence[float]]], colours: Mapping[str, str]) -> Chart:
    """A further layer for `curves`, with each line's interval by step."""
    rows = [
        {"series": name, "step": step, "value": low, "high": high}
        for name, own in intervals.items()
        for step, (low, high) in own.items()
    ]
    position = {
        "x": {"field": "step", "type": "quantitative"},
        "y": {"field": "value", "type": "quantitative"},
    }
    return {
        "data": {"values": rows},
        "mark": {"type": "area", "opacity": 0.12},
        "encoding": position | {"y2": {"field": "high"}, "color": coloured(colours)},
    }


def has_trend(line: Line) -> bool:
    return len(line) > LONGEST_PLAIN


def coinciding(lines: Mapping[str, Line]) -> list[list[str]]:
    """Groups of lines that would hide each other. A line that hides none is a group of one."""
    groups: list[list[str]] = []
    for name, line in lines.items():
        for group in groups:
            first = lines[group[0]]
            if 2 * len(line.items() & first.items()) > min(len(line), len(first)):
                group.append(name)
                break
        else:
            groups.append([name])
    return groups


def _turns(lines: Mapping[str, Line]) -> dict[str, dict[str, Any]]:
    """Lines that coincide take turns: each has shorter dashes and smaller dots than the one beneath it."""
    turns = {}
    for group in coinciding(lines):
        for beneath, name in enumerate(group):
            above = len(group) - 1 - beneath
            diameter = 5 + above * min(4, 12 / len(group))
            turns[name] = {"dash": [DASH * (above + 1), DASH * beneath], "dot": diameter**2}
    return turns


def _row(name: str, line: Line, turn: dict[str, Any]) -> dict[str, Any]:
    values = [float(f"{value:.{DIGITS}g}") for value in line.values()]
    return {"series": name, "step": list(line), "value": values, **turn}


def _extremes(line: Line, most_points: int | None) -> Line:
    """The lowest and the highest value of each stretch, so that no spike or collapse is lost."""
    if most_points is None or len(line) <= most_points:
        return line
    kept = {min(line), max(line)}
    for steps in batched(line, ceil(2 * len(line) / most_points)):
        kept |= {min(steps, key=line.__getitem__), max(steps, key=line.__getitem__)}
    return {step: line[step] for step in sorted(kept)}


def _trend(line: Line) -> Line:
    stretches = batched(line, ceil(len(line) / TREND_POINTS))
    return {steps[len(steps) // 2]: fmean(line[step] for step in steps) for steps in stretches}
