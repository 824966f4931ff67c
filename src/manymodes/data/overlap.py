"""Keeping test problems out of training."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import cycle, islice

from manymodes.config.schema import DataConfig
from manymodes.data.similarity import families, fingerprint, gold_text, spelling, symbols
from manymodes.data.source import Source
from manymodes.errors import InputError
from manymodes.records import Problem

logger = logging.getLogger(__name__)

SMALL_OVERLAP = 0.05
"""A larger share of the test problems is not a slip."""

Pair = tuple[Problem, Problem]


def distinct_problems(source: Source, config: DataConfig) -> list[Problem]:
    """One copy of each problem. A publisher's conflicting answers are left to the first id."""
    kept: dict[Hashable, Problem] = {}
    as_written: dict[Hashable, Problem] = {}
    for problem in sorted(source.problems, key=lambda problem: problem.id):
        # Past the first word, letter case and primes can make another question.
        words = re.findall(r"\w+['’]*", problem.question)[1:]
        written = () if source.benchmark else spelling(problem)
        twin = as_written.setdefault((fingerprint(problem), written, *words), problem)
        if gold_text(twin) == gold_text(problem):
            marks = symbols(problem) if config.overlap == "similar" else ()
            kept.setdefault((fingerprint(problem), gold_text(problem), marks), problem)
        elif not source.benchmark:
            raise InputError(
                f"{source.name}: {_named(twin)} and {_named(problem)} ask {problem.question!r:.80}, "
                f"but have the answers {twin.answer!r:.40} and {problem.answer!r:.40}; correct or remove one"
            )
    repeats = {problem.id for problem in source.problems} - {problem.id for problem in kept.values()}
    if field := source.variants_by:  # A repeat's variants go with it, though they may be worded differently.
        repeated = {problem.fields[field] for problem in source.problems if problem.id in repeats}
        repeats = {problem.id for problem in source.problems if problem.fields[field] in repeated}
    return without(source.problems, repeats, source, "an earlier one")


def overlap(pool: Sequence[Problem], train: Source, test: Source, config: DataConfig) -> list[Pair]:
    """Gives a publisher's slips and a few near copies, each beside its test problem. Refuses all else."""
    ours, theirs = train.benchmark, test.benchmark
    published = ours and theirs and ours.family == theirs.family
    templated = ours and published and ours.shares_questions
    both = [*pool, *test.problems]
    prints = list(map(fingerprint, both))
    same = [
        (a, b)
        for a, b in _matches(pool, test.problems, prints)
        if (symbols(a), spelling(a)) == (symbols(b), spelling(b)) or gold_text(a) == gold_text(b)
    ]
    near = []
    if config.overlap == "similar" and not templated:
        near = _matches(pool, test.problems, families(both, published=bool(published)))

    def is_small(pairs: list[Pair]) -> bool:
        return len({b.id for _, b in pairs}) <= SMALL_OVERLAP * len(test.problems)

    # A publisher's repeats have ids of their own; rows copied from the test file keep theirs.
    if same and not (published and is_small(same) and all(a.id != b.id for a, b in same)):
        raise _refusal(same, train, test, "")
    if not published and not is_small(near):
        raise _refusal(
            near, train, test, " as near copies or by their passage (data.overlap=exact allows that)"
        )
    if published and not templated:
        # The question alone counts here, since ARC repeats some with one option reworded.
        near += _matches(pool, test.problems, (each.question for each in prints))
    return same + near


def without(
    problems: Sequence[Problem], ids: Collection[str], source: Source, repeated: str
) -> list[Problem]:
    if names := [_named(problem) for problem in problems if problem.id in ids]:
        listed = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
        logger.warning(f"{source.name}: left out {len(names)} problem(s) that repeat {repeated}: {listed}")
    return [problem for problem in problems if problem.id not in ids]


def _matches(pool: Sequence[Problem], test: Sequence[Problem], keys: Iterable[Hashable]) -> list[Pair]:
    """`keys` are those of the pool and then of the test problems."""
    sides: dict[Hashable, tuple[list[Problem], list[Problem]]] = defaultdict(lambda: ([], []))
    for place, (key, problem) in enumerate(zip(keys, [*pool, *test], strict=True)):
        sides[key][place >= len(pool)].append(problem)
    # Each problem is in a pair, without listing all the pairs of a large family.
    return [
        pair
        for a, b in sides.values()
        if a and b
        for pair in islice(zip(cycle(a), cycle(b)), max(len(a), len(b)))
    ]


def _refusal(pairs: list[Pair], train: Source, test: Source, how: str) -> InputError:
    examples = "".join(f"\n  {_named(a)} = {_named(b)}: {a.question!r:.80}" for a, b in pairs[:3])
    return InputError(
        f"{len({b.id for _, b in pairs})} test problem(s) of {test.name} are also in the training data, "
        f"{train.name}{how}, which would inflate the scores. Remove them from one side, or leave data.test "
        f"out. For example:{examples}"
    )


def _named(problem: Problem) -> str:
    return f"row {problem.row} ({problem.id})" if problem.row else problem.id
