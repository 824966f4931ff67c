"""Reads short free-text answers, and tells which wordings are the gold answer."""

import re
from collections.abc import Callable

from manymodes.rewards.amounts import NumberReader
from manymodes.rewards.numeric import parse_quantity
from manymodes.rewards.prose import DOUBT, fold_characters, plain
from manymodes.rewards.units import is_measure, unit_as_text
from manymodes.rewards.words import ARTICLE, normalise_text

_POLAR = ("yes", "no", "true", "false", "valid", "invalid")
# What the normal form would lose: the name in "A positive" or "A, C", and the M that parts 5 mM from 5 mm.
_NAME_A = re.compile(r"(?i)A(?:[,;-]| (?:(?:positive|negative|major|minor|flat|sharp|\w)\W*$|and |or |\W))")
_CASED_UNIT = re.compile(r"(?<=\d)( ?[nµμumc]?M(?=(?:[gWVAJNsm]|Hz|Pa|eV)?\b)| ?[kKMGT]B\b)")
_SPELLING = re.compile(
    r"(?<=\d)(?:\.0+)? ?(?=[^\W\d]|[%°/])|(?<=/) |° ?|degrees? |elsius|(?<=\b\w) and(?= \w\b)"
)
_UNIT_NAME = re.compile(r"(?<=\d )(?:([kcm])(?:ilo|enti|illi))?(?=(.))(?:met[er]{2}|lit[er]{2}|gram)s?\b")
_RANGE_JOINT = re.compile(r"(?<=\d) ?(?:[-—]|to) ?(?=\d)")
_REMARK = re.compile(r" (?:\([^\W\d]|[-—] [a-z]).*")
_AFTER_LAST_VALUE = re.compile(r"(?<=\d)(?<!\^\d) ?((?:[^\d^]|\^-?\d)+)$")
_SUBSCRIPT = re.compile(r"(?<=[A-Za-z)}])_(?=\{?\d)")
_ELEMENT_OR_COMPOUND = re.compile(r"[A-Z][A-Za-z]\d?")  # Co is cobalt and CO is a gas.
_READING = re.compile(r"\d\d/\d\d")  # 120/80 mmHg is no fraction.
# A full stop after an initial or a short title ("J. Smith", "St. Louis") does not end the answer.
_CLAIM_END = re.compile(r"(?<!\b[A-Z])(?<!\b[DMSJ][rts])[.!]\s|\b(?:because|since|which|です|입니다)\b|, as ")
_ALTERNATIVE = re.compile(r"\b(?:or|maybe|perhaps|possibly)\b|\n|(?<=[^\W\d])/(?=[^\W\d])", re.I)
_VERDICT_END = re.compile(r"[,;:(—]| -+ | (?:as|it|this|they) ")


class TextReader:
    def __init__(self, gold: str) -> None:
        self._gold, self._gold_key = normalise_text(gold), _key(fold_characters(gold))
        self._written = gold.strip()
        self._quantity = None if _READING.search(gold) else parse_quantity(gold)

    def _is_gold(self, text: str) -> bool:
        written = plain(text).rstrip(".")
        if self._gold not in _POLAR and all(map(_ELEMENT_OR_COMPOUND.fullmatch, (written, self._written))):
            return written == self._written
        return _key(text) == self._gold_key

    def _normal(self, text: str) -> str:
        if any(map(self._is_gold, (text, _REMARK.sub("", text), _without_measure(text)))):
            return self._gold
        return f'"{text.strip()}"' if (answer := normalise_text(text)) == self._gold else answer

    def _has_quantity(self, read: Callable[[NumberReader, str], list[str]], text: str) -> bool:
        """A gold such as "12 apples" is a number, whose unit may be left out or spelled another way."""
        return self._quantity is not None and read(NumberReader(*self._quantity), text) == [self._quantity[0]]

    def stated(self, text: str) -> list[str]:
        # A gold answer may itself hold "or" or a full stop, so the whole text gets the first try.
        if self._is_gold(text) or self._has_quantity(NumberReader.stated, text):
            return [self._gold]
        claim = _CLAIM_END.split(text.replace("**", ""), maxsplit=1)[0]
        verdict, *reason = map(normalise_text, _VERDICT_END.split(claim, maxsplit=1))
        if verdict in _POLAR and not DOUBT.match(because := "".join(reason)):
            ending = re.search(r"(?:^|\b(?:and|or|but|maybe|also) )(\w+)(?:\W*$| if )", because)
            return [verdict, *([ending[1]] if ending and ending[1] in _POLAR else [])]
        return [answer for part in _ALTERNATIVE.split(claim) if (answer := self._normal(part))]

    def alone(self, line: str) -> list[str]:
        if self._is_gold(line) or self._has_quantity(NumberReader.alone, line):
            return [self._gold]
        if normalise_text(re.split(r"[,;!—]|\.| - ", line, maxsplit=1)[0]) in _POLAR:
            return self.stated(line)
        is_answer = normalise_text(line).strip("()").isalnum() and not line.rstrip("* ").endswith((":", "!"))
        return [self._normal(line.strip("(). "))] if is_answer else []

    def concluded(self, sentence: str) -> list[str]:
        if self._has_quantity(NumberReader.concluded, sentence):
            return [self._gold]
        return self.stated(sentence) if len(sentence.split()) <= len(self._gold.split()) + 3 else []


def _without_measure(text: str) -> str:
    unit = _AFTER_LAST_VALUE.search(text := unit_as_text(text))
    is_name = unit and unit[0] in ("s", "K", "M", "B", "b", "A", "C", "F")  # 1990s, 4K, 221B
    return text[: unit.start()] if unit and not is_name and is_measure(unit[1]) else text


def _key(text: str) -> str:
    """Equal for two spellings of one answer, such as "5mg" and "5.0 mg", or "5-10" and "5 to 10"."""
    key = _UNIT_NAME.sub(r"\1\2", normalise_text(_CASED_UNIT.sub(r"\1^", _SUBSCRIPT.sub("", text))))
    key = _SPELLING.sub("", _RANGE_JOINT.sub("-", re.sub(" per ?cent$", "%", key)))
    return f"a {key.removeprefix('and ')}" if _NAME_A.match(plain(text)) else ARTICLE.sub("", key)
