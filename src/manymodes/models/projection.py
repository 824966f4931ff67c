"""The frozen linear layers that read one input, as a single product, with the adapters on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn

from manymodes.models.adapter import Adapter, Factors, Trainable

FEW_ROWS = 256


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`rows @ weight.T + bias`."""
    if rows.is_cuda or len(rows) > FEW_ROWS:
        return nn.functional.linear(rows, weight, bias)
    # A CPU's BLAS repacks the right operand at every call, which would take longer than the product.
    output = (weight @ rows.contiguous().T).T
    return output if bias is None else output.add_(bias)


def is_4bit(layer: Any) -> bool:
    return hasattr(getattr(layer, "weight", None), "quant_state")


def dense_weight(layer: Any) -> Tensor:
    """The values that a layer multiplies by, which under QLoRA are the dequantised ones."""
    if not is_4bit(layer):
        return layer.weight
    from bitsandbytes.functional import dequantize_4bit

    return dequantize_4bit(layer.weight.data, layer.weight.quant_state)


@dataclass(frozen=True)
class Dense:
    weight: Tensor
    bias: Tensor | None

    @classmethod
    def join(cls, layers: Sequence[nn.Linear]) -> Self:
        """The layers' own weights become views of the joined one, so that it takes no memory."""
        weight = torch.cat([layer.weight for layer in layers])
        for layer, part in zip(layers, weight.split([each.out_features for each in layers]), strict=True):
            layer.weight.data = part
        return cls(weight, None if layers[0].bias is None else torch.cat([each.bias for each in layers]))

    def forward(self, rows: Tensor) -> Tensor:
        return product(rows, self.weight, self.bias)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient @ self.weight


@dataclass(frozen=True)
class Quantised:
    layers: Sequence[nn.Linear]

    def forward(self, rows: Tensor) -> Tensor:
        return torch.cat([layer(rows) for layer in self.layers], dim=1)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient @ torch.cat([dense_weight(layer) for layer in self.layers]).to(gradient.dtype)


@dataclass(frozen=True)
class Projection:
    frozen: Dense | Quantised
    columns: dict[str, slice]
    """Each layer's part of the output, by module name."""
    dtype: torch.dtype
    update: Factors | None = None
    trained: Sequence[tuple[slice, Trainable]] = ()
    """The part of the update that gets a gradient."""

    @classmethod
    def of(cls, layers: Mapping[str, nn.Linear], dtype: torch.dtype) -> Self:
        parts = list(layers.values())
        edges = pairwise(accumulate((part.out_features for part in parts), initial=0))
        columns = {name: slice(*edge) for name, edge in zip(layers, edges, strict=True)}
        return cls(Dense.join(parts) if type(parts[0]) is nn.Linear else Quantised(parts), columns, dtype)

    def adapted(self, adapter: Adapter, trainable: Mapping[str, Trainable]) -> Self:
        """`adapter` is the whole update, the present values of `trainable` included."""
        parts = [
            (span, adapter.factors[name]) for name, span in self.columns.items() if name in adapter.factors
        ]
        if not parts:
            return self
        trained = [(span, trainable[name]) for name, span in self.columns.items() if name in trainable]
        if isinstance(self.frozen, Dense) and merges(self.frozen.weight.device, self.dtype):
            weight = self.frozen.weight.clone()
            for span, (down, up) in parts:
                weight[span].addmm_(up, down)
            return replace(self, frozen=Dense(weight, self.frozen.bias), trained=trained)

        down = torch.cat([factors.down for _, factors in parts]).to(self.dtype)
        up = down.new_zeros(max(span.stop for span in self.columns.values()), len(down))
        for (span, factors), block in zip(parts, up.split([len(f.down) for _, f in parts], 1), strict=True):
            block[span] = factors.up
        return replace(self, update=Factors(down, up), trained=trained)

    def __call__(self, rows: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return self.forward(rows)
        return _Differentiable.apply(
            self, rows, *(p for _, each in self.trained for p in (each.down, each.up))
        )

    def forward(self, rows: Tensor) -> Tensor:
        output = self.frozen.forward(rows)
        if self.update:
            output.addmm_(product(rows, self.update.down), self.update.up.T)
        return output

    def input_gradient(self, gradient: Tensor) -> Tensor:
        result = self.frozen.backward(gradient)
        return result.addmm_(gradient @ self.update.up, self.update.down) if self.update else result

    def factor_gradients(self, rows: Tensor, gradient: Tensor) -> list[Tensor]:
        """For each trained layer, those of its `down` and its `up`."""
        if not self.trained:
            return []
        downs = torch.cat([each.down * each.scale for _, each in self.trained]).to(rows.dtype)
        narrowed = (rows @ downs.T).chunk(len(self.trained), dim=1)
        returned = [gradient[:, span] @ (each.up * each.scale).to(rows.dtype) for span, each in self.trained]
        of_downs = (torch.cat(returned, dim=1).T @ rows).chunk(len(self.trained))
        of_ups = [gradient[:, span].T @ part for (span, _), part in zip(self.trained, narrowed, strict=True)]
        return [each for pair in zip(of_downs, of_ups, strict=True) for each in pair]


def merges(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether adapters are added to a copy of the weights. 16 bits would round the update away."""
    return device.type == "cpu" and dtype == torch.float32


class _Differentiable(torch.autograd.Function):
    """Stacked adapters cost one product forwards, and only the trained one's gradient is computed."""

    @staticmethod
    def forward(context: Any, projection: Projection, rows: Tensor, *_factors: Tensor) -> Tensor:
        context.projection = projection
        context.save_for_backward(rows if projection.trained else None)
        return projection.forward(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        projection, (rows,) = context.projection, context.saved_tensors
        of_rows = projection.input_gradient(gradient) if context.needs_input_grad[1] else None
        return None, of_rows, *projection.factor_gradients(rows, gradient)
