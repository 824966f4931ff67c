"""Which types a problem is put in, and with which examples."""

from collections.abc import Sequence
from dataclasses import replace

from manymodes.config.schema import ModelConfig, Recipe, TypedConfig
from manymodes.engine.context import Context
from manymodes.models.chat import ChatFormat
from manymodes.records import TYPES, Problem, Scores, reasoning_of
from manymodes.runtime.files import digest
from manymodes.store.stage_folder import Inputs
from manymodes.strategies import Task, asking, by_name, collection_strategies, posed, with_written_examples
from manymodes.strategies.prompts import Worked
from manymodes.strategies.worked import written_examples
from manymodes.typedthinker.memory import Memory, embed, key_of
from manymodes.typedthinker.meta_thinker import REPLY_TOKENS, best_type
from manymodes.typedthinker.type_prediction import CHECK, SELECT

WORDING = ("name", "template", "distilled", "system_prompt", "examples")


def prompt_inputs(recipe: Recipe) -> Inputs:
    strategies = [{name: getattr(each, name) for name in WORDING} for each in collection_strategies(recipe)]
    wording = digest([strategies, written_examples(), CHECK])
    return {
        "typed prompts": wording,
        "typed.shots": recipe.typed.shots,
        "prompt_by_kind": recipe.prompt_by_kind,
    }


def written_tasks(recipe: Recipe, choices: Sequence[tuple[Problem, str]], shots: int) -> list[Task]:
    """Each problem in the strategy or the type that is named beside it."""
    strategies = by_name(collection_strategies(recipe))
    return [
        Task(p, with_written_examples(strategies[own], p, shots), strategies[own].name) for p, own in choices
    ]


def retrieved_tasks(
    recipe: Recipe, choices: Sequence[tuple[Problem, str]], memory: Memory, chat: ChatFormat | None
) -> list[Task]:
    config, tasks = recipe.typed, []
    vectors = embed([posed(problem) for problem, _ in choices], memory.encoder)
    for task, vector in zip(written_tasks(recipe, choices, 0), vectors, strict=True):
        own = reasoning_of(task.strategy.name)
        found = memory.nearest(vector, key_of(task.problem), own, config.shots, config.min_similarity)
        # The least similar examples give way to the prompt limit. The question never does.
        for count in range(len(found), -1, -1):
            examples = tuple(Worked(entry.question, entry.solution) for entry, _ in reversed(found[:count]))
            task = task._replace(strategy=replace(task.strategy, examples=examples))
            if not chat or len(chat.prompt(task.messages).token_ids) <= recipe.max_prompt_tokens:
                break
        tasks.append(task)
    return tasks


def chosen_types(config: TypedConfig, scores: Scores) -> list[str]:
    if config.selection == "all":
        return list(TYPES)
    voting = [name for name, score in scores.items() if score and config.weighted_vote]
    return voting or [best_type(scores)]


def check_typed_prompts(context: Context, model: ModelConfig, problems: Sequence[Problem]) -> None:
    recipe, samplers = context.recipe, context.samplers
    if not (lengths := samplers.check(model, context.tasks(problems))):
        return
    # A type adds the same to every problem of a kind, so the longest of each kind stands for it.
    longest = {p.kind: p for _, p in sorted(zip(lengths, problems, strict=True), key=lambda pair: pair[0])}
    choices = [(p, each.name) for p in longest.values() for each in collection_strategies(recipe)]
    lengths += samplers.check(model, written_tasks(recipe, choices, recipe.typed.shots))
    # Asking for a type wraps a problem or a solution, and retrieved examples may fill the limit.
    wording = len(samplers.source(model).chat.prompt(asking(SELECT)).token_ids) + REPLY_TOKENS
    most = max(max(*lengths, recipe.max_new_tokens) + wording, recipe.max_prompt_tokens * recipe.uses_memory)
    samplers.reserve(model, most, f"typed prompts may have {most} tokens (see max_prompt_tokens)")
