"""Peak device memory, estimated from a model's config, and the fastest settings that fit it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import torch

from manymodes.config.schema import EFFICIENT_TOKENS, MOST_ROLLOUTS, Recipe, SamplerConfig
from manymodes.engine.lora import linear_layers
from manymodes.engine.samplers import Samplers, why_builtin
from manymodes.errors import InputError
from manymodes.export.weights import model_bytes
from manymodes.models.fast_llama import is_supported
from manymodes.models.policy import logit_rows
from manymodes.models.projection import merges
from manymodes.models.source import ModelSource
from manymodes.models.tree import QUERY_BLOCK
from manymodes.pipeline.cards import Card
from manymodes.pipeline.host import REGARDLESS, HostNeeds, adapter_weights
from manymodes.runtime.distributed import state
from manymodes.runtime.machine import GB, gpu_fault, host_bytes
from manymodes.sampling.decoders import cache_size

NF4_BYTES = 0.516  # Four bits a weight, and an 8-bit scale for every 64.
# fp32 weights, gradients and two Adam moments; the best, synced and last checked copies; the SFT adapter.
ADAPTER_BYTES = 48
RUNTIME_BYTES = 1.5 * GB
VLLM_RUNTIME_BYTES = 3 * GB
USABLE_SHARE = 0.85
# A CPU is at full speed with small passes. A GPU gains until launching its kernels no longer counts.
GPU_TOKENS = (8192, 6144, 4096, 3072, 2048)
FEW_TOKENS = 512
BATCH_SIZES = (MOST_ROLLOUTS, 128, 64, 32, 16)
CACHE_SHARES, FEWEST_CACHED = (1 / 2, 1 / 4), 16
"""vLLM's cache may shrink to these, as long as it holds this many sequences of full length."""


