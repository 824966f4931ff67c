"""Reads numbers whole and exactly, so that "$1,250.50", "1250.5" and "2501/2" are one answer."""

import re
import unicodedata
from decimal import Context, Inexact
from fractions import Fraction
from math import prod

from manymodes.rewards.notation import SCALE, SCALES, UNIT, with_carets
from manymodes.rewards.prose import DOUBT, before_reason, first_sentence, fold_characters, plain

_EXACT = Context(prec=2000, traps=[Inexact])
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_WORDS += " sixteen seventeen eighteen nineteen twenty"
_SPELLED = {word: str(value) for value, word in enumerate(_WORDS.split())}
_NUMBER = re.compile(
    r"(?<![\w.])(?![-\d,./ ]{501})(?P<sign>[-+]?)(?:(?P<whole>\d++) (?=\d++/\d))?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?|\.\d++)"
    r"(?: ?/ ?(?P<denominator>0*+[1-9]\d*+)(?!\.\d)|[eE](?P<exponent>[-+]?\d{1,3})(?!\d))?"
    rf"(?P<scales>(?:[ -]?{SCALE})*)(?: ?(?P<percent>%|per ?cent\b))?"
)
_REWRITES = {
    r"<<[^<>]*>>|[€£¥₹]|°[CF]?|\^\\circ|(?<=[mstlLgKd])\^-?[1-4]\b|(?<=in)\^[23]": "",
    r"(?:(\d) ?(?:[xX×*·⋅]|\\times|\\cdot) ?10|(?<![\w./^])(1)0) ?\^ ?\(?([-+]?\d++)\)?(?!\.\d)": r"\1\2e\3",
    r"(?i)(?<![\d)] )(?:\b(?:negative|minus|menos|moins|минус) |(?:[负負]|零下|(?<!\S)[-—]) *)(?=[\d.])": "-",
    r"\\approx": "≈",
    r"(?:\s|~|\\:)+": " ",
}
_LATEX_FRACTION = re.compile(r"\\[dt]?frac ?(?:\{(-?\d+)\}|(\d))(?:\{(\d+)\}|(\d))")
_ABBREVIATED = re.compile(r"[$€£][\d.,]++(?:[mbK]| ?[MB])\b(?!\$)|\d ?k\b")
# Whatever makes the value differ from the digits: a function, a variable, a part or a bound.
_NOT_A_VALUE = re.compile(
    r"\\(?!q?quad|left|right|displaystyle|mu|implies)[a-z]|[√∛π±∓^<>≤≥≠|‰]|分之|\bpi\b|\d(?:!|\.\d*\.[\d.])"
    rf"|\d(?!(?:{UNIT}|st|nd|rd|th|[ap]m|(?!sin|cos|tan|log)[a-z]{{3,}})\b|[eE][-+]?\d|{SCALE})[^\W\d]|-\("
    r"|\d(?: [xynie]| ?[-+*/] ?[a-z])\b|\b[a-z] ?[-+*/] ?\d|[a-z]\(-?\d|\d ?[-+*×x:÷] ?\d|\d\+"
    r"|(?i:(?<![a-z])(?:sqrt|(?:arc)?(?:sin|cos|tan)h?|cot|sec|ln|log|logarithm|exp|root|\w*sine|factorial"
    r"|twice|double|half|third|reciprocal|inverse|negative|minus|plus|times)(?: of)?[ _(]*(?:\d|[b-zθ]\b)"
    rf"|\d[ -](?!{SCALE})(?:squared|cubed|factorial|thirds|(?!mon)\w+ths|mil|mn|\w+il+[iy](?:on|ar)\w*"
    r"|милли[оа]\w+|and a half|below zero|to the power)\b|^(?:over|under|above|below) "
    r"|\b(?:(?:more|less|greater|fewer) than|at (?:least|most)|up to|or (?:more|less|fewer))\b)"
)
_PRECISION = re.compile(r"(?:to )?\d+ ?(?:d\.?p\b|s\.?f\b|decimal|sig(?:nif|\W))[\w .]*|nearest [\d.]+")
_QUALIFIER = re.compile(
    r" (?:per(?! cent)|for|after|on|at|each|out of|(?:in|over)(?! \d+$))\b| \((?=[^)]*[a-z=×*+])| [-—] "
)
_CIRCUMSTANCE = re.compile(r"\b(?i:in|after|for|per|on|at|over|(?<!total )of|with|from|the|all) \S++(?=.*\d)")


def parse_number(text: str) -> str | None:
    """The normal form of a text that is one number and nothing else."""
    match = _NUMBER.fullmatch(_tidy(fold_characters(text)).removesuffix(".").lstrip("%≈ ").rstrip())
    return _normal_form(match) if match else None


