"""Partial credit for short text answers, as reading benchmarks report it."""

import re
from collections import Counter
from collections.abc import Sequence

from manymodes.rewards.short_text import normalise_text

_ARTICLES = ("a", "an", "the")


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
