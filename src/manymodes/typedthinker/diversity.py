"""How much the solutions of one problem differ."""

from collections.abc import Sequence
from itertools import combinations
from statistics import fmean


def mean_diversity(problems: Sequence[Sequence[str]]) -> dict[str, float]:
    """Over each problem's pairs of solutions, and then over the problems."""
    from rapidfuzz.distance import Levenshtein

    return {
        "levenshtein": fmean(
            fmean(Levenshtein.normalized_distance(*pair) for pair in combinations(texts, 2))
            for texts in problems
        ),
        "unigram_overlap": fmean(_overlap(texts, 1) for texts in problems),
        "four_gram_overlap": fmean(_overlap(texts, 4) for texts in problems),
    }


def _overlap(texts: Sequence[str], size: int) -> float:
    """Jaccard's index of the runs of `size` words. A shorter text is one run."""
    words = [text.lower().split() for text in texts]
    grams = [{tuple(own[at : at + size]) for at in range(max(1, len(own) - size + 1))} for own in words]
    return fmean(len(first & second) / len(first | second) for first, second in combinations(grams, 2))
