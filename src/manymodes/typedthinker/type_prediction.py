"""Asking a model to name a reasoning type: that of a solution, or the best one for a problem."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from manymodes.engine.solver import Solver
from manymodes.records import TYPES, UNTYPED, Completion, Trajectory, reasoning_of
from manymodes.rewards.replies import reply_of
from manymodes.strategies import asking
from manymodes.strategies.catalogue import DEFINITIONS
from manymodes.styles.steps import Classifier, label_texts, reasoning_steps, shares

UNREADABLE = "unreadable"
MENU = "\n".join(f"- {name}: {meaning}" for name, meaning in DEFINITIONS.items()) + "\n- none: none of these"
QUESTION = f"Types of reasoning:\n{MENU}\n\n{{}}\n\n%s Reply with one word."
CHECK = QUESTION % "Which type does the solution above use?"
OPENING_WORDS = 3
NAMES = re.compile(r"\b(ded|ind|abd)uct(?:ive|ion)\b|\b(ana)log(?:ical|y)\b|\b(non)e\b")
SELECT = QUESTION % "Which type would best solve the question above?"


def read_type(reply: Completion) -> str | None:
    """The one type named in the first line after any thinking. A cut-off reply may be all thought."""
    words = reply_of(reply.text).partition("\n")[0].lower().split()
    opening = " ".join(words if reply.finished else words[:OPENING_WORDS])
    named = {"".join(found) for found in NAMES.findall(opening)}
    if len(named) != 1:
        return None
    return next((each for each in TYPES if each[:3] in named), UNTYPED)


def to_check(trajectories: Sequence[Trajectory]) -> list[str]:
    """The distinct correct solutions that claim a type. An untyped one claims none."""
    return list(dict.fromkeys(each.text for each in trajectories if _claims_a_type(each)))


def types_by_model(solutions: Sequence[str], solver: Solver, max_tokens: int, folder: Path) -> list[str]:
    replies = solver.ask_all(
        folder, [asking(CHECK.format(text)) for text in solutions], max_tokens, "reverse check"
    )
    return [read_type(reply) or UNREADABLE for reply in replies]


def types_by_classifier(solutions: Sequence[str], classify: Classifier) -> list[str]:
    """Nearly every solution also deduces something, so another type wins wherever one is present."""
    found = []
    for text, steps in zip(solutions, label_texts(solutions, classify), strict=True):
        present = [
            style for style, share in shares(reasoning_steps(text, steps)).items() if share and style in TYPES
        ]
        found.append(min(present, key=lambda style: style == "deductive", default=UNTYPED))
    return found


def with_verdicts(trajectories: Sequence[Trajectory], verdicts: dict[str, str]) -> list[Trajectory]:
    return [
        replace(each, found_type=verdicts[each.text]) if _claims_a_type(each) else each
        for each in trajectories
    ]


def _claims_a_type(trajectory: Trajectory) -> bool:
    return trajectory.correct and reasoning_of(trajectory.strategy or "") in DEFINITIONS
