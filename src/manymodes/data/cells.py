"""A workbook's cell as the text that its user sees."""

import datetime
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from manymodes.data.rows import UnclearCell

SIGNIFICANT_DIGITS = 15
"""Spreadsheets show no more, which is why 0.1 + 0.2 is 0.3 there."""

_AS_TEXT = "format the column as Text and type the value again"
_MAX_FORMAT_LENGTH = 255
_LITERAL = r'(?:"[^"]*"|\\.|[_*].|\[[^\[\]<>=]*\]|[$€£¥()% +-])*+'
_NUMBER_FORMAT = re.compile(
    rf"(?P<before>{_LITERAL})(?P<whole>#,##0|#*0+)(?:\.(?P<places>0+#*|#+))?(?P<exponent>E\+00)?"
    rf"(?P<after>{_LITERAL})"
)
# Quoted text, an escaped character and a currency show. Padding and colours do not.
_MARKUP = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[[^\]]*\]')
_SCRIPT_MARKS = {"superscript": "^", "subscript": "_"}


def shown_text(value: Any, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(Decimal(f"{value:.{SIGNIFICANT_DIGITS}g}"), number_format)
        case str():
            return value.replace("_x000D_", "").strip()  # How Excel stores a pasted carriage return.
        case list():
            return shown_text("".join(map(_run_of_text, value)), number_format)
        case datetime.date() if number_format.lower().replace("\\", "").removesuffix(";@") == "yyyy-mm-dd":
            return f"{value:%Y-%m-%d}"
    # How a date looks depends on the computer, and spreadsheets make dates of 1/2 and 3-4 unasked.
    return UnclearCell(str(value), f"is stored as a date or time; {_AS_TEXT}")


def _run_of_text(run: Any) -> str:
    """Without its mark, a raised 3 after 10 would read as 103."""
    text = str(run)
    mark = None if isinstance(run, str) else _SCRIPT_MARKS.get(run.font.vertAlign)
    if not mark or not text.strip():
        return text
    return mark + (text if len(text) == 1 else f"{{{text}}}")


def _number(value: Decimal, number_format: str) -> str:
    if number_format.lower() in ("general", "@"):
        if value.adjusted() < SIGNIFICANT_DIGITS:
            return f"{value:f}"
        return UnclearCell(str(value), f"has more digits than a spreadsheet keeps; {_AS_TEXT}")
    # A format has parts for positive numbers, negative ones and zero.
    parts = number_format.split(";")
    index = 1 if value < 0 and len(parts) > 1 else 2 if value == 0 and len(parts) > 2 else 0
    layout = _NUMBER_FORMAT.fullmatch(parts[index]) if len(number_format) <= _MAX_FORMAT_LENGTH else None
    if not layout:
        return UnclearCell(f"{value:f}", f"has the number format {number_format!r:.60}; {_AS_TEXT}")
    size = abs(value).scaleb(2 * _MARKUP.sub("", parts[index]).count("%"))
    before, after = (_MARKUP.sub(r"\1\2\3", layout[side]) for side in ("before", "after"))
    text = f"{before}{_digits(size, layout)}{after}".strip()
    if value >= 0 or (index and "-" in text):
        return text
    if index:
        return UnclearCell(f"{value:f}", f"shows that it is negative without a minus sign; {_AS_TEXT}")
    return f"-{text}"


def _digits(size: Decimal, layout: re.Match[str]) -> str:
    places = layout["places"] or ""
    notation = "E" if layout["exponent"] and size else "f"
    with localcontext(rounding=ROUND_HALF_UP):
        rounded = format(size, f"{',' if ',' in layout['whole'] else ''}.{len(places)}{notation}")
    digits, _, exponent = rounded.partition("E")
    whole, _, fraction = digits.partition(".")
    fraction = fraction.rstrip("0").ljust(places.count("0"), "0")
    text = whole.zfill(layout["whole"].count("0")) + (f".{fraction}" if fraction else "")
    return f"{text}E{int(exponent or 0):+03}" if layout["exponent"] else text
