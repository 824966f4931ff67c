"""Reads numerical answers, telling the result in a sentence from the numbers around it."""

import re
from fractions import Fraction

from manymodes.rewards.number_words import NUMBER_IN_WORDS, words_as_digits
from manymodes.rewards.numeric import NUMBER, normal_form, parse_number, same_number
from manymodes.rewards.patterns import phrases
from manymodes.rewards.prose import DOUBT, before_reason, first_sentence
from manymodes.rewards.units import fits_unit
from manymodes.rewards.whole_numbers import CHANGED_AFTERWARDS, tidy_reply, whole_numbers

_QUALIFIER = re.compile(
    " " + phrases(r"per(?! cent), for, after, on, at, each, with, out of, (?:in|over)(?! \d+$)")
    + r"| \((?=[^)]*[a-z=×*+])| [-—] "
)  # fmt: skip
_NO_RANGE = r"(?!,? (?:to|or|and|-) |,? \d)"
_PREPOSITION = phrases("in, after, for, per, on, at, over, (?<!total )of, with, from, during, the, all")
_CIRCUMSTANCE = re.compile(rf"(?i:{_PREPOSITION}) [\d.,/]*\d(?:%|[a-z-]*+)(?![\d.,/]\d|\d){_NO_RANGE}")
_EARLY_CIRCUMSTANCE = re.compile(_CIRCUMSTANCE.pattern + r"(?=.*\d)")
# "The 3 boxes" were given in the question.
_GIVEN = re.compile(r"\b(?i:the|these|those|your) \d[\d.,]*(?= [a-z])")
_PRICE_FOR_GOODS = re.compile(r"([$€£]\d[\d.,]*) for (?:the )?\d+ [a-z]+")
_COUNT_IN_WORDS = re.compile(phrases("no, none, nothing, half") + "|" + NUMBER_IN_WORDS.pattern)
# "One" is a pronoun too often, unless the claim opens with it.
_ONE_AS_PRONOUN = re.compile(r"(?i)(?<!negative)(?<!minus) one\b(?! hundred| thousand)|\bone of\b")
_INTRODUCTION = re.compile(r"(?i)^(?:if|when|on|in|after|by|with) [^,]*, (?=[a-z]+ .*\d)")
_BOLD_NUMBER = re.compile(r"\*\*([^*]*\d[^*]*)\*\*")


class NumberReader:
    """Whatever equals the gold, which is given in normal form, reads as the gold."""

    def __init__(self, gold: str = "", unit: str = "", *, is_share: bool = False) -> None:
        self._gold, self._unit, self._is_share = gold, unit, is_share

    def stated(self, text: str) -> list[str]:
        claim = before_reason(first_sentence(tidy_reply(text.replace("\n", ", ")))).rstrip(". ")
        if DOUBT.search(claim) or not (re.search(r"\d", claim) or _ONE_AS_PRONOUN.search(claim)):
            return self._results(claim := tidy_reply(words_as_digits(claim)), claim)
        opens_with_number = re.match(r"\W*\d", claim)
        result = claim if opens_with_number else _EARLY_CIRCUMSTANCE.sub("", _INTRODUCTION.sub("", claim))
        head = _QUALIFIER.split(result, maxsplit=1)[0]
        is_whole = re.match(r"[^(]* and ", result) or not re.search(r"\d", head)
        return self._results(result if is_whole else head, claim)

    def alone(self, line: str) -> list[str]:
        value = tidy_reply(line.lstrip("#").removeprefix("A:")).rstrip(")")
        return self.stated(value) if parse_number(re.sub(r" [a-z]+\.?$", "", value)) else []

    def concluded(self, sentence: str) -> list[str]:
        """The number in bold, or else the only one after the circumstances, as in "in 3 days he has 54"."""
        inferred = sentence.rpartition(", so ")[2]
        claim = ", ".join(_BOLD_NUMBER.findall(sentence)) or _PRICE_FOR_GOODS.sub(r"\1", inferred)
        if "=" in (claim := tidy_reply(claim).rstrip("!")):
            return self.stated(claim.rpartition("=")[2])
        main_clause = _CIRCUMSTANCE.sub("", claim)
        if not re.search(r"\d", main_clause) and _COUNT_IN_WORDS.search(main_clause):
            return []  # The result is in words, as in "no apples are left after 5 days".
        return self._results(_GIVEN.sub("", _EARLY_CIRCUMSTANCE.sub("", claim)), tidy_reply(sentence))

    def _results(self, claim: str, context: str) -> list[str]:
        """The numbers that a claim arrives at: 7 for "3 + 4 = 7", but both for "x = 3, x = 4"."""
        if CHANGED_AFTERWARDS.search(context):
            return []
        claim = ", ".join(part.rpartition("=")[2] for part in re.split("[,;] | or | and (?!a )", claim))
        numbers = whole_numbers(claim)
        if len(numbers) == 2 and _is_restated(numbers, claim):
            numbers = [max(numbers, key=self._is_gold)]
        elif "≈" in claim:
            numbers = whole_numbers(claim.rpartition("≈")[2])
        return [self._answer(number, context) for number in numbers]

    def _is_gold(self, number: str) -> bool:
        return bool(self._gold) and same_number(number, self._gold, is_share=self._is_share)

    def _answer(self, number: str, context: str) -> str:
        if not self._is_gold(number):
            return number if number.rstrip("%") == self._gold or not self._gold else number.rstrip("%")
        for match in NUMBER.finditer(context) if self._unit else ():
            following = context[match.end() :]
            if normal_form(match) == number and (match["percent"] or not fits_unit(following, self._unit)):
                return context[match.start() :].rstrip(". ")
        return self._gold.rstrip("%")


def _is_restated(pair: list[str], claim: str) -> bool:
    """As in "0.25 (25%)" and "10/3 ≈ 3.33"."""
    places = min((len(each.partition(".")[2]) for each in pair if "." in each), default=0)
    rounded = {round(Fraction(each.rstrip("%")), places) for each in pair}
    return same_number(*pair) or (places > 0 and len(rounded) == 1 and bool(re.search("[≈(]", claim)))
