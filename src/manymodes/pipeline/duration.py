"""A run's minutes on one GPU, projected from the model's shape and a card's assumed rates.

`benchmarks/paper_run.py` puts a trace of the real code in place of this arithmetic. A test compares them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush, heapreplace
from itertools import batched
from math import ceil
from random import Random
from statistics import fmean

import numpy as np

from manymodes.config.schema import MOST_ROLLOUTS, Recipe
from manymodes.models.source import ModelSource
from manymodes.pipeline.cards import Card
from manymodes.pipeline.footprint import NF4_BYTES, cached_token_bytes, inner_width
from manymodes.runtime.machine import GB

MEAN_SHARE_OF_LIMIT, GAMMA_SHAPE = 330 / 1024, 6
ITEMSIZE = 2
CHUNK = 4 * MOST_ROLLOUTS
"""Completions between two saves, in collection and evaluation."""
# Beside its large products, a layer's forward and backward pass move this many tensors of model width and of
# MLP width, in this many kernels.
WIDE_MOVES, INNER_MOVES, PASS_KERNELS = 90, 20, 120
# Guesses. A layer's small kernels and its LoRA kernels in a decoding step, in units of the least kernel.
DECODING_KERNELS, LORA_KERNELS, ROW_SECONDS = 12, 25, 5e-6
HANDOVER_SECONDS = 3e-3
"""For each layer, to give the sampler a new adapter."""
FILE_BYTES_A_SECOND, START_SECONDS = 0.5e9, 120

DecodingSteps = list[tuple[int, int]]
"""Each step's rows, and the tokens that they have written."""


def completion_lengths(recipe: Recipe, count: int) -> list[int]:
    """Assumed, since only sampling can tell."""
    rng, scale = Random(0), recipe.max_new_tokens * MEAN_SHARE_OF_LIMIT / GAMMA_SHAPE
    return [min(recipe.max_new_tokens, ceil(rng.gammavariate(GAMMA_SHAPE, scale))) for _ in range(count)]


def work_counts(
    recipe: Recipe, collected: int, examples: int, validation: int, tested: int
) -> dict[str, int]:
    """The units of each part of a run, from its problems, and its examples for SFT."""
    steps = recipe.grpo.steps
    return {
        "collect": collected * recipe.collect.samples,
        "sft": ceil(examples / recipe.sft.batch_size) * recipe.sft.epochs,
        "grpo sampling": steps,
        "grpo training": steps,
        "validation": (ceil(steps / recipe.grpo.eval_steps) + 1) * validation,
        "eval": tested * (recipe.eval.samples + (recipe.eval.samples > 1)),
    }


