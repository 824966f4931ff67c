"""Reads a reply that announces no answer."""

import re
from itertools import chain, takewhile

from manymodes.rewards.patterns import either, phrases
from manymodes.rewards.prose import DENIAL, DOUBT, PRAISE, last_sentence
from manymodes.rewards.reader import Reader
from manymodes.rewards.statements import HYPOTHESIS, MAX_ANSWER_CHARS

_QUESTION = r"\?\W{0,9}$"
_ORDER = "^" + phrases(
    "find, compute, calculate, determine, solve, evaluate, simplify, write, express, convert, factor",
    "first, next, consider, try, see, tell, give, provide, note",
)
_PLAN = phrases("let me, let us, let's, give up")
_REQUEST = phrases(
    "please, sorry, i need(?! to), unable, unclear, unknown, insufficient, more information, more details"
)
_ABOUT_THE_WORKING = either(
    r"\b(?:problem|question) (?:mentions|says|states|gives|has)\b",
    r"\b(?:are|were) (?:given|told)\b|\bto solve\b",
    r"\b(?:step|equation|case|table|figure|question|problem|page|section|chapter) \(?\d",
    r"\b(?:i|we) (?:have )?(?:used|tried|checked|solved|verified|followed)\b",
    r"\b(?:that|this|it|i|we) (?:\w+ ){1,3}\d+ (?:steps|attempts|tries)",
    r"\b(?:solution|method|approach|calculation|proof|problem|explanation|working)\b.*\d (?:steps|parts)",
)
# Such a sentence repeats the prompt, breaks off the working or talks about it. For lower-case text.
_UNSETTLED = re.compile(either(_QUESTION, _ORDER, _PLAN, _REQUEST, _ABOUT_THE_WORKING))
_COURTESY = re.compile(r"(?i)\W*(?:(?:i )?hope|(?:please )?let me know|feel free|thanks|good luck)\b")
_LIST_ITEM = re.compile(r"\W*(?:\d{1,2}|[A-Z])[.)](?:\s|$)")


def guessed_answers(reply: str, reader: Reader) -> list[str]:
    """A bare answer on the last line, or else what the last sentence concludes."""
    if not (lines := _lines(reply)):
        return []
    sentence = last_sentence(lines[-1])
    if _UNSETTLED.search(sentence.lower().rpartition(", so ")[2]):
        return []
    if closing := _bare_answers(lines[::-1], reader):
        return closing
    if any(words.search(sentence.lower()) for words in (DENIAL, DOUBT, HYPOTHESIS)):
        return []
    return reader.concluded(sentence)


def opening_answers(reply: str, reader: Reader) -> list[str]:
    """A bare answer on the first line, unless it heads a list or the reply ends on another answer."""
    if not (lines := _lines(reply)) or not (opening := _bare_answers(lines, reader)):
        return []
    is_list = _LIST_ITEM.match(lines[0]) and any(map(_LIST_ITEM.match, lines[1:]))
    ends_on_answer = len(lines) > 1 and (reader.alone(lines[-1]) or PRAISE.search(last_sentence(lines[-1])))
    is_overruled = (is_list or ends_on_answer) and guessed_answers(reply, reader) not in ([], opening)
    return [] if is_overruled else opening


def sole_sentence_answers(reply: str, reader: Reader) -> list[str]:
    """A reply of one sentence is a conclusion without saying "so"."""
    is_one_sentence = " " in reply and len(reply) < MAX_ANSWER_CHARS and last_sentence(reply) == reply
    is_claim = is_one_sentence and not _UNSETTLED.search(reply.lower())
    return guessed_answers(f"So {reply}", reader) if is_claim else []


def _lines(reply: str) -> list[str]:
    """Those that say something, without a closing courtesy."""
    lines = [line.strip() for line in reply.splitlines() if line.strip(" \t`$\\]}")]
    if lines and _COURTESY.match(closing := last_sentence(lines[-1][-MAX_ANSWER_CHARS:])):
        lines[-1:] = filter(None, [lines[-1].removesuffix(closing).strip()])
    return [line[-MAX_ANSWER_CHARS:] for line in lines]


def _bare_answers(lines: list[str], reader: Reader) -> list[str]:
    """Two bare answers on neighbouring lines are a list."""
    return [*chain(*takewhile(bool, map(reader.alone, lines[:2])))]