@dataclass(frozen=True)
class Footprint:
    recipe: Recipe
    samplers: Samplers
    training: bool
    stages: Collection[str] = ()
    """Those with work to do."""
    card: Card | None = None
    """To plan for, in place of this machine."""

    def check(self, fitted: Recipe) -> None:
        """Refuses a run that the machine, or the card, cannot take."""
        if not self.samplers.local:
            return
        if not self.card:
            if fault := gpu_fault():
                raise InputError(fault)
            self.samplers.check_installed()
        if fitted.memory.check and sum((parts := self.parts(fitted)).values()) > self.limit:
            raise InputError(
                f"This run needs about {describe_sizes(parts)}, and the limit is {self.limit / GB:.1f} GB. "
                f"The {self.device} has {self.available / GB:.1f} GB. Try {self._remedies()}; {REGARDLESS}"
            )
        if fitted.memory.check and not self.card:
            self.host.check()

    def fitted(self) -> Recipe:
        """The recipe with its open memory settings chosen. If nothing fits, they are the smallest."""
        for choice in self._choices():
            parts = self.parts(choice)
            # Past 64 rows a CPU gains little, which is not worth much of a shared machine's memory.
            many_rows = (
                self._on_cpu and not self.recipe.sampler.batch_size and choice.sampler.rollouts_at_once > 64
            )
            if sum(parts.values()) <= self.limit and not (
                many_rows and parts.get("sampler cache", 0) > 2 * GB
            ):
                break
        return choice

    def parts(self, recipe: Recipe) -> dict[str, float]:
        """Bytes by use, for the model that needs most."""
        phases = (self._parts(recipe, source) for source in self.samplers.local.values())
        return max(phases, key=lambda parts: sum(parts.values()), default={})

    @property
    def device(self) -> str:
        return self.card.name if self.card else state().device.type

    @cached_property
    def available(self) -> float:
        return self.card.gb * GB if self.card else device_bytes(state().device)

    @property
    def limit(self) -> float:
        asked = self.recipe.memory.limit_gb
        return min(asked * GB, self.available) if asked else USABLE_SHARE * self.available

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.card and self.recipe.dtype == "auto" else self._own_source.dtype

    @property
    def host(self) -> HostNeeds:
        return HostNeeds(self.recipe, self.samplers, self.stages, self.dtype)

    @property
    def why_builtin(self) -> str | None:
        """Room aside."""
        backend, rank = self.recipe.sampler.backend, self.samplers.rank
        return why_builtin(backend, self._own_source, rank, not self._on_cpu, self.dtype)

    @property
    def _own_source(self) -> ModelSource:
        return self.samplers.source(self.recipe.own_model)

    @property
    def _on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def _longest(self) -> int:
        return self.samplers.longest_prompt + self.recipe.most_new_tokens

    def _choices(self) -> Iterator[Recipe]:
        """Fastest first. Checkpointing comes late, because it adds half to the arithmetic of a LoRA pass."""
        memory = self.recipe.memory
        sizes = (EFFICIENT_TOKENS, FEW_TOKENS) if self._on_cpu else (*GPU_TOKENS, EFFICIENT_TOKENS)
        for samplers in self._samplers_by_backend():
            for checkpointing, sampler, tokens in product(
                (False, True) if memory.gradient_checkpointing is None else (memory.gradient_checkpointing,),
                samplers,
                (memory.micro_batch_tokens,) if memory.micro_batch_tokens else sizes,
            ):
                chosen = {"gradient_checkpointing": checkpointing, "micro_batch_tokens": tokens}
                yield self.recipe.model_copy(
                    update={"memory": memory.model_copy(update=chosen), "sampler": sampler}
                )

    def _samplers_by_backend(self) -> Iterator[list[SamplerConfig]]:
        asked = self.recipe.sampler
        if not self.why_builtin:
            token = max(
                (cached_token_bytes(s, self.dtype.itemsize) for s in self.samplers.local.values()), default=0
            )
            smaller = [share * asked.kv_cache_gb for share in CACHE_SHARES]
            sizes = [
                asked.kv_cache_gb,
                *(gb for gb in smaller if gb * GB >= FEWEST_CACHED * self._longest * token),
            ]
            yield [asked.model_copy(update={"backend": "vllm", "kv_cache_gb": gb}) for gb in sizes]
        if asked.backend != "vllm":
            batches = (asked.batch_size,) if asked.batch_size else BATCH_SIZES
            yield [asked.model_copy(update={"backend": "builtin", "batch_size": rows}) for rows in batches]

    def _remedies(self) -> str:
        recipe, memory = self.recipe, self.recipe.memory
        fixed = (
            memory.micro_batch_tokens or memory.gradient_checkpointing is False or recipe.sampler.batch_size
        )
        remedies = {
            "sampler.backend=auto": recipe.sampler.backend == "vllm",
            "leaving the memory settings and sampler.batch_size out, so that they are fitted": fixed,
            "load_in_4bit=true": not recipe.load_in_4bit,
            "a higher memory.limit_gb": self.limit < self.available,
            "a smaller model": True,
            "--dry-run --gpu a100-80 to plan for a GPU": self._on_cpu,
        }
        return ", or ".join(remedy for remedy, applies in remedies.items() if applies)

    def _parts(self, recipe: Recipe, source: ModelSource) -> dict[str, float]:
        dtype, longest, (weights, projections, token, adapter) = (
            self.dtype,
            self._longest,
            self._sizes[source.name],
        )
        weights -= projections * (dtype.itemsize - NF4_BYTES) if recipe.load_in_4bit else 0
        parts, activations = {"weights": weights, "runtime": RUNTIME_BYTES}, 0.0
        if adapter:
            key_value = token // dtype.itemsize // source.config.get_text_config().num_hidden_layers
            parts["adapters and optimiser"] = adapter * ADAPTER_BYTES
            activations = activation_bytes(recipe, source, longest, key_value, dtype.itemsize, self._on_cpu)
        if recipe.sampler.backend == "vllm":
            engine = weights + recipe.sampler.kv_cache_gb * GB + VLLM_RUNTIME_BYTES
            return parts | {"activations": activations, "vLLM": engine}
        most = max(recipe.sampler.rollouts_at_once, recipe.grpo.num_generations, recipe.collect.samples)
        rows, length = cache_size(most, longest)
        cache = rows * length * token
        grpo = recipe.grpo
        flies = "grpo" in recipe.stages and grpo.steps_per_generation > 1
        if self._on_cpu:
            copied = is_supported(source.config) and merges(state().device, dtype) and not recipe.load_in_4bit
            # The sampler keeps its copy through a training pass while it has rollouts in flight.
            merged = copied * (1 + flies) * projections * dtype.itemsize
            return parts | {"merged weights": merged, "activations": activations, "sampler cache": cache}
        # On a GPU, a training pass takes the cache's memory, less that of the rollouts in flight.
        flying = 0
        if flies:
            drawn = grpo.steps_per_generation * grpo.prompts_per_step * grpo.num_generations
            flying = (
                cache_size(most if grpo.rest_tied_problems else min(most, drawn), longest)[0] * length * token
            )
        if activations + flying > cache:
            return parts | {"activations": activations} | ({"sampler cache": flying} if flying else {})
        return parts | {"sampler cache": cache}

    @cached_property
    def _sizes(self) -> dict[str, tuple[float, int, int, int]]:
        """What no choice changes: a model's bytes, linear weights, cache for a token and trained weights."""
        return {
            name: (
                model_bytes(source, self.dtype),
                sum(layer.weight.numel() for layer in linear_layers(source).values()),
                cached_token_bytes(source, self.dtype.itemsize),
                adapter_weights(self.recipe, source) if self.training and name == self.recipe.model else 0,
            )
            for name, source in self.samplers.local.items()
        }


