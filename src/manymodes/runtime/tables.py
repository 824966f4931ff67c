"""Rows of cells for the terminal, Markdown and spreadsheets. In each, a cell's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Rows = Sequence[Sequence[str]]
"""The first is the header."""


class Table(NamedTuple):
    title: str
    rows: Rows
    note: str


def as_plain(rows: Rows) -> str:
    return "\n".join("  ".join(row).rstrip() for row in _ruled([list(map(_printable, row)) for row in rows]))


def as_markdown(rows: Rows) -> str:
    escaped = [list(map(markdown_text, row)) for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in _ruled(escaped))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\|<&*`\[]", r"\\\g<0>", _printable(text))


def as_csv(records: Sequence[Mapping[str, object]]) -> str:
    rows: list[Iterable[object]] = [records[0].keys(), *(record.values() for record in records)]
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_without_formula, row) for row in rows)
    return output.getvalue().removesuffix("\n")


def percent_range(interval: Sequence[float]) -> str:
    return "{:.1%} to {:.1%}".format(*interval)


def points(difference: float) -> str:
    return f"{difference * 100:+.1f}"


def points_range(interval: Sequence[float]) -> str:
    return " to ".join(map(points, interval))


def _ruled(rows: Rows) -> Rows:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return [list(map(str.ljust, row, widths)) for row in ruled]


def _printable(cell: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in cell)


def _without_formula(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = _printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
