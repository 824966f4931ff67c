"""The frozen linear layers that read one input, as a single product, with the adapters on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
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


def multiply_by_product(layer: nn.Linear) -> None:
    """Has a stock layer multiply as ours do."""
    layer.forward = partial(_stock_product, layer)  # type: ignore[method-assign]


def _stock_product(layer: nn.Linear, states: Tensor) -> Tensor:
    rows = product(states.reshape(-1, layer.in_features), layer.weight, layer.bias)
    return rows.contiguous().view(*states.shape[:-1], layer.out_features)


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
    trained: Sequence[tuple[slice, Trainable]] = ()
    fixed: Sequence[tuple[slice, Factors]] = ()
    """The updates that get a gradient, and those that do not."""

    @classmethod
    def of(cls, layers: Mapping[str, nn.Linear], dtype: torch.dtype) -> Self:
        parts = list(layers.values())
        edges = pairwise(accumulate((part.out_features for part in parts), initial=0))
        columns = {name: slice(*edge) for name, edge in zip(layers, edges, strict=True)}
        return cls(Dense.join(parts) if type(parts[0]) is nn.Linear else Quantised(parts), columns, dtype)

    def adapted(self, adapter: Adapter, trainable: Mapping[str, Trainable]) -> Self:
        trained = [(span, trainable[name]) for name, span in self.columns.items() if name in trainable]
        fixed = [(span, adapter.factors[n]) for n, span in self.columns.items() if n in adapter.factors]
        return replace(self, trained=trained, fixed=fixed)

    def __call__(self, rows: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return self.forward(rows)[0]
        return _Differentiable.apply(
            self, rows, *(p for _, each in self.trained for p in (each.lora_A, each.lora_B))
        )

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        """The output, and the rows as narrowed by the updates, unless those are merged."""
        weights, update = self._joined
        output = weights.forward(rows)
        if not update:
            return output, None
        narrowed = product(rows, update.lora_A)
        return output.addmm_(narrowed, update.lora_B.T), narrowed

    def backward(
        self, gradient: Tensor, rows: Tensor, narrowed: Tensor | None, reaches_rows: bool
    ) -> list[Tensor | None]:
        """The gradient of the rows, and then those of each trained layer's `lora_A` and `lora_B`."""
        weights, update = self._joined
        returned = gradient @ update.lora_B if update else None
        of_rows = weights.backward(gradient) if reaches_rows else None
        if update and of_rows is not None and returned is not None:
            of_rows.addmm_(returned, update.lora_A)
        if not self.trained:
            return [of_rows]
        if narrowed is None or returned is None:
            narrowed = rows @ torch.cat([each.lora_A for _, each in self.trained]).T
            returned = torch.cat(
                [gradient[:, span] @ (e.lora_B * e.scale) for span, e in self.trained], dim=1
            )
        ranks = [len(each.lora_A) for _, each in self.trained]
        of_As = (returned[:, : sum(ranks)].T @ rows).split(ranks)
        of_Bs = [
            (gradient[:, span].T @ part).float().mul_(each.scale)
            for (span, each), part in zip(
                self.trained, narrowed[:, : sum(ranks)].split(ranks, 1), strict=True
            )
        ]
        return [of_rows, *(each for pair in zip(of_As, of_Bs, strict=True) for each in pair)]

    @cached_property
    def _joined(self) -> tuple[Dense | Quantised, Factors | None]:
        """The weights, and all updates as one with the trained ones first.

        It waits for the first use, when a GPU has the layer before to work on.
        """
        parts = [*((span, Factors(e.lora_A, e.lora_B * e.scale)) for span, e in self.trained), *self.fixed]
        if not parts:
            return self.frozen, None
        if isinstance(self.frozen, Dense) and merges(self.frozen.weight.device, self.dtype):
            weight = self.frozen.weight.clone()
            for span, (lora_A, lora_B) in parts:
                weight[span].addmm_(lora_B, lora_A)
            return Dense(weight, self.frozen.bias), None

        lora_A = torch.cat([factors.lora_A for _, factors in parts]).to(self.dtype)
        lora_B = lora_A.new_zeros(max(span.stop for span in self.columns.values()), len(lora_A))
        for (span, factors), block in zip(
            parts, lora_B.split([len(f.lora_A) for _, f in parts], 1), strict=True
        ):
            block[span] = factors.lora_B
        return self.frozen, Factors(lora_A, lora_B)


def merges(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether adapters are added to a copy of the weights. 16 bits would round the update away."""
    return device.type == "cpu" and dtype == torch.float32


class _Differentiable(torch.autograd.Function):
    """Stacked adapters cost one product forwards, and only the trained one's gradient is computed."""

    @staticmethod
    def forward(context: Any, projection: Projection, rows: Tensor, *_factors: Tensor) -> Tensor:
        output, narrowed = projection.forward(rows)
        context.projection = projection
        context.save_for_backward(*((rows, narrowed) if projection.trained else (None, None)))
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *context.projection.backward(
            gradient, *context.saved_tensors, context.needs_input_grad[1]
        )
