"""A model's log-probabilities of completions, and gradients of losses on them."""

import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from manymodes.errors import NO_MEMORY, advice_for
from manymodes.models.flat import FlatModel, Head
from manymodes.models.kernels import fused, upload
from manymodes.models.padded import UNSHARED, forked_logprobs, padded_logprobs
from manymodes.models.tree import PrefixTree, shared_length
from manymodes.records import Example
from manymodes.runtime.distributed import own_share, sum_over_processes

# A CPU is fastest on what fits its cache, and a GPU on enough rows to be worth reading the head for.
LOGITS_PER_CHUNK = {"cpu": 2**23, "cuda": 2**27}
FEWEST_ROWS = 256

Passes = Iterator[Iterable[tuple[int, Tensor]]]
"""For each micro-batch, its examples' indices and log-probabilities."""

log = logging.getLogger(__name__)


@dataclass
class Policy:
    """SFT and GRPO both train through this."""

    model: Any
    flat: Callable[[], FlatModel] | None
    """Gives the model's flat form as it is now. Without it, padded batches go through `model`."""
    micro_batch_tokens: int
    temperature: float = 1.0
    forks: bool = False
    """Whether padded batches may go on from one pass over their prompt."""

    @cached_property
    def parameters(self) -> list[Tensor]:
        """Those that are trained."""
        return [parameter for parameter in self.model.parameters() if parameter.requires_grad]

    def logprobs(self, examples: Sequence[Example]) -> list[Tensor]:
        """Each example's log-probability for every completion token, without gradients."""

        def score(passes: Passes) -> dict[int, Tensor]:
            return {index: each for batch in passes for index, each in batch}

        with torch.no_grad():
            scored = self._within_memory(score, examples, range(len(examples)))
        return [scored[index] for index in range(len(examples))]

    def backward(self, examples: Sequence[Example], loss_of: Callable[[int, Tensor], Tensor]) -> Tensor:
        """Set the gradients to those of the sum of `loss_of(index, logprobs)`, and return that sum.

        Every process passes the same examples and computes its share of them. When memory runs out,
        `loss_of` is called again for the same index.
        """

        def accumulate(passes: Passes) -> Tensor:
            for parameter in self.parameters:
                parameter.grad = None
            total = torch.zeros((), device=self.parameters[0].device)
            for batch in passes:
                loss = torch.stack([loss_of(*scored) for scored in batch]).sum()
                loss.backward()
                total += loss.detach()
            return total

        total = self._within_memory(accumulate, examples, own_share(range(len(examples))))
        gradients = []
        for parameter in self.parameters:
            if parameter.grad is None:  # Nothing was computed here, yet the optimiser's momentum goes on.
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        sum_over_processes([total, *gradients])
        return total

    def _within_memory[T](
        self, work: Callable[[Passes], T], examples: Sequence[Example], indices: Sequence[int]
    ) -> T:
        """Halves the micro-batch for good whenever memory runs out. No other process needs to know.

        The work starts over, because a backward pass that failed has added part of its gradient.
        """
        batch: list[Example] = []

        def passes() -> Passes:
            for places, logprobs in self._batches(examples, indices):
                batch[:] = [examples[place] for place in places]
                yield zip(places, logprobs(batch), strict=True)

        while True:
            try:
                return work(passes())
            except (RuntimeError, MemoryError) as error:
                if advice_for(error) != NO_MEMORY or len(batch) < 2:
                    raise
            gc.collect()  # Frees the failed pass's activations, which its traceback held.
            tokens = sum(len(example.input_ids) for example in batch)
            self.micro_batch_tokens = min(self.micro_batch_tokens, tokens) // 2
            batch.clear()
            log.warning("memory ran out; going on with memory.micro_batch_tokens=%d", self.micro_batch_tokens)

    def _batches(
        self, examples: Sequence[Example], indices: Sequence[int]
    ) -> Iterator[tuple[list[int], Callable[[Sequence[Example]], Sequence[Tensor]]]]:
        if not self.flat:
            for batch, logprobs in self._padded_batches(examples, indices):
                yield batch, partial(logprobs, self.model, temperature=self.temperature)
        elif indices:
            as_tree = partial(self._logprobs_as_tree, self.flat())
            for batch in micro_batches(examples, indices, self.micro_batch_tokens):
                yield batch, as_tree

    def _logprobs_as_tree(self, flat: FlatModel, examples: Sequence[Example]) -> Sequence[Tensor]:
        head = flat.head.weight
        tree = PrefixTree([example.input_ids for example in examples], head.device)
        lengths = [len(example.completion_ids) for example in examples]
        nodes = np.concatenate([path[-length:] for path, length in zip(tree.paths, lengths, strict=True)])
        targets = np.concatenate([example.completion_ids for example in examples])
        # Rollouts that agree so far make the same prediction, which is scored once.
        predictions, repeats = (
            upload(each, head.device) for each in np.unique(nodes * len(head) + targets, return_inverse=True)
        )
        hidden = flat(tree.tokens, tree.positions, tree.attend, wanted=predictions // len(head))
        logprobs = ChunkedLogprobs.apply(hidden, flat.head, predictions % len(head), self.temperature)
        return logprobs.index_select(0, repeats).split(lengths)

    def _padded_batches(
        self, examples: Sequence[Example], indices: Sequence[int]
    ) -> Iterator[tuple[list[int], Callable[..., list[Tensor]]]]:
        by_prompt, apart = defaultdict(list), []
        for index in indices:
            by_prompt[examples[index].prompt_ids].append(index)
        for prompt, group in by_prompt.items():
            if self.forks and len(group) > 1 and len(prompt) > UNSHARED:
                lengths = [len(examples[index].completion_ids) for index in group]
                for batch in batches_by_length(lengths, self.micro_batch_tokens - len(prompt)):
                    yield [group[place] for place in batch], forked_logprobs
            else:
                apart += group
        lengths = [len(examples[index].input_ids) for index in apart]
        for batch in batches_by_length(lengths, self.micro_batch_tokens):
            yield [apart[place] for place in batch], padded_logprobs


def logit_rows(vocabulary: int, device_type: str) -> int:
    """For how many tokens the logits exist at once."""
    return max(FEWEST_ROWS, LOGITS_PER_CHUNK[device_type] // vocabulary)


def batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Places of rows of like length, so that little of the `budget` of tokens is padding."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[place] > budget:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def micro_batches(examples: Sequence[Example], indices: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Fill batches up to `budget` tree nodes. A prompt's completions stay together unless they exceed it."""

    def nodes(batch: list[int]) -> int:
        sequences = [examples[index].input_ids for index in batch]
        return sum(map(len, sequences)) - sum(map(shared_length, sequences, sequences[1:]))

    batch: list[int] = []
    in_tree_order = sorted(indices, key=lambda index: examples[index].input_ids)
    for _, members in groupby(in_tree_order, key=lambda index: examples[index].prompt_ids):
        group = list(members)
        for part in [group] if nodes(group) <= budget else [[index] for index in group]:
            if batch and nodes(batch + part) > budget:
                yield batch
                batch = []
            batch += part
    if batch:
        yield batch


class ChunkedLogprobs(torch.autograd.Function):
    """Target log-probabilities under a frozen output layer, a few rows of logits at a time.

    Each row's gradient is taken while its logits exist, so they are neither stored nor computed twice.
    """

    @staticmethod
    def forward(context: Any, hidden: Tensor, output: Head, targets: Tensor, temperature: float) -> Tensor:
        head = output.weight
        rows = logit_rows(len(head), head.device.type)
        buffer = hidden.new_empty(min(rows, len(hidden)), len(head))
        logprobs, slopes = [], []
        for states, wanted in zip(hidden.split(rows), targets[:, None].split(rows), strict=True):
            logits = output.capped(torch.mm(states, head.T, out=buffer[: len(states)]))
            cap_slopes = 1 - (logits / output.softcap).square() if output.softcap else None
            chosen, probabilities = _softmax(logits, wanted, temperature)
            logprobs.append(chosen[:, 0])
            if context.needs_input_grad[0]:
                # Softmax minus one-hot.
                excess = probabilities.scatter_(1, wanted, chosen.expm1().to(head.dtype))
                excess = excess if cap_slopes is None else excess.mul_(cap_slopes)
                slopes.append(excess @ head / -temperature)
        context.save_for_backward(torch.cat(slopes) if slopes else None)
        return torch.cat(logprobs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (slopes,) = context.saved_tensors
        return (gradient[:, None] * slopes).to(slopes.dtype), None, None, None


@fused
def _softmax(logits: Tensor, targets: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """The targets' log-probabilities in fp32, and all probabilities. fp32 logits are overwritten."""
    scaled = logits.float().div_(temperature)
    chosen = scaled.sub_(scaled.amax(-1, keepdim=True)).gather(1, targets)
    total = scaled.exp_().sum(-1, keepdim=True)
    return chosen - total.log(), scaled.div_(total).to(logits.dtype)
