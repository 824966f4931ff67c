"""The kinds of chart, other than curves. Names and values go in as data, never as expressions.

A row's `tip` is what the page shows when the pointer is on its mark.
"""

from collections.abc import Iterable, Mapping, Sequence
from colorsys import hls_to_rgb
from typing import Any, NamedTuple

from manymodes.records import STYLES
from manymodes.report.parts import Chart

# After Okabe and Ito, for readers with colour blindness. All show on white and on black.
PALETTE = ("#1f83c4", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#858585")
STYLE_COLOURS = dict(zip(STYLES, PALETTE, strict=True))
MODEL_COLOURS = {"base": "#9aa3ad", "sft": "#56b4e9", "grpo": "#2a6fc9"}
GOLDEN_TURN = 0.382

PERCENT: dict[str, Any] = {"format": ".3~p", "tickCount": 5}
TIP = {"field": "tip"}
ROW_HEIGHT = 38
# A name lies above its row, so that it has the whole width of a phone.
NAMED_ROWS = {
    "field": "name",
    "sort": None,
    "axis": {
        "title": None,
        "labelAlign": "left",
        "labelPadding": 0,
        "labelOffset": -14,
        "labelLimit": 0,
        "grid": True,
    },
}


class Estimate(NamedTuple):
    name: str
    value: float
    low: float
    high: float
    tip: str
    series: str = ""


class Cell(NamedTuple):
    row: str
    column: str
    shade: float
    """From -1 to 1."""
    text: str
    tip: str


def colours_for(names: Iterable[str]) -> dict[str, str]:
    def colour(place: int) -> str:
        if place < len(PALETTE):
            return PALETTE[2 * place % len(PALETTE)]  # Neighbours in the palette are the most alike.
        return "#" + bytes(int(255 * part) for part in hls_to_rgb(place * GOLDEN_TURN % 1, 0.5, 0.6)).hex()

    return {name: colour(place) for place, name in enumerate(names)}


def number(field: str, title: str | None = None, **axis: Any) -> dict[str, Any]:
    return {"field": field, "type": "quantitative", "axis": {"title": title, **axis}}


def coloured(colours: Mapping[str, str]) -> dict[str, Any]:
    return {"field": "series", "scale": {"domain": list(colours), "range": list(colours.values())}}


def zero_line(channel: str) -> Chart:
    return {"data": {"values": [{}]}, "mark": "rule", "encoding": {channel: {"datum": 0}}}


def dots(estimates: Sequence[Estimate], colours: Mapping[str, str], axis: Mapping[str, Any]) -> Chart:
    """A row for each estimate, with its interval."""
    shared = {"y": NAMED_ROWS, "color": coloured(colours) | {"legend": None}, "tooltip": TIP}
    interval = {"x": number("low", **axis), "x2": {"field": "high"}}
    return {
        "data": {"values": [each._asdict() for each in estimates]},
        "height": ROW_HEIGHT * len(estimates),
        "layer": [
            {"mark": {"type": "rule", "strokeWidth": 3}, "encoding": shared | interval},
            {
                "mark": {"type": "circle", "size": 110, "opacity": 1},
                "encoding": shared | {"x": number("value", **axis)},
            },
        ],
    }


def grouped_bars(title: str, estimates: Sequence[Estimate], colours: Mapping[str, str]) -> Chart:
    """Shares with their intervals. Those of one name lie together."""
    return {
        "title": title,
        "data": {"values": [each._asdict() for each in estimates]},
        "height": 16 * len(estimates),
        "encoding": {
            "y": {"field": "name", "sort": None, "title": None},
            "yOffset": {"field": "series", "sort": None},
            "tooltip": TIP,
        },
        "layer": [
            {"mark": "bar", "encoding": {"x": number("value", **PERCENT), "color": coloured(colours)}},
            {"mark": "rule", "encoding": {"x": number("low", **PERCENT), "x2": {"field": "high"}}},
        ],
    }


def stacked_bars(estimates: Sequence[Estimate], colours: Mapping[str, str]) -> Chart:
    """A row for each name, divided among its series."""
    return {
        "data": {"values": [each._asdict() | {"place": place} for place, each in enumerate(estimates)]},
        "height": ROW_HEIGHT * len({each.name for each in estimates}),
        "mark": {"type": "bar", "height": 14},
        "encoding": {
            "y": NAMED_ROWS,
            "x": number("value", **PERCENT) | {"scale": {"domain": [0, 1]}},
            "color": coloured(colours),
            "order": {"field": "place", "type": "quantitative"},
            "tooltip": TIP,
        },
    }


def heat_map(title: str, cells: Sequence[Cell], titles: tuple[str, str], label_angle: int = 0) -> Chart:
    """`titles` are those of the rows and of the columns."""
    shade = {"domain": [-1, 0, 1], "range": ["#d55e00c0", "#85858514", "#1f83c4c0"], "interpolate": "rgb"}
    return {
        "title": title,
        "data": {"values": [each._asdict() for each in cells]},
        "height": 170,
        "encoding": {
            "y": {"field": "row", "sort": None, "title": titles[0]},
            "x": {"field": "column", "sort": None, "title": titles[1], "axis": {"labelAngle": label_angle}},
            "tooltip": TIP,
        },
        "layer": [
            {
                "mark": "rect",
                "encoding": {
                    "color": {"field": "shade", "type": "quantitative", "scale": shade, "legend": None}
                },
            },
            {"mark": "text", "encoding": {"text": {"field": "text"}}},
        ],
    }
