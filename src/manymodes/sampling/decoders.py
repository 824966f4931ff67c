"""Next-token logits for a changing batch of rows, with a key-value cache."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil, log2
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.varlen import varlen_attn
from transformers import Cache

from manymodes.models.fast_llama import FastLlama
from manymodes.models.kernels import has_flash_attention, upload
from manymodes.models.projection import product
from manymodes.models.tree import PrefixTree
from manymodes.sampling.cuda_graphs import LENGTH_STEP, Eager, round_up


class Decoder(Protocol):
    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        """Append a row for each prompt, and return the new rows' logits."""

    def keep(self, rows: list[int]) -> None:
        """Make these the rows, in this order. One that is named twice is copied."""

    def step(self, tokens: list[int]) -> Tensor:
        """Feed each row its token, and return their logits."""


class SharingDecoder:
    """Prefills prompts as a prefix tree, and lets rows come and go without disturbing the others."""

    def __init__(self, fast_llama: FastLlama, graphs: Eager, most_rows: int, most_tokens: int) -> None:
        self._llama, self._graphs, self._device = fast_llama, graphs, fast_llama.head.device
        self._lengths: list[int] = []
        attention = fast_llama.layers[0].module.self_attn
        empty = fast_llama.head.new_zeros(2, 0, attention.config.num_key_value_heads, 0, attention.head_dim)
        self._caches = [empty] * len(fast_llama.layers)
        """By layer: (key or value, row, head, position, width)."""
        self._flash = has_flash_attention(empty)
        if empty.is_cuda:  # Growing later would have every graph recorded again.
            self._reserve(*graphs.padded(most_rows, most_tokens))

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        tree, longest = PrefixTree(prompts, self._device), max(map(len, prompts))
        paths = np.stack([np.pad(path, (0, longest - len(path)), "edge") for path in tree.paths])
        nodes = upload(paths, self._device)
        rows = slice(len(self._lengths), len(self._lengths) + len(prompts))
        self._lengths += map(len, prompts)
        self._reserve(rows.stop, longest)

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            self._caches[layer][:, rows, :, :longest] = torch.stack([key, value])[:, nodes].transpose(2, 3)
            return tree.attend(layer, query, key, value)

        return product(self._llama(tree.tokens, tree.positions, attend, nodes[:, -1]), self._llama.head)

    def keep(self, rows: list[int]) -> None:
        self._lengths = [self._lengths[row] for row in rows]
        if moves := [(place, row) for place, row in enumerate(rows) if place != row]:
            self._reserve(len(rows), 0)
            places, origins = upload(moves, self._device).T
            longest = max(self._lengths[place] for place, _ in moves)
            for cache in self._caches:
                used = cache[:, :, :, :longest]
                used.index_copy_(1, places, used.index_select(1, origins))

    def step(self, tokens: list[int]) -> Tensor:
        rows, length = self._graphs.padded(len(tokens), max(self._lengths) + 1)
        self._reserve(rows, length)
        if self._flash:  # It reads only what is in use, so one graph serves every length.
            length = self._caches[0].shape[3]
        # Padding rows write to the first position of rows that are not in use.
        padding = [0] * (rows - len(tokens))
        inputs = upload([tokens + padding, self._lengths + padding], self._device)
        hidden = self._graphs.run(partial(self._advance, length), inputs, (rows, length))
        self._lengths = [each + 1 for each in self._lengths]
        return product(hidden[: len(tokens)], self._llama.head)

    def _advance(self, length: int, inputs: Tensor) -> Tensor:
        """It may be recorded and replayed, so all that varies from token to token must be in `inputs`."""
        tokens, positions = inputs
        rows = torch.arange(len(tokens), device=self._device)
        config = self._llama.model.config
        key_heads = config.num_key_value_heads
        attention = (
            _flash_attention(positions, length, key_heads, config.num_attention_heads // key_heads)
            if self._flash
            else _masked_attention(positions, length, self._llama.head.dtype)
        )

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            keys, values = self._caches[layer][:, : len(rows), :, :length]
            keys[rows, :, positions], values[rows, :, positions] = key, value
            # Query heads that share a key head become its rows.
            return attention(query.unflatten(1, (key_heads, -1)), keys, values).reshape(len(rows), -1)

        return self._llama(tokens, positions, attend)

    def _reserve(self, rows: int, length: int) -> None:
        _, rows_held, _, length_held, _ = self._caches[0].shape
        if rows > rows_held or length > length_held:
            rows, length = cache_size(rows, length)
            more_rows, more_length = max(0, rows - rows_held), max(0, length - length_held)
            self._graphs.forget()
            for layer, cache in enumerate(self._caches):
                self._caches[layer] = functional.pad(cache, (0, 0, 0, more_length, 0, 0, 0, more_rows))


def _masked_attention(positions: Tensor, length: int, dtype: torch.dtype) -> Callable[..., Tensor]:
    unseen = torch.arange(length, device=positions.device) > positions[:, None, None, None]
    bias = torch.zeros_like(unseen, dtype=dtype).masked_fill_(unseen, -torch.inf)
    return partial(functional.scaled_dot_product_attention, attn_mask=bias)


def _flash_attention(positions: Tensor, length: int, key_heads: int, queries: int) -> Callable[..., Any]:
    """Each head of each row is two sequences: the positions in use, and the rest, which has no queries."""
    used = (positions + 1)[:, None].expand(-1, key_heads).flatten()
    edges = torch.arange(2 * len(used) + 1, device=positions.device)
    query_edges, key_edges = (edges + 1) // 2 * queries, edges // 2 * length
    key_edges[1::2] += used
    layout: Any = query_edges.int(), key_edges.int(), queries, length
    return lambda *states: varlen_attn(*(each.reshape(-1, 1, each.shape[-1]) for each in states), *layout)


def cache_size(rows: int, length: int) -> tuple[int, int]:
    """What is allocated to hold this much. The steps are large, because growing copies the cache."""
    return 2 ** ceil(log2(rows)), round_up(length, LENGTH_STEP)


class PlainDecoder:
    """Any architecture, through its own cache. It takes one prompt."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._state: dict[str, Any] = {}

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        return self._forward(prompts)

    def keep(self, rows: list[int]) -> None:
        for cache in self._state.values():
            cache.reorder_cache(torch.tensor(rows, dtype=torch.long, device=self._model.device))

    def step(self, tokens: list[int]) -> Tensor:
        return self._forward([(token,) for token in tokens])

    def _forward(self, rows: Sequence[tuple[int, ...]]) -> Tensor:
        tokens = torch.tensor(rows, device=self._model.device)
        output = self._model(input_ids=tokens, use_cache=True, logits_to_keep=1, **self._state)
        self._state = {name: value for name, value in output.items() if isinstance(value, Cache)}
        return output.logits[:, -1]
