"""A workbook's cell as text: its stored value, which a display may round."""

import datetime
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from manymodes.data.rows import UnclearCell

SIGNIFICANT_DIGITS = 15
"""Spreadsheets keep no more, which is why 0.1 + 0.2 is 0.3 there."""

_AS_TEXT = "format the column as Text and type the value again"
_FORMAT_PART = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<digits>(?i:general|[0#?][0#?,./]*(?:e[-+]0+)?))|(?P<sign>[$€£¥° ])"
)
_SCRIPT_MARKS = {"superscript": "^", "subscript": "_"}


def cell_text(cell: Any, formula: Any) -> str:
    """The two are one cell, read for its saved result and for its formula."""
    number_format = re.sub(r'"[^"]*"|\\%|\\', "", cell.number_format or "").lower()
    match value := cell.value:
        case _ if cell.data_type == "e":
            return _unclear(value, "is a spreadsheet's error; correct the cell")
        case None if formula.data_type == "f" and cell.data_type != "str":
            return _unclear(
                formula.value, "is a formula with no saved result; save the file in a spreadsheet"
            )
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            number = _number(Decimal(f"{value:.{SIGNIFICANT_DIGITS}g}"), number_format)
            return number if isinstance(number, UnclearCell) else _with_unit(number, cell.number_format or "")
        case str() | list():
            text = value if isinstance(value, str) else "".join(map(_run_of_text, value))
            return text.replace("_x000D_", "").strip()  # How Excel stores a pasted carriage return.
        case datetime.date() if number_format.removesuffix(";@") == "yyyy-mm-dd":
            return f"{value:%Y-%m-%d}"
    # How a date looks depends on the computer, and spreadsheets make dates of 1/2 and 3-4 unasked.
    return _unclear(value, f"is stored as a date or time; {_AS_TEXT}")


def _run_of_text(run: Any) -> str:
    """Without its mark, a raised 3 after 10 would read as 103."""
    text = str(run)
    mark = None if isinstance(run, str) else _SCRIPT_MARKS.get(run.font.vertAlign)
    if not mark or not text.strip():
        return text
    return mark + (text if len(text) == 1 else f"{{{text}}}")


def _number(value: Decimal, number_format: str) -> str:
    """Typing 12.5% or 1/3 stores a decimal, and only the format recalls what was typed."""
    if "%" in number_format:
        return f"{value.scaleb(2):f}%"
    if (
        "?/" in number_format
        and abs((typed := Fraction(value).limit_denominator(9999)) - Fraction(value)) < 1e-12
    ):
        return str(typed)
    if re.fullmatch("00+", number_format) and value.adjusted() < len(number_format):
        return f"{value:0{len(number_format)}f}"
    if value.adjusted() < SIGNIFICANT_DIGITS:
        return f"{value:f}"
    is_cut = "e+" not in number_format
    return _unclear(value, f"has more digits than a spreadsheet keeps; {_AS_TEXT}") if is_cut else str(value)


def _with_unit(number: str, number_format: str) -> str:
    """Only their formats set 5 mg apart from 5 g."""
    parts = list(_FORMAT_PART.finditer(number_format.partition(";")[0]))
    digits = [index for index, part in enumerate(parts) if part["digits"]]
    # A closing comma shows thousands, so the unit is not the stored value's.
    if not digits or parts[digits[-1]][0].endswith(","):
        return number
    texts = [part[part.lastgroup] if part.lastgroup else "" for part in parts]
    before, after = "".join(texts[: digits[0]]), "".join(texts[digits[-1] + 1 :])
    sign = "-" if number.startswith("-") else ""
    return f"{sign}{before.lstrip()}{number.removeprefix('-')}{after.rstrip()}"


def _unclear(value: object, doubt: str) -> UnclearCell:
    cell = UnclearCell(value)
    cell.doubt = doubt
    return cell
