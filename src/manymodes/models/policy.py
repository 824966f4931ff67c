"""The model being trained: frozen weights, the adapters of earlier stages, and one new peft adapter."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig as PeftLoraConfig
from peft import get_peft_model
from peft.tuners import lora
from torch import Tensor, nn

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.models.adapter import PEFT_PREFIX, WEIGHTS_FILE, Adapter, Trainable, add_low_rank
from manymodes.models.scoring import Scorer
from manymodes.models.source import ModelSource
from manymodes.processes import on_main
from manymodes.storage import file_digest, whole_folder


class FusedLoraLinear(lora.Linear):
    """peft's layer, with the scaling and the sum folded into the second product."""

    def forward(self, inputs: Tensor) -> Tensor:
        down, up = self.lora_A["default"].weight, self.lora_B["default"].weight
        rows = inputs.flatten(0, -2)
        output = add_low_rank(self.base_layer, rows, self.base_layer(rows), down, up, self.scaling["default"])
        return output.unflatten(0, inputs.shape[:-1])


def frozen_scorer(source: ModelSource, adapter: Adapter, recipe: Recipe, temperature: float = 1.0) -> Scorer:
    network = partial(source.network.adapted, adapter) if source.network else None
    return Scorer(source.instance(adapter), network, recipe.memory.tokens_at_once, temperature)


def trainable_scorer(
    source: ModelSource, parent: Adapter, recipe: Recipe, temperature: float = 1.0
) -> Scorer:
    """A new adapter on top of `parent`, which stays frozen and unmerged."""
    frozen = frozen_scorer(source, parent, recipe, temperature)
    checkpointing = bool(recipe.memory.gradient_checkpointing)
    if checkpointing:
        frozen.model.gradient_checkpointing_enable({"use_reentrant": False})
    config = PeftLoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.lora.r,
        lora_alpha=recipe.lora.alpha,
        target_modules=list(recipe.lora.target_modules),
    )
    config._register_custom_module({nn.Linear: FusedLoraLinear})
    torch.manual_seed(recipe.seed + parent.rank)  # A second adapter must not start as a copy of the first.
    model = get_peft_model(frozen.model, config).train()
    # Checkpointing needs training mode, but dropout would make the trainer disagree with the sampler.
    for module in model.modules():
        if isinstance(module, nn.Dropout) or hasattr(module, "attention_dropout"):
            module.training = False
    if not source.network:
        return replace(frozen, model=model)
    trainable = {
        name.removeprefix(PEFT_PREFIX): Trainable(
            layer.lora_A["default"].weight, layer.lora_B["default"].weight, layer.scaling["default"]
        )
        for name, layer in model.named_modules()
        if isinstance(layer, lora.LoraLayer)
    }
    base = replace(source.network, checkpointing=checkpointing)
    return replace(frozen, model=model, network=partial(base.adapted, parent, trainable))


def trained_adapter(model: Any) -> Adapter:
    """A snapshot of a peft model's own adapter."""
    weights = {name.replace(".default.", "."): value for name, value in model.named_parameters()}
    return Adapter.from_peft(weights, model.peft_config["default"])


def publish_adapter(adapter: Adapter, source: ModelSource, stage_folder: Path) -> str:
    """Store a stage's adapter, and return the digest by which later stages know it."""

    def save() -> str:
        with whole_folder(stage_folder / "adapter") as folder:
            adapter.save(folder, source.name, source.commit)
            return file_digest(folder / WEIGHTS_FILE)

    return on_main(save)


def published_adapter(source: ModelSource, stage_folder: Path, digest: str) -> Adapter:
    file = stage_folder / "adapter" / WEIGHTS_FILE
    if not file.is_file() or file_digest(file) != digest:
        raise InputError(
            f"{file} is missing or is not the file that training wrote; restore it, "
            f"or move {stage_folder} away to train that stage again"
        )
    return Adapter.load(file.parent, source.device)
