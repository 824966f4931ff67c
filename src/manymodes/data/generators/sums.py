"""Word problems that add three numbers. Most solutions just state the total, and the rest add in two steps.

A small model is right far more often in two steps. SFT copies the commoner habit, so these problems leave
GRPO something to find.
"""

from itertools import product
from random import Random

from manymodes.data.generators.puzzles import NAMES
from manymodes.data.source import Source
from manymodes.records import Problem

SUMS = "generated_sums"
COUNT, STEPWISE_SHARE = 2000, 1 / 3
THINGS = ("beads", "cards", "coins", "eggs", "nails", "pens", "shells", "stamps")


def sums(seed: int) -> Source:
    rng = Random(seed)
    triples = rng.sample(list(product(range(11, 50), repeat=3)), COUNT)
    return Source(SUMS, [_problem(rng, *numbers) for numbers in triples])


def _problem(rng: Random, first: int, second: int, third: int) -> Problem:
    name, things, total = rng.choice(NAMES), rng.choice(THINGS), first + second + third
    stepwise = f"{first} + {second} = {first + second}, and {first + second} + {third} ="
    working = stepwise if rng.random() < STEPWISE_SHARE else "Adding them gives"
    return Problem(
        id=f"sum-{first}-{second}-{third}",
        question=f"{name} has {first} {things}, finds {second} and buys {third}. How many is that in all?",
        answer=str(total),
        kind="number",
        solution=f"{working} {total}.\nAnswer: {total}",
        fields={"family": "sum"},
    )