def same_number(first: str, second: str) -> bool:
    """A percentage matches its digits and its share, so 25% is both 25 and 1/4."""
    shares = {Fraction(each.rstrip("%")) / (100 if "%" in each else 1) for each in (first, second)}
    return len(shares) == 1 or first.rstrip("%") == second.rstrip("%")


class NumberReader:
    def __init__(self, gold: str = "") -> None:
        self._gold = parse_number(gold)

    def stated(self, text: str) -> list[str]:
        claim = before_reason(first_sentence(_tidy_reply(text.replace("\n", ", ")))).rstrip(". ")
        if DOUBT.search(claim) or claim.lower() in _SPELLED:
            return self._results(" ".join(_SPELLED.get(word.lower(), word) for word in claim.split()))
        head = _QUALIFIER.split(claim, maxsplit=1)[0]
        return self._results(claim if re.match(r"[^(]* and ", claim) or not re.search(r"\d", head) else head)

    def alone(self, line: str) -> list[str]:
        value = _tidy_reply(line.lstrip("#").removeprefix("A:")).rstrip(")")
        return self.stated(value) if parse_number(re.sub(r" [a-z]+\.?$", "", value)) else []

    def concluded(self, sentence: str) -> list[str]:
        """The number in bold, or else the only one after the circumstances, as in "in 3 days he has 54"."""
        sentence = ", ".join(re.findall(r"\*\*([^*]*\d[^*]*)\*\*", sentence)) or sentence
        if "=" in (sentence := _tidy_reply(sentence).rstrip("!")):
            return self.stated(sentence.rpartition("=")[2])
        return self._results(_CIRCUMSTANCE.sub("", sentence))

    def _results(self, claim: str) -> list[str]:
        """The numbers that a claim arrives at: 7 for "3 + 4 = 7", but both for "x = 3, x = 4"."""
        claim = ", ".join(part.rpartition("=")[2] for part in re.split("[,;] | or | and (?!a )", claim))
        numbers = _numbers(claim)
        golds = [each for each in numbers if self._gold and same_number(each, self._gold)]
        if len(numbers) == 2 and _is_restated(numbers, claim):
            numbers = (golds or numbers)[:1]
        elif "≈" in claim:
            numbers = _numbers(claim.rpartition("≈")[2])
        return [(self._gold if self._gold and each in golds else each).rstrip("%") for each in numbers]


def _is_restated(pair: list[str], claim: str) -> bool:
    """As in "0.25 (25%)" and "10/3 ≈ 3.33"."""
    places = min((len(each.partition(".")[2]) for each in pair if "." in each), default=0)
    rounded = {round(Fraction(each.rstrip("%")), places) for each in pair}
    return same_number(*pair) or (places > 0 and len(rounded) == 1 and bool(re.search("[≈(]", claim)))


def _tidy(text: str) -> str:
    text = re.sub("[¼-¾⅐-⅞]", lambda sign: " " + unicodedata.normalize("NFKC", sign[0]), text)
    text = _LATEX_FRACTION.sub(lambda match: f" {match[1] or match[2]}/{match[3] or match[4]}", text)
    text = plain(with_carets(text)).replace("⁄", "/")
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    return re.sub(r"^-?\d{1,3}(?: \d{3})++(?![\d/])", lambda spaced: spaced[0].replace(" ", ""), text)


def _tidy_reply(text: str) -> str:
    """A reply's 5k and $5M are amounts, where a gold answer of that form may be a name."""
    words = {"k": " thousand", "m": " million", "b": " billion"}
    text = _ABBREVIATED.sub(lambda amount: amount[0][:-1] + words[amount[0][-1].lower()], text)
    return _PRECISION.sub("", _tidy(text))


def _numbers(text: str) -> list[str]:
    return [] if _NOT_A_VALUE.search(text) else list(map(_normal_form, _NUMBER.finditer(text)))


def _normal_form(match: re.Match[str]) -> str:
    value = Fraction(match["digits"].replace(",", "")) / int(match["denominator"] or 1)
    value = (value + int(match["whole"] or 0)) * Fraction(f"{match['sign']}1e{match['exponent'] or 0}")
    value *= prod(SCALES.get(word.lower(), 1) for word in re.findall(SCALE, match["scales"]))
    try:
        digits = f"{_EXACT.divide(value.numerator, value.denominator):f}"
    except Inexact:  # No decimal writes a third.
        digits = str(value)
    return f"{digits}%" if match["percent"] else digits
