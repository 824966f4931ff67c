"""Folding an adapter into the weights, and how much of it rounding leaves."""

from collections.abc import Iterator
from math import sqrt
from typing import Any

import torch
from torch import Tensor

from manymodes.models.adapter import Adapter
from manymodes.models.projection import dense_weight, is_4bit
from manymodes.models.source import ModelSource


def merged_model(source: ModelSource, adapter: Adapter, dtype: torch.dtype) -> Any:
    """A plain transformers model on the CPU."""
    model = source.load(dtype=dtype).requires_grad_(False)
    for name, weight in merged_weights(source, adapter, dtype):
        model.get_submodule(name).weight.data = weight
    return model


def merged_weights(source: ModelSource, adapter: Adapter, dtype: torch.dtype) -> Iterator[tuple[str, Tensor]]:
    """Each weight is summed in fp32 and rounded once."""
    for name, weight, update in _weights_and_updates(source, adapter):
        yield name, (weight + update).to("cpu", dtype)


def surviving_share(source: ModelSource, adapter: Adapter, dtype: torch.dtype) -> float:
    """1 when the stored weights carry the whole update, 0 when rounding errs by as much as the update."""
    error = size = 0.0
    for _, weight, update in _weights_and_updates(source, adapter):
        stored = (weight + update).to(dtype).float() - weight
        error += (stored - update).square().sum().item()
        size += update.square().sum().item()
    return max(0.0, 1 - sqrt(error / size)) if size else 1.0


def _weights_and_updates(source: ModelSource, adapter: Adapter) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Each layer whose weight is not the published one: it is adapted, or was trained on in 4 bits."""
    for name, module in source.instance().named_modules():
        if name in adapter.factors or is_4bit(module):
            weight, factors = dense_weight(module).float(), adapter.factors.get(name)
            yield name, weight, factors.lora_B @ factors.lora_A if factors else torch.zeros_like(weight)
