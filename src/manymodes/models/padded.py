"""Log-probabilities through a model's own forward pass, for the models that cannot run as a prefix tree."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import Cache

from manymodes.models.kernels import upload
from manymodes.records import Example

UNSHARED = 2
"""The prompt's last tokens go with each completion, because a lone token takes a path without gradients."""


def padded_logprobs(model: Any, examples: Sequence[Example], temperature: float) -> list[Tensor]:
    return _continued(model, examples, temperature, 0, use_cache=False)


def forked_logprobs(model: Any, examples: Sequence[Example], temperature: float) -> list[Tensor]:
    """The examples have one prompt. It is computed once, and each goes on from a copy of its state."""
    shared = upload([examples[0].prompt_ids[:-UNSHARED]], model.device)
    output = model(input_ids=shared, use_cache=True, logits_to_keep=1)
    caches = {name: value for name, value in output.items() if isinstance(value, Cache)}
    for cache in caches.values():
        cache.reorder_cache(shared.new_zeros(len(examples)))
        # The last state is of no use, and would overwrite the one that the backward pass needs.
        cache.update_recurrent_state = lambda state, *_, **__: state
    return _continued(model, examples, temperature, shared.shape[1], use_cache=True, **caches)


def forks_exactly(model: Any, probe: tuple[int, ...], tolerance: float) -> bool:
    """Whether forking gives the plain gradient. Some layers forget their state, or cut its gradient off."""
    examples = [Example(probe[:5], probe[5:]), Example(probe[:5], probe[:2])]
    embeddings = model.get_input_embeddings()
    shift = torch.zeros_like(embeddings.weight[0], requires_grad=True)
    embeddings.register_forward_hook(lambda _module, _inputs, output: output + shift)
    try:
        with torch.enable_grad():
            plain, forked = (
                torch.autograd.grad(torch.cat(logprobs(model, examples, 1.0)).sum(), shift)[0].float()
                for logprobs in (padded_logprobs, forked_logprobs)
            )
    except (RuntimeError, ValueError):
        return False
    return bool((plain - forked).norm() <= tolerance * plain.norm())


def _continued(
    model: Any, examples: Sequence[Example], temperature: float, start: int, **state: Any
) -> list[Tensor]:
    """From token `start` on. Padding follows each sequence, where a causal model cannot see it."""
    inputs = _padded([each.input_ids[start:] for each in examples], model.device)
    first = min(len(each.prompt_ids) for each in examples) - 1
    targets = _padded(
        [(each.prompt_ids + each.completion_ids)[first + 1 :] for each in examples], model.device
    )
    # Positions, since a count would give the output layer a strided view, which it multiplies row by row.
    kept = torch.arange(first - start, inputs.shape[1], device=model.device)
    logits = model(input_ids=inputs, logits_to_keep=kept, **state).logits[:, -len(kept) :]
    scaled = logits.float().flatten(0, 1) / temperature
    logprobs = -cross_entropy(scaled, targets.flatten(), reduction="none").view_as(targets)
    return [
        row[len(each.prompt_ids) - 1 - first : len(each.input_ids) - first]
        for row, each in zip(logprobs, examples, strict=True)
    ]


def _padded(rows: Sequence[tuple[int, ...]], device: torch.device) -> Tensor:
    return pad_sequence([upload(row, device) for row in rows], batch_first=True)
