"""The model being trained: frozen weights, the adapters of earlier stages, and one new peft adapter."""

from typing import Any

import torch
from peft import LoraConfig as PeftLoraConfig
from peft import get_peft_model, get_peft_model_state_dict
from peft.tuners import lora
from torch import Tensor, nn

from manymodes.config.schema import Recipe
from manymodes.models.adapter import Adapter, add_low_rank
from manymodes.models.scoring import Scorer
from manymodes.models.source import ModelSource
from manymodes.models.tree import can_share_prefixes


class FusedLoraLinear(lora.Linear):
    """peft's layer, with the scaling and the sum folded into the second product."""

    def forward(self, inputs: Tensor) -> Tensor:
        down, up = self.lora_A["default"].weight, self.lora_B["default"].weight
        return add_low_rank(self.base_layer(inputs), inputs, down, up, self.scaling["default"])


def frozen_scorer(source: ModelSource, adapter: Adapter, recipe: Recipe, temperature: float = 1.0) -> Scorer:
    model = source.instance()
    adapter.attach(model)
    return Scorer(model, can_share_prefixes(source.config), recipe.memory.micro_batch_tokens, temperature)


def trainable_scorer(source: ModelSource, parent: Adapter, recipe: Recipe, temperature: float = 1.0) -> Scorer:
    """A new adapter on top of `parent`, which stays frozen and unmerged."""
    frozen = frozen_scorer(source, parent, recipe, temperature)
    if recipe.memory.gradient_checkpointing:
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
    return Scorer(model, frozen.share_prefixes, frozen.micro_batch_tokens, temperature)


def trained_adapter(model: Any) -> Adapter:
    """A snapshot of a peft model's own adapter."""
    weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    return Adapter.from_peft(weights, model.peft_config["default"])
