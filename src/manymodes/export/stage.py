"""Write the export, read it back, and publish it only if it is the trained policy."""

import copy
import logging
import shutil
from pathlib import Path

import torch
from transformers import GenerationConfig

from manymodes.config.schema import Recipe
from manymodes.config.settings import section_inputs
from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.export.card import model_card
from manymodes.export.checks import Probes, check_export
from manymodes.export.merging import merged_model, surviving_share
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.runtime.distributed import on_main
from manymodes.runtime.files import write_text
from manymodes.store.stage_folder import UNFINISHED, Inputs
from manymodes.store.summary import ExportResult

MIN_SURVIVING_SHARE, PROBES = 0.9, 4

log = logging.getLogger(__name__)


class Export(Stage[ExportResult]):
    incidental = ("eval.max_new_tokens", "eval.temperature", "eval.samples", "token limit", "export.dtype")

    def __init__(self, recipe: Recipe, merge: bool) -> None:
        """The form that the recipe does not ask for is never written, but must not go stale either."""
        self.name, self._merge = "merged" if merge else "adapter", merge
        self.needs = ("sft",) if recipe.export.model == "sft" else tuple(recipe.adapters)
        self.commands = ("export",) if merge == recipe.export.merge else ()

    def check(self, context: Context) -> str:
        context.samplers.check(context.recipe.own_model, context.tasks(context.splits.train[:PROBES]))
        return f"{'+'.join(self.needs)} as {'a merged model' if self._merge else 'one adapter'}"

    def inputs(self, context: Context) -> Inputs:
        return {
            **section_inputs(context.recipe, "eval"),
            **context.adapter_inputs(self.needs),
            "export.merge": self._merge,
            "export.dtype": context.recipe.export.dtype,
            "model": context.source.identity,
            "token limit": context.recipe.eval_tokens,
        }

    def run(self, context: Context, folder: Path) -> ExportResult:
        recipe, source, chat = context.recipe, context.source, context.source.chat
        context.samplers.close(keeping=recipe.model)  # The export needs the memory.
        card = model_card(recipe, self.needs, context.splits.test[0], context.summary)
        probes = [
            (
                chat.prompt(context.strategy.messages(p)),
                chat.completion_ids(f"{p.solution or p.question}\nAnswer: {p.answer}"),
            )
            for p in context.splits.train[:PROBES]
        ]
        result = on_main(lambda: export(recipe, source, context.adapter(self.needs), probes, card, folder))
        return result | {"model": self.needs[-1]}


def export(
    recipe: Recipe, source: ModelSource, adapter: Adapter, probes: Probes, card: str, folder: Path
) -> ExportResult:
    draft = folder / UNFINISHED
    shutil.rmtree(draft, ignore_errors=True)
    _save_tokenizer(source, draft)
    result: ExportResult = {}
    if recipe.export.merge:
        dtype, surviving = _choose_dtype(recipe, source, adapter)
        _save_merged(recipe, source, adapter, dtype, draft)
        result = {"dtype": str(dtype).removeprefix("torch."), "surviving_share": surviving}
    else:
        adapter.save(draft, source.name, source.commit)
    write_text(draft / "README.md", card)

    result |= check_export(recipe, source, adapter, probes, draft)
    files = sorted(file.name for file in draft.iterdir())
    for name in files:
        (draft / name).replace(folder / name)
    return result | {"files": files}


def _choose_dtype(recipe: Recipe, source: ModelSource, adapter: Adapter) -> tuple[torch.dtype, float]:
    dtype = source.dtype if recipe.export.dtype == "auto" else getattr(torch, recipe.export.dtype)
    surviving = surviving_share(source, adapter, dtype)
    if surviving < MIN_SURVIVING_SHARE:
        log.warning(
            "export: only %.0f%% of the trained update survives rounding to %s", surviving * 100, dtype
        )
        if recipe.export.dtype == "auto" and dtype != torch.float32:
            log.warning("export: writing float32 instead; export.dtype=bfloat16 keeps the smaller file")
            return torch.float32, surviving_share(source, adapter, torch.float32)
    return dtype, surviving


def _save_tokenizer(source: ModelSource, folder: Path) -> None:
    tokenizer = copy.deepcopy(source.chat.tokenizer)
    tokenizer.eos_token = tokenizer.convert_ids_to_tokens(source.chat.end_id)
    tokenizer.save_pretrained(folder)


def _save_merged(
    recipe: Recipe, source: ModelSource, adapter: Adapter, dtype: torch.dtype, folder: Path
) -> None:
    model = merged_model(source, adapter, dtype)
    model.config.eos_token_id = source.chat.end_id
    # The base model's sampling defaults are left behind: the export decodes as it was evaluated.
    temperature = recipe.eval.temperature
    model.generation_config = GenerationConfig(
        eos_token_id=sorted(source.chat.stop_ids),
        pad_token_id=source.chat.tokenizer.pad_token_id,
        max_new_tokens=recipe.eval_tokens,
        **({"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {}),
    )
    model.save_pretrained(folder)
