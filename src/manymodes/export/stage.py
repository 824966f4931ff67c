"""Write the export, read it back, and publish it only if it is the trained policy."""

import copy
import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoTokenizer, GenerationConfig

from manymodes.config.schema import Recipe
from manymodes.errors import TrainingError
from manymodes.export.merging import merged_model, surviving_share
from manymodes.models.adapter import Adapter
from manymodes.models.chat import ChatFormat
from manymodes.models.policy import frozen_scorer
from manymodes.models.scoring import Scorer
from manymodes.models.source import ModelSource
from manymodes.records import Example, Prompt
from manymodes.storage import write_text

MIN_SURVIVING_SHARE = 0.9
# Mean gaps in nats a token. The export may differ from the policy by arithmetic noise, or by a small
# part of what training changed.
NOISE = {torch.float32: 1e-3, torch.bfloat16: 0.05}
SHARE_OF_CHANGE = 0.1

log = logging.getLogger(__name__)


def export(
    recipe: Recipe,
    source: ModelSource,
    adapter: Adapter,
    probes: Sequence[tuple[Prompt, tuple[int, ...]]],
    card: str,
    folder: Path,
) -> dict[str, Any]:
    """`probes` are prompts with completions, on which the export is compared with the policy."""
    draft = folder / "checkpoints"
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

    chat = ChatFormat(AutoTokenizer.from_pretrained(draft))
    if any(chat.prompt(prompt.messages) != prompt for prompt, _ in probes):
        raise TrainingError("export: the saved chat template does not give the prompts used in training")
    if recipe.export.merge:
        # "auto" spills to the CPU when the GPU has no room for a second model.
        model = ModelSource(str(draft)).load(device_map="auto" if source.device.type == "cuda" else None)
    else:
        model = PeftModel.from_pretrained(source.instance(), str(draft))
    result |= _check_against_policy(recipe, source, adapter, model, probes)
    for file in draft.iterdir():
        file.replace(folder / file.name)
    return result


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
        max_new_tokens=recipe.max_new_tokens,
        **({"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {}),
    )
    model.save_pretrained(folder)


def _check_against_policy(
    recipe: Recipe,
    source: ModelSource,
    adapter: Adapter,
    model: Any,
    probes: Sequence[tuple[Prompt, tuple[int, ...]]],
) -> dict[str, float]:
    examples = [Example(prompt.token_ids, completion_ids) for prompt, completion_ids in probes]
    policy, base = (frozen_scorer(source, each, recipe) for each in (adapter, Adapter()))
    # The export runs through its own forward, as it will for its users.
    exported = replace(policy, model=model, share_prefixes=False)

    def logprobs(scorer: Scorer) -> torch.Tensor:
        return torch.cat(scorer.logprobs(examples)).cpu()

    trained = logprobs(policy)
    gap, change = ((logprobs(scorer) - trained).abs().mean().item() for scorer in (exported, base))
    if not gap <= max(NOISE[source.dtype], NOISE[model.dtype], SHARE_OF_CHANGE * change):
        raise TrainingError(
            f"export: the reloaded model is {gap:.4f} nats a token from the trained policy (the base model "
            f"is {change:.4f} from it), so it was not published. Try export.dtype=float32"
        )
    return {"gap_to_policy": gap, "base_gap_to_policy": change}
