"""A run's minutes on one GPU, projected from the model's shape and a card's assumed rates.

`benchmarks/paper_run.py` puts a trace of the real code in place of this arithmetic. A test compares them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heapreplace
from math import ceil
from random import Random
from statistics import fmean

import numpy as np

from manymodes.config.schema import MOST_ROLLOUTS, Recipe
from manymodes.models.source import ModelSource
from manymodes.pipeline.cards import Card
from manymodes.pipeline.footprint import NF4_BYTES, cached_token_bytes, inner_width
from manymodes.pipeline.host import adapter_weights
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
FILE_BYTES_A_SECOND, START_SECONDS = 0.5e9, 120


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
        recipe, grpo = self.recipe, self.recipe.grpo
        units = {
            "collect": lambda: self.completion(min(CHUNK, counts["collect"]), recipe.collect.samples, False),
            "sft": self.sft_step,
            "grpo sampling": lambda: self._grpo_batch() / grpo.steps_per_generation,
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

    def completion(self, count: int, group: int, adapted: bool) -> float:
        """For each of `count` that are sampled in one call, `group` to a prompt."""
        card, layers = self.card, self.source.config.get_text_config().num_hidden_layers
        prompt, token_bytes = self.shared_tokens + self.own_tokens, cached_token_bytes(self.source, ITEMSIZE)
        slots = self.recipe.sampler.rollouts_at_once
        if self.recipe.sampler.backend == "vllm":
            held = self.recipe.sampler.kv_cache_gb * GB / token_bytes
            slots = max(1, min(MOST_ROLLOUTS, int(held / (self.own_tokens / group + self._mean_length))))
        small = layers * (DECODING_KERNELS + adapted * LORA_KERNELS) * card.kernel_seconds
        # A batch ends with its longest completion, so a small one is drawn several times.
        lengths = completion_lengths(self.recipe, ceil(CHUNK / count) * count)
        seconds = 2 * self._weights * self.own_tokens * len(lengths) / group / card.flops
        for start in range(0, len(lengths), count):
            for rows, written in self.decoding_steps(lengths[start : start + count], group, slots):
                products = card.seconds(2 * self._weights * rows, self._weights * ITEMSIZE) + self._unpacking
                cache = (rows * prompt + written) * token_bytes / card.bandwidth
                seconds += products + cache + small + rows * ROW_SECONDS
        return seconds / len(lengths)

    def decoding_steps(self, lengths: Sequence[int], group: int, slots: int) -> list[tuple[int, int]]:
        """Each step's rows, and the tokens that they have written. A free slot takes the next in line."""
        free_at = [0] * slots
        starts = [heapreplace(free_at, free_at[0] + length) for length in lengths]
        steps = np.zeros((max(free_at), 2), dtype=np.int64)
        for start, length in zip(starts, lengths, strict=True):
            steps[start : start + length] += np.c_[np.ones(length, dtype=np.int64), np.arange(length)]
        return [(rows, written) for rows, written in steps.tolist()]

    def _grpo_batch(self) -> float:
        grpo, recipe = self.recipe.grpo, self.recipe
        count = grpo.steps_per_generation * grpo.prompts_per_step * grpo.num_generations
        stacked = len(recipe.adapters) * adapter_weights(recipe, self.source) * ITEMSIZE
        handover = stacked / FILE_BYTES_A_SECOND if recipe.sampler.backend == "vllm" else 0
        return count * self.completion(count, grpo.num_generations, True) + handover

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
        return sweeps * (products + config.num_hidden_layers * layer / 2)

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
