"""This machine as a run would find it."""

import platform
import shutil
import sys
from pathlib import Path

import psutil
import torch
from huggingface_hub import constants

from manymodes.config.loading import SHIPPED
from manymodes.models.source import ModelSource
from manymodes.pipeline.memory import GB
from manymodes.versions import installed_version

LIBRARIES = ("torch", "transformers", "trl", "peft", "accelerate", "vllm", "bitsandbytes", "unsloth", "wandb")


def describe_machine() -> dict[str, str]:
    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    versions = {name: installed_version(name) for name in ("manymodes", *LIBRARIES)}
    sampler = "built-in" if not gpus else "vLLM" if versions["vllm"] else "vLLM, which is not installed"
    return {
        "python": f"{platform.python_version()} at {sys.executable}",
        **{name: version or "not installed" for name, version in versions.items()},
        "cpu": f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / GB:.0f} GB",
        "cuda": str(torch.version.cuda or "not in this build of torch"),
        **{f"gpu {index}": f"{gpu.name}, {gpu.total_memory / GB:.0f} GB" for index, gpu in enumerate(gpus)},
        "training": f"{ModelSource('').dtype} on {ModelSource('').device}".removeprefix("torch."),
        "sampler": sampler,
        "model cache": _with_free_space(Path(constants.HF_HUB_CACHE)),
        "run folders": _with_free_space(Path("runs").resolve()),
        "recipes": str(SHIPPED.resolve()),
    }


def _with_free_space(path: Path) -> str:
    existing = next(each for each in (path, *path.parents) if each.exists())
    return f"{path}, {shutil.disk_usage(existing).free / GB:.0f} GB free"
