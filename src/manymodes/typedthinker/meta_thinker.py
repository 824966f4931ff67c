"""The meta-thinker's prompt and answers, and how well it ranks the types."""

import json
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from scipy.stats import kendalltau

from manymodes.records import TYPES, UNTYPED, Completion, Messages, Problem, Scores
from manymodes.stats import accuracy_interval
from manymodes.strategies import asking, posed

PROMPT = (
    "Rate from 0 to 1 how well each type of reasoning would solve this question. "
    f"Reply with a JSON object whose keys are {', '.join(TYPES)}.\n\n{{}}"
)
REPLY_TOKENS = 128


def rating_request(problem: Problem) -> Messages:
    return asking(PROMPT.format(posed(problem)))


def rating(scores: Scores) -> str:
    return json.dumps({name: round(float(scores[name]), 2) for name in TYPES})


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


def best_type(scores: Scores | None) -> str:
    """Among equals, the first of TYPES. Without any score above 0, no type."""
    return max(TYPES, key=scores.__getitem__) if scores and any(scores.values()) else UNTYPED


def ranking_quality(true: Sequence[Scores], predicted: Sequence[Scores | None]) -> dict[str, Any]:
    """On the problems where the types really differ. An unreadable prediction counts as a miss."""
    pairs = [
        (ours, guess) for ours, guess in zip(true, predicted, strict=True) if len(set(ours.values())) > 1
    ]
    counts = {"n": len(pairs), "unreadable": sum(guess is None for guess in predicted)}
    if not pairs:
        return counts
    best = [{name for name in TYPES if ours[name] == max(ours.values())} for ours, _ in pairs]
    hits = sum(
        guess is not None and best_type(guess) in own for own, (_, guess) in zip(best, pairs, strict=True)
    )
    return counts | {
        "kendall_tau": fmean(_tau(*pair) for pair in pairs),
        "best_type_accuracy": hits / len(pairs),
        "interval": accuracy_interval(hits, len(pairs)),
        "by_chance": fmean(len(own) / len(TYPES) for own in best),
        "by_one_type": max(fmean(name in own for own in best) for name in TYPES),
    }


def _tau(true: Scores, guess: Scores | None) -> float:
    if guess is None or len(set(guess.values())) == 1:
        return 0.0
    return float(kendalltau(*([side[name] for name in TYPES] for side in (true, guess))).statistic)