@dataclass(frozen=True)
class Costs:
    """Seconds for units of work, with a recipe that is fitted to the card."""

    recipe: Recipe
    source: ModelSource
    card: Card
    shared_tokens: int
    """Those with which all prompts open."""
    own_tokens: int
    """The rest of a prompt, on average."""
    validation_problems: int
    sft_tokens: float | None = None
    """The mean length of SFT's completions, if it is known."""

    def minutes(self, counts: Mapping[str, int]) -> dict[str, float]:
        recipe = self.recipe
        units = {
            "collect": lambda: self.completion(min(CHUNK, counts["collect"]), recipe.collect.samples, False),
            "sft": self.sft_step,
            "grpo sampling": self.grpo_sampling,
            "grpo training": self.grpo_step,
            "validation": lambda: self.completion(self.validation_problems, 1, True),
            "eval": lambda: self.completion(
                min(CHUNK, counts["eval"]), recipe.eval.samples, bool(recipe.adapters)
            ),
        }
        # The weights are loaded twice, then exported and read back.
        loading = START_SECONDS + 4 * self._weights * ITEMSIZE / FILE_BYTES_A_SECOND
        seconds = {name: count * units[name]() for name, count in counts.items() if count}
        return {name: each / 60 for name, each in (seconds | {"loading and saving": loading}).items()}

    def sft_step(self) -> float:
        size = self.recipe.sft.batch_size
        return self._training(size, size * (self.sft_tokens or self._mean_length), extra_forward=False)

    def grpo_step(self) -> float:
        grpo = self.recipe.grpo
        tokens = grpo.prompts_per_step * grpo.num_generations * self._mean_length
        return self._training(grpo.prompts_per_step, tokens, extra_forward=grpo.beta > 0)

    def grpo_sampling(self) -> float:
        """For a step, averaged over flights from their start to their end."""
        grpo = self.recipe.grpo
        steps, group = grpo.flight_end(0), grpo.num_generations
        count = steps * grpo.prompts_per_step * group
        flights = list(batched(completion_lengths(self.recipe, ceil(CHUNK / count) * count), count))
        sampling = fmean(
            self._sampling(self.flight_steps(each, self._slots(group)), count / group, True)
            for each in flights
        )
        return sampling / steps + self._layers * HANDOVER_SECONDS

    def completion(self, count: int, group: int, adapted: bool) -> float:
        """For each of `count` that are sampled in one call, `group` to a prompt."""
        # A batch ends with its longest completion, so a small one is drawn several times.
        batches = batched(completion_lengths(self.recipe, ceil(CHUNK / count) * count), count)
        steps = (self.decoding_steps(each, group, self._slots(group)) for each in batches)
        return fmean(self._sampling(each, count / group, adapted) for each in steps) / count

    def decoding_steps(self, lengths: Sequence[int], group: int, slots: int) -> DecodingSteps:
        """A free slot takes the next in line."""
        free_at = [0] * slots
        return _decoding_steps([heapreplace(free_at, free_at[0] + each) for each in lengths], lengths)

    def flight_steps(self, lengths: Sequence[int], slots: int) -> DecodingSteps:
        """Each step of GRPO takes the first groups to land, and as many more start."""
        grpo, free_at, now = self.recipe.grpo, [0] * slots, 0
        starts: list[int] = []
        landings: list[int] = []
        for number, group in enumerate(batched(lengths, grpo.num_generations)):
            if (
                number % grpo.prompts_per_step == 0
                and number >= grpo.steps_per_generation * grpo.prompts_per_step
            ):
                now = max(now, *(heappop(landings) for _ in range(grpo.prompts_per_step)))
            own = [max(now, heapreplace(free_at, max(now, free_at[0]) + length)) for length in group]
            heappush(landings, max(start + length for start, length in zip(own, group, strict=True)))
            starts += own
        return _decoding_steps(starts, lengths)

    def _slots(self, group: int) -> int:
        sampler = self.recipe.sampler
        if sampler.backend != "vllm":
            return sampler.rollouts_at_once
        held = sampler.kv_cache_gb * GB / cached_token_bytes(self.source, ITEMSIZE)
        return max(1, min(MOST_ROLLOUTS, int(held / (self.own_tokens / group + self._mean_length))))

    def _sampling(self, steps: DecodingSteps, prompts: float, adapted: bool) -> float:
        card, token_bytes = self.card, cached_token_bytes(self.source, ITEMSIZE)
        small = self._layers * (DECODING_KERNELS + adapted * LORA_KERNELS) * card.kernel_seconds
        seconds = 2 * self._weights * self.own_tokens * prompts / card.flops
        for rows, written in steps:
            products = card.seconds(2 * self._weights * rows, self._weights * ITEMSIZE) + self._unpacking
            cache = (rows * (self.shared_tokens + self.own_tokens) + written) * token_bytes / card.bandwidth
            seconds += products + cache + small + rows * ROW_SECONDS
        return seconds

    def _training(self, prompts: int, completion_tokens: float, extra_forward: bool) -> float:
        card, memory, config = self.card, self.recipe.memory, self.source.config.get_text_config()
        tokens = prompts * self.own_tokens + completion_tokens
        passes = ceil(tokens / memory.tokens_at_once)
        tokens += (passes if self.source.may_run_flat else prompts) * self.shared_tokens
        # With frozen weights, the backward pass costs as much as the forward one.
        sweeps = 2 + bool(memory.gradient_checkpointing) + extra_forward
        moved = ITEMSIZE * (WIDE_MOVES * config.hidden_size + INNER_MOVES * inner_width(config))
        layer = tokens * moved / card.bandwidth + passes * PASS_KERNELS * card.kernel_seconds
        products = 2 * self._weights * tokens / card.flops + passes * self._unpacking
        return sweeps * (products + self._layers * layer / 2)

    @property
    def _layers(self) -> int:
        return self.source.config.get_text_config().num_hidden_layers

    @cached_property
    def _weights(self) -> int:
        """Those that a token is multiplied by. A mixture of experts counts as dense."""
        model = self.source.skeleton
        embeddings, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        return model.num_parameters() - (0 if embeddings is head else embeddings.numel())

    @property
    def _unpacking(self) -> float:
        """4-bit weights are written out in 16 bits for each product."""
        return self.recipe.load_in_4bit * self._weights * (NF4_BYTES + ITEMSIZE) / self.card.bandwidth

    @cached_property
    def _mean_length(self) -> float:
        return fmean(completion_lengths(self.recipe, CHUNK))


def _decoding_steps(starts: Sequence[int], lengths: Sequence[int]) -> DecodingSteps:
    steps = np.zeros((np.add(starts, lengths).max(), 2), dtype=np.int64)
    for start, length in zip(starts, lengths, strict=True):
        steps[start : start + length] += np.c_[np.ones(length, dtype=np.int64), np.arange(length)]
    return [(rows, written) for rows, written in steps.tolist()]
