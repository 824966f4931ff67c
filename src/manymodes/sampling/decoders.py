"""Next-token logits for a changing batch of rows, with a key-value cache."""

from collections.abc import Sequence
from functools import partial
from math import ceil, log2
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Cache

from manymodes.models.network import Network
from manymodes.models.projection import product
from manymodes.models.tree import PrefixTree
from manymodes.sampling.replay import LENGTH_STEP, replayer_for, round_up


class Decoder(Protocol):
    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        """Append a row for each prompt, and return the new rows' logits."""

    def keep(self, rows: list[int]) -> None:
        """Make these the rows, in this order. One that is named twice is copied."""

    def step(self, tokens: list[int]) -> Tensor:
        """Feed each row its token, and return their logits."""


class SharingDecoder:
    """Prefills prompts as a prefix tree, and lets rows come and go without disturbing the others."""

    def __init__(self, network: Network) -> None:
        self._network, self._device = network, network.head.device
        self._lengths: list[int] = []
        self._replayer = replayer_for(self._device)
        attention = network.layers[0].module.self_attn
        empty = network.head.new_zeros(2, 0, attention.config.num_key_value_heads, 0, attention.head_dim)
        self._caches = [empty] * len(network.layers)
        """By layer: (key or value, row, head, position, width)."""

    def admit(self, prompts: Sequence[tuple[int, ...]]) -> Tensor:
        tree = PrefixTree(prompts, self._device)
        nodes = torch.nn.utils.rnn.pad_sequence(tree.paths, batch_first=True)
        rows = slice(len(self._lengths), len(self._lengths) + len(prompts))
        self._lengths += map(len, prompts)
        self._reserve(rows.stop, nodes.shape[1])

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            self._caches[layer][:, rows, :, : nodes.shape[1]] = torch.stack([key, value])[:, nodes].transpose(
                2, 3
            )
            return tree.attend(layer, query, key, value)

        ends = torch.stack([path[-1] for path in tree.paths])
        return product(self._network(tree.tokens, tree.positions, attend, ends), self._network.head)

    def keep(self, rows: list[int]) -> None:
        self._lengths = [self._lengths[row] for row in rows]
        if moves := [(place, row) for place, row in enumerate(rows) if place != row]:
            self._reserve(len(rows), 0)
            places, origins = torch.tensor(moves, device=self._device).T
            for cache in self._caches:
                cache.index_copy_(1, places, cache.index_select(1, origins))

    def step(self, tokens: list[int]) -> Tensor:
        rows, length = self._replayer.padded(len(tokens), max(self._lengths) + 1)
        self._reserve(rows, length)
        # Padding rows write to the first position of rows that are not in use.
        padding = [0] * (rows - len(tokens))
        inputs = torch.tensor([tokens + padding, self._lengths + padding], device=self._device)
        hidden = self._replayer.run(partial(self._advance, length), inputs, (rows, length))
        self._lengths = [each + 1 for each in self._lengths]
        return product(hidden[: len(tokens)], self._network.head)

    def _advance(self, length: int, inputs: Tensor) -> Tensor:
        """It may be recorded and replayed, so all that varies from token to token must be in `inputs`."""
        tokens, positions = inputs
        rows = torch.arange(len(tokens), device=self._device)
        unseen = torch.arange(length, device=self._device) > positions[:, None, None, None]
        bias = self._network.head.new_zeros(unseen.shape).masked_fill_(unseen, -torch.inf)

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            keys, values = self._caches[layer][:, : len(rows), :, :length]
            keys[rows, :, positions], values[rows, :, positions] = key, value
            # Query heads that share a key head become its rows.
            grouped = query.unflatten(1, (key.shape[1], -1))
            return functional.scaled_dot_product_attention(grouped, keys, values, attn_mask=bias).flatten(1)

        return self._network(tokens, positions, attend)

    def _reserve(self, rows: int, length: int) -> None:
        _, rows_held, _, length_held, _ = self._caches[0].shape
        if rows > rows_held or length > length_held:
            rows, length = cache_size(rows, length)
            more_rows, more_length = max(0, rows - rows_held), max(0, length - length_held)
            self._replayer = replayer_for(self._device)  # Its recordings address the old caches.
            for layer, cache in enumerate(self._caches):
                self._caches[layer] = functional.pad(cache, (0, 0, 0, more_length, 0, 0, 0, more_rows))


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
