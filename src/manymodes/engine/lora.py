"""A recipe's LoRA adapters on the frozen model."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig as PeftLoraConfig
from peft import get_peft_model
from peft.tuners import lora
from torch import nn

from manymodes.config.schema import Recipe
from manymodes.config.settings import section_inputs
from manymodes.errors import InputError
from manymodes.models.adapter import PEFT_PREFIX, WEIGHTS_FILE, Adapter, Trainable
from manymodes.models.policy import Policy
from manymodes.models.source import ModelSource
from manymodes.models.stock_layers import StockLayers
from manymodes.runtime.distributed import on_main
from manymodes.runtime.files import file_digest, whole_folder

ADAPTER_FOLDER = "adapter"
UNTRAINED_DISTANCE = 0.05


def linear_layers(source: ModelSource) -> dict[str, nn.Linear]:
    """Of the text decoder, by their names in the whole model, and without weights."""
    own = set(source.skeleton.get_submodule(source.decoder_prefix.removesuffix(".")).modules())
    for mixer in [module for module in own if type(module).__name__.endswith("Mixer")]:
        # Mamba reads these weights without calling their layers, which would pass an adapter by.
        own -= {getattr(mixer, name, None) for name in ("dt_proj", "out_proj")}
    modules = source.skeleton.named_modules()
    return {name: module for name, module in modules if module in own and isinstance(module, nn.Linear)}


def lora_targets(recipe: Recipe, source: ModelSource) -> list[str]:
    """By the last part of their names. The default is all the linear layers."""
    every = dict.fromkeys(name.rpartition(".")[2] for name in linear_layers(source))
    if not every:
        raise InputError(f"{recipe.model} has no linear layers of the kind that LoRA adapts here")
    if missing := [name for name in recipe.lora.target_modules or () if name not in every]:
        raise InputError(
            f"lora.target_modules: the layers of {recipe.model} have no {', '.join(missing)}. They have "
            f"{', '.join(every)}, which null selects"
        )
    return list(recipe.lora.target_modules or every)


def adapted_layers(recipe: Recipe, source: ModelSource) -> dict[str, nn.Linear]:
    targets = lora_targets(recipe, source)
    return {
        name: layer for name, layer in linear_layers(source).items() if name.rpartition(".")[2] in targets
    }


def lora_inputs(recipe: Recipe, source: ModelSource) -> dict[str, Any]:
    return section_inputs(recipe, "lora") | {"lora.target_modules": lora_targets(recipe, source)}


def check_trainable(recipe: Recipe, source: ModelSource) -> None:
    if "true" in (os.environ.get(f"ACCELERATE_USE_{name}", "").lower() for name in ("FSDP", "DEEPSPEED")):
        raise InputError("accelerate is set to shard the model; launch with --multi_gpu instead")
    lora_targets(recipe, source)


def frozen_policy(source: ModelSource, adapter: Adapter, recipe: Recipe, temperature: float = 1.0) -> Policy:
    flat = partial(source.flat, adapter) if source.runs_flat else None
    return Policy(source.instance(adapter), flat, recipe.memory.tokens_at_once, temperature, source.forks)


def trainable_policy(
    source: ModelSource, parent: Adapter, recipe: Recipe, temperature: float = 1.0
) -> Policy:
    """A new adapter on top of `parent`, which stays frozen and unmerged."""
    frozen = frozen_policy(source, parent, recipe, temperature)
    checkpointing = bool(recipe.memory.gradient_checkpointing)
    if checkpointing:
        frozen.model.gradient_checkpointing_enable({"use_reentrant": False})
        frozen = replace(frozen, forks=False)  # Checkpointed layers are given no cache.
    config = PeftLoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.lora.r,
        lora_alpha=recipe.lora.alpha,
        target_modules=list(adapted_layers(recipe, source)),
    )
    torch.manual_seed(recipe.seed + parent.rank)  # A second adapter must not start as a copy of the first.
    model = get_peft_model(frozen.model, config).train()
    model.register_load_state_dict_pre_hook(partial(_rename_checkpoint, source))
    # Checkpointing needs training mode, but dropout would make the trainer disagree with the sampler.
    for module in model.modules():
        if isinstance(module, nn.Dropout) or hasattr(module, "attention_dropout"):
            module.training = False
    if not source.fast_llama:
        layers = StockLayers(model.get_base_model()) if source.runs_flat else None
        return replace(frozen, model=model, flat=(lambda: layers) if layers else None)
    trainable = {
        name.removeprefix(PEFT_PREFIX): Trainable(
            layer.lora_A["default"].weight, layer.lora_B["default"].weight, layer.scaling["default"]
        )
        for name, layer in model.named_modules()
        if isinstance(layer, lora.LoraLayer)
    }
    base = replace(source.fast_llama, checkpointing=checkpointing)
    return replace(frozen, model=model, flat=partial(base.adapted, parent, trainable))


def _rename_checkpoint(source: ModelSource, _model: Any, weights: dict[str, Any], *_others: Any) -> None:
    """peft would pass over the weights of an earlier release's checkpoint, and SFT go on without them."""
    for key in list(weights):
        layer, _, factor = key.removeprefix(PEFT_PREFIX).partition(".lora_")
        if factor and (name := source.present_name(layer)) != layer:
            weights[f"{PEFT_PREFIX}{name}.lora_{factor[0]}.default.weight"] = weights.pop(key)


def check_can_stop(source: ModelSource) -> None:
    """Tokens that were never trained have nearly one embedding, and LoRA leaves embeddings alone."""
    end, head = source.chat.end_id, source.instance().get_output_embeddings().weight
    distances = torch.cat([(rows - head[end]).norm(dim=1) for rows in head.split(8192)]).float()
    if distances.kthvalue(2).values < UNTRAINED_DISTANCE * distances.median():
        raise InputError(
            f"{source.name} cannot learn to stop: {source.chat.tokenizer.decode(end)}, with which its "
            "template ends a reply, was never trained. Use the instruction-tuned form of this model"
        )


def trained_adapter(model: Any) -> Adapter:
    """A snapshot of a peft model's own adapter."""
    weights = {name.replace(".default.", "."): value for name, value in model.named_parameters()}
    return Adapter.from_peft(weights, model.peft_config["default"])


def publish_adapter(adapter: Adapter, source: ModelSource, stage_folder: Path) -> str:
    """Store a stage's adapter, and return the digest by which later stages know it."""

    def save() -> str:
        with whole_folder(stage_folder / ADAPTER_FOLDER) as folder:
            adapter.save(folder, source.name, source.commit)
            return file_digest(folder / WEIGHTS_FILE)

    return on_main(save)
