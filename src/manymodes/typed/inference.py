"""Which types a problem is answered in, and with which examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from manymodes.config.schema import Recipe, TypedConfig
from manymodes.models.adapter import Adapter
from manymodes.models.chat import ChatFormat
from manymodes.records import TYPES, UNTYPED, Problem, Scores, reasoning_of
from manymodes.solver import Solver
from manymodes.strategies import Task, collection_strategies, posed, with_written_examples
from manymodes.strategies.prompts import Worked
from manymodes.typed import meta_thinker, naming
from manymodes.typed.memory import Memory, embed, key_of
from manymodes.typed.read_replies import read_scores, read_type

Choice = tuple[Problem, str, float]
"""A problem, a type to answer it in, and that answer's weight."""


def rate_types(
    recipe: Recipe, problems: Sequence[Problem], solver: Solver, meta: Adapter, folder: Path
) -> list[Scores | None]:
    """By the meta-thinker or, if its adapter is empty, by asking the model for the best type."""
    solver.sampler.use(meta)
    if meta.factors:
        chats = list(map(meta_thinker.rating_request, problems))
        return list(map(read_scores, solver.ask_all(folder, chats, meta_thinker.REPLY_TOKENS, "types")))
    chats = [naming.asking(naming.SELECT, posed(problem)) for problem in problems]
    named = map(read_type, solver.ask_all(folder, chats, recipe.max_new_tokens, "types"))
    return [{name: float(name == best) for name in TYPES} if best else None for best in named]


def choose_types(config: TypedConfig, problem: Problem, scores: Scores | None) -> list[Choice]:
    if config.selection == "all":
        return [(problem, name, 1.0) for name in TYPES]
    if config.weighted_vote:
        return [(problem, name, score) for name, score in (scores or {}).items() if score] or [
            (problem, UNTYPED, 1.0)
        ]
    return [(problem, meta_thinker.best_type(scores), 1.0)]


@dataclass(frozen=True)
class Prompter:
    recipe: Recipe
    memory: Memory | None
    """Without one, the examples are the written ones."""
    chat: ChatFormat | None

    def tasks(self, choices: Sequence[Choice]) -> list[Task]:
        config = self.recipe.typed
        strategies = {reasoning_of(each.name): each for each in collection_strategies(self.recipe)}
        if not self.memory:
            shots = 0 if config.examples == "none" else config.shots
            return [
                Task(p, with_written_examples(strategies[own], p, shots), weight)
                for p, own, weight in choices
            ]
        vectors = embed([posed(problem) for problem, *_ in choices], self.memory.encoder)
        tasks = []
        for (problem, own, weight), vector in zip(choices, vectors, strict=True):
            found = self.memory.nearest(vector, key_of(problem), own, config.shots, config.min_similarity)
            examples = tuple(Worked(entry.question, entry.solution) for entry, _ in reversed(found))
            tasks.append(self._fitted(Task(problem, replace(strategies[own], examples=examples), weight)))
        return tasks

    def _fitted(self, task: Task) -> Task:
        """The least similar examples give way to the prompt limit. The question never does."""
        while self.chat and task.strategy.examples:
            if len(self.chat.prompt(task.messages).token_ids) <= self.recipe.max_prompt_tokens:
                break
            task = task._replace(strategy=replace(task.strategy, examples=task.strategy.examples[1:]))
        return task
