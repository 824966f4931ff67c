"""The strategies by name. A name is a way of reading, a way of reasoning, or both joined by `+`."""

from collections.abc import Sequence
from dataclasses import replace

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.records import TYPED, TYPES, UNTYPED, reasoning_of
from manymodes.strategies.prompts import Strategy

READING = {
    "echo": "First **echo** the information that is relevant to the question.",
    "expand": "First **expand** the information that is relevant to the question.",
    "lot": "First **observe**, **expand** and **echo** the information that is relevant to the question.",
    "lot2": "First **expand** and **echo** the information that is relevant to the question.",
    "rar": "Rephrase the question in your own words, adding what it leaves unsaid, and then answer it.",
}
DEFINITIONS = {
    "deductive": "apply general rules and the premises to reach the conclusion that must follow",
    "inductive": "look at particular cases, and generalise from what they have in common",
    "abductive": "suppose that a candidate answer is right, and check whether it accounts for all the facts",
    "analogical": "recall a similar problem, and carry its solution over to this one",
}
REASONING = {
    "direct": "Answer the question directly, without explanation.",
    "cot": "Think through the question step by step before you answer.",
    "composite": (
        "Reason about the question in more than one way, choosing whichever of these help:\n"
        "- break it into smaller questions;\n"
        "- deduce what follows from known rules and facts;\n"
        "- generalise from the cases or patterns given;\n"
        "- propose explanations, and keep the one that fits the evidence best;\n"
        "- trace causes to their effects;\n"
        "- draw on a similar case, or compare the candidates.\n"
        "Check one line of reasoning against another, then settle on a single answer."
    ),
    "standard": "",
    "ltm": "List the smaller questions that must be answered first. Answer them from the easiest up, using "
    "each answer in the next, and then answer the question itself.",
    **{name: f"Solve this by {name} reasoning: {meaning}." for name, meaning in DEFINITIONS.items()},
    UNTYPED: "Solve this, and show your reasoning.",
}


def choose_strategy(recipe: Recipe) -> Strategy:
    """TypedThinker has one for each type, and this is its untyped one."""
    strategy = _named(_with_type(recipe.strategy, UNTYPED), recipe, "strategy")
    if recipe.prompt is not None and "{question}" not in recipe.prompt:
        raise InputError("prompt: the template must contain {question}")
    return replace(strategy, template=recipe.prompt or strategy.template)


def collection_strategies(recipe: Recipe) -> list[Strategy]:
    """Empty when trajectories are collected with the recipe's one strategy."""
    names = [recipe.strategy] if recipe.is_typed else recipe.collect.strategies
    expanded = dict.fromkeys(_with_type(name, each) for name in names for each in TYPES)
    return [_named(name, recipe, "collect.strategies") for name in expanded]


def _with_type(name: str, reasoning_type: str) -> str:
    return name.removesuffix(TYPED) + reasoning_type if reasoning_of(name) == TYPED else name


def _named(name: str, recipe: Recipe, setting: str) -> Strategy:
    *reading, last = name.split("+")
    if not set(reading) <= set(READING) or last not in READING | REASONING:
        raise InputError(
            f"{setting}: {name!r} is not one of {', '.join([*REASONING, TYPED, *READING])}, "
            f"or one of the last {len(READING)} joined to another, as in lot+cot"
        )
    # Instructions come first, so that all problems share them as a prefix.
    instruction = " ".join(filter(None, ((READING | REASONING)[part] for part in (*reading, last))))
    template = f"{instruction}\n\n{{question}}\n\n{{answer_format}}".lstrip()
    return Strategy(name, template, last == "standard", recipe.system_prompt, by_kind=recipe.prompt_by_kind)


def by_name(strategies: Sequence[Strategy]) -> dict[str, Strategy]:
    """Each is also known by its way of reasoning, unless that is another's name."""
    return {reasoning_of(each.name): each for each in strategies} | {each.name: each for each in strategies}
