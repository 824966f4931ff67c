"""Faster decoding on a CPU, where the time goes in reading weights for products with few rows."""

from functools import partial

import torch
from torch import Tensor, nn

from manymodes.models.adapter import Adapter

TYPICAL_ROWS = 16


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def pack(model: nn.Module, adapter: Adapter) -> Adapter:
    """Give each linear layer its own copy of its weight in oneDNN's layout, leaving the original alone.

    fp32 copies take in the adapter's update, which bf16 ones would round away. Returns what is left to apply.
    """
    left = dict(adapter.factors)
    for name, module in model.named_modules():
        if type(module) is nn.Linear:
            weight: Tensor = module.weight
            if name in left and weight.dtype == torch.float32:
                down, up = left.pop(name)
                weight = torch.addmm(weight, up, down)
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
            module.forward = partial(_linear, packed, module.bias)  # type: ignore[method-assign]
    return Adapter(left)


def _linear(packed: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(inputs, packed, bias, "none", [], "")
