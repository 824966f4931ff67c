"""The layers of the Llama family in few operations, on a transformers model's weights.

It is a `FlatModel`, which is kept for being faster than `StockLayers`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from manymodes.models.adapter import Adapter, Trainable
from manymodes.models.flat import PLAIN, Attend, Head, has_fixed_positions
from manymodes.models.kernels import fused
from manymodes.models.projection import Projection

ARCHITECTURES = frozenset({"llama", "mistral", "qwen2", "qwen3"})
JOINED = {
    "qkv": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "output": ("self_attn.o_proj",),
    "gate_up": ("mlp.gate_proj", "mlp.up_proj"),
    "down": ("mlp.down_proj",),
}


def is_supported(config: Any) -> bool:
    if config.model_type not in ARCHITECTURES or config.hidden_act != "silu":
        return False
    if getattr(config, "quantization_config", None):  # Published in a format whose scales we do not read.
        return False
    return has_fixed_positions(config) and not getattr(config, "sliding_window", None)


@dataclass(frozen=True)
class Layer:
    module: Any
    qkv: Projection
    output: Projection
    gate_up: Projection
    down: Projection

    def __call__(
        self, hidden: Tensor, rotation: tuple[Tensor, Tensor], attend: Attend, wanted: Tensor | None
    ) -> Tensor:
        attention = self.module.self_attn
        projected = self.qkv(_normalise(hidden, self.module.input_layernorm)).contiguous()
        norms = (attention.q_norm, attention.k_norm) if hasattr(attention, "q_norm") else None
        query, key, value = _rotated_heads(
            projected.unflatten(1, (-1, attention.head_dim)),
            attention.config.num_key_value_heads,
            norms,
            *rotation,
        )
        attended = attend(attention.layer_idx, query, key, value, PLAIN)
        if wanted is not None:
            hidden, attended = hidden.index_select(0, wanted), attended.index_select(0, wanted)
        hidden = hidden + self.output(attended)
        gate_up = self.gate_up(_normalise(hidden, self.module.post_attention_layernorm))
        return hidden + self.down(Gate.apply(gate_up))


@dataclass(frozen=True)
class FastLlama:
    model: Any
    layers: Sequence[Layer]
    checkpointing: bool = False
    """Keep only each layer's input for the backward pass, and compute the rest again."""

    @classmethod
    def of(cls, model: Any) -> Self:
        def layer(prefix: str) -> Layer:
            projections = {
                role: Projection.of(
                    {prefix + name: model.get_submodule(prefix + name) for name in names}, dtype
                )
                for role, names in JOINED.items()
            }
            return Layer(model.get_submodule(prefix.removesuffix(".")), **projections)

        dtype = model.dtype
        return cls(model, [layer(f"model.layers.{index}.") for index in range(len(model.model.layers))])

    @property
    def head(self) -> Head:
        return Head(self.model.lm_head.weight)

    def adapted(self, adapter: Adapter, trainable: Mapping[str, Trainable] | None = None) -> Self:
        """These layers plus both, with the values that `trainable` has when it is first called."""
        layers = [
            replace(
                layer, **{role: getattr(layer, role).adapted(adapter, trainable or {}) for role in JOINED}
            )
            for layer in self.layers
        ]
        return replace(self, layers=layers)

    def __call__(
        self, tokens: Tensor, positions: Tensor, attend: Attend, wanted: Tensor | None = None
    ) -> Tensor:
        decoder = self.model.model
        hidden = decoder.embed_tokens(tokens)
        cos, sin = (each[0, :, None] for each in decoder.rotary_emb(hidden, positions[None]))
        sin[..., : sin.shape[-1] // 2].neg_()
        for layer in self.layers:
            run = partial(checkpoint, layer, use_reentrant=False) if self.checkpointing else layer
            # No token reads another's last layer, so only the wanted ones go through the rest of it.
            hidden = run(hidden, (cos, sin), attend, wanted if layer is self.layers[-1] else None)
        return _normalise(hidden, decoder.norm)


def _normalise(states: Tensor, norm: Any) -> Tensor:
    return functional.rms_norm(states, norm.weight.shape, norm.weight, norm.variance_epsilon)


@fused
def _rotated_heads(
    heads: Tensor, key_heads: int, norms: tuple[Any, Any] | None, cos: Tensor, signed_sin: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Query, key and value from (token, all their heads, width)."""

    def rotate(states: Tensor) -> Tensor:
        return torch.addcmul(states * cos, states.roll(states.shape[-1] // 2, -1), signed_sin)

    query, key, value = heads.split([heads.shape[1] - 2 * key_heads, key_heads, key_heads], 1)
    if norms:
        query, key = _normalise(query, norms[0]), _normalise(key, norms[1])
    return rotate(query), rotate(key), value.contiguous()


class Gate(torch.autograd.Function):
    """SwiGLU of the two halves of a row. It keeps only its input."""

    @staticmethod
    def forward(context: Any, gate_up: Tensor) -> Tensor:
        context.save_for_backward(gate_up)
        return _swiglu(gate_up.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (gate_up,) = context.saved_tensors
        return _swiglu_gradient(gate_up.detach(), gradient)


@fused
def _swiglu(gate_up: Tensor) -> Tensor:
    gate, up = gate_up.chunk(2, dim=1)
    return functional.silu(gate).mul_(up)


@fused
def _swiglu_gradient(gate_up: Tensor, gradient: Tensor) -> Tensor:
    gate, up = gate_up.chunk(2, dim=1)
    of_gate = torch.ops.aten.silu_backward(gradient, gate).mul_(up)
    return torch.cat([of_gate, functional.silu(gate).mul_(gradient)], dim=1)
