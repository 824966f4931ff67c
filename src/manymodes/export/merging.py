"""Folding an adapter into the weights, and how much of it rounding leaves."""

from math import sqrt

import torch
from torch import Tensor, nn

from manymodes.models.adapter import Adapter, Factors
from manymodes.models.projection import dense_weight, is_4bit
from manymodes.models.source import ModelSource


def changed_layers(source: ModelSource, adapter: Adapter) -> dict[str, nn.Module]:
    """Those whose weight is not the published one: they are adapted, or were trained on in 4 bits."""
    return {
        name: layer
        for name, layer in source.instance().named_modules()
        if name in adapter.factors or (is_4bit(layer) and name.startswith(source.decoder_prefix))
    }


def merged_weight(layer: nn.Module, factors: Factors | None, dtype: torch.dtype) -> Tensor:
    """On the CPU. It is summed in fp32 and rounded once."""
    weight, update = _weight_and_update(layer, factors)
    return update.add_(weight).to("cpu", dtype)


def surviving_share(source: ModelSource, adapter: Adapter, dtype: torch.dtype) -> float:
    """1 when the stored weights carry the whole update, 0 when rounding errs by as much as the update."""
    error = size = 0.0
    for name, layer in changed_layers(source, adapter).items():
        weight, update = _weight_and_update(layer, adapter.factors.get(name))
        stored = (weight + update).to(dtype).float() - weight
        error += (stored - update).square().sum().item()
        size += update.square().sum().item()
    return max(0.0, 1 - sqrt(error / size)) if size else 1.0


def _weight_and_update(layer: nn.Module, factors: Factors | None) -> tuple[Tensor, Tensor]:
    weight = dense_weight(layer).float()
    return weight, factors.lora_B @ factors.lora_A if factors else torch.zeros_like(weight)
