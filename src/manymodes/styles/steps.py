"""An answer's steps, their labels, and the mix of styles that they make."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import ceil

from manymodes.records import LABELS, NO_STYLE, Labels, Step

Span = tuple[int, int]
Classifier = Callable[[Sequence[str]], Sequence[Labels | None]]
"""The styles of each step, the main one first, or None where no verdict could be read."""

SPLITTER_VERSION = 1
"""Raise it when the cuts change, so that runs never compare steps that were cut in two ways."""
LONGEST_STEP = 480

LINE = re.compile(r"(?:(?!</?think>)[^\r\n])+|(</?think>)")
PROSE = re.compile(r"(?<![\\{])\b[^\W\d_]{3}")
BREAKS = (re.compile(r"[.!?](?=\s)|[。！？]"), re.compile(r"\S(?=\s)"))


def label_texts(texts: Sequence[str], classify: Classifier) -> list[list[Step]]:
    pieces = [{(start, end): text[start:end] for start, end in split_steps(text)} for text in texts]
    distinct = list(dict.fromkeys(piece for own in pieces for piece in own.values()))
    verdicts = dict(zip(distinct, classify(distinct), strict=True))
    return [[Step(*span, verdicts[piece]) for span, piece in own.items()] for own in pieces]


def reasoning_steps(text: str, steps: Sequence[Step]) -> list[Labels]:
    """The styles of the steps that have any. A step that is said again counts once."""
    distinct = {text[step.start : step.end]: step.styles for step in steps}
    return [styles for styles in distinct.values() if styles]


def shares(reasoning: Sequence[Labels]) -> dict[str, float]:
    """Each step has one vote, divided among its styles. Largest first; `none` is 1 if nothing reasons."""
    votes: dict[str, float] = defaultdict(float)
    for styles in reasoning or [(NO_STYLE,)]:
        for style in styles:
            votes[style] += 1 / len(styles)
    ranked = sorted(dict.fromkeys([*votes, *LABELS]), key=lambda label: -votes[label])
    return {label: votes[label] / max(1, len(reasoning)) for label in ranked}


def split_steps(text: str) -> list[Span]:
    """A step is a line, with the formulas that it introduces. Long lines are cut between sentences."""
    spans: list[Span] = []
    expects_formula = False
    for start, end in _lines(text):
        formula = not PROSE.search(text, start, end)
        if formula and expects_formula and end - spans[-1][0] <= LONGEST_STEP:
            spans[-1] = spans[-1][0], end
        else:
            spans += _cut(text, start, end)
        expects_formula = formula or text[end - 1] == ":"
    return [(start, end) for start, end in spans if any(map(str.isalnum, text[start:end]))]


def _lines(text: str) -> Iterator[Span]:
    for line in LINE.finditer(text):
        if not line[1] and line[0].strip():
            yield line.end() - len(line[0].lstrip()), line.start() + len(line[0].rstrip())


def _cut(text: str, start: int, end: int) -> Iterator[Span]:
    """Pieces of about equal length."""
    while end - start > LONGEST_STEP:
        ideal = start + (end - start) // ceil((end - start) / LONGEST_STEP)
        places = (
            [each.end() for each in kind.finditer(text, start, start + LONGEST_STEP)] for kind in BREAKS
        )
        _, cut = min((abs(place - ideal), place) for place in next(filter(None, places), [ideal]))
        yield start, cut
        start = cut
        while text[start].isspace():
            start += 1
    yield start, end
