"""A model's replies about types, read as data."""

import json
import re

from manymodes.records import THINK_CLOSE, TYPES, UNTYPED, Completion, Scores

OPENING_WORDS = 3
NAMES = re.compile(r"\b(ded|ind|abd)uct(?:ive|ion)\b|\b(ana)log(?:ical|y)\b|\b(non)e\b")


def read_scores(reply: Completion) -> Scores | None:
    """The reply's first JSON object, if it gives known types a number from 0 to 1. Those it omits get 0."""
    try:
        found, _ = json.JSONDecoder().raw_decode(reply.text, reply.text.index("{"))
    except (ValueError, RecursionError):
        return None
    scores = {name.lower(): value for name, value in found.items()}
    in_range = all(type(value) in (int, float) and 0 <= value <= 1 for value in scores.values())
    if not scores or not in_range or not set(scores) <= set(TYPES):
        return None
    return {name: float(scores.get(name, 0)) for name in TYPES}


def read_type(reply: Completion) -> str | None:
    """The one type named in the first line after any thinking. A cut-off reply may be all thought."""
    words = reply.text.rpartition(THINK_CLOSE)[2].strip().partition("\n")[0].lower().split()
    opening = " ".join(words if reply.finished else words[:OPENING_WORDS])
    named = {"".join(found) for found in NAMES.findall(opening)}
    if len(named) != 1:
        return None
    return next((each for each in TYPES if each[:3] in named), UNTYPED)
