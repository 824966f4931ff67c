"""Write the export, read it back, and publish it only if it is the trained policy."""

import logging
import shutil
from pathlib import Path

import torch

from manymodes.config.schema import Recipe
from manymodes.config.settings import section_inputs
from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.errors import RESUME, TrainingError
from manymodes.export.card import model_card
from manymodes.export.checks import Probes, check_export
from manymodes.export.companions import (
    copy_licence,
    save_generation_config,
    save_preprocessing,
    update_config,
)
from manymodes.export.gguf import MODELFILE
from manymodes.export.merging import surviving_share
from manymodes.export.modelfile import modelfile
from manymodes.export.weights import model_bytes, save_merged
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.runtime.distributed import on_main
from manymodes.runtime.files import write_text
from manymodes.runtime.machine import Files, disk_fault
from manymodes.store.stage_folder import UNFINISHED, Inputs, export_name
from manymodes.store.summary import ExportResult

MIN_SURVIVING_SHARE, PROBES = 0.9, 4
LESS_DISK = "Free some space, or set export.dtype=bfloat16 or export.merge=false"

log = logging.getLogger(__name__)


class Export(Stage[ExportResult]):
    incidental = ("eval.max_new_tokens", "eval.temperature", "eval.samples", "token limit", "export.dtype")

    def __init__(self, recipe: Recipe, merge: bool) -> None:
        """The form that the recipe does not ask for is never written, but must not go stale either."""
        self.name, self._merge = export_name(merge), merge
        self.needs = ("sft",) if recipe.export.model == "sft" else tuple(recipe.adapters)
        self.commands = ("export",) if merge == recipe.export.merge else ()

    def check(self, context: Context) -> str:
        context.samplers.check(context.recipe.own_model, context.tasks(context.splits.train[:PROBES]))
        return f"{'+'.join(self.needs)} as {'a merged model' if self._merge else 'one adapter'}"

    def inputs(self, context: Context) -> Inputs:
        return {
            **section_inputs(context.recipe, "eval"),
            **context.adapter_inputs(self.needs),
            **context.template_inputs(context.recipe.own_model),
            "export.merge": self._merge,
            "export.dtype": context.recipe.export.dtype,
            "model": context.source.identity,
            "token limit": context.recipe.eval_tokens,
        }

    def run(self, context: Context, folder: Path) -> ExportResult:
        recipe, source, chat = context.recipe, context.source, context.source.chat
        context.samplers.close(keeping=context.source)  # The export needs the memory.
        card = model_card(recipe, source, self.needs, context.splits.test[0], context.summary)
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
    draft.mkdir(parents=True)
    result: ExportResult = {}
    if recipe.export.merge:
        dtype, surviving = _choose_dtype(recipe, source, adapter)
        if fault := disk_fault([Files("the merged model", folder, model_bytes(source, dtype))]):
            raise TrainingError(f"export: {fault}. {LESS_DISK}. {RESUME}")
        save_merged(source, adapter, dtype, draft)
        update_config(source, dtype, draft)
        write_text(draft / MODELFILE, modelfile(recipe, source.chat))
        result = {"dtype": str(dtype).removeprefix("torch."), "surviving_share": surviving}
    else:
        adapter.save(draft, source.name, source.commit)
    save_preprocessing(source, draft)
    save_generation_config(recipe, source, draft)
    copy_licence(source, draft)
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
