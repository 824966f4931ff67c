"""Small reasoning puzzles with worked solutions, both generated from templates.

They let a model of 135M parameters show the whole pipeline on a CPU. No model wrote the solutions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from manymodes.records import Problem

NAMES = ("Ann", "Bob", "Dan", "Eve", "Joe", "Kim", "Lee", "Max", "Pat", "Sam", "Sue", "Tom")
TRADES = ("singer", "dancer", "pilot", "farmer", "doctor", "writer", "painter", "teacher", "nurse", "driver")
COLOURS = ("red", "blue", "green", "black", "white", "brown", "pink", "yellow")
PARTS = ("pump", "belt", "fan", "valve", "motor", "filter", "gear", "pipe")
SIGNS = ("smoke", "noise", "heat", "oil", "soot", "dust", "rust", "steam")
PLACES = ("barn", "park", "shop", "bank", "mill", "farm", "lake", "hall")


@dataclass(frozen=True)
class Puzzle:
    facts: str
    question: str
    reasoning: str
    answer: str
    candidates: list[str]


def deductive(rng: Random) -> Puzzle:
    """Follow one of three two-step chains of rules."""
    name, trades, colours = rng.choice(NAMES), rng.sample(TRADES, 6), rng.sample(COLOURS, 3)
    chains = [
        (f"Every {first} is a {second}.", f"Every {second} wears {colour}.")
        for first, second, colour in zip(trades[:3], trades[3:], colours, strict=True)
    ]
    return Puzzle(
        f"{_shuffled(rng, [rule for chain in chains for rule in chain])} {name} is a {trades[0]}.",
        f"What colour does {name} wear?",
        f"Every {trades[0]} is a {trades[3]}, so {name} is a {trades[3]}. "
        f"Every {trades[3]} wears {colours[0]}, so {name} wears {colours[0]}.",
        colours[0],
        colours,
    )


def inductive(rng: Random) -> Puzzle:
    """Find the rule of a repeating series, and carry it on."""
    cycle = rng.sample(COLOURS, rng.randint(3, 4))
    length = len(cycle) * 2 + rng.randrange(len(cycle))
    *seen, answer = (cycle[index % len(cycle)] for index in range(length + 1))
    return Puzzle(
        f"A lamp flashes {', '.join(seen)}.",
        "What colour comes next?",
        f"The last flash is {seen[-1]}. Each time so far, {seen[-1]} was followed by {answer}, "
        "so that pattern should hold again.",
        answer,
        cycle,
    )


def abductive(rng: Random) -> Puzzle:
    """Find the cause of a sign that the evidence leaves standing."""
    parts, signs = rng.sample(PARTS, 4), rng.sample(SIGNS, 2)
    rules = [
        f"Any {sign} comes from the {_shuffled(rng, suspects, ' or the ')}."
        for sign, suspects in zip(signs, (parts[:2], parts[2:]), strict=True)
    ]
    return Puzzle(
        f"{_shuffled(rng, rules)} The {_shuffled(rng, parts[1::2], ' and the ')} work. We notice {signs[0]}.",
        "Which part is bad?",
        f"{rules[0]} The {parts[1]} works, so a bad {parts[0]} best explains the {signs[0]}.",
        parts[0],
        parts[:3],
    )


def analogical(rng: Random) -> Puzzle:
    """Map a member of one team to the member with the same role in another."""
    names, trades = rng.sample(NAMES, 6), rng.sample(TRADES, 3)
    home = [f"{name} is the {trade}" for name, trade in zip(names[:3], trades, strict=True)]
    camp = [f"the {trade} is {name}" for name, trade in zip(names[3:], trades, strict=True)]
    return Puzzle(
        f"At home, {_shuffled(rng, home, ', ')}. At camp, {_shuffled(rng, camp, ', ')}.",
        f"Who at camp is like {names[0]}?",
        f"Just as {home[0]} at home, at camp {camp[0]}, so {names[3]} plays the same role.",
        names[3],
        names[3:],
    )


def then_deduce(solve: Callable[[Random], Puzzle], rule: str, question: str) -> Callable[[Random], Puzzle]:
    """Make a puzzle's answer the premise of a further rule."""

    def mixed(rng: Random) -> Puzzle:
        inner = solve(rng)
        places = dict(zip(inner.candidates, rng.sample(PLACES, len(inner.candidates)), strict=True))
        rules = {candidate: rule.format(candidate, place) for candidate, place in places.items()}
        return Puzzle(
            f"{inner.facts} {_shuffled(rng, list(rules.values()))}",
            question.format(inner.question.removesuffix("?").split()[-1]),
            f"{inner.reasoning} {rules[inner.answer].removesuffix('.')}, so that is the place.",
            places[inner.answer],
            list(places.values()),
        )

    return mixed


FAMILIES: dict[str, Callable[[Random], Puzzle]] = {
    "deductive": deductive,
    "inductive": inductive,
    "abductive": abductive,
    "analogical": analogical,
    "abductive+deductive": then_deduce(abductive, "The {} is in the {}.", "Where is the bad part?"),
    "analogical+deductive": then_deduce(
        analogical, "{} is at the {}.", "Where is the camper who is like {}?"
    ),
}


def generate_problems(count: int, seed: int) -> list[Problem]:
    """Distinct problems in random order. A smaller count gives a prefix of a larger one."""
    rng = Random(seed)
    problems: dict[str, Problem] = {}
    while len(problems) < count:
        family = rng.choice(list(FAMILIES))
        puzzle = FAMILIES[family](rng)
        question = f"{puzzle.facts} {puzzle.question}"
        problem = Problem(
            id=f"generated-{seed}-{len(problems)}",
            question=question,
            answer=puzzle.answer,
            kind="text",
            solution=f"{puzzle.reasoning}\nAnswer: {puzzle.answer}",
            fields={"family": family},
        )
        problems.setdefault(question, problem)
    return list(problems.values())


def _shuffled(rng: Random, parts: list[str], separator: str = " ") -> str:
    return separator.join(rng.sample(parts, len(parts)))
