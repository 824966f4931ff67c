"""Train the meta-thinker, and have it choose a type for each test problem."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from manymodes.config.schema import Recipe
from manymodes.config.settings import section_inputs
from manymodes.engine.context import Context
from manymodes.engine.lora import ADAPTER_FOLDER, check_trainable, lora_inputs
from manymodes.engine.stage import Stage
from manymodes.errors import InputError
from manymodes.models.adapter import Adapter
from manymodes.records import TYPES, Example, Problem, Scores, known_type
from manymodes.runtime.distributed import on_main
from manymodes.runtime.files import digest
from manymodes.sft.stage import Sft
from manymodes.store.answers import SCORES_FILE, write_rows
from manymodes.store.jsonl import read_jsonl
from manymodes.store.run_folder import RunFolder
from manymodes.store.stage_folder import Inputs, StoredStage
from manymodes.store.summary import SftResult
from manymodes.strategies import asking, posed
from manymodes.typedthinker.experience import effectiveness
from manymodes.typedthinker.memory import key_of
from manymodes.typedthinker.meta_thinker import (
    PROMPT,
    REPLY_TOKENS,
    best_type,
    ranking_quality,
    rating,
    rating_request,
    read_scores,
)
from manymodes.typedthinker.prompts import check_typed_prompts
from manymodes.typedthinker.type_prediction import SELECT, read_type

TAUGHT_FILE = "taught.jsonl"

log = logging.getLogger(__name__)


class MetaThinker(Sft):
    name, commands = "meta", ("eval",)

    def check(self, context: Context) -> str:
        check_trainable(context.recipe, context.source)
        check_typed_prompts(context, context.recipe.own_model, context.collected)
        return f"the meta-thinker, {context.recipe.typed.meta.epochs} epoch(s)"

    def inputs(self, context: Context) -> Inputs:
        recipe = context.recipe
        settings = lora_inputs(recipe, context.source) | section_inputs(recipe, "typed.meta")
        own = {"typed.held_out": recipe.typed.held_out, "wording": digest(PROMPT)}
        return context.sampling_inputs() | settings | context.collection_inputs() | own

    def run(self, context: Context, folder: Path) -> SftResult:
        config, chat = context.recipe.typed, context.source.chat
        scores = effectiveness(context.trajectories("collect"))
        solved = [problem for problem in context.collected if any(scores.get(problem.id, {}).values())]
        if not solved:
            raise InputError(
                "meta: no problem was solved in any type; raise collect.samples or use a teacher"
            )
        held_out = int(len(solved) * config.held_out)
        unseen, taught = solved[:held_out], solved[held_out:]
        examples = [
            Example(chat.prompt(rating_request(p)).token_ids, chat.completion_ids(rating(scores[p.id])))
            for p in taught
        ]
        on_main(lambda: write_rows(folder / TAUGHT_FILE, [{"key": key_of(problem)} for problem in taught]))
        result = self.train(context, context.recipe.model_copy(update={"sft": config.meta}), examples, folder)
        predicted = rate_types(context, unseen, folder, folder)
        return result | {"unseen": ranking_quality([scores[each.id] for each in unseen], predicted)}


class TypeChoice(Stage[dict[str, Any]]):
    name, commands, uses_test_set = "types", ("eval",), True

    def __init__(self, recipe: Recipe) -> None:
        self.needs = ("meta",) if recipe.trains_meta_thinker else ()

    def check(self, context: Context) -> str:
        recipe = context.recipe
        check_typed_prompts(context, recipe.own_model, context.splits.test)
        if (lender := recipe.typed.meta_thinker) and (meta := self._meta(context)):
            if not context.source.has_weights_of(meta.inputs["model"]):
                raise InputError(
                    f"the meta-thinker of {lender} was not trained on {recipe.model}. "
                    "Keep its model and revision, and name the new one as typed.reasoner.model"
                )
            taught = {row["key"] for _, row in read_jsonl(meta.path / TAUGHT_FILE)}
            if seen := [problem.id for problem in context.splits.test if key_of(problem) in taught]:
                raise InputError(
                    f"the meta-thinker of {lender} was trained on {len(seen)} of these "
                    f"test problems, such as {seen[0]}"
                )
        if recipe.uses_meta_thinker:
            rank = meta.inputs["lora.r"] if lender and meta else recipe.lora.r
            context.samplers.rank = max(context.samplers.rank, rank)
        return f"selection: {recipe.typed.selection}; examples: {recipe.typed.examples}"

    def inputs(self, context: Context) -> Inputs:
        meta = self._meta(context)
        return {
            "model": context.samplers.identity(context.recipe.own_model),
            **context.template_inputs(context.recipe.own_model),
            "meta-thinker": meta and meta.result["weights"],
            "wording": digest(PROMPT if meta else [SELECT, context.recipe.max_new_tokens]),
            "problems": context.digest(context.splits.test),
        }

    def run(self, context: Context, folder: Path) -> dict[str, Any]:
        problems, meta = context.splits.test, self._meta(context)
        scores = rate_types(context, problems, meta.path if meta else None, folder)
        rows = [{"problem_id": p.id, "scores": own} for p, own in zip(problems, scores, strict=True)]
        on_main(lambda: write_rows(folder / SCORES_FILE, rows))
        chosen = list(map(best_type, scores))
        result: dict[str, Any] = {
            "n": len(problems),
            "unreadable": scores.count(None),
            "chosen": dict(Counter(chosen)),
        }
        if known := [(own, pick) for p, pick in zip(problems, chosen, strict=True) if (own := known_type(p))]:
            result["known_type_accuracy"] = fmean(own == pick for own, pick in known)
            result["known_type_by_one_type"] = max(Counter(own for own, _ in known).values()) / len(known)
        log.info("types: %s", ", ".join(f"{name} {value}" for name, value in result.items()))
        return result

    def _meta(self, context: Context) -> StoredStage | None:
        config = context.recipe.typed
        return own_or_lent(context, "meta", config.meta_thinker) if config.selection == "meta" else None


def own_or_lent(context: Context, name: str, lender: str | None) -> StoredStage:
    """A finished stage of this run, or of the run that a setting names."""
    return RunFolder(lender).finished(name, context.recipe) if lender else context.finished[name]


def rate_types(
    context: Context, problems: Sequence[Problem], meta: Path | None, folder: Path
) -> list[Scores | None]:
    """By the meta-thinker in that stage's folder or, without one, by asking the model for the best type."""
    solver = context.samplers.solver()
    solver.sampler.use(context.source.load_adapter(meta / ADAPTER_FOLDER) if meta else Adapter())
    if meta:
        return list(
            map(
                read_scores,
                solver.ask_all(folder, list(map(rating_request, problems)), REPLY_TOKENS, "types"),
            )
        )
    chats = [asking(SELECT.format(posed(problem))) for problem in problems]
    named = map(read_type, solver.ask_all(folder, chats, context.recipe.max_new_tokens, "types"))
    return [{name: float(name == best) for name in TYPES} if best else None for best in named]
