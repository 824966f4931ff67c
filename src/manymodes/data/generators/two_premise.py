"""Puzzles whose answer takes two premises, worded with the effect last or between its two causes."""

from collections.abc import Iterator
from itertools import product
from random import Random

from manymodes.data.generators.puzzles import NAMES, PLACES
from manymodes.data.source import Source
from manymodes.records import Problem, Splits

TWO_PREMISE = "two_premise"
TEST_SIZE, VALIDATION_SIZE, TRAIN_SIZE = 300, 150, 1500

CONDITIONS = {
    "the sky": ("clear", "cloudy"),
    "the wind": ("strong", "weak"),
    "the gate": ("open", "shut"),
    "the road": ("wet", "dry"),
    "the river": ("high", "low"),
    "the bus": ("early", "late"),
    "the lamp": ("red", "green"),
    "the air": ("warm", "cold"),
}
WORDINGS = {
    "causal": ("If {0} and {1}, {2}.", "We know that {0} and that {1}, so {2}."),
    "anti-causal": ("If {0}, {2}, provided that {1}.", "We know that {0}, so {2}, given that {1}."),
}
"""For each order, a rule and a solution made of the first premise, the second and the effect."""


def two_premise(seed: int) -> Source:
    rng = Random(seed)
    puzzles: dict[str, list[Problem]] = {}
    held_out = TEST_SIZE + VALIDATION_SIZE
    while len(puzzles) * len(WORDINGS) < held_out + TRAIN_SIZE:
        orders = list(_puzzle(rng, f"{TWO_PREMISE}-{seed}-{len(puzzles)}"))
        puzzles.setdefault(orders[0].question, orders)
    problems = [problem for orders in puzzles.values() for problem in orders]
    splits = Splits(problems[held_out:], problems[TEST_SIZE:held_out], problems[:TEST_SIZE])
    return Source(TWO_PREMISE, problems, variants_by="puzzle", splits=splits)


def _puzzle(rng: Random, puzzle_id: str) -> Iterator[Problem]:
    """Each of the four cases has an effect of its own, so either premise alone leaves two answers."""
    name, subjects = rng.choice(NAMES), rng.sample(list(CONDITIONS), 2)
    cases = product(*([f"{subject} is {state}" for state in CONDITIONS[subject]] for subject in subjects))
    places = dict(zip(rng.sample(list(cases), 4), rng.sample(PLACES, 4), strict=True))
    clauses = {case: (*case, f"{name} goes to the {place}") for case, place in places.items()}
    today = rng.choice(list(places))
    for order, (rule, solution) in WORDINGS.items():
        rules = " ".join(rule.format(*each) for each in clauses.values())
        yield Problem(
            id=f"{puzzle_id}-{order}",
            question=f"{rules} Today {today[0]} and {today[1]}. Where does {name} go?",
            answer=places[today],
            kind="text",
            solution=f"{solution.format(*clauses[today])}\nAnswer: {places[today]}",
            fields={"order": order, "puzzle": puzzle_id},
        )
