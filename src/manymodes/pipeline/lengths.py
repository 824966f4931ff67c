"""The longest prompt that a run can make, and the refusal of one that is too long."""

from collections.abc import Sequence

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.models.source import ModelSource
from manymodes.strategies import Task
from manymodes.typed import meta_thinker, naming


def prompt_lengths(source: ModelSource, tasks: Sequence[Task]) -> list[int]:
    return [len(source.chat.prompt(task.messages).token_ids) for task in tasks]


def check_lengths(recipe: Recipe, source: ModelSource, tasks: Sequence[Task], lengths: Sequence[int]) -> int:
    longest = max(lengths)
    culprit = f"the prompt of problem {tasks[lengths.index(longest)].problem.id} has {longest} tokens"
    if longest > recipe.max_prompt_tokens:
        over = {
            task.problem.id
            for task, length in zip(tasks, lengths, strict=True)
            if length > recipe.max_prompt_tokens
        }
        raise InputError(
            f"{len(over)} prompt(s) exceed max_prompt_tokens={recipe.max_prompt_tokens}: {culprit}. "
            "Prompts are never cut; raise the limit or remove those problems"
        )
    if recipe.is_typed or recipe.collect.strategies:
        # Retrieved examples may fill the limit, and asking for a type wraps a problem or solution.
        wording = (
            len(source.chat.prompt(naming.asking(naming.SELECT, "")).token_ids) + meta_thinker.REPLY_TOKENS
        )
        longest = max(
            max(longest, recipe.max_new_tokens) + wording,
            recipe.max_prompt_tokens if recipe.uses_memory else 0,
        )
        culprit = f"typed prompts may have {longest} tokens (see max_prompt_tokens)"
    context = getattr(source.config.get_text_config(), "max_position_embeddings", None)
    if context and longest + recipe.most_new_tokens > context:
        raise InputError(
            f"{source.name} reads {context} tokens, but {culprit} "
            f"and max_new_tokens is {recipe.most_new_tokens}"
        )
    return longest
