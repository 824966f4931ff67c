"""The two kernels under torch's `varlen_attn`, by their definition and with their rules.

The rules are those of `mha_varlen_fwd` in ATen's flash_api.cpp. That does not check the edges, and would
give wrong numbers for bad ones.
"""

import torch

LIBRARY = torch.library.Library("aten", "IMPL")


class Padded:
    """The sequences that have queries, side by side as (sequence, query head, token, width) in fp32."""

    def __init__(self, states, edges, chosen, heads):
        starts, self.lengths = edges[:-1][chosen, None], edges.diff()[chosen, None]
        self.places = torch.arange(self.lengths.max())
        self.real, self._like, self._heads = self.places < self.lengths, states, heads
        self._tokens = (starts + self.places).where(self.real, starts)

    def __call__(self, states):
        padded = states[self._tokens].float() * self.real[..., None, None]
        return padded.transpose(1, 2).repeat_interleave(self._heads // states.shape[1], 1)

    def packed(self, padded):
        summed = padded.unflatten(1, (self._like.shape[1], -1)).sum(2).transpose(1, 2)
        states = torch.zeros_like(self._like)
        return states.index_put_([self._tokens[self.real]], summed[self.real].to(states.dtype))


def forward(query, key, value, query_edges, key_edges, most_q, most_k, dropout, causal, _debug, **options):
    scale = _checked_scale(query, key, value, dropout, causal, **options)
    rows, columns = _sequences(query, key, query_edges, key_edges, most_q, most_k)
    output = _chances(query, key, rows, columns, scale, causal) @ columns(value)
    return rows.packed(output), *(torch.empty(0) for _ in range(4))


def backward(gradient, query, key, value, _output, _sums, *rest, **options):
    *layout, dropout, causal, _seed, _offset = rest
    scale = _checked_scale(query, key, value, dropout, causal, **options)
    rows, columns = _sequences(query, key, *layout)
    chances = _chances(query, key, rows, columns, scale, causal)
    of_chances = rows(gradient) @ columns(value).mT
    of_logits = scale * chances * (of_chances - (chances * of_chances).sum(-1, keepdim=True))
    return (
        rows.packed(of_logits @ columns(key)),
        columns.packed(of_logits.mT @ rows(query)),
        columns.packed(chances.mT @ rows(gradient)),
    )


def _chances(query, key, rows, columns, scale, causal):
    seen = columns.real[:, None]
    if causal:  # The last query is aligned with the last key, unlike in `scaled_dot_product_attention`.
        seen = seen & (columns.places <= (rows.places + columns.lengths - rows.lengths)[..., None])
    return (scale * rows(query) @ columns(key).mT).masked_fill(~seen[:, None], -torch.inf).softmax(-1)


def _checked_scale(query, key, value, dropout, causal, scale=None, **options):
    states, width = (query, key, value), query.shape[-1]
    _require(query.dtype in (torch.float16, torch.bfloat16), "only supports fp16 and bf16")
    _require(query.dtype == key.dtype == value.dtype, "query, key and value must have the same dtype")
    _require(all(each.dim() == 3 and each.stride(-1) == 1 for each in states), "last dimension contiguous")
    _require(key.shape == value.shape and key.shape[-1] == width, "key and value must have one shape")
    _require(width % 8 == 0 and width <= 256, "head size must be a multiple of 8, and at most 256")
    _require(query.shape[1] % key.shape[1] == 0, "key heads must divide query heads")
    plain = {"window_size_left": -1, "window_size_right": 0 if causal else -1}
    if dropout or {name: each for name, each in options.items() if each is not None} != plain:
        raise NotImplementedError(f"the pretend kernel lacks dropout and {options}")
    return scale or width**-0.5


def _sequences(query, key, query_edges, key_edges, most_q, most_k):
    _require(query_edges.shape == key_edges.shape and len(query_edges) > 1, "batch size must be positive")
    _require(len(query_edges) <= 2**16, "a launch holds at most 65,535 sequences")
    for states, edges, most in ((query, query_edges, most_q), (key, key_edges, most_k)):
        _require(edges.dtype == torch.int32 and edges.is_contiguous(), "edges must be contiguous int32")
        _require(edges[0] == 0 and edges[-1] == len(states), "edges must span the tokens")
        _require(0 <= edges.diff().min() <= edges.diff().max() <= most, "a length is outside its maximum")
    chosen, heads = query_edges.diff() > 0, query.shape[1]
    return Padded(query, query_edges, chosen, heads), Padded(key, key_edges, chosen, heads)


def _require(holds, rule):
    if not holds:
        raise RuntimeError(f"FlashAttention: {rule}")


def install():
    LIBRARY.impl("_flash_attention_forward", forward, "CPU")
    LIBRARY.impl("_flash_attention_backward", backward, "CPU")
