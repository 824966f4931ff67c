"""Keeping test problems out of training."""

import logging
import re
import unicodedata
from typing import NamedTuple

from manymodes.data.sources import Source
from manymodes.errors import InputError
from manymodes.records import Problem

logger = logging.getLogger(__name__)

MAX_PUBLISHED_OVERLAP = 0.05
"""A larger share of the test problems is not a publisher's slip."""

_TOKEN = re.compile(r"""\w+|[^\w\s"'‘’“”]""")


class Fingerprint(NamedTuple):
    """Equal for the same question and options, whatever their case, spacing, quotes and option order."""

    question: str
    options: tuple[str, ...]


Pool = dict[Fingerprint, Problem]


def fingerprint(problem: Problem) -> Fingerprint:
    return Fingerprint(_normalise(problem.question), tuple(sorted(map(_normalise, problem.choices or ()))))


def distinct_problems(source: Source) -> Pool:
    """One copy of each problem, so that no repeat can land in two splits."""
    by_id = sorted(source.problems, key=lambda problem: problem.id, reverse=True)
    distinct = {fingerprint(problem): problem for problem in by_id}
    if repeats := len(by_id) - len(distinct):
        logger.warning(f"{source.name}: left out {repeats} repeated problem(s)")
    return distinct


def without_test_problems(pool: Pool, train: Source, test: Source) -> Pool:
    """Drop the few questions that a publisher put in both splits, and refuse any other overlap."""
    tested = {fingerprint(problem): problem for problem in test.problems}
    shared = [(pool[key], problem) for key, problem in tested.items() if key in pool]
    one_benchmark = train.benchmark is not None and train.benchmark is test.benchmark
    # A publisher's repeats have ids of their own; rows copied from the test file keep theirs.
    copied = any(ours.id == theirs.id for ours, theirs in shared)
    if shared and (not one_benchmark or copied or len(shared) > MAX_PUBLISHED_OVERLAP * len(tested)):
        examples = [f"\n  {ours.id} = {theirs.id}: {ours.question!r:.80}" for ours, theirs in shared[:3]]
        raise InputError(
            f"{len(shared)} test problem(s) of {test.name} are also in the training data, {train.name}, "
            "which would inflate the scores. Remove them from one side, or leave data.test out. "
            f"For example:{''.join(examples)}"
        )
    return _without_questions(pool, {key.question for key in tested}, train) if one_benchmark else pool


def _without_questions(pool: Pool, questions: set[str], train: Source) -> Pool:
    """The question alone counts here, since ARC repeats some with one option reworded."""
    if ids := [problem.id for key, problem in pool.items() if key.question in questions]:
        named = ", ".join(ids[:10]) + (", ..." if len(ids) > 10 else "")
        logger.warning(f"{train.name}: left out {len(ids)} problem(s) that repeat a test question: {named}")
    return {key: problem for key, problem in pool.items() if key.question not in questions}


def _normalise(text: str) -> str:
    # Symbols stay, since they are all that sets 2 + 3 apart from 2 - 3.
    return " ".join(_TOKEN.findall(unicodedata.normalize("NFC", text).casefold())).rstrip(" .?:")
