"""Seeded orders of problems from one source or several, and cuts that keep variants together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from manymodes.data.overlap import Fingerprint, Pool
from manymodes.data.source import Source
from manymodes.records import Problem
from manymodes.runtime.files import digest


def shuffled(pool: Pool, seed: int, variants_by: str | None = None) -> Pool:
    """Ranked by a seeded hash of their content, whatever the order of the file. Variants are adjacent."""

    def rank(pair: tuple[Fingerprint, Problem]) -> tuple[str, str]:
        content, problem = pair
        key = problem.fields[variants_by] if variants_by else content
        return digest([seed, key]), problem.id

    return sorted(pool, key=rank)


def first(problems: list[Problem], limit: int | None, variants_by: str | None) -> list[Problem]:
    """The first problems that fit the limit without parting variants; at least one set of them."""
    if variants_by and limit and limit < len(problems):
        keys = [problem.fields[variants_by] for problem in problems]
        limit = keys.index(keys[limit]) or keys.count(keys[0])
    return problems[:limit]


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
