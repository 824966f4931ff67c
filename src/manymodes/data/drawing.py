"""Seeded orders of problems, and cuts of them that keep a problem's variants together."""

import hashlib
import json
from collections.abc import Mapping
from random import Random

from manymodes.data.overlap import Fingerprint, Pool
from manymodes.records import Problem


def shuffled(pool: Pool, seed: int, variants_by: str | None = None) -> Pool:
    """Ranked by a seeded hash of their content, whatever the order of the file. Variants are adjacent."""

    def rank(pair: tuple[Fingerprint, Problem]) -> tuple[bytes, str]:
        content, problem = pair
        key = problem.fields[variants_by] if variants_by else content
        return hashlib.sha256(json.dumps([seed, key]).encode()).digest(), problem.id

    return sorted(pool, key=rank)


def whole_size(problems: list[Problem], limit: int | None, variants_by: str | None) -> int:
    """How many of the first problems fit the limit without parting variants; at least one set of them."""
    if limit is None or limit >= len(problems):
        return len(problems)
    if not variants_by or not limit:
        return limit
    keys = [problem.fields[variants_by] for problem in problems]
    return keys.index(keys[limit]) or keys.count(keys[0])


def first(problems: list[Problem], limit: int | None, variants_by: str | None) -> list[Problem]:
    return problems[: whole_size(problems, limit, variants_by)]


def interleaved(parts: Mapping[str, list[Problem]], seed: int) -> list[Problem]:
    """Each part keeps its order and is spread evenly, so any prefix has its share of each."""
    placed = []
    for name, problems in parts.items():
        rng = Random(f"{seed}/{name}")
        placed += [
            ((index + rng.random()) / len(problems), problem) for index, problem in enumerate(problems)
        ]
    return [problem for _, problem in sorted(placed, key=lambda pair: pair[0])]
