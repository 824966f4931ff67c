"""An estimate of peak memory from a model's config alone."""

from dataclasses import dataclass

import psutil
import torch
from torch import nn

from manymodes.config.schema import Recipe
from manymodes.models.network import is_supported
from manymodes.models.projection import merges
from manymodes.models.source import ModelSource
from manymodes.models.tree import QUERY_BLOCK
from manymodes.sampling.decoders import cache_size

GB = 2**30
NF4_BYTES = 0.516  # Four bits a weight, and an 8-bit scale for every 64.
# fp32 weights, gradients and two Adam moments; the best, synced and last checked copies; the SFT adapter.
ADAPTER_BYTES = 48
RUNTIME_BYTES = 1.5 * GB
VLLM_RUNTIME_BYTES = 3 * GB


@dataclass(frozen=True)
class Footprint:
    recipe: Recipe
    source: ModelSource
    longest_prompt: int
    dtype: torch.dtype
    vllm: bool
    on_cpu: bool = False

    def parts(self, training: bool) -> dict[str, float]:
        """Bytes in use at once."""
        parts = {"weights": self._weights(), "runtime": RUNTIME_BYTES}
        if training:
            parts["adapters and optimiser"] = self._adapter_parameters() * ADAPTER_BYTES
        activations = self.activations() if training else 0.0
        if self.vllm:
            engine = self._weights() + self.recipe.sampler.kv_cache_gb * GB + VLLM_RUNTIME_BYTES
            return parts | {"activations": activations, "vLLM": engine}
        cache = self._sampler_cache()
        if self.on_cpu:
            copied = merges(torch.device("cpu"), self.dtype) and not self.recipe.load_in_4bit
            merged = self._projection_weights() * self.dtype.itemsize if copied else 0
            return parts | {"merged weights": merged, "activations": activations, "sampler cache": cache}
        # On a GPU, the sampler's cache and the training pass take turns in the same memory.
        return parts | ({"activations": activations} if activations > cache else {"sampler cache": cache})

    def activations(self) -> float:
        config, recipe = self.source.config.get_text_config(), self.recipe
        sharing = is_supported(self.source.config)
        rollouts = recipe.grpo.prompts_per_step * recipe.grpo.num_generations
        step_tokens = max(rollouts, recipe.sft.batch_size) * self._longest
        tokens = max(self._longest, min(recipe.memory.tokens_at_once, step_tokens) if sharing else 0)
        hidden = config.hidden_size
        inner = getattr(config, "intermediate_size", None) or 4 * hidden
        # What a layer keeps for the backward pass: tensors of model width and of MLP width, and the keys
        # and values that each block of queries gathers. A model's own layers keep more.
        gathered = self._key_value_width() * (self._longest / QUERY_BLOCK + 1 if sharing else 1)
        wide, inner_wide = (8, 3) if sharing else (10, 4)
        layer = self.dtype.itemsize * (wide * hidden + inner_wide * inner + gathered)
        kept = self.dtype.itemsize * hidden if recipe.memory.gradient_checkpointing else layer
        logits = 12 * config.vocab_size * (256 if sharing else recipe.max_new_tokens)
        return tokens * (config.num_hidden_layers * kept + 2 * layer) + logits

    @property
    def _longest(self) -> int:
        return self.longest_prompt + self.recipe.most_new_tokens

    def _weights(self) -> float:
        total = sum(parameter.numel() for parameter in self.source.skeleton.parameters())
        quantised = self._projection_weights() if self.recipe.load_in_4bit else 0
        return (total - quantised) * self.dtype.itemsize + quantised * NF4_BYTES

    def _projection_weights(self) -> int:
        modules = self.source.skeleton.get_decoder().modules()
        return sum(module.weight.numel() for module in modules if isinstance(module, nn.Linear))

    def _adapter_parameters(self) -> int:
        targets = lora_targets(self.recipe, self.source).values()
        return self.recipe.lora.r * sum(module.in_features + module.out_features for module in targets)

    def _key_value_width(self) -> int:
        widths = (
            module.out_features
            for name, module in self.source.skeleton.named_modules()
            if name.endswith("k_proj")
        )
        return 2 * next(widths, self.source.config.get_text_config().hidden_size)

    def _sampler_cache(self) -> float:
        layers = self.source.config.get_text_config().num_hidden_layers
        recipe = self.recipe
        most = max(recipe.sampler.rollouts_at_once, recipe.grpo.num_generations, recipe.collect.samples)
        rows, length = cache_size(most, self._longest)
        return rows * length * layers * self._key_value_width() * self.dtype.itemsize


def lora_targets(recipe: Recipe, source: ModelSource) -> dict[str, nn.Linear]:
    return {
        name: module
        for name, module in source.skeleton.get_decoder().named_modules()
        if isinstance(module, nn.Linear) and name.rpartition(".")[2] in recipe.lora.target_modules
    }


def device_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return psutil.virtual_memory().total


def describe_sizes(parts: dict[str, float]) -> str:
    details = ", ".join(f"{name} {size / GB:.1f}" for name, size in parts.items() if size)
    return f"{sum(parts.values()) / GB:.1f} GB ({details})"
