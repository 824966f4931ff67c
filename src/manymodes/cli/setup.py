"""Commands for getting started."""

import json
import logging
import platform
import shutil
import sys
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer
from packaging.requirements import Requirement

from manymodes import api
from manymodes.cli.files import AnswerBase, AnswerKind
from manymodes.errors import InputError, ManymodesError

log = logging.getLogger("manymodes")

LIBRARIES = ("torch", "transformers", "trl", "peft", "accelerate", "vllm", "bitsandbytes", "unsloth", "wandb")
LAUNCH_LINES = 3
NEW_RECIPE = """\
extends: cr_grpo  # `manymodes recipes cr_grpo` prints the settings that this brings.
model: {model}

data:
  train: {source}  # A fifth is held out for testing, unless `test` names another file.
"""


def recipes(
    name: Annotated[str | None, typer.Argument(help="Print this one, to save as a copy.")] = None,
) -> None:
    """List the shipped recipes, or print one."""
    from manymodes.config.loading import SHIPPED

    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(SHIPPED.glob("*.yaml"))}
    if name and name not in texts:
        raise InputError(f"{name}: the shipped recipes are {', '.join(texts)}")
    if name:
        typer.echo(texts[name], nl=False)
        return
    for each, text in texts.items():
        comment = " ".join(line.removeprefix("# ") for line in text.splitlines()[LAUNCH_LINES:][:2])
        typer.echo(f"{each:<14}{comment.partition('. ')[0]}.")


def init(
    source: Annotated[str, typer.Argument(help="Your questions: a file, or any other source.")],
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("recipe.yaml"),
    model: str = "Qwen/Qwen2.5-7B-Instruct",
    kind: AnswerKind = None,
    answer_base: AnswerBase = None,
) -> None:
    """Check a file of questions, and write a recipe for it."""
    from manymodes.data.problems import as_read

    if output.exists():
        raise InputError(f"{output} exists; name another file with --output")
    problems, given = api.data(source, kind, answer_base), {"kind": kind, "answer_base": answer_base}
    with output.open("x", encoding="utf-8") as file:
        # A JSON string is YAML too, whatever it holds.
        file.write(NEW_RECIPE.format(model=_quoted(model), source=_quoted(source)))
        file.writelines(f"  {name}: {value}\n" for name, value in given.items() if value is not None)
    log.info("%s has %d problems; %s", source, len(problems), as_read(problems))
    for part in ("question", "choices", "answer"):
        if text := getattr(problems[0], part):
            log.info("  The first one's %s: %.300r", part, text)
    log.info("Next: manymodes run %s --dry-run", output)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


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
