"""How each answer will be compared, where the user has not said."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import gcd

from manymodes.data.entries import Entry
from manymodes.records import Kind
from manymodes.rewards.numeric import parse_number

_LATEX = re.compile(r"\\[a-zA-Z{]|\w\^")
_FORMULA = re.compile(r"[\d+*/=<>]| - ")
_WORD = re.compile(r"\b(?!sqrt|sin|cos|tan|log|exp)[^\W\d]{2}")
_CODE_OR_DATE = re.compile(r"[A-Z][^\W\d]*\d\w*|\d+(?:[-/.]\d+){2}|\d+:\d\d")
_RANGE_OR_QUANTITY = re.compile(r"[\d.]+ ?[-–] ?[\d.]+ ?%?|-?[\d.,]+ [^\W\d](?:/[^\W\d])?")
_PRESSURE = re.compile(r"(\d{2,3})/([2-9]\d|1\d\d)")
_INITIALS = ({"t": "true", "f": "false"}, {"y": "yes", "n": "no"})
_LETTER = re.compile(r"\(?[A-Ja-j]\)?")
_PLACEHOLDER = re.compile(r"#[A-Z/0]+[!?]|#?n/a|nan|null|tbd|[?-]+", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))")


class KindChooser:
    def __init__(self, entries: Sequence[Entry], declared: Kind | None) -> None:
        golds = [entry.answer for entry in entries if not entry.options]
        self._declared = declared
        self._has_latex = any(map(_LATEX.search, golds))
        self._is_multiple_choice = len(golds) < len(entries) or all(map(_LETTER.fullmatch, golds))

    def choose(self, entry: Entry) -> Kind:
        if entry.options:
            return "choice"
        if self._declared:
            return self._declared
        gold = entry.answer
        if doubt := self._doubt(gold):
            raise ValueError(
                f"the answer {gold!r} {doubt}. If it is right as it is, set data.kind in the recipe, "
                "or --kind on the command line, to text or math"
            )
        if not self._has_latex and _is_no_arithmetic(gold):
            return "text"
        if parse_number(gold):
            return "number"
        is_formula = _FORMULA.search(gold) and not _WORD.search(gold) and not _CODE_OR_DATE.fullmatch(gold)
        return "math" if is_formula or _LATEX.search(gold) else "text"

    def _doubt(self, gold: str) -> str | None:
        if self._is_multiple_choice and _LETTER.fullmatch(gold):
            return (
                "looks like an option's letter, but the row has no options; "
                "give them as a list named 'options' or as columns A, B, C"
            )
        if _PLACEHOLDER.fullmatch(gold):
            return "looks like a missing value; fill it in or remove the row"
        if _DECIMAL_COMMA.fullmatch(gold) and not self._has_latex:
            return "could be a decimal or a list; write decimals with a point"
        return None


def with_initials_spelled(entries: list[Entry]) -> list[Entry]:
    """Where the answers are T and F, or Y and N, a model will rather write the words."""
    golds = {entry.answer.lower() for entry in entries}
    for words in _INITIALS:
        if golds == words.keys() and not any(entry.options for entry in entries):
            return [replace(entry, aliases=(words[entry.answer.lower()],)) for entry in entries]
    return entries


def _is_no_arithmetic(gold: str) -> bool:
    """1914-1918 is not -4, 5 m is not 5 km, and 120/80 is not 90/60."""
    if pressure := _PRESSURE.fullmatch(gold):
        high, low = map(int, pressure.groups())
        return high > low and gcd(high, low) > 1
    return bool(_RANGE_OR_QUANTITY.fullmatch(gold))
