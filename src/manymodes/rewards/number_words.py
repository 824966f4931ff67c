"""Turns numbers that are written in words, such as "twenty-five" and "3万5千", into digits."""

import re

from manymodes.rewards.notation import SCALES
from manymodes.rewards.patterns import either

_UNDER_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
)
_UNDER_TWENTY += " sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_UNDER_TWENTY.split())}
_VALUES |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), start=2)}

_DIGIT = either(*_UNDER_TWENTY.split()[1:10])
_UNDER_HUNDRED = either(rf"{either(*_TENS.split())}(?:[ -]{_DIGIT})?", *_UNDER_TWENTY.split()) + r"\b"
_SCALED = rf"(?: (?:hundred|thousand|million|billion)\b(?:(?: and)? {_UNDER_HUNDRED})?){{0,6}}"
NUMBER_IN_WORDS = re.compile(rf"\b{_UNDER_HUNDRED}{_SCALED}", re.IGNORECASE)
# Folding has put spaces between the scripts. A last digit without its scale, as in 8万5, is ambiguous.
_MYRIADS = re.compile(
    r"(?<![\d.,])(?:\d{1,4} ?[亿億万萬千百]{1,2} ?){2,5}(?![克米])|(?<![\d.,])\d{1,4} ?万 ?\d{4}\b"
)


def words_as_digits(text: str) -> str:
    return NUMBER_IN_WORDS.sub(lambda words: str(_total(re.findall("[a-z]+", words[0].lower()))), text)


def myriads_as_digits(text: str) -> str:
    return _MYRIADS.sub(lambda parts: f"{_total(re.findall(r'[0-9]+|[^0-9 ]', parts[0]))} ", text)


def _total(tokens: list[str]) -> int:
    """A scale multiplies everything before it that is smaller than itself."""
    terms: list[int] = []
    for token in tokens:
        if scale := SCALES.get(token):
            smaller = sum(term for term in terms if term < scale)
            terms = [*(term for term in terms if term >= scale), smaller * scale]
        else:
            terms.append(int(token) if token.isdecimal() else _VALUES.get(token, 0))
    return sum(terms)
