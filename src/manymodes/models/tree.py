"""Token sequences packed as a prefix tree, so that whatever they share is computed once.

A group's prompt, the instructions common to all prompts, and the opening words on which rollouts agree
are all shared prefixes. Nodes lie in depth-first order in one unpadded row, and each attends to its
ancestors, which gives exactly the activations and gradients of the separate sequences.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

QUERY_BLOCK = 64


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


class PrefixTree:
    def __init__(self, sequences: Sequence[tuple[int, ...]], device: torch.device) -> None:
        tokens: list[int] = []
        depths: list[int] = []
        paths = {}
        subtree_ends = np.zeros(sum(map(len, sequences)), dtype=np.int64)
        previous: tuple[int, ...] = ()
        path = np.zeros(0, dtype=np.int64)
        for sequence in sorted(set(sequences)):
            shared = shared_length(previous, sequence)
            path = np.concatenate([path[:shared], len(tokens) + np.arange(len(sequence) - shared)])
            tokens += sequence[shared:]
            depths += range(shared, len(sequence))
            subtree_ends[path] = len(tokens)
            paths[sequence], previous = path, sequence

        self.paths = [torch.from_numpy(paths[sequence]).to(device) for sequence in sequences]
        """For each sequence, the node of each of its tokens."""
        self.tokens = torch.tensor(tokens, device=device)
        self.positions = torch.tensor(depths, device=device)
        keys, visible = _attention_blocks(subtree_ends[: len(tokens)])
        self._keys = torch.from_numpy(keys).to(device)
        self._visible = torch.from_numpy(visible).to(device)
        self._bias: Tensor | None = None

    def attend(self, _layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Attend block by block, so that the cost follows the depth of the tree and not its size."""
        nodes, heads, width = query.shape
        blocks, key_heads = len(self._keys), key.shape[1]
        if self._bias is None:
            bias = torch.where(self._visible, 0.0, -torch.inf).to(query.dtype)
            self._bias = bias.repeat_interleave(heads // key_heads, dim=1)[:, None]

        def gather(states: Tensor) -> Tensor:
            # A prompt's gradient is a sum over many blocks, which 16 bits would round at each one.
            exact = states.float() if states.requires_grad else states
            chosen = exact.index_select(0, self._keys.flatten()).to(states.dtype)
            return chosen.view(blocks, -1, key_heads, width).transpose(1, 2)

        # Query heads that share a key head become extra rows of its block.
        query = functional.pad(query, (0, 0, 0, 0, 0, blocks * QUERY_BLOCK - nodes))
        query = query.view(blocks, QUERY_BLOCK, key_heads, -1, width).transpose(1, 2).flatten(2, 3)
        output = functional.scaled_dot_product_attention(query, gather(key), gather(value), self._bias)
        output = output.unflatten(2, (QUERY_BLOCK, -1)).transpose(1, 2)
        return output.reshape(-1, heads * width)[:nodes]


def _attention_blocks(subtree_ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each block of queries: the nodes it may need, and which of them each query sees."""
    nodes = len(subtree_ends)
    starts = range(0, nodes, QUERY_BLOCK)
    # An earlier node matters to a block only if its subtree reaches the block's first node.
    needed = [np.flatnonzero(subtree_ends[: start + QUERY_BLOCK] > start) for start in starts]
    counts = np.array([len(block) for block in needed])
    width = -(-counts.max() // 16) * 16  # CUDA's attention kernels want aligned masks.
    keys = np.stack([np.resize(block, width) for block in needed])
    queries = np.arange(len(starts) * QUERY_BLOCK).clip(max=nodes - 1).reshape(-1, QUERY_BLOCK, 1)
    is_ancestor = (keys[:, None] <= queries) & (queries < subtree_ends[keys][:, None])
    return keys, is_ancestor & (np.arange(width) < counts[:, None, None])
