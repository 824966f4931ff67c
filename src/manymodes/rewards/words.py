"""The words of a short answer, without case, articles and punctuation, and partial credit for them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from manymodes.rewards.prose import plain

_PUNCTUATION = re.compile(r"[;:!?\"'“”‘’*_。]|,|\.(?!\d)|(?<=\w)-(?=[^\W\d])")
ARTICLE = re.compile(r"^(?:the|an?) (?=\S)")


def normalise_text(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    if re.search(r"\w", text):  # In an answer made of symbols, braces are not markup.
        text = plain(text)
    words = _PUNCTUATION.sub(" ", re.sub(r"(?<=\d),(?=\d{3})", "", text).casefold()).split()
    return ARTICLE.sub("", " ".join(words))


def answer_f1(answer: str | None, golds: Sequence[str]) -> float:
    """SQuAD's F1 over words, against the gold that fits best. No answer scores 0."""
    given = _words(answer or "")
    scores = (2 * (given & own).total() / (given + own).total() for own in map(_words, golds) if given)
    return max(scores, default=0.0)


def _words(text: str) -> Counter[str]:
    # A grade holds its answer in the grader's normal form, so the gold must be split the same way.
    words = re.sub(r"[^\w\s]", "", normalise_text(text)).split() or text.split()
    return Counter([word for word in words if word not in ("a", "an", "the")] or words)
