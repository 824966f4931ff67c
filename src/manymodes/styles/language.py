"""Tells whether the learned classifier, which knows only English, can read a text."""

import re

import py3langid

ONLY_ENGLISH = "the classifier reads only English; a judge can label other languages"
SAMPLE_CHARACTERS = 1000
CLEAR_LEAD = 25
"""The log-odds by which another language must beat English. Names and jargon reach less."""

_WORD = re.compile(r"(?<![\\\w])[^\W\d_]{2,}")


def is_english(text: str) -> bool:
    """Formulas and a few words have no language, and so pass."""
    scores = dict(py3langid.rank(" ".join(_WORD.findall(text))[:SAMPLE_CHARACTERS]))
    return bool(max(scores.values()) - scores["en"] < CLEAR_LEAD)
