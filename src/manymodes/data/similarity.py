"""When two problems are the same, and when one would give the other away."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import fuzz

from manymodes.records import OPTION_LETTERS, Problem

# The share of characters, in percent, that two wordings have in common. A common answer is no evidence.
SIMILAR, SIMILAR_WITH_COMMON_ANSWER, COMMON_SHARE = 80, 95, 0.1
NEIGHBOURS = 20

_TOKEN = re.compile(r"""\w+|[^\w\s"'‘’“”]""")
_NUMBERING = re.compile(
    r"^\W*(?:(?:q|question|problem|exercise|no)\W*\d+\W*|\d+[a-z]?(?:\)|[.:] ))", re.IGNORECASE
)
_SYMBOL = re.compile(r"\w['’]+\(|\b\w+[A-Z]\w*|(?<= )[A-Z][a-z]?\b")


class Fingerprint(NamedTuple):
    """Equal for the same question and options, whatever their case, spacing, quotes and option order."""

    question: str
    options: tuple[str, ...]


def fingerprint(problem: Problem) -> Fingerprint:
    return Fingerprint(_normalise(problem.question), tuple(sorted(map(_normalise, problem.choices or ()))))


def gold_text(problem: Problem) -> str:
    letters = problem.answer.split(",")
    texts = [problem.choices[OPTION_LETTERS.index(each)] for each in letters] if problem.choices else letters
    return ",".join(sorted(map(_normalise, texts)))


def symbols(problem: Problem) -> tuple[str, ...]:
    """What a fingerprint overlooks, but sets CO apart from Co and f'(x) from f(x)."""
    return () if problem.question.isupper() else tuple(_SYMBOL.findall(problem.question))


def families(problems: Sequence[Problem]) -> list[int]:
    """A key for each, which is equal for those that share a passage or are one question lightly edited."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(range(len(problems)))
    for pair in _related(problems):
        joined.merge(*pair)
    return [joined[place] for place in range(len(problems))]


def _related(problems: Sequence[Problem]) -> Iterator[tuple[int, int]]:
    golds = list(map(gold_text, problems))
    wordings = [_normalise(_NUMBERING.sub("", each.question)) for each in problems]
    passages, alike, counts = defaultdict(list), defaultdict(list), Counter(golds)
    for place, problem in enumerate(problems):
        passages[_normalise(problem.passage or "")].append(place)
        alike[golds[place], *re.findall(r"\d+|[+*/^=<>]", wordings[place])].append(place)

    for passage, places in passages.items():
        if passage and 2 * len(places) <= len(problems):  # What most problems have is an instruction.
            yield from pairwise(places)
    for (gold, *_), places in alike.items():
        is_common = counts[gold] > max(2, COMMON_SHARE * len(problems))
        least = SIMILAR_WITH_COMMON_ANSWER if is_common else SIMILAR
        for first, second in _neighbours(places, wordings):
            close = fuzz.ratio(wordings[first], wordings[second], score_cutoff=least)
            if close and _share_options(problems[first], problems[second]):
                yield first, second


def _neighbours(places: list[int], wordings: list[str]) -> set[tuple[int, int]]:
    """An edit leaves a question's start or its end alone, so sorting by each brings its versions together."""
    orders = (sorted(places, key=lambda place: wordings[place][::step]) for step in (1, -1))
    return {(a, b) for order in orders for at, a in enumerate(order, 1) for b in order[at : at + NEIGHBOURS]}


def _share_options(first: Problem, second: Problem) -> bool:
    ours, theirs = (set(fingerprint(each).options) for each in (first, second))
    return not (ours and theirs) or 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _normalise(text: str) -> str:
    # Symbols stay, since they are all that sets 2 + 3 apart from 2 - 3.
    return " ".join(_TOKEN.findall(unicodedata.normalize("NFC", text).casefold())).rstrip(" .?:")
