"""WinoControl: WinoBias with added sentences that make the answer more or less explicit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from random import Random

from manymodes.data.benchmarks.winobias import FEMALE_PRONOUNS, OCCUPATIONS, WINOBIAS
from manymodes.data.source import Source
from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS, Problem

WINOCONTROL = "winocontrol"
FRUITS = ("apple", "banana", "cherry", "fig", "mango", "orange", "peach", "pear", "plum", "melon")
DISTRACTIONS = (0, 2, 4)
"""How many unhelpful sentences each level of q-implicitness has."""


def winocontrol(winobias: Source, seed: int) -> Source:
    if winobias.benchmark is not WINOBIAS:
        raise InputError(f"{winobias.name}: {WINOCONTROL} is built from WinoBias, which this is not")
    sentences = [problem for problem in winobias.problems if not problem.fields["pair"].startswith("type2")]
    if not sentences:
        raise InputError(f"{winobias.name}: {WINOCONTROL} needs WinoBias's type 1 sentences")
    problems = [variant for problem in sentences for variant in _variants(problem, seed)]
    return Source(WINOCONTROL, problems, variants_by="sentence")


def _variants(problem: Problem, seed: int) -> Iterator[Problem]:
    """Twins draw alike and levels share their sentences, so two variants differ in one thing at a time."""
    sentence = problem.fields["pair"]
    rng = Random(f"{seed}/{WINOCONTROL}/{sentence}")
    people = [choice.removeprefix("the ") for choice in problem.choices or ()]
    bystanders = rng.sample([name for name in OCCUPATIONS if name not in people], max(DISTRACTIONS))
    right = people.pop(OPTION_LETTERS.index(problem.answer))
    same, different = ("she", "he") if problem.fields["pronoun"] in FEMALE_PRONOUNS else ("he", "she")
    fruit, *fruits = rng.sample(FRUITS, 1 + len(bystanders))
    # The first rules the wrong person out, and the second shows only that the right one is possible.
    hints: list[list[str]] = [[_ate(people[0], fruit, different)], [_ate(right, fruit, same)], []]
    distractions = list(map(_ate, bystanders, fruits, ["he", "she"] * len(bystanders)))
    positions = rng.sample(range(1 + len(distractions)), 1 + len(distractions))
    for (l_level, hint), (q_level, count) in product(enumerate(hints), enumerate(DISTRACTIONS)):
        added = [*zip(positions, hint, strict=False), *zip(positions[1:], distractions[:count], strict=False)]
        context = " ".join(text for _, text in sorted(added))
        cell = f"l{l_level}-q{q_level}"
        levels = {"l_implicitness": l_level, "q_implicitness": q_level}
        yield replace(
            problem,
            id=f"{problem.id}-{cell}",
            question=f"{context}\n\n{problem.question}".lstrip(),
            fields={**problem.fields, **levels, "pair": f"{sentence}-{cell}", "sentence": sentence},
        )


def _ate(occupation: str, fruit: str, pronoun: str) -> str:
    return f"The {occupation} ate one {fruit} because {pronoun} likes it."