def cached_token_bytes(source: ModelSource, itemsize: int) -> int:
    config = source.config.get_text_config()
    widths = (layer.out_features for name, layer in linear_layers(source).items() if name.endswith("k_proj"))
    return 2 * next(widths, config.hidden_size) * config.num_hidden_layers * itemsize


def inner_width(config: Any) -> int:
    return getattr(config, "intermediate_size", None) or 4 * config.hidden_size


def activation_bytes(
    recipe: Recipe, source: ModelSource, longest: int, key_value: int, itemsize: int, on_cpu: bool
) -> float:
    config, sharing = source.config.get_text_config(), source.may_run_flat
    sequences = max(recipe.grpo.prompts_per_step * recipe.grpo.num_generations, recipe.sft.batch_size)
    tokens = max(longest, min(recipe.memory.tokens_at_once, sequences * longest))
    hidden, inner = config.hidden_size, inner_width(config)
    # What a layer keeps for the backward pass: tensors of model width and of MLP width, and the keys
    # and values that each block of queries gathers. A model's own layers keep more.
    gathered = key_value * (longest / QUERY_BLOCK + 1 if sharing else 1)
    wide, inner_wide = (8, 3) if is_supported(source.config) else (10, 4)
    layer = itemsize * (wide * hidden + inner_wide * inner + gathered)
    kept = itemsize * hidden if recipe.memory.gradient_checkpointing else layer
    rows = min(tokens, logit_rows(config.vocab_size, "cpu" if on_cpu else "cuda")) if sharing else tokens
    # Three copies: in fp32, but for the compiled softmax of a GPU, which keeps none that wide.
    logits = 3 * (itemsize if sharing and not on_cpu else 4) * config.vocab_size * rows
    return tokens * (config.num_hidden_layers * kept + 2 * layer) + logits


def device_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return host_bytes()


def describe_sizes(parts: dict[str, float]) -> str:
    details = ", ".join(f"{name} {size / GB:.1f}" for name, size in parts.items() if size)
    return f"{sum(parts.values()) / GB:.1f} GB ({details})"
