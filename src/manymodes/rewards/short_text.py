"""Reads short free-text answers, ignoring case, articles and punctuation, and gives them partial credit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from manymodes.rewards.prose import plain

_ARTICLES = ("a", "an", "the")
_POLAR = ("yes", "no", "true", "false")
_PUNCTUATION = re.compile(r"[;:!?\"'“”‘’*_。]|,|\.(?!\d)|(?<=\w)-(?=[^\W\d])")
_RANGE_JOINT = re.compile(r"(?<=\d) ?(?:[-–—]|to) ?(?=\d)")
_BEFORE_UNIT = re.compile(r"(?<=\d)(?:\.0+)? ?(?=[^\W\d]|%)")
_ARTICLE = re.compile(r"^(?:the|an?) (?=\S)")
# A full stop after an initial or a short title ("J. Smith", "St. Louis") does not end the answer.
_CLAIM_END = re.compile(r"(?<!\b[A-Z])(?<!\b[DMSJ][rts])[.!]\s|,? (?:because|since)\b|, (?:as|which)\b")
_ALTERNATIVE = re.compile(r"\b(?:or|maybe|perhaps|possibly)\b|\n|(?<=[^\W\d])/(?=[^\W\d])", re.I)


def normalise_text(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    if re.search(r"\w", text):  # In an answer made of symbols, braces are not markup.
        text = plain(text)
    words = _PUNCTUATION.sub(" ", re.sub(r"(?<=\d),(?=\d{3})", "", text).casefold()).split()
    return _ARTICLE.sub("", " ".join(words))


class TextReader:
    def __init__(self, gold: str) -> None:
        self._gold, self._compact_gold = gold, _compact(gold)

    def _normal(self, text: str) -> str:
        answer = normalise_text(text)
        return self._gold if _compact(answer) == self._compact_gold else answer

    def stated(self, text: str) -> list[str]:
        # A gold answer may itself hold "or" or a full stop, so the whole text gets the first try.
        if self._normal(text) == self._gold:
            return [self._gold]
        claim = _CLAIM_END.split(text, maxsplit=1)[0]
        answers = [answer for part in _ALTERNATIVE.split(claim) if (answer := self._normal(part))]
        if len(answers) == 1 and (opening := _opening_word(claim)) in _POLAR:
            return [opening, *(word for word in answers[0].split()[1:3] if word in _POLAR)]
        return answers

    def alone(self, line: str) -> list[str]:
        answer = normalise_text(line).strip("()")
        is_answer = answer.isalnum() and not line.rstrip("* ").endswith((":", "!"))
        return [self._normal(answer)] if is_answer else []

    def concluded(self, sentence: str) -> list[str]:
        is_short = len(sentence.split()) <= len(self._gold.split()) + 3
        return self.stated(sentence) if is_short or _opening_word(sentence) in _POLAR else []


def _compact(answer: str) -> str:
    """Equal for "5mg" and "5.0 mg", and for "5-10" and "5 to 10"."""
    return _BEFORE_UNIT.sub("", _RANGE_JOINT.sub("-", answer))


def _opening_word(text: str) -> str:
    return normalise_text(text.partition(",")[0])


def answer_f1(answer: str | None, golds: Sequence[str]) -> float:
    """SQuAD's F1 over words, against the gold that fits best. No answer scores 0."""
    if not answer:
        return 0.0
    words = _words(answer)
    return max((_f1(words, _words(gold)) for gold in golds), default=0.0)


def _words(text: str) -> Counter[str]:
    # A grade holds its answer in the grader's normal form, so the gold must be split the same way.
    words = re.sub(r"[^\w\s]", "", normalise_text(text)).split() or text.split()
    return Counter([word for word in words if word not in _ARTICLES] or words)


def _f1(answer: Counter[str], gold: Counter[str]) -> float:
    shared = (answer & gold).total()
    return 2 * shared / (answer.total() + gold.total()) if shared else 0.0
