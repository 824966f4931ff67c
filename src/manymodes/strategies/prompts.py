"""The strategies' prompts. Instructions come first so that all problems share them as a prefix."""

import re
from dataclasses import dataclass, replace

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS, Kind, Problem

PLACEHOLDER = re.compile(r"\{(question|answer_format)\}")
ANSWER_SLOTS: dict[Kind, str] = {"choice": "letter", "number": "number", "math": "answer", "text": "answer"}


@dataclass(frozen=True)
class Strategy:
    template: str
    distilled: bool = False
    """Its trajectories come from a teacher, not from the model being trained."""
    system_prompt: str | None = None

    def messages(self, problem: Problem) -> list[dict[str, str]]:
        options = (f"{OPTION_LETTERS[index]}. {text}" for index, text in enumerate(problem.choices or ()))
        values = {
            "question": "\n".join([problem.question, *options]),
            "answer_format": f'End with a line of the form "Answer: <{ANSWER_SLOTS[problem.kind]}>".',
        }
        # Not str.format: templates may hold other braces, as in \boxed{}.
        content = PLACEHOLDER.sub(lambda match: values[match[1]], self.template)
        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        return [*system, {"role": "user", "content": content}]


def _instructed(instruction: str) -> Strategy:
    return Strategy(instruction + "\n\n{question}\n\n{answer_format}")


STRATEGIES = {
    "direct": _instructed("Answer the question directly, without explanation."),
    "cot": _instructed("Think through the question step by step before you answer."),
    "composite": _instructed(
        "Reason about the question in more than one way, choosing whichever of these help:\n"
        "- break it into smaller questions;\n"
        "- deduce what follows from known rules and facts;\n"
        "- generalise from the cases or patterns given;\n"
        "- propose explanations, and keep the one that fits the evidence best;\n"
        "- trace causes to their effects;\n"
        "- draw on a similar case, or compare the candidates.\n"
        "Check one line of reasoning against another, then settle on a single answer."
    ),
    "standard": Strategy("{question}\n\n{answer_format}", distilled=True),
}


def choose_strategy(recipe: Recipe) -> Strategy:
    if recipe.strategy not in STRATEGIES:
        raise InputError(f"strategy: {recipe.strategy!r} is not one of {', '.join(STRATEGIES)}")
    if recipe.prompt is not None and "{question}" not in recipe.prompt:
        raise InputError("prompt: the template must contain {question}")
    strategy = STRATEGIES[recipe.strategy]
    return replace(strategy, template=recipe.prompt or strategy.template, system_prompt=recipe.system_prompt)
