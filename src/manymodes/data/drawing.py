"""Seeded orders of problems from one source or several, and cuts that keep variants together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from manymodes.data.similarity import fingerprint
from manymodes.data.source import Source
from manymodes.records import Problem
from manymodes.runtime.files import digest

Groups = list[list[Problem]]
"""Problems that no split or limit may part."""


def shuffled(problems: Sequence[Problem], seed: int, variants_by: str | None = None) -> list[Problem]:
    """Ranked by a seeded hash of their content, whatever the order of the file. Variants are adjacent."""

    def rank(problem: Problem) -> tuple[str, str]:
        return digest(
            [seed, problem.fields[variants_by] if variants_by else fingerprint(problem)]
        ), problem.id

    return sorted(problems, key=rank)


def grouped(problems: Sequence[Problem], keys: Iterable[Hashable]) -> Groups:
    """In the order of each group's first problem."""
    groups = defaultdict(list)
    for problem, key in zip(problems, keys, strict=True):
        groups[key].append(problem)
    return list(groups.values())


def variants(problems: Sequence[Problem], variants_by: str | None) -> Groups:
    return grouped(problems, (each.fields[variants_by] if variants_by else each.id for each in problems))


def first(groups: Groups, limit: int | None) -> list[Problem]:
    """The first whole groups that fit the limit; at least one, unless the limit is 0."""
    taken: list[Problem] = []
    for group in groups if limit != 0 else ():
        if taken and limit and len(taken) + len(group) > limit:
            break
        taken += group
    return taken


def interleaved(parts: Mapping[str, list[Problem]], seed: int) -> list[Problem]:
    """Each part keeps its order and is spread evenly, so any prefix has its share of each."""
    placed = []
    for name, problems in parts.items():
        rng = Random(f"{seed}/{name}")
        placed += [
            ((index + rng.random()) / len(problems), problem) for index, problem in enumerate(problems)
        ]
    return [problem for _, problem in sorted(placed, key=lambda pair: pair[0])]


def mixed(sources: Sequence[Source], parts: Sequence[list[Problem]], seed: int) -> list[Problem]:
    """The parts, one from each source, in one order. A single source's problems stay as they are."""
    if len(sources) == 1:
        return parts[0]
    marked = {
        name: [replace(p, id=f"{name}/{p.id}", fields={**p.fields, "source": name}) for p in problems]
        for name, problems in zip(_short_names(sources), parts, strict=True)
    }
    return interleaved(marked, seed)


def _short_names(sources: Sequence[Source]) -> Iterator[str]:
    """For each source, the shortest of its names that no other source has."""
    candidates = [_names(source) for source in sources]
    for index, names in enumerate(candidates):
        taken = {name for other in candidates if other is not names for name in other}
        yield next((name for name in names if name not in taken), f"{names[0]}-{index + 1}")


def _names(source: Source) -> list[str]:
    path = Path(source.name)
    names = [path.stem, path.name, f"{path.parent.name}-{path.stem}"]
    return [source.benchmark.name, *names] if source.benchmark else names
