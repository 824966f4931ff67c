"""Keeping test problems out of training."""

import hashlib
import json
import logging
import re
import unicodedata

from manymodes.data.sources import Source
from manymodes.errors import InputError
from manymodes.records import Problem

logger = logging.getLogger(__name__)

MAX_PUBLISHED_OVERLAP = 0.05
"""A larger share of the test problems is not a publisher's slip."""

_TOKEN = re.compile(r"""\w+|[^\w\s"'‘’“”]""")


def fingerprint(problem: Problem) -> bytes:
    """Equal for the same question and options, whatever their case, spacing, quotes and option order."""
    content = [_normalise(problem.question), sorted(map(_normalise, problem.choices or ()))]
    return hashlib.sha256(json.dumps(content).encode()).digest()


def distinct_problems(source: Source) -> dict[bytes, Problem]:
    """One copy of each problem, by fingerprint, so that no repeat can land in two splits."""
    by_id = sorted(source.problems, key=lambda problem: problem.id, reverse=True)
    distinct = {fingerprint(problem): problem for problem in by_id}
    if repeats := len(by_id) - len(distinct):
        logger.warning(f"{source.name}: left out {repeats} repeated problem(s)")
    return distinct


def without_test_problems(pool: dict[bytes, Problem], train: Source, test: Source) -> dict[bytes, Problem]:
    """Drop the few problems that a publisher put in both splits, and refuse any other overlap."""
    tested = {fingerprint(problem): problem for problem in test.problems}
    shared = [(pool[key], problem) for key, problem in tested.items() if key in pool]
    if not shared:
        return pool
    # A publisher's repeats have ids of their own; rows copied from the test file keep theirs.
    published = (
        train.benchmark is not None
        and train.benchmark is test.benchmark
        and all(ours.id != theirs.id for ours, theirs in shared)
        and len(shared) <= MAX_PUBLISHED_OVERLAP * len(tested)
    )
    if not published:
        examples = "".join(
            f"\n  {ours.id} = {theirs.id}: {ours.question!r:.80}" for ours, theirs in shared[:3]
        )
        raise InputError(
            f"{len(shared)} test problem(s) of {test.name} are also in the training data, {train.name}, "
            f"which would inflate the scores. Remove them from one side, or leave data.test out. "
            f"For example:{examples}"
        )
    ids = ", ".join(ours.id for ours, _ in shared[:10]) + (", ..." if len(shared) > 10 else "")
    logger.warning(f"{train.name}: left out {len(shared)} problem(s) also published in {test.name}: {ids}")
    return {key: problem for key, problem in pool.items() if key not in tested}


def _normalise(text: str) -> str:
    # Symbols stay, since they are all that sets 2 + 3 apart from 2 - 3.
    return " ".join(_TOKEN.findall(unicodedata.normalize("NFC", text).casefold())).rstrip(" .?:")
