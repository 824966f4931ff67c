"""From a strategy and a problem to chat messages."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from manymodes.records import OPTION_LETTERS, Messages, Problem

PLACEHOLDER = re.compile(r"\{(question|answer_format)\}")


class Worked(NamedTuple):
    question: str
    """With its options."""
    solution: str


@dataclass(frozen=True)
class Strategy:
    name: str
    template: str
    distilled: bool = False
    """Its trajectories come from a teacher, not from the model being trained."""
    system_prompt: str | None = None
    examples: tuple[Worked, ...] = ()
    """Shown as earlier turns of the chat."""
    by_kind: bool = False
    """Let the prompt depend on the form of the gold answer."""

    def messages(self, problem: Problem) -> Messages:
        slot = (
            "letter"
            if problem.choices
            else "number"
            if self.by_kind and problem.kind == "number"
            else "answer"
        )
        values = {
            "question": posed(problem),
            "answer_format": f'End with a line of the form "Answer: <{slot}>".',
        }
        turns = [("system", self.system_prompt)] if self.system_prompt else []
        for question, solution in self.examples:
            turns += [("user", question), ("assistant", solution)]
        # Not str.format: templates may hold other braces, as in \boxed{}.
        turns.append(("user", PLACEHOLDER.sub(lambda match: values[match[1]], self.template)))
        return [{"role": role, "content": content} for role, content in turns]


class Task(NamedTuple):
    """A problem, and how it is put."""

    problem: Problem
    strategy: Strategy
    label: str | None = None
    """The strategy's name, where a run has several."""
    opening: tuple[int, ...] = ()
    """Tokens with which the reply must begin."""

    @property
    def messages(self) -> Messages:
        return self.strategy.messages(self.problem)


def asking(text: str) -> Messages:
    return [{"role": "user", "content": text}]


def posed(problem: Problem) -> str:
    options = (f"{OPTION_LETTERS[index]}. {text}" for index, text in enumerate(problem.choices or ()))
    return "\n".join([problem.question, *options])
