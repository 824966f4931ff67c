"""Reads an export back as its users will, and compares it with the trained policy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoTokenizer

from manymodes.config.schema import Recipe
from manymodes.engine.lora import frozen_policy
from manymodes.errors import TrainingError
from manymodes.export.merging import changed_layers, merged_weight
from manymodes.models.adapter import Adapter
from manymodes.models.chat import ChatFormat
from manymodes.models.policy import Policy
from manymodes.models.source import ModelSource
from manymodes.records import Example, Prompt
from manymodes.runtime.machine import host_bytes
from manymodes.store.summary import ExportResult

Probes = Sequence[tuple[Prompt, tuple[int, ...]]]
"""Prompts, each with tokens to score after it."""

# The export may differ from the policy by the largest of: a floor in nats a token, a multiple of the
# model's own rounding noise, and a small part of what training changed.
GAP_FLOOR, NOISE_MULTIPLE, SHARE_OF_CHANGE = 1e-3, 4, 0.1


def check_export(
    recipe: Recipe, source: ModelSource, adapter: Adapter, probes: Probes, folder: Path
) -> ExportResult:
    chat = ChatFormat(AutoTokenizer.from_pretrained(folder))
    if any(chat.prompt(prompt.messages) != prompt for prompt, _ in probes):
        raise _refusal("the saved chat template does not give the prompts used in training")
    if recipe.export.merge:
        model = _reload_merged(source, adapter, folder)
    else:
        model = PeftModel.from_pretrained(source.instance(), str(folder))

    examples = [Example(prompt.token_ids, completion_ids) for prompt, completion_ids in probes]
    policy, nudged, base = (frozen_policy(source, each, recipe) for each in (adapter, adapter, Adapter()))
    # Moving the embeddings by one rounding step shows how far rounding alone moves this model.
    step = max(torch.finfo(dtype).eps for dtype in (source.dtype, model.dtype))
    nudged.model.get_input_embeddings().register_forward_hook(lambda _, __, output: output * (1 + step))
    exported = replace(policy, model=model, flat=None)

    def logprobs(policy: Policy) -> torch.Tensor:
        return torch.cat(policy.logprobs(examples)).cpu()

    def mean_gap(first: torch.Tensor, second: torch.Tensor) -> float:
        return (first - second).abs().mean().item()

    trained = logprobs(policy)
    gap, change = (mean_gap(logprobs(each), trained) for each in (exported, base))
    # Both through the model's own layers, so that a fault in ours cannot pass for noise.
    noise = mean_gap(*(logprobs(replace(each, flat=None)) for each in (nudged, policy)))
    if not gap <= max(GAP_FLOOR, NOISE_MULTIPLE * noise, SHARE_OF_CHANGE * change):
        raise _refusal(
            f"the reloaded model is {gap:.4f} nats a token from the trained policy, against {change:.4f} "
            f"for the base model and {noise:.4f} for rounding"
        )
    return {"gap_to_policy": gap, "base_gap_to_policy": change, "rounding_noise": noise}


def _reload_merged(source: ModelSource, adapter: Adapter, folder: Path) -> Any:
    """The weights are compared too, because a small update can hide in the noise of bf16 outputs."""
    saved = ModelSource(str(folder))
    model, report = saved.load(output_loading_info=True)  # Mapped from the files, so it is no second copy.
    if type(model) is not type(source.skeleton):
        raise _refusal(f"it loads as {type(model).__name__}, and not as {type(source.skeleton).__name__}")
    if lost := [name for name in report["missing_keys"] if name.startswith(source.decoder_prefix)]:
        raise _refusal(f"it lacks {min(lost)}")
    for name, layer in changed_layers(source, adapter).items():
        weight = merged_weight(layer, adapter.factors.get(name), model.dtype)
        if not torch.equal(model.get_submodule(name).weight, weight):
            raise _refusal(f"the saved {name} is not the base weight plus the trained update")
    if source.device.type != "cuda":
        return model
    # This spills to the CPU when the GPU has no room for a second model, and never to another process's GPU.
    room = {
        torch.cuda.current_device(): torch.cuda.mem_get_info()[0] * 4 // 5,
        "cpu": host_bytes(),
    }
    del model
    return saved.load(device_map="auto", max_memory=room)


def _refusal(reason: str) -> TrainingError:
    return TrainingError(
        f"export: not published, because {reason}. The adapters in the run folder are intact"
    )
