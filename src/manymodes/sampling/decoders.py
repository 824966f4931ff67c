"""Next-token logits for a changing batch of rows, with a key-value cache."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Cache

from manymodes.models.tree import PrefixTree, hidden_states

CACHE_GROWTH = 64


class Decoder(Protocol):
    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        """Append a row for each prompt, and return the new rows' logits."""

    def keep(self, rows: list[int]) -> None:
        """Drop all other rows, and put these in this order."""

    def step(self, tokens: Tensor) -> Tensor:
        """Feed each row its token, and return their logits."""


class SharingDecoder:
    """Prefills prompts as a prefix tree, and lets rows come and go without disturbing the others."""

    def __init__(self, model: Any, slots: int) -> None:
        self._model, self._slots = model, slots
        self._lengths = torch.zeros(0, dtype=torch.long, device=model.device)
        self._caches: dict[int, Tensor] = {}
        """By layer: (key or value, slot, head, position, width)."""

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        tree = PrefixTree(prompts, self._model.device)
        nodes = torch.nn.utils.rnn.pad_sequence(tree.paths, batch_first=True)
        rows = slice(len(self._lengths), len(self._lengths) + len(prompts))

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            states = torch.cat([key, value])[:, :, nodes].transpose(1, 2)
            self._cache(layer, key, nodes.shape[1])[:, rows, :, : nodes.shape[1]] = states
            return tree.attend(layer, query, key, value, scale)

        hidden = hidden_states(self._model, tree.tokens, tree.positions, attend)[0]
        self._lengths = torch.cat([self._lengths, torch.tensor(list(map(len, prompts))).to(self._lengths)])
        return self._model.get_output_embeddings()(hidden[torch.stack([path[-1] for path in tree.paths])])

    def keep(self, rows: list[int]) -> None:
        self._lengths = self._lengths[rows]
        if moves := [(slot, row) for slot, row in enumerate(rows) if slot != row]:
            targets, origins = torch.tensor(moves, device=self._model.device).T
            for cache in self._caches.values():
                cache[:, targets] = cache[:, origins]

    def step(self, tokens: Tensor) -> Tensor:
        positions, self._lengths = self._lengths, self._lengths + 1
        rows = torch.arange(len(tokens), device=tokens.device)
        longest = int(self._lengths.max())
        visible = torch.arange(longest, device=tokens.device) <= positions[:, None, None, None]
        bias = torch.where(visible, 0.0, -torch.inf).to(self._model.dtype)

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            cache = self._cache(layer, key, longest)[:, :, :, :longest]
            cache[:, rows, :, positions] = torch.stack([key[:, :, 0], value[:, :, 0]], dim=1)
            keys, values = cache[:, : len(rows)]
            grouped = query.reshape(len(rows), key.shape[1], -1, query.shape[-1])
            output = functional.scaled_dot_product_attention(
                grouped, keys, values, attn_mask=bias, scale=scale
            )
            return output.reshape(len(rows), 1, -1, query.shape[-1])

        hidden = hidden_states(self._model, tokens[:, None], positions[:, None], attend)
        return self._model.get_output_embeddings()(hidden[:, 0])

    def _cache(self, layer: int, key: Tensor, length: int) -> Tensor:
        if layer not in self._caches:
            self._caches[layer] = key.new_zeros(2, self._slots, key.shape[1], 0, key.shape[-1])
        missing = length - self._caches[layer].shape[3]
        if missing > 0:
            self._caches[layer] = functional.pad(self._caches[layer], (0, 0, 0, missing + CACHE_GROWTH))
        return self._caches[layer]


class PlainDecoder:
    """Any architecture, through its own cache. All rows of a batch must have the same prompt."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._state: dict[str, Any] = {}
        self._cache_rows: list[int] = []

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        self._state, self._cache_rows = {}, [0] * len(prompts)
        return self._forward(torch.tensor(prompts[:1], device=self._model.device)).expand(len(prompts), -1)

    def keep(self, rows: list[int]) -> None:
        self._cache_rows = [self._cache_rows[row] for row in rows]

    def step(self, tokens: Tensor) -> Tensor:
        for cache in self._state.values():
            cache.reorder_cache(torch.tensor(self._cache_rows).to(tokens))
        self._cache_rows = list(range(len(tokens)))
        return self._forward(tokens[:, None])

    def _forward(self, tokens: Tensor) -> Tensor:
        output = self._model(input_ids=tokens, use_cache=True, logits_to_keep=1, **self._state)
        self._state = {name: value for name, value in output.items() if isinstance(value, Cache)}
        return output.logits[:, -1]
