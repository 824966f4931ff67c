"""The chart library: its script for the page, and figures as image files."""

from functools import cache
from pathlib import Path

import vl_convert

from manymodes.report.parts import Figure
from manymodes.runtime.files import write_bytes

SAVED_WIDTH, SAVED_COLUMNS = 900, 3

INK = "currentColor"
"""Follows the page's theme, and is black in a saved figure."""
LOOK = {
    "font": "sans-serif",
    "padding": 4,
    "view": {"stroke": None},
    "text": {"color": INK, "fontSize": 11},
    "rule": {"color": INK},
    "title": {"color": INK, "anchor": "start", "fontSize": 13},
    "legend": {"title": None, "labelLimit": 400, "symbolOpacity": 1, "symbolLimit": 0},
    "axis": {
        "labelColor": INK,
        "labelFontSize": 11,
        "titleColor": INK,
        "titleFontWeight": "normal",
        "gridColor": INK,
        "gridOpacity": 0.12,
        "domain": False,
        "ticks": False,
        "labelPadding": 5,
    },
}


@cache
def library_script() -> str:
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")


def save_figure(figure: Figure, folder: Path, image_format: str) -> None:
    columns = min(SAVED_COLUMNS, len(figure.charts))
    whole = {
        "title": {"text": figure.title, "subtitle": figure.note.replace(". ", ".\n").splitlines()},
        "concat": [chart | {"width": SAVED_WIDTH // columns} for chart in figure.charts],
        "columns": columns,
        "config": LOOK,
    }
    if image_format == "svg":
        image = vl_convert.vegalite_to_svg(whole).encode()
    else:
        image = vl_convert.vegalite_to_png(whole, scale=2)
    folder.mkdir(parents=True, exist_ok=True)
    write_bytes(folder / f"{figure.name.replace('/', '-')}.{image_format}", image)
