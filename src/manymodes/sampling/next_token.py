"""From logits to tokens, with one uniform number for each."""

from math import gcd

import torch
from torch import Tensor

from manymodes.models.kernels import fused, upload
from manymodes.sampling.interface import Decoding

BLOCK = 128


def sample_tokens(
    logits: Tensor, rows: list[int], uniforms: list[float], decoding: Decoding
) -> tuple[Tensor, Tensor]:
    """A token for each of `rows`, and its log-probability under the distribution sampled."""
    chosen = upload(rows, logits.device)
    weights = _weights(logits, decoding.temperature or 1.0)
    if decoding.temperature == 0:
        return weights.argmax(-1)[chosen], -weights.sum(-1).log()[chosen]
    if decoding.top_p < 1:
        ranked, order = weights.sort(descending=True)
        in_tail = ranked.cumsum(-1) - ranked >= decoding.top_p * ranked.sum(-1, keepdim=True)
        weights.masked_fill_(in_tail.scatter(1, order, in_tail), 0)

    # A block is drawn first and then a token in it, which spares a running sum over the vocabulary.
    blocks = weights.unflatten(1, (-1, gcd(weights.shape[1], BLOCK)))
    masses = blocks.sum(-1)[chosen]
    block, rest = _invert(masses, upload(uniforms, logits.device, torch.float64))
    tokens = block * blocks.shape[2] + _invert(blocks[chosen, block], rest)[0]
    return tokens, (weights[chosen, tokens] / masses.sum(-1)).log()


@fused
def _weights(logits: Tensor, temperature: float) -> Tensor:
    """Probabilities in fp32, scaled so that the largest is 1."""
    weights = logits.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    return weights.sub_(weights.amax(-1, keepdim=True)).div_(temperature).exp_()


def _invert(weights: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """In each row, the entry on which its uniform number falls, and how far into that entry it falls."""
    ends = weights.cumsum(-1, dtype=torch.float64)
    # Short of 1, so that rounding cannot carry it past the last entry of any weight.
    points = uniforms.clamp(0, 1 - 1e-12)[:, None] * ends[:, -1:]
    entries = torch.searchsorted(ends, points, right=True).clamp_(max=weights.shape[1] - 1)
    return entries[:, 0], 1 - ((ends.gather(1, entries) - points) / weights.gather(1, entries))[:, 0]
