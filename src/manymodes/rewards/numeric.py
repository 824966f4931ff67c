"""Reads numbers exactly, so that "$1,250.50", "1250.5" and "2501/2" are one answer."""

import re
import unicodedata
from decimal import Context, Inexact
from fractions import Fraction

from manymodes.rewards.prose import DENIAL, DOUBT, before_reason, first_sentence, plain

MAX_DIGITS = 200

_EXACT = Context(prec=10 * MAX_DIGITS, traps=[Inexact])
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
_SPELLED = {word: str(value) for value, word in enumerate(_WORDS.split())}
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_NUMBER = re.compile(
    r"(?<![\w.])(?P<sign>[-+])?(?:(?P<whole>\d++) (?=\d++/\d))?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?|\.\d++)"
    r"(?: ?/ ?(?P<denominator>0*+[1-9]\d*+)(?!\.\d)"
    r"|(?:[eE]| ?(?:[x×*]|\\times|\\cdot) ?10\^)(?P<exponent>[-+]?\d{1,3})(?!\d)"
    rf"| (?P<scale>{'|'.join(_SCALES)})\b)?"
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac ?(?:\{(-?\d+)\}|(\d))(?:\{(\d+)\}|(\d))")
_ONE_SIGN_FRACTION = re.compile("[¼-¾⅐-⅞]")
_SPACED_THOUSANDS = re.compile(r"-?\d{1,3}(?:\s\d{3})++(?:\.\d++)?")
_DECORATION = re.compile(r"<<[^<>]*>>|[€£¥₹°%]|\^\{?\\circ|(?<=[a-z])\}?\^\{?[23]\b|\\approx|≈")
_NOT_A_VALUE = re.compile(
    r"\\(?:sqrt|pi|[dt]?frac|pm|log|ln|sin|cos|tan|[lg]eq?|neq?)(?![a-z])|[√π±^<>≤≥≠]|\d[xyn]\b"
    r"|\d ?\*? ?pi\b|\bpi ?[/*]|(?<![a-z])(?:sqrt|sin|cos|tan|ln|log) ?\(|\d[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]"
    r"|\b(?:(?:more|less|greater|fewer) than|at (?:least|most)|or (?:more|less|fewer))\b"
)
_QUALIFIER = re.compile(r"(?<=[\w.]) (?:per|for|in|after|over|on|at|each|every|out of)\b| \((?=[^)]*[a-z=])")
_UNIT = re.compile(r" [a-z]+\.?$")
_OPERATOR = re.compile(r"\d ?[-+*×x:] ?\d|\\times|\\cdot")
_LIST_JOINT = re.compile(r"[\s,;/&:+*×x–-]*(?:(?:[a-z]+ )?(?:and|to) )?")


def parse_number(text: str) -> str | None:
    """The normal form of a text that is one number and nothing else."""
    match = _NUMBER.fullmatch(_tidy(text).removesuffix(".").strip())
    return _normal_form(match) if match else None


class NumberReader:
    def stated(self, text: str) -> list[str]:
        claim = before_reason(first_sentence(_tidy(text).replace("\n", ", ")))
        if spelled := _SPELLED.get(claim.strip(". ").lower()):
            return [spelled]
        if DOUBT.search(claim):
            return _numbers(" ".join(_SPELLED.get(word, word) for word in claim.lower().split()))
        if " and " in claim:
            return _numbers(claim)
        head = _QUALIFIER.split(claim, maxsplit=1)[0]
        return _results(head) or _results(claim)

    def alone(self, line: str) -> list[str]:
        value = line.lstrip("#").removeprefix("A:").rstrip(")")
        number = parse_number(value) or parse_number(_UNIT.sub("", value))
        return [number] if number else []

    def concluded(self, sentence: str) -> list[str]:
        sentence = _tidy(sentence)
        if DENIAL.search(sentence):
            return []
        if DOUBT.search(sentence):
            return _numbers(sentence)
        if "=" in sentence:
            return self.stated(sentence.rpartition("=")[2].strip())
        matches = list(_NUMBER.finditer(sentence))[-2:]
        listed = len(matches) == 2 and _LIST_JOINT.fullmatch(sentence, matches[0].end(), matches[1].start())
        return _numbers(sentence)[-2 if listed else -1 :]


def _tidy(text: str) -> str:
    if _SPACED_THOUSANDS.fullmatch(text.strip().removesuffix(".")):
        text = "".join(text.split())
    text = _ONE_SIGN_FRACTION.sub(
        lambda sign: " " + unicodedata.normalize("NFKC", sign[0]).replace("⁄", "/"), text
    )
    text = _LATEX_FRACTION.sub(lambda match: f" {match[1] or match[2]}/{match[3] or match[4]}", text)
    text = plain(_DECORATION.sub("", text.replace("−", "-")))
    return re.sub(r"^- ", "-", re.sub(" +", " ", text))


def _results(claim: str) -> list[str]:
    """The numbers that a claim arrives at: 7 for "3 + 4 = 7", but both for "x = 3, x = 4"."""
    return [number for part in re.split("[,;] ", claim) for number in _numbers(part.rpartition("=")[2])]


def _numbers(text: str) -> list[str]:
    if _NOT_A_VALUE.search(text):
        return []
    numbers = [number for match in _NUMBER.finditer(text) if (number := _normal_form(match))]
    # "2 + 2" is a sum left undone, not the number 2 said twice.
    return [] if len(numbers) > 1 and len(set(numbers)) == 1 and _OPERATOR.search(text) else numbers


def _normal_form(match: re.Match[str]) -> str | None:
    if len(match[0]) > MAX_DIGITS:
        return None
    value = Fraction(match["digits"].replace(",", "")) / int(match["denominator"] or 1)
    value += int(match["whole"] or 0)
    value *= Fraction(10) ** int(match["exponent"] or _SCALES.get(match["scale"], 0))
    if match["sign"] == "-":
        value = -value
    try:
        return f"{_EXACT.divide(value.numerator, value.denominator):f}"
    except Inexact:  # No decimal writes a third.
        return str(value)
