"""Parses and compares numbers exactly, so that "$1,250.50", "1250.5" and "2501/2" are one value."""

import re
import unicodedata
from decimal import Context, Inexact
from fractions import Fraction
from math import prod

from manymodes.rewards.notation import SCALE, SCALES, with_carets
from manymodes.rewards.prose import fold_characters, plain
from manymodes.rewards.units import is_unit, unit_as_text

FLOAT_NOISE = Fraction(1, 10**13)
_EXACT = Context(prec=2000, traps=[Inexact])
NUMBER = re.compile(
    rf"""
    (?<![\w.]) (?![-\d,./ ]{{501}})
    (?P<sign>[-+]?)
    (?: (?P<whole>\d++) [ ] (?=\d++/\d) )?  # of a mixed number
    (?P<digits> (?: \d{{1,3}} (?:,\d{{3}})++ (?!\d) | \d++ ) (?:\.\d++)? | \.\d++ )
    (?: [ ]?/[ ]? (?P<denominator>0*+[1-9]\d*+) (?!\.\d) | [eE] (?P<exponent>[-+]?\d{{1,3}}) (?!\d) )?
    (?P<scales> (?: [ -]? {SCALE} )* )
    (?: [ ]? (?P<percent> % | per[ ]?cent\b ) )?
    """,
    re.VERBOSE,
)
_TIMES_TEN = r"(\d) ?(?:[xX×*·⋅]|\\times|\\cdot) ?10"
_TEN_ALONE = r"(?<![\w./^])(1)0"
_EXPONENT = r" ?\^ ?\(?([-+]?\d++)\)?(?!\.\d)"
_SIGN_IN_WORDS = r"\b(?:negative|minus|menos|moins|минус) "
_SIGN_APART = r"(?:[负負]|零下|(?<!\S)[-—]) *"
_REWRITES = {
    r"<<[^<>]*>>|[€£¥₹]": "",  # GSM8K's calculator notes, and currencies
    f"(?:{_TIMES_TEN}|{_TEN_ALONE}){_EXPONENT}": r"\1\2e\3",
    rf"(?i)(?<![\d)] )(?:{_SIGN_IN_WORDS}|{_SIGN_APART})(?=[\d.])": "-",
    r"\\approx": "≈",
    r"(?:\s|~|\\:)+": " ",
}
# The parts of a unit that would be taken for arithmetic.
_DEGREES_AND_POWERS = re.compile(r" ?(?:°[CF]?|\^\\circ)|(?<=[mstlLgKdh])\^-?[1-4]\b|(?<=in)\^[23]")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac ?(?:\{(-?\d+)\}|(\d))(?:\{(\d+)\}|(\d))")
_TEMPERATURE = re.compile(r"°[CF]")
_COMPUTED = re.compile(r"-?(?=[0.]*+(?:\.?\d){14})\d+\.\d{10,}%?")  # 14 significant digits or more


def parse_number(text: str) -> str | None:
    """The normal form of a text that is one number and nothing else."""
    bare = without_unit_signs(tidy_numbers(fold_characters(text)))
    match = NUMBER.fullmatch(bare.removesuffix(".").lstrip("%≈ ").rstrip())
    return normal_form(match) if match else None


def parse_gold_number(text: str) -> str | None:
    """A temperature keeps its scale, without which 37 °F would pass for 37 °C."""
    number, scale = parse_number(text), _TEMPERATURE.search(text)
    return f"{number} {scale[0]}" if number and scale else number


def parse_quantity(text: str) -> tuple[str, str] | None:
    """The number's normal form and the unit, for a text such as "24 cm²" or "12 apples"."""
    if not (match := NUMBER.match(text := tidy_numbers(unit_as_text(fold_characters(text))))):
        return None
    unit = text[match.end() :].rstrip(". ")
    is_name = len(unit) == 1 and unit not in "mgLΩ°"  # 4K, 3A, 1990s
    number, unit = normal_form(match), unit.strip()
    is_one_thing = number == "1" and len(unit) > 2 and is_unit(f"{unit}s")
    return (number, unit) if (is_unit(unit) or is_one_thing) and not is_name else None


def same_number(answer: str, gold: str, *, is_share: bool = False) -> bool:
    """Of two normal forms. 25% is both 1/4 and 25, but its digits never match a gold that is a share."""
    if answer.rstrip("%") == gold.rstrip("%"):
        return not (is_share and "%" in answer and "%" not in gold)
    given, wanted = (Fraction(each.rstrip("%")) / (100 if "%" in each else 1) for each in (answer, gold))
    return given == wanted or (bool(_COMPUTED.fullmatch(gold)) and abs(given / wanted - 1) < FLOAT_NOISE)


def is_fraction(gold: str) -> bool:
    return "/" in tidy_numbers(gold)


def tidy_numbers(text: str) -> str:
    """The text with its numbers in the notation that NUMBER reads."""
    text = re.sub("[¼-¾⅐-⅞]", lambda sign: " " + unicodedata.normalize("NFKC", sign[0]), text)
    text = _LATEX_FRACTION.sub(lambda match: f" {match[1] or match[2]}/{match[3] or match[4]}", text)
    text = plain(with_carets(text)).replace("⁄", "/")
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    return re.sub(r"^-?\d{1,3}(?: \d{3})++(?![\d/])", lambda spaced: spaced[0].replace(" ", ""), text)


def without_unit_signs(text: str) -> str:
    return _DEGREES_AND_POWERS.sub("", text)


def normal_form(match: re.Match[str]) -> str:
    value = Fraction(match["digits"].replace(",", "")) / int(match["denominator"] or 1)
    value = (value + int(match["whole"] or 0)) * Fraction(f"{match['sign']}1e{match['exponent'] or 0}")
    value *= prod(SCALES.get(word.lower(), 1) for word in re.findall(SCALE, match["scales"]))
    try:
        digits = f"{_EXACT.divide(value.numerator, value.denominator):f}"
    except Inexact:  # No decimal writes a third.
        digits = str(value)
    return f"{digits}%" if match["percent"] else digits
