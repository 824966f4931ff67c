"""Word problems with one sum. Most solutions just state its result, and the rest write the sum out.

A small model is right far more often when it writes the sum out. SFT copies the commoner habit, so these
problems leave GRPO something to find.
"""

from itertools import product
from random import Random

from manymodes.data.generators.puzzles import NAMES
from manymodes.data.source import Source
from manymodes.records import Problem

SUMS = "sums"
COUNT, WRITTEN_OUT_SHARE = 2000, 1 / 3
THINGS = ("beads", "cards", "coins", "eggs", "nails", "pens", "shells", "stamps")


def sums(seed: int) -> Source:
    rng = Random(seed)
    pairs = rng.sample(list(product(range(11, 100), repeat=2)), COUNT)
    return Source(SUMS, [_problem(first, second, rng) for first, second in pairs])


def _problem(first: int, second: int, rng: Random) -> Problem:
    name, things, total = rng.choice(NAMES), rng.choice(THINGS), first + second
    working = f"{first} + {second} =" if rng.random() < WRITTEN_OUT_SHARE else "Adding them gives"
    return Problem(
        id=f"{SUMS}-{first}-{second}",
        question=f"{name} has {first} {things} and finds {second} more. How many is that?",
        answer=str(total),
        kind="number",
        solution=f"{working} {total}.\nAnswer: {total}",
        fields={"family": "sum"},
    )
