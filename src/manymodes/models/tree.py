"""Token sequences packed as a prefix tree, so that whatever they share is computed once.

A group's prompt, the instructions common to all prompts, and the opening words on which rollouts agree
are all shared prefixes. Nodes lie in depth-first order in one unpadded row, and each attends to its
ancestors, which gives exactly the activations and gradients of the separate sequences.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.varlen import varlen_attn

from manymodes.models.flat import AttentionRule
from manymodes.models.kernels import GROUPED_QUERIES, has_flash_attention, upload

QUERY_BLOCK = 64
CAUSAL = (-1, 0)


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


class PrefixTree:
    def __init__(self, sequences: Sequence[tuple[int, ...]], device: torch.device) -> None:
        tokens: list[int] = []
        depths: list[int] = []
        paths = {}
        previous: tuple[int, ...] = ()
        path = np.zeros(0, dtype=np.int64)
        for sequence in sorted(set(sequences)):
            shared = shared_length(previous, sequence)
            path = np.concatenate([path[:shared], len(tokens) + np.arange(len(sequence) - shared)])
            tokens += sequence[shared:]
            depths += range(shared, len(sequence))
            paths[sequence], previous = path, sequence

        self.paths = [paths[sequence] for sequence in sequences]
        """For each sequence, the node of each of its tokens."""
        self.tokens, self.positions = upload(np.array([tokens, depths]), device)
        self._branches = list(paths.values())
        self._flash: FlashAttention | None = None
        self._blocks: BlockAttention | None = None

    def attend(self, _layer: int, query: Tensor, key: Tensor, value: Tensor, rule: AttentionRule) -> Tensor:
        if rule.is_plain and has_flash_attention(query):
            self._flash = self._flash or FlashAttention(self._branches, query.device)
            return self._flash(query, key, value)
        self._blocks = self._blocks or BlockAttention(self._branches, query.device)
        return self._blocks(query, key, value, rule)


class FlashAttention:
    """The nodes that a branch adds are the end of its path, and attend causally to the whole of it."""

    def __init__(self, branches: Sequence[np.ndarray], device: torch.device) -> None:
        query_edges = np.array([0, *(path[-1] + 1 for path in branches)])
        key_edges = np.cumsum([0, *map(len, branches)])
        self._keys = upload(np.concatenate(branches), device)
        self._layout: tuple[Any, ...] = (
            *(upload(edges, device, torch.int32) for edges in (query_edges, key_edges)),
            *(int(np.diff(edges).max()) for edges in (query_edges, key_edges)),
        )

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        key, value = _gather(key, self._keys), _gather(value, self._keys)
        output: Any = varlen_attn(query, key, value, *self._layout, window_size=CAUSAL, **GROUPED_QUERIES)
        return output.flatten(1)


class BlockAttention:
    """Masked attention for each block of queries, so that the cost follows the tree's depth, not its size."""

    def __init__(self, branches: Sequence[np.ndarray], device: torch.device) -> None:
        subtree_ends, depths = np.zeros((2, branches[-1][-1] + 1), dtype=np.int64)
        for path in branches:
            subtree_ends[path], depths[path] = path[-1] + 1, np.arange(len(path))
        keys, queries, visible = _attention_blocks(subtree_ends)
        self._keys, self._visible = upload(keys, device), upload(visible, device)
        self._distances = upload(depths[queries], device) - upload(depths[keys], device)[:, None]
        self._biases: dict[tuple[int | None, int], Tensor] = {}

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, rule: AttentionRule) -> Tensor:
        nodes, heads, width = query.shape
        blocks, key_heads = len(self._keys), key.shape[1]
        key, value = (
            _gather(states, self._keys.flatten()).view(blocks, -1, key_heads, width).transpose(1, 2)
            for states in (key, value)
        )
        # Query heads that share a key head become extra rows of its block.
        query = functional.pad(query, (0, 0, 0, 0, 0, blocks * QUERY_BLOCK - nodes))
        query = query.view(blocks, QUERY_BLOCK, key_heads, -1, width).transpose(1, 2).flatten(2, 3)
        output = rule(query, key, value, self._bias(rule.window, heads // key_heads, query.dtype))
        output = output.unflatten(2, (QUERY_BLOCK, -1)).transpose(1, 2)
        return output.reshape(-1, heads * width)[:nodes]

    def _bias(self, window: int | None, repeats: int, dtype: torch.dtype) -> Tensor:
        if (window, repeats) not in self._biases:
            visible = self._visible & (self._distances < window) if window else self._visible
            bias = torch.where(visible, 0.0, -torch.inf).to(dtype)
            self._biases[window, repeats] = bias.repeat_interleave(repeats, dim=1)[:, None]
        return self._biases[window, repeats]


def _gather(states: Tensor, nodes: Tensor) -> Tensor:
    # A prompt's gradient is a sum over all who read it, which 16 bits would round at each one.
    exact = states.float() if states.requires_grad else states
    return exact.index_select(0, nodes).to(states.dtype)


def _attention_blocks(subtree_ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each block of queries: the nodes it may need, its own nodes, and which each query sees."""
    nodes = len(subtree_ends)
    starts = range(0, nodes, QUERY_BLOCK)
    # An earlier node matters to a block only if its subtree reaches the block's first node.
    needed = [np.flatnonzero(subtree_ends[: start + QUERY_BLOCK] > start) for start in starts]
    counts = np.array([len(block) for block in needed])
    width = -(-counts.max() // 16) * 16  # CUDA's attention kernels want aligned masks.
    keys = np.stack([np.resize(block, width) for block in needed])
    queries = np.arange(len(starts) * QUERY_BLOCK).clip(max=nodes - 1).reshape(-1, QUERY_BLOCK, 1)
    is_ancestor = (keys[:, None] <= queries) & (queries < subtree_ends[keys][:, None])
    return keys, queries, is_ancestor & (np.arange(width) < counts[:, None, None])
