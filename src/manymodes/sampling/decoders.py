"""Next-token logits for a changing batch of rows, with a key-value cache."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from inspect import signature
from math import ceil, log2
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.varlen import varlen_attn
from transformers import Cache

from manymodes.models.flat import AttentionRule, FlatModel
from manymodes.models.kernels import has_flash_attention, upload
from manymodes.models.projection import product
from manymodes.models.tree import PrefixTree
from manymodes.sampling.cuda_graphs import LENGTH_STEP, Eager, round_up

PADDED_PREFILL_TOKENS = 16384


class Decoder(Protocol):
    @property
    def prefill_tokens(self) -> int:
        """About how many tokens of prompts `admit` takes now, which may be none."""

    def use(self, model: Any) -> None:
        """The same model under another adapter, for the tokens that follow. The cache stays as it is."""

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        """Append a row for each prompt, and return the new rows' logits."""

    def keep(self, rows: list[int]) -> None:
        """Make these the rows, in this order. One that is named twice is copied."""

    def step(self, tokens: list[int]) -> Tensor:
        """Feed each row its token, and return their logits."""


class SharingDecoder:
    """Prefills prompts as a prefix tree, and lets rows come and go without disturbing the others."""

    prefill_tokens = 4096

    def __init__(self, model: FlatModel, graphs: Eager, most_rows: int, most_tokens: int) -> None:
        self._model, self._graphs, self._device = model, graphs, model.head.weight.device
        self._lengths: list[int] = []
        self._caches: dict[int, Tensor] = {}
        """By layer: (key or value, row, head, position, width)."""
        self._size, self._flash = (0, 0), True
        if self._device.type == "cuda":  # Growing later would have every graph recorded again.
            self._reserve(*graphs.padded(most_rows, most_tokens))

    def use(self, model: FlatModel) -> None:
        self._graphs.forget()
        self._model = model

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        tree, longest = PrefixTree(prompts, self._device), max(map(len, prompts))
        paths = np.stack([np.pad(path, (0, longest - len(path)), "edge") for path in tree.paths])
        nodes = upload(paths, self._device)
        rows = slice(len(self._lengths), len(self._lengths) + len(prompts))
        self._lengths += map(len, prompts)
        self._reserve(rows.stop, longest)

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, rule: AttentionRule) -> Tensor:
            if layer not in self._caches:
                self._caches[layer] = key.new_zeros(
                    2, self._size[0], key.shape[1], self._size[1], key.shape[2]
                )
                self._flash &= rule.is_plain and has_flash_attention(key)
            self._caches[layer][:, rows, :, :longest] = torch.stack([key, value])[:, nodes].transpose(2, 3)
            return tree.attend(layer, query, key, value, rule)

        return self._logits(self._model(tree.tokens, tree.positions, attend, nodes[:, -1]))

    def keep(self, rows: list[int]) -> None:
        self._lengths = [self._lengths[row] for row in rows]
        if moves := [(place, row) for place, row in enumerate(rows) if place != row]:
            self._reserve(len(rows), 0)
            places, origins = upload(moves, self._device).T
            longest = max(self._lengths[place] for place, _ in moves)
            for held in self._caches.values():
                used = held[:, :, :, :longest]
                used.index_copy_(1, places, used.index_select(1, origins))

    def step(self, tokens: list[int]) -> Tensor:
        rows, length = self._graphs.padded(len(tokens), max(self._lengths) + 1)
        self._reserve(rows, length)
        if self._flash:  # It reads only what is in use, so one graph serves every length.
            length = self._size[1]
        # Padding rows write to the first position of rows that are not in use.
        padding = [0] * (rows - len(tokens))
        inputs = upload([tokens + padding, self._lengths + padding], self._device)
        hidden = self._graphs.run(partial(self._advance, length), inputs, (rows, length))
        self._lengths = [each + 1 for each in self._lengths]
        return self._logits(hidden[: len(tokens)])

    def _logits(self, hidden: Tensor) -> Tensor:
        return self._model.head.capped(product(hidden, self._model.head.weight))

    def _advance(self, length: int, inputs: Tensor) -> Tensor:
        """It may be recorded and replayed, so all that varies from token to token must be in `inputs`."""
        tokens, positions = inputs
        rows = torch.arange(len(tokens), device=self._device)
        layout, bias = (
            cache(partial(_flash_attention, positions, length)),
            cache(partial(_bias, positions, length)),
        )

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, rule: AttentionRule) -> Tensor:
            keys, values = self._caches[layer][:, : len(rows), :, :length]
            keys[rows, :, positions], values[rows, :, positions] = key, value
            query = query.unflatten(
                1, (key.shape[1], -1)
            )  # Query heads that share a key head become its rows.
            if self._flash:
                return layout(*query.shape[1:3])(query, keys, values).reshape(len(rows), -1)
            return rule(query, keys, values, bias(rule.window, query.dtype)).reshape(len(rows), -1)

        return self._model(tokens, positions, attend)

    def _reserve(self, rows: int, length: int) -> None:
        rows_held, length_held = self._size
        if rows > rows_held or length > length_held:
            self._size = rows, length = cache_size(max(rows, rows_held), max(length, length_held))
            self._graphs.forget()
            for layer, held in self._caches.items():
                self._caches[layer] = functional.pad(
                    held, (0, 0, 0, length - length_held, 0, 0, 0, rows - rows_held)
                )


def _bias(positions: Tensor, length: int, window: int | None, dtype: torch.dtype) -> Tensor:
    distances = positions[:, None, None, None] - torch.arange(length, device=positions.device)
    unseen = (distances < 0) | (distances >= window) if window else distances < 0
    return torch.zeros_like(unseen, dtype=dtype).masked_fill_(unseen, -torch.inf)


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


class PaddedDecoder:
    """Any architecture, through its own cache. It takes its prompts all at once, padded on the left."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._state: dict[str, Any] = {}
        self._attends = "position_ids" in signature(model.forward).parameters

    @property
    def prefill_tokens(self) -> int:
        return 0 if self._state else PADDED_PREFILL_TOKENS

    def use(self, model: Any) -> None:
        self._model = model

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        longest = max(map(len, prompts))
        self._mask = upload(
            [[0] * (longest - len(each)) + [1] * len(each) for each in prompts], self._model.device
        )
        return self._forward([(0,) * (longest - len(each)) + each for each in prompts])

    def keep(self, rows: list[int]) -> None:
        if not rows:
            self._state = {}
        elif rows != list(range(len(self._mask))):
            kept = upload(rows, self._model.device, torch.long)
            self._mask = self._mask[kept]
            for state in self._state.values():
                state.reorder_cache(kept)

    def step(self, tokens: list[int]) -> Tensor:
        self._mask = functional.pad(self._mask, (0, 1), value=1)
        return self._forward([(token,) for token in tokens])

    def _forward(self, rows: Sequence[tuple[int, ...]]) -> Tensor:
        tokens = upload(rows, self._model.device)
        positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        # A purely recurrent model has left its padding behind after the prompt, and takes no mask of it.
        mask = None if self._state and not self._attends else self._mask
        output = self._model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=positions,
            use_cache=True,
            logits_to_keep=1,
            **self._state,
        )
        self._state = {name: value for name, value in output.items() if isinstance(value, Cache)}
        return output.logits[:, -1]
