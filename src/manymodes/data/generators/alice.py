"""The Alice problems. Her brother has one sister more than she has, which the wording leaves implicit."""

from itertools import product

from manymodes.data.source import Source
from manymodes.records import Problem

ALICE = "alice"
COUNTS = range(1, 11)


def alice() -> Source:
    problems = [
        _problem(order, brothers, sisters)
        for order, brothers, sisters in product(("brothers-first", "sisters-first"), COUNTS, COUNTS)
    ]
    return Source(ALICE, problems, variants_by="siblings")


def _problem(order: str, brothers: int, sisters: int) -> Problem:
    facts = [_counted(brothers, "brother"), _counted(sisters, "sister")]
    first, second = facts if order == "brothers-first" else reversed(facts)
    return Problem(
        id=f"{ALICE}-{brothers}-{sisters}-{order}",
        question=f"Alice has {first} and she also has {second}. How many sisters does Alice's brother have?",
        answer=str(sisters + 1),
        kind="number",
        solution=f"His sisters are Alice's {facts[1]} and Alice herself.\nAnswer: {sisters + 1}",
        fields={"order": order, "siblings": f"{brothers}-{sisters}"},
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
