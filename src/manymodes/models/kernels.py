"""What keeps a GPU busy: fused element-wise work, flash attention, and uploads that do not wait for it."""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from inspect import signature
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

# torch 2.11 lets query heads share a key head without being asked, and has no such argument.
GROUPED_QUERIES: Any = {"enable_gqa": True} if "enable_gqa" in signature(varlen_attn).parameters else {}
WIDEST_FLASH_HEAD = 256


def has_fast_kernels(tensor: Tensor) -> bool:
    """Whether this is bf16 on a GPU that has it in hardware, as from the A100 on."""
    return tensor.is_cuda and tensor.dtype == torch.bfloat16 and _capability(tensor.device) >= 8


def has_flash_attention(states: Tensor) -> bool:
    """For queries, keys or values, whose last dimension is a head's."""
    head_dim = states.shape[-1]
    return has_fast_kernels(states) and head_dim % 8 == 0 and head_dim <= WIDEST_FLASH_HEAD


def fused[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled where its first argument has fast kernels, so that it passes over memory once."""
    compiled = cache(lambda: torch.compile(function))

    @wraps(function)
    def run(first: Tensor, *rest: Any) -> Any:
        return (compiled() if has_fast_kernels(first) else function)(first, *rest)

    return cast(Function, run)


def upload(
    values: Sequence[Any] | np.ndarray, device: torch.device, dtype: torch.dtype | None = None
) -> Tensor:
    """`torch.tensor(values, device=...)` would first wait for all the work that the GPU has been given."""
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=True)


@cache
def _capability(device: torch.device) -> int:
    return torch.cuda.get_device_capability(device)[0]
