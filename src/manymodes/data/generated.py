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
SIGNS = ("smoke", "noise", "heat", "leaks", "sparks", "dust", "rust", "steam")
HOBBIES = ("cooks", "swims", "sings", "paints", "runs", "reads", "writes", "drives")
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
    chains = list(zip(trades[:3], trades[3:], colours, strict=True))
    first, second, colour = chains[0]
    rules = [f"All {start}s are {middle}s." for start, middle, _ in chains]
    rules += [f"All {middle}s wear {end}." for _, middle, end in chains]
    return Puzzle(
        f"{_shuffled(rng, rules)} {name} is a {first}.",
        f"What colour does {name} wear?",
        f"All {first}s are {second}s, and they wear {colour}.",
        colour,
        colours,
    )


def inductive(rng: Random) -> Puzzle:
    """Find the rule of a repeating series, and carry it two steps on."""
    cycle = rng.sample(COLOURS, rng.randint(3, 4))
    length = len(cycle) * 2 + rng.randrange(len(cycle))
    *seen, following, answer = (cycle[index % len(cycle)] for index in range(length + 2))
    return Puzzle(
        f"A lamp flashes {', '.join(seen)}.",
        "What colour is the flash after next?",
        f"Each time, {seen[-1]} led to {following}, then {answer}.",
        answer,
        cycle,
    )


def abductive(rng: Random) -> Puzzle:
    """Pick the one cause that explains both signs."""
    parts, signs = rng.sample(PARTS, 3), rng.sample(SIGNS, 3)
    effects = [rng.sample([signs[index], signs[index - 1]], 2) for index in range(3)]
    rules = [f"A bad {part} causes {' and '.join(pair)}." for part, pair in zip(parts, effects, strict=True)]
    observed = " and ".join(rng.sample(effects[0], 2))
    return Puzzle(
        f"{_shuffled(rng, rules)} We notice {observed}.",
        "Which part is bad?",
        f"Both {observed} are explained by a bad {parts[0]}.",
        parts[0],
        parts,
    )


def analogical(rng: Random) -> Puzzle:
    """Map a member of one team to the member with the same role in another."""
    names, hobbies = rng.sample(NAMES, 6), rng.sample(HOBBIES, 3)
    first, second = (
        _shuffled(rng, [f"{name} {hobby}" for name, hobby in zip(team, hobbies, strict=True)], ", ")
        for team in (names[:3], names[3:])
    )
    return Puzzle(
        f"At home, {first}. At camp, {second}.",
        f"Who at camp is like {names[0]}?",
        f"At home {names[0]} {hobbies[0]}, and at camp so does {names[3]}.",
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
            f"{inner.reasoning} {rules[inner.answer]}",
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
