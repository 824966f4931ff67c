"""Tells which sentences the learned classifier, which knows only English, can read."""

import re
from collections.abc import Sequence

import py3langid

ONLY_ENGLISH = "the classifier reads only English; a judge can label other languages"
NEIGHBOURS = 3
CLEAR_LEAD = 25
"""The log-odds by which one language must beat another. Names and jargon reach less."""

_WORD = re.compile(r"(?<![\\\w])[^\W\d_]{2,}")


def are_english(sentences: Sequence[str]) -> list[bool]:
    """Formulas and a few words have no clear language, and so take that of the stretch around them."""

    def is_english(place: int) -> bool:
        if abs(lead := _foreign_lead(sentences[place])) >= CLEAR_LEAD:
            return lead < 0
        return (
            _foreign_lead(" ".join(sentences[max(0, place - NEIGHBOURS) : place + NEIGHBOURS + 1]))
            < CLEAR_LEAD
        )

    return list(map(is_english, range(len(sentences))))


def _foreign_lead(text: str) -> float:
    """Of the likeliest other language over English."""
    scores = dict(py3langid.rank(" ".join(_WORD.findall(text))))
    english = scores.pop("en")
    return float(max(scores.values()) - english)
