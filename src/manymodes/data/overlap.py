"""Keeping test problems out of training."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

from manymodes.data.source import Source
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


Pool = list[tuple[Fingerprint, Problem]]


def fingerprint(problem: Problem) -> Fingerprint:
    return Fingerprint(_normalise(problem.question), tuple(sorted(map(_normalise, problem.choices or ()))))


def keyed(problems: Iterable[Problem]) -> Pool:
    return [(fingerprint(problem), problem) for problem in problems]


def distinct_problems(source: Source) -> Pool:
    """One copy of each problem, so that no repeat can land in two splits."""
    by_id = sorted(source.problems, key=lambda problem: problem.id, reverse=True)
    distinct = dict(keyed(by_id))
    if field := source.variants_by:  # A repeat's variants go with it, though they may be worded differently.
        kept = {problem.id for problem in distinct.values()}
        repeated = {problem.fields[field] for problem in by_id if problem.id not in kept}
        distinct = {
            key: problem for key, problem in distinct.items() if problem.fields[field] not in repeated
        }
    if repeats := len(by_id) - len(distinct):
        logger.warning(f"{source.name}: left out {repeats} repeated problem(s)")
    return list(distinct.items())


def without_test_problems(pool: Pool, train: Source, test: Source) -> Pool:
    return without(pool, check_overlap(pool, train, test), train, "a test question")


def check_overlap(pool: Pool, train: Source, test: Source) -> set[Fingerprint]:
    """Gives the few questions that a publisher put in both splits, and refuses any other overlap."""
    tested = dict(keyed(test.problems))
    shared = [(problem, tested[key]) for key, problem in pool if key in tested]
    benchmark = train.benchmark
    one_benchmark = benchmark and test.benchmark and benchmark.family == test.benchmark.family
    # A publisher's repeats have ids of their own; rows copied from the test file keep theirs.
    copied = any(ours.id == theirs.id for ours, theirs in shared)
    if shared and (not one_benchmark or copied or len(shared) > MAX_PUBLISHED_OVERLAP * len(tested)):
        examples = [f"\n  {ours.id} = {theirs.id}: {ours.question!r:.80}" for ours, theirs in shared[:3]]
        raise InputError(
            f"{len(shared)} test problem(s) of {test.name} are also in the training data, {train.name}, "
            "which would inflate the scores. Remove them from one side, or leave data.test out. "
            f"For example:{''.join(examples)}"
        )
    if benchmark and one_benchmark and not benchmark.shares_questions:
        # The question alone counts here, since ARC repeats some with one option reworded.
        questions = {key.question for key in tested} & {key.question for key, _ in pool}
        return {key for key in (*tested, *dict(pool)) if key.question in questions}
    return tested.keys() & dict(pool)


def without(pool: Pool, repeats: Collection[Fingerprint], source: Source, repeated: str) -> Pool:
    if ids := [problem.id for key, problem in pool if key in repeats]:
        named = ", ".join(ids[:10]) + (", ..." if len(ids) > 10 else "")
        logger.warning(f"{source.name}: left out {len(ids)} problem(s) that repeat {repeated}: {named}")
    return [(key, problem) for key, problem in pool if key not in repeats]


def _normalise(text: str) -> str:
    # Symbols stay, since they are all that sets 2 + 3 apart from 2 - 3.
    return " ".join(_TOKEN.findall(unicodedata.normalize("NFC", text).casefold())).rstrip(" .?:")
