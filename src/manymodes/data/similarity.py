"""When two problems are the same, and when one would give the other away."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise, product
from typing import NamedTuple

from rapidfuzz import fuzz

from manymodes.records import OPTION_LETTERS, Problem

# The share of characters, in percent, that two wordings have in common. A common answer is no evidence.
SIMILAR, SIMILAR_WITH_COMMON_ANSWER, COMMON_SHARE = 80, 95, 0.1
NEIGHBOURS = 20
PASSAGE_CHARACTERS = 200
MAX_ON_A_PASSAGE, MAX_SHARE_ON_A_PASSAGE = 50, 0.05
"""Text that more questions have, by both measures, is an instruction."""

_TOKEN = re.compile(r"""\w+|[^\w\s"'‘’“”]""")
_NUMBERING = re.compile(
    r"^\W*(?:(?:q|question|problem|exercise|no)\W*\d+(?:\.\d+)*\W*|(?<=#)\d+"
    r"|(?:\d+(?:\.\d+)*[a-z]?|[a-z]|[ivx]+)(?:[)\]、．]|[.:] |(?<=\d)\.(?=[^\W\d])))"
    r"|[(\[（][\d.]+ ?(?:marks?|points?|pts?|分)[)\]）]",
    re.IGNORECASE,
)
# Numbers at the start, with any word that labels them, and a bracket after the last sentence.
_POSSIBLE_NUMBERING = re.compile(
    r"^(?:[^\W\d]+ ?(?=\d+(?:[.:)] |题)))?(?:\d|[^\w+*/^=<>])+"
    r"|(?<=[.?!。？])\s*[(\[（][^()\[\]]{1,30}[)\]）]$"
)
_UNIT = re.compile(r"(?<=\d) [^\W\d]{2,}$")
_SENTENCE_BREAK = re.compile(r"[.?!:](?:\s|(?=[A-Z]))|[\n。？！]")
_NUMBER_OR_OPERATOR = re.compile(r"\d+|[+*/^=<>]")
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


def spelling(problem: Problem) -> tuple[str, ...]:
    """What may be a typist's whim, but explains another answer: quotes, and the case of an opening symbol."""
    question = problem.question.translate(str.maketrans("‘’“”", "''\"\""))
    return tuple(re.findall(r"""^\w{1,2}\b|["']+\w*""", question))


def families(problems: Sequence[Problem], *, published: bool) -> list[int]:
    """A key for each, which is equal for those that share a passage or are one question lightly edited.

    A benchmark's reader marks its passages, and its templates make variants of one problem.
    """
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(range(len(problems)))
    inner = () if published else _on_one_inner_passage(problems)
    for pair in chain(_on_one_passage(problems), inner, _near_copies(problems, published)):
        joined.merge(*pair)
    return [joined[place] for place in range(len(problems))]


def _on_one_passage(problems: Sequence[Problem]) -> Iterator[tuple[int, int]]:
    for passage, places in _places(_normalise(each.passage or "") for each in problems).items():
        if passage and 2 * len(places) <= len(problems):  # What most problems have is an instruction.
            yield from pairwise(places)


def _on_one_inner_passage(problems: Sequence[Problem]) -> Iterator[tuple[int, int]]:
    """Questions that consist largely of shared sentences, and have a long run of them in common."""
    texts = [list(map(_normalise, _SENTENCE_BREAK.split(each.question))) for each in problems]
    counts = Counter(sentence for sentences in texts for sentence in set(sentences))
    most = min(len(problems) / 2, max(MAX_ON_A_PASSAGE, MAX_SHARE_ON_A_PASSAGE * len(problems)))
    first_with: dict[str, int] = {}
    for place, sentences in enumerate(texts):
        shared = [f"{sentence} " for sentence in sentences if sentence and 1 < counts[sentence] <= most]
        text = "".join(shared)
        own = sum(len(sentence) for sentence in sentences if counts[sentence] == 1)
        # A few common paragraphs among many would chain most of a retrieval data set together.
        if problems[place].passage or 2 * len(text) < own:
            continue
        for start in accumulate(map(len, shared), initial=0):
            if len(run := text[start : start + PASSAGE_CHARACTERS]) == PASSAGE_CHARACTERS:
                yield first_with.setdefault(run, place), place


def _near_copies(problems: Sequence[Problem], published: bool) -> Iterator[tuple[int, int]]:
    golds = [_UNIT.sub("", gold_text(each)) for each in problems]
    counts, wordings = Counter(golds), _wordings(problems, golds)
    numbers = [tuple(_NUMBER_OR_OPERATOR.findall(wording)) for wording in wordings]
    templated = set() if published else _from_a_template(wordings, numbers, golds)
    for (gold, _), places in _places(zip(golds, numbers, strict=True)).items():
        is_common = counts[gold] > max(2, COMMON_SHARE * len(problems))
        least = SIMILAR_WITH_COMMON_ANSWER if is_common else SIMILAR
        for first, second in _neighbours(places, wordings):
            if not fuzz.ratio(wordings[first], wordings[second], score_cutoff=least):
                continue
            is_other = {first, second} <= templated and _replaces_a_word(wordings[first], wordings[second])
            if not is_other and _share_options(problems[first], problems[second]):
                yield first, second


def _wordings(problems: Sequence[Problem], golds: list[str]) -> list[str]:
    """Without numbering. What only may be numbering stays where answers depend on it, as in "12 is even"."""
    questions = [_NUMBERING.sub("", each.question).strip() for each in problems]
    bare = [_normalise(_POSSIBLE_NUMBERING.sub("", question)) for question in questions]
    counted = {text for text, places in _places(bare).items() if len({golds[at] for at in places}) > 1}
    return [
        text if text and text not in counted else _normalise(question)
        for question, text in zip(questions, bare, strict=True)
    ]


def _from_a_template(wordings: list[str], numbers: list[tuple[str, ...]], golds: list[str]) -> set[int]:
    """Runs of like wordings whose answers differ, which shows that one word makes another question."""
    templated: set[int] = set()
    for places, step in product(_places(numbers).values(), (1, -1)):
        runs: list[list[int]] = []
        for place in sorted(places, key=lambda place: wordings[place][::step]):
            if not runs or not fuzz.ratio(wordings[runs[-1][-1]], wordings[place], score_cutoff=SIMILAR):
                runs.append([])
            runs[-1].append(place)
        templated.update(*(run for run in runs if len({golds[place] for place in run}) > 1))
    return templated


def _replaces_a_word(first: str, second: str) -> bool:
    """Adding words or correcting their spelling does not."""
    ours, theirs = Counter(re.findall(r"\w+", first)), Counter(re.findall(r"\w+", second))
    dropped, added = " ".join(ours - theirs), " ".join(theirs - ours)
    if not (dropped and added):
        return False
    return not fuzz.ratio(dropped, added, score_cutoff=SIMILAR)


def _places[Key: Hashable](keys: Iterable[Key]) -> dict[Key, list[int]]:
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return places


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
