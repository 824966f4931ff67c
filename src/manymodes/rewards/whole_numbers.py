"""Finds the numbers in a reply's phrase, each with its sign and scale, or else none of them."""

import re

from manymodes.rewards.notation import SCALE
from manymodes.rewards.number_words import myriads_as_digits
from manymodes.rewards.numeric import NUMBER, normal_form, tidy_numbers, without_unit_signs
from manymodes.rewards.patterns import either, phrases
from manymodes.rewards.units import is_measure

# A reply may write these, but a gold answer of such a form may be a name, so `parse_number` knows none.
_CURRENCY = r"\b(?:[A-Z]{1,3}\\?\$(?=\d)|(?:Rs|Rp|RM|USD|EUR|GBP|INR)\.? ?(?=\d))"
_SHORT_FORM = r"\b(?i:approx|appx|ca|est|no)\."
_SPACE_BEFORE_UNIT = r"\\[ ,;](?=\\?[a-zA-Z])|(?=\\(?:text|mathrm)\{[a-zA-Z])(?<=[\d}])"
_BELOW_ZERO = r"(?<![-\d.])(\d[\d.]*+)((?: ?°\w?| degrees?)?(?: [CF]\w*)?) below (?:zero|0)\b"
_INDIAN_GROUPS = re.compile(r"(?<![\d,])\d\d?(?:,\d\d){1,5},\d{3}(?![\d,])")
_ABBREVIATED = re.compile(r"[$€£][\d.,]++(?:[mbK]| ?[MB])\b(?!\$)|\d ?k\b")
_ABBREVIATIONS = {"k": " thousand", "m": " million", "b": " billion"}
_STATED_SCALE = re.compile(rf"(?<=\d)(?:,? in| \((?:in )?) ?({SCALE})(?: of \w+)?\)?")
_PRECISION = re.compile(r"(?:to )?\d+ ?(?:d\.?p\b|s\.?f\b|decimal|sig(?:nif|\W))[\w .]*|nearest [\d.]+")

_FORMULA = either(
    r"\\(?!q?quad|left|right|displaystyle|mu|implies|Omega)[a-z]",
    r"[√∛π±∓^<>≤≥≠|‰]|分之|\bpi\b|\d!|-\(",
    r"\d(?: [xynie]| ?[-+*/] ?[a-z])\b|\b[a-z] ?[-+*/] ?\d|[a-z]\(-?\d",  # with a variable
    r"\d ?[-+*×x:÷] ?\d|\d\+",  # unfinished
)
FUNCTION = either(
    r"sqrt|(?:arc)?(?:sin|cos|tan)h?|cot|sec|ln|lg|log(?:arithm)?(?: base)?|exp|root|\w*sine|factorial",
    "twice|double|half|third|reciprocal|inverse|negative|minus|plus|times",
)
_APPLIED_FUNCTION = rf"(?<![a-z]){FUNCTION}(?: of)?(?:[ _(₀-₉]*[\dxθ]|[ _(₀-₉]+[b-z]\b)"
_PART_OR_POWER = r"\d[ -]" + either(
    phrases(r"squared, cubed, factorial, half, halves, thirds?, quarter, (?!mon)\w+ths, (?:four|fif|ten)th"),
    phrases("and a (?:half|third|quarter), to the power, point"),
)
_UNKNOWN_SCALE = rf"\d[ -](?!{SCALE})" + phrases(r"mil, mn, (?-i:MM), \w+il+[iy](?:on|ar)\w*, милли[оа]\w+")
_BOUND = either(
    "^(?:over|under|above|below) ",
    phrases("(?:more|less|greater|fewer) than, at (?:least|most), up to, or (?:more|less|fewer)"),
)
_BROKEN_DIGITS = r"\d\.\d*\.[\d.]|[^\W\d]\d+,\d{3}"
# From 1 upwards a lone M is as likely to be millions as moles per litre.
_MILLIONS_OR_UNIT = r"(?<![\d.])[1-9][\d.,]*+ [MB]\b(?! [A-Z]| sol)"
_NOT_A_VALUE = re.compile(
    either(
        _FORMULA,
        _BROKEN_DIGITS,
        _MILLIONS_OR_UNIT,
        f"(?i:{either(_APPLIED_FUNCTION, _PART_OR_POWER, _UNKNOWN_SCALE, _BOUND)})",
    )
)
_LATE_SIGN = r"(?:[(,] ?|but )(?:negative|minus)\b(?! \w)|below (?:zero|freezing)"
_LATE_SCALE = rf"(?:\(|\bin ){SCALE}"
CHANGED_AFTERWARDS = re.compile(rf"\d[^\d.]{{0,20}}?{either(_LATE_SIGN, _LATE_SCALE)}")
_SUFFIX = re.compile(r"[^\W\d]+")
_HARMLESS_SUFFIX = re.compile(r"st|nd|rd|th|[ap]m|(?!sin|cos|tan|log)[a-z]{3,}")


def tidy_reply(text: str) -> str:
    text = re.sub(f"{_CURRENCY}|{_SHORT_FORM}", "$", re.sub(_SPACE_BEFORE_UNIT, " ", text))
    text = _INDIAN_GROUPS.sub(lambda groups: groups[0].replace(",", ""), myriads_as_digits(text))
    text = _ABBREVIATED.sub(lambda amount: amount[0][:-1] + _ABBREVIATIONS[amount[0][-1].lower()], text)
    text = re.sub(_BELOW_ZERO, r"-\1\2", _STATED_SCALE.sub(r" \1", tidy_numbers(text)))
    return _PRECISION.sub("", text)


def whole_numbers(tidied: str) -> list[str]:
    """None if anything in the text makes a value differ from its digits."""
    if _NOT_A_VALUE.search(text := without_unit_signs(tidied)):
        return []
    matches = list(NUMBER.finditer(text))
    return list(map(normal_form, matches)) if all(map(_ends_cleanly, matches)) else []


def _ends_cleanly(number: re.Match[str]) -> bool:
    """Letters that touch the digits may be a unit, as in 50Ω, but no variable or scale, as in 2ab and 8M."""
    if number["scales"] or not (suffix := _SUFFIX.match(number.string, number.end())):
        return True
    return bool(_HARMLESS_SUFFIX.fullmatch(suffix[0])) or (
        is_measure(suffix[0]) and suffix[0] not in "MBbKCF"
    )
