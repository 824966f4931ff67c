"""Write the export, read it back, and publish it only if it is the trained policy."""

import copy
import logging
import shutil
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig

from manymodes.config.schema import Recipe
from manymodes.export.checks import Probes, check_export
from manymodes.export.merging import merged_model, surviving_share
from manymodes.models.adapter import Adapter
from manymodes.models.source import ModelSource
from manymodes.run_folder import UNFINISHED
from manymodes.storage import write_text

MIN_SURVIVING_SHARE = 0.9

log = logging.getLogger(__name__)


def export(
    recipe: Recipe, source: ModelSource, adapter: Adapter, probes: Probes, card: str, folder: Path
) -> dict[str, Any]:
    draft = folder / UNFINISHED
    shutil.rmtree(draft, ignore_errors=True)
    _save_tokenizer(source, draft)
    if recipe.export.merge:
        dtype, surviving = _choose_dtype(recipe, source, adapter)
        _save_merged(recipe, source, adapter, dtype, draft)
        result = {"dtype": str(dtype).removeprefix("torch."), "surviving_share": surviving}
    else:
        adapter.save(draft, source.name, source.commit)
        result = {}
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
