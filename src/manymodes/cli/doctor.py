"""The command that shows this machine as a run would find it."""

import platform
import shutil
import sys
from importlib import metadata
from pathlib import Path

import typer
from packaging.requirements import Requirement

from manymodes.errors import ManymodesError

LIBRARIES = ("torch", "transformers", "trl", "peft", "accelerate", "vllm", "bitsandbytes", "unsloth", "wandb")


def doctor() -> None:
    """Show the devices, versions and paths that a run would use."""
    import psutil
    import torch
    from huggingface_hub import constants

    from manymodes.config.loading import SHIPPED
    from manymodes.models.source import ModelSource

    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    versions = {each.name.lower(): each.version for each in reversed(list(metadata.distributions()))}
    sampler = "built-in" if not gpus else "vLLM" if "vllm" in versions else "vLLM, which is not installed"
    lines = {
        "python": f"{platform.python_version()} at {sys.executable}",
        **{name: versions.get(name, "not installed") for name in ("manymodes", *LIBRARIES)},
        "cpu": f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB",
        "cuda": str(torch.version.cuda or "not in this build of torch"),
        **{
            f"gpu {index}": f"{gpu.name}, {gpu.total_memory / 2**30:.0f} GB" for index, gpu in enumerate(gpus)
        },
        "training": f"{ModelSource('').dtype} on {ModelSource('').device}".removeprefix("torch."),
        "sampler": sampler,
        "model cache": _with_free_space(Path(constants.HF_HUB_CACHE)),
        "run folders": _with_free_space(Path("runs").resolve()),
        "recipes": str(SHIPPED.resolve()),
    }
    for name, text in lines.items():
        typer.echo(f"{name:<14}{text}")
    # Installing another package can move these, and pip then only warns.
    unsupported = [
        f"{wanted.name} {found} is installed, but manymodes needs {wanted.specifier}"
        for wanted in map(Requirement, metadata.requires("manymodes") or ())
        if (found := versions.get(wanted.name)) and not wanted.specifier.contains(found, prereleases=True)
    ]
    if unsupported:
        raise ManymodesError("; ".join(unsupported))


def _with_free_space(path: Path) -> str:
    existing = next(each for each in (path, *path.parents) if each.exists())
    return f"{path}, {shutil.disk_usage(existing).free / 2**30:.0f} GB free"
