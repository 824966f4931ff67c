"""Cuts an answer into sentences, in the same places whether it is set in paragraphs or as a list."""

import re
from collections.abc import Iterator
from math import ceil

Span = tuple[int, int]

SPLITTER_VERSION = 2
"""Raise it when the cuts change, so that runs never compare steps that were cut in two ways."""
LONGEST_SENTENCE = 480

_LIST_MARK = r"(?:[-*•+>]|#{1,6}|\d{1,2}[.)])[ \t]+"
_ABBREVIATIONS = ("e.g", "i.e", "vs", "Dr", "Mr", "Ms", "Mrs", "St", "Eq", "Fig", "approx", "U.S")
_FULL_STOP = "".join(rf"(?<!\b{re.escape(word)})" for word in _ABBREVIATIONS) + r"\."
_BREAK = re.compile(
    rf"(?P<stop>(?:{_FULL_STOP}|[!?])[\"”')*]{{0,3}}(?=\s++[^a-z])|[。！？])|(?P<line>\n)|</?think>"
)
_MARKS = re.compile(rf"\s*+(?:{_LIST_MARK})*+")
_NEW_BLOCK = re.compile(rf"[ \t\r]*+(?:\n|{_LIST_MARK}|\(?[A-J][.)] |\||\*\*|Step \d|Answer)")
_LABEL = re.compile(r"\W*(?:(?:Step|Option) )?\w{1,2}\W*")
_WRAPPED = re.compile(r"[^\n]{40}[^\n:.!?]\Z")
_PROSE = re.compile(r"(?<![\\{])\b[^\W\d_]{3}")


def split_sentences(text: str) -> list[Span]:
    """A sentence includes the formulas that it introduces, but not its bullet or number."""
    spans: list[Span] = []
    expects_formula = False
    for start, end in _pieces(text):
        is_formula = not _PROSE.search(text, start, end)
        if is_formula and expects_formula and end - spans[-1][0] <= LONGEST_SENTENCE:
            spans[-1] = spans[-1][0], end
        else:
            spans += _within_limit(text, start, end)
        expects_formula = text[end - 1] not in ".!?" and (is_formula or text[end - 1] == ":")
    return [(start, end) for start, end in spans if any(map(str.isalnum, text[start:end]))]


def _pieces(text: str) -> Iterator[Span]:
    start = 0
    for found in [*_BREAK.finditer(text), None]:
        if found and _goes_on(text, start, found):
            continue
        end = len(text) if not found else found.end() if found["stop"] else found.start()
        piece = _MARKS.sub("", text[start:end], count=1)
        if piece.strip():
            yield end - len(piece), end - len(piece) + len(piece.rstrip())
        start = found.end() if found else end


def _goes_on(text: str, start: int, found: re.Match[str]) -> bool:
    """After a label such as "B." or "2.", and where a long line was only wrapped."""
    if found["stop"]:
        return found.end() - start < 20 and bool(_LABEL.fullmatch(text, start, found.end()))
    before = text[max(0, found.start() - 42) : found.start()].removesuffix("\r")
    return bool(found["line"] and _WRAPPED.search(before) and not _NEW_BLOCK.match(text, found.end()))


def _within_limit(text: str, start: int, end: int) -> Iterator[Span]:
    """Pieces of about equal length, cut between words."""
    while end - start > LONGEST_SENTENCE:
        cut = start + (end - start) // ceil((end - start) / LONGEST_SENTENCE)
        cut = space if (space := text.rfind(" ", start + 1, cut)) > 0 else cut
        yield start, start + len(text[start:cut].rstrip())
        start = cut
        while text[start].isspace():
            start += 1
    yield start, end
