"""Peak device memory, estimated from a model's config, and the fastest settings that fit it."""

from dataclasses import dataclass
from itertools import product

import psutil
import torch

from manymodes.config.schema import EFFICIENT_TOKENS, MOST_ROLLOUTS, Recipe
from manymodes.engine.lora import adapted_layers, linear_layers
from manymodes.engine.samplers import Samplers
from manymodes.errors import InputError
from manymodes.models.fast_llama import is_supported
from manymodes.models.policy import logit_rows
from manymodes.models.projection import merges
from manymodes.models.source import ModelSource
from manymodes.models.tree import QUERY_BLOCK
from manymodes.runtime.distributed import state
from manymodes.sampling.decoders import cache_size
from manymodes.sampling.vllm_engine import vllm_obstacle

GB = 2**30
NF4_BYTES = 0.516  # Four bits a weight, and an 8-bit scale for every 64.
# fp32 weights, gradients and two Adam moments; the best, synced and last checked copies; the SFT adapter.
ADAPTER_BYTES = 48
RUNTIME_BYTES = 1.5 * GB
VLLM_RUNTIME_BYTES = 3 * GB
USABLE_SHARE, USUAL_GPU_BYTES = 0.85, 80 * GB
# A CPU is at full speed with small passes. A GPU gains until launching its kernels no longer counts.
GPU_TOKENS = (8192, 6144, 4096, 3072, 2048)
FEW_TOKENS = 512
BATCH_SIZES = (MOST_ROLLOUTS, 128, 64, 32, 16)


@dataclass(frozen=True)
class Footprint:
    recipe: Recipe
    samplers: Samplers
    training: bool
    on_usual_gpu: bool = False
    """As on a machine with an 80 GB GPU, and not on this one."""

    def check(self, fitted: Recipe) -> None:
        parts, device = self.parts(fitted), state().device
        if fitted.memory.check and sum(parts.values()) > device_bytes(device):
            raise InputError(
                f"This run needs about {describe_sizes(parts)}, and the {device.type} device has "
                f"{device_bytes(device) / GB:.1f} GB. Try sampler.backend=builtin or load_in_4bit=true, and "
                "leave the memory settings and sampler.batch_size out, so that they are fitted; "
                "memory.check=false runs it regardless"
            )

    def fitted(self) -> Recipe:
        """The recipe with its open memory settings chosen. If nothing fits, they are the smallest."""
        memory, sampler = self.recipe.memory, self.recipe.sampler
        available = USUAL_GPU_BYTES if self.on_usual_gpu else device_bytes(state().device)
        limit = memory.limit_gb * GB if memory.limit_gb else USABLE_SHARE * available
        sizes = (EFFICIENT_TOKENS, FEW_TOKENS) if self._on_cpu else (*GPU_TOKENS, EFFICIENT_TOKENS)
        # Checkpointing comes last, because it adds half to the arithmetic of a LoRA pass.
        for checkpointing, tokens, rows in product(
            (False, True) if memory.gradient_checkpointing is None else (memory.gradient_checkpointing,),
            (memory.micro_batch_tokens,) if memory.micro_batch_tokens else sizes,
            (sampler.batch_size,) if sampler.batch_size else BATCH_SIZES,
        ):
            chosen = {"gradient_checkpointing": checkpointing, "micro_batch_tokens": tokens}
            sections = {
                "memory": memory.model_copy(update=chosen),
                "sampler": sampler.model_copy(update={"batch_size": rows}),
            }
            parts = self.parts(choice := self.recipe.model_copy(update=sections))
            # Past 64 rows a CPU gains little, which is not worth much of a shared machine's memory.
            many_rows = self._on_cpu and not sampler.batch_size and rows > 64
            if sum(parts.values()) <= limit and not (many_rows and parts.get("sampler cache", 0) > 2 * GB):
                break
        return choice

    def parts(self, recipe: Recipe) -> dict[str, float]:
        """Bytes by use, for the model that needs most."""
        phases = (self._parts(recipe, source) for source in self.samplers.local.values())
        return max(phases, key=lambda parts: sum(parts.values()), default={})

    @property
    def _on_cpu(self) -> bool:
        return not self.on_usual_gpu and state().device.type == "cpu"

    def _parts(self, recipe: Recipe, source: ModelSource) -> dict[str, float]:
        dtype = torch.bfloat16 if self.on_usual_gpu and recipe.dtype == "auto" else source.dtype
        layers = linear_layers(source)
        projections = sum(layer.weight.numel() for layer in layers.values())
        weights = source.skeleton.num_parameters() * dtype.itemsize
        weights -= projections * (dtype.itemsize - NF4_BYTES) if recipe.load_in_4bit else 0
        config = source.config.get_text_config()
        longest = self.samplers.longest_prompt + recipe.most_new_tokens
        key_widths = (layer.out_features for name, layer in layers.items() if name.endswith("k_proj"))
        key_value = 2 * next(key_widths, config.hidden_size)

        parts, activations = {"weights": weights, "runtime": RUNTIME_BYTES}, 0.0
        if self.training and source.name == recipe.model:
            targets = adapted_layers(recipe, source).values()
            sides = sum(each.in_features + each.out_features for each in targets)
            parts["adapters and optimiser"] = recipe.lora.r * sides * ADAPTER_BYTES
            activations = activation_bytes(recipe, source, longest, key_value, dtype.itemsize, self._on_cpu)
        obstacle = vllm_obstacle(source, self.samplers.rank, dtype == torch.float32)
        usual_vllm = recipe.sampler.backend != "builtin" and not obstacle
        if usual_vllm if self.on_usual_gpu else self.samplers.uses_vllm:
            engine = weights + recipe.sampler.kv_cache_gb * GB + VLLM_RUNTIME_BYTES
            return parts | {"activations": activations, "vLLM": engine}
        most = max(recipe.sampler.rollouts_at_once, recipe.grpo.num_generations, recipe.collect.samples)
        rows, length = cache_size(most, longest)
        cache = rows * length * config.num_hidden_layers * key_value * dtype.itemsize
        if self._on_cpu:
            copied = is_supported(source.config) and merges(state().device, dtype) and not recipe.load_in_4bit
            merged = projections * dtype.itemsize if copied else 0
            return parts | {"merged weights": merged, "activations": activations, "sampler cache": cache}
        # On a GPU, the sampler's cache and the training pass take turns in the same memory.
        return parts | ({"activations": activations} if activations > cache else {"sampler cache": cache})


def activation_bytes(
    recipe: Recipe, source: ModelSource, longest: int, key_value: int, itemsize: int, on_cpu: bool
) -> float:
    config, sharing = source.config.get_text_config(), source.may_run_flat
    sequences = max(recipe.grpo.prompts_per_step * recipe.grpo.num_generations, recipe.sft.batch_size)
    tokens = max(longest, min(recipe.memory.tokens_at_once, sequences * longest))
    hidden = config.hidden_size
    inner = getattr(config, "intermediate_size", None) or 4 * hidden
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
    return psutil.virtual_memory().total


def describe_sizes(parts: dict[str, float]) -> str:
    details = ", ".join(f"{name} {size / GB:.1f}" for name, size in parts.items() if size)
    return f"{sum(parts.values()) / GB:.1f} GB ({details})"
