"""Models that take their tokens in one flat row, while the caller brings the attention.

That attention runs over a prefix tree in training, and over a cache in sampling.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional


class AttentionRule(NamedTuple):
    """How a layer departs from plain causal attention."""

    scale: float | None = None
    window: int | None = None
    """A token sees this many positions, its own included."""
    softcap: float | None = None
    sinks: Tensor | None = None
    """For each head, the logit of a key without a value."""

    @property
    def is_plain(self) -> bool:
        return all(each is None for each in self)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        """On (batch, key head, row, width), where the query heads of a key head take turns as its rows."""
        if self.softcap is None and self.sinks is None:
            return functional.scaled_dot_product_attention(query, key, value, bias, scale=self.scale)
        logits = query @ key.mT * (self.scale or query.shape[-1] ** -0.5)
        logits = (self.softcap * (logits / self.softcap).tanh() if self.softcap else logits) + bias
        if self.sinks is not None:
            sinks = self.sinks.view(key.shape[1], -1)
            sinks = sinks.repeat(1, query.shape[2] // sinks.shape[1])[None, :, :, None]
            logits = torch.cat([logits, sinks.expand(len(query), -1, -1, -1).to(logits.dtype)], -1)
        return logits.softmax(-1, dtype=torch.float32)[..., : key.shape[2]].to(value.dtype) @ value


PLAIN = AttentionRule()

Attend = Callable[[int, Tensor, Tensor, Tensor, AttentionRule], Tensor]
"""Takes the layer, and query, key and value as (token, head, width). Gives (token, all heads' widths)."""


class Head(NamedTuple):
    """The frozen output layer."""

    weight: Tensor
    softcap: float | None = None

    def capped(self, logits: Tensor) -> Tensor:
        """In place."""
        return logits.div_(self.softcap).tanh_().mul_(self.softcap) if self.softcap else logits


class FlatModel(Protocol):
    @property
    def head(self) -> Head: ...

    def __call__(
        self, tokens: Tensor, positions: Tensor, attend: Attend, wanted: Tensor | None = None
    ) -> Tensor:
        """The final hidden states of the tokens at the indices `wanted`, or of all."""


def has_fixed_positions(config: Any) -> bool:
    """Some rotary encodings depend on the longest sequence in the batch."""
    return not re.search("dynamic|longrope", str(getattr(config, "rope_parameters", None)))
