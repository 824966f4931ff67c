"""Runs the real training code on the meta device, which has shapes and no values, and counts what it does."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import prod
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModelForCausalLM

from manymodes.engine.lora import linear_layers
from manymodes.models import fast_llama, kernels, policy, projection, tree
from manymodes.models.source import ModelSource
from manymodes.pipeline.cards import Card

aten = torch.ops.aten
ATTENTION_SHARE = 0.5
"""Of the rate of a matrix product. It is assumed."""
PRODUCTS = {"mm", "addmm", "addmm_", "bmm"}
GATHERS = {"index_select", "embedding", "gather", "index", "scatter_"}


class Kernel(NamedTuple):
    name: str
    flops: float
    moved: float
    """Bytes read and written."""


class Trace(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.kernels: list[Kernel] = []
        self.live = self.peak = 0
        self._held: dict[int, Tensor | None] = {}
        """Each live storage, with the host tensor that it was copied from."""
        self._fusing = False

    def restart(self) -> None:
        self.kernels, self.peak = [], self.live

    def seconds(self, card: Card) -> float:
        return sum(
            card.seconds(flops / ATTENTION_SHARE if _is_attention(name) else flops, moved)
            for name, flops, moved in self.kernels
        )

    def as_one_kernel(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """As compiled: it reads its inputs, writes its outputs, and nothing between them takes memory."""

        def run(*arguments: Any) -> Any:
            with patch.object(self, "_fusing", True):
                output = function(*arguments)
            self._count(Kernel(function.__name__, 0, sum(map(_bytes, _tensors(arguments, output)))))
            return output

        return run

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        if op is aten._local_scalar_dense.default and args[0].is_meta:
            return torch.zeros((), dtype=args[0].dtype).item()
        if op is aten._to_copy.default and args[0].is_meta and str(kwargs.get("device")) == "cpu":
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype", args[0].dtype))
        output = op(*args, **kwargs)
        inputs, outputs = _tensors(args), _tensors(output)
        for storage in (each.untyped_storage() for each in outputs if each.is_meta):
            if storage._cdata not in self._held:
                self._held[storage._cdata] = args[0] if name == "_to_copy" and not args[0].is_meta else None
                self.live += storage.nbytes()
                weakref.finalize(storage, self._free, storage._cdata, storage.nbytes())
        is_free = op.is_view or "empty" in name or name == "_unsafe_view"
        if not (is_free or self._fusing) and any(each.is_meta for each in inputs + outputs):
            self._count(Kernel(name, self._flops(name, inputs), _moved(name, inputs, outputs)))
        return output

    def _count(self, kernel: Kernel) -> None:
        self.kernels.append(kernel)
        self.peak = max(self.peak, self.live)

    def _free(self, key: int, size: int) -> None:
        self.live -= size
        del self._held[key]

    def _flops(self, name: str, inputs: list[Tensor]) -> float:
        if name in PRODUCTS:
            return 2 * inputs[-2].numel() * inputs[-1].shape[-1]
        if name == "gemm_4bit":
            return 2 * len(inputs[0]) * 2 * inputs[1].numel()
        if not _is_attention(name):
            return 0
        backward = "backward" in name
        query, key = inputs[backward : backward + 2]
        if "varlen" in name:
            edges = (
                self._held[each.untyped_storage()._cdata] for each in inputs if each.dtype == torch.int32
            )
            queries, keys = (each.diff().double() for each in edges)
            pairs = (queries * (keys - queries / 2)).sum().item() * query.shape[1] * query.shape[2]
        else:
            pairs = query.numel() * key.shape[-2]
        return (10 if backward else 4) * pairs


def _is_attention(name: str) -> bool:
    return "attn" in name or "attention" in name


def _tensors(*values: Any) -> list[Tensor]:
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def _bytes(tensor: Tensor) -> int:
    return (
        prod(size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride)
        * tensor.itemsize
    )


def _moved(name: str, inputs: list[Tensor], outputs: list[Tensor]) -> int:
    if name in GATHERS:  # These touch only what their indices name.
        return 2 * _bytes(inputs[-1] if name == "scatter_" else outputs[0])
    return sum(map(_bytes, outputs if "zeros" in name else inputs + outputs))


class _Norm(torch.autograd.Function):
    """CUDA's RMS norm is one kernel each way, and keeps only its input."""

    @staticmethod
    def forward(context: Any, states: Tensor) -> Tensor:
        context.save_for_backward(states)
        return -states

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0]


def _cpu_attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float | None) -> Tensor:
    return aten._scaled_dot_product_flash_attention_for_cpu(query, key, value, attn_mask=bias, scale=scale)[0]


def _cuda_attention(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor, **_: Any) -> Tensor:
    """The kernel that CUDA takes for a mask."""
    bias = attn_mask.to(query.dtype).expand(*query.shape[:3], key.shape[2])
    return aten._scaled_dot_product_efficient_attention(query, key, value, bias, True)[0]


@contextmanager
def traced(source: ModelSource, like: str) -> Iterator[Trace]:
    """Gives `source` weights on the meta device, and has the code choose its kernels as on `like`."""
    trace, merges = Trace(), projection.merges
    stand_ins: list[tuple[Any, str, Any]] = [
        (policy, "LOGITS_PER_CHUNK", {"meta": policy.LOGITS_PER_CHUNK[like]}),
        (projection, "merges", lambda _, dtype: merges(torch.device(like), dtype)),
        (functional, "scaled_dot_product_attention", _cpu_attention if like == "cpu" else _cuda_attention),
    ]
    if like == "cuda":
        stand_ins += [
            (tree, "has_flash_attention", lambda _: True),
            (functional, "rms_norm", lambda states, *_: _Norm.apply(states)),
            *(
                (module, name, trace.as_one_kernel(each.__wrapped__))
                for module in (fast_llama, policy)
                for name, each in vars(module).items()
                if getattr(each, "__globals__", None) is vars(kernels) and hasattr(each, "__wrapped__")
            ),
        ]
    source.skeleton  # noqa: B018  It is built now, so that it is not counted.
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(patch.object(*stand_in))
        stack.enter_context(patch("torch.optim.adam._device_dtype_check_for_fused"))
        stack.callback(source.unload)
        with trace:
            vars(source)["_frozen"] = _weightless(source)
            yield trace


def _weightless(source: ModelSource) -> Any:
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(source.config, dtype=source.dtype)
        for name, layer in linear_layers(source).items() if source.load_in_4bit else ():
            from bitsandbytes.nn import LinearNF4

            packed = LinearNF4(layer.in_features, layer.out_features, layer.bias is not None, source.dtype)
            packed.weight._quantize("meta")
            model.set_submodule(name, packed)
    return model.requires_grad_(False).eval()
