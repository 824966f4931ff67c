"""Whether this machine and this model can do what a recipe asks."""

import logging
import os
from importlib.util import find_spec

import torch

from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.models.source import ModelSource
from manymodes.pipeline.memory import lora_targets
from manymodes.processes import process_count
from manymodes.sampling.vllm_engine import vllm_obstacle
from manymodes.versions import check_versions

log = logging.getLogger(__name__)


def check_training(recipe: Recipe, source: ModelSource) -> None:
    if "true" in (os.environ.get(f"ACCELERATE_USE_{name}", "").lower() for name in ("FSDP", "DEEPSPEED")):
        raise InputError("accelerate is set to shard the model; launch with --multi_gpu instead")
    found = {name.rpartition(".")[2] for name in lora_targets(recipe, source)}
    if missing := [name for name in recipe.lora.target_modules if name not in found]:
        raise InputError(f"lora.target_modules: the layers of {recipe.model} have no {', '.join(missing)}")
    prompts = recipe.grpo.prompts_per_step * recipe.grpo.steps_per_generation
    if "grpo" in recipe.stages and prompts < process_count():
        log.warning("grpo samples %d problems at a time, so some processes will not sample", prompts)
    if "sft" in recipe.stages and recipe.sft.loader == "unsloth":
        require("unsloth", "sft.loader=unsloth", "unsloth")
        if source.device.type != "cuda" or process_count() > 1 or source.dtype != torch.bfloat16:
            raise InputError("sft.loader=unsloth runs on one CUDA GPU only, and in bfloat16")


def choose_backend(recipe: Recipe, source: ModelSource, adapter_rank: int) -> str:
    wanted = recipe.sampler.backend
    if wanted == "builtin" or (wanted == "auto" and source.device.type != "cuda"):
        return "builtin"
    if obstacle := vllm_obstacle(source, adapter_rank):
        if wanted == "vllm":
            raise InputError(f"{obstacle}; set sampler.backend=builtin")
        log.warning("%s, so the built-in sampler is used", obstacle)
        return "builtin"
    require("vllm", "Sampling with vLLM (sampler.backend=builtin does without)", "vllm")
    return "vllm"


def require(module: str, feature: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{feature} needs {module}: install manymodes with its `{extra}` extra")
    check_versions(extra)
