"""Commands for getting started."""

import json
import logging
import platform
import sys
from importlib import metadata
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer
from packaging.requirements import Requirement

from manymodes.cli.files import AnswerBase, AnswerKind, Columns, Encoding, columns_by_role
from manymodes.errors import InputError, ManymodesError

log = logging.getLogger("manymodes")

LIBRARIES = ("torch", "transformers", "trl", "peft", "accelerate", "vllm", "bitsandbytes", "unsloth", "wandb")
LAUNCH_LINES = 3
NEW_RECIPE = """\
extends: recommended  # `manymodes recipes recommended` prints the settings that this brings.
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
    output: Annotated[Path, typer.Option("--output", "-o", help="The recipe to write.")] = Path(
        "recipe.yaml"
    ),
    model: Annotated[str, typer.Option(help="The model to train.")] = "Qwen/Qwen2.5-7B-Instruct",
    kind: AnswerKind = None,
    answer_base: AnswerBase = None,
    column: Columns = None,
    encoding: Encoding = None,
) -> None:
    """Check a file of questions, propose roles for its columns, and write a recipe for it."""
    from manymodes.cli.proposal import propose_columns
    from manymodes.config.loading import load_recipe
    from manymodes.data.problems import as_read
    from manymodes.strategies import choose_strategy

    if output.exists():
        raise InputError(f"{output} exists; name another file with --output")
    options = {"kind": kind, "answer_base": answer_base, "encoding": encoding}
    given = {name: value for name, value in options.items() if value is not None}
    problems, columns = propose_columns(source, given | {"columns": columns_by_role(column)})
    roles = [f"{role}: {_as_yaml(names[0] if len(names) == 1 else names)}" for role, names in columns.items()]
    with output.open("x", encoding="utf-8") as file:
        file.write(NEW_RECIPE.format(model=_as_yaml(model), source=_as_yaml(source)))
        file.writelines(f"  {name}: {_as_yaml(value)}\n" for name, value in given.items())
        file.write("\n    ".join(["  columns:", *roles]) + "\n" if roles else "")
    log.info("%s has %d problems; %s", source, len(problems), as_read(problems))
    if roles:
        log.info("Check these columns, and correct any in %s:\n  %s", output, "\n  ".join(roles))
    prompt = choose_strategy(load_recipe(output)).messages(problems[0])[-1]["content"]
    log.info("The first prompt:\n%s\nIts gold answer: %s", indent(prompt, "  "), problems[0].answer)
    log.info("Next: manymodes run %s --dry-run", output)


def _as_yaml(value: object) -> str:
    """JSON is YAML too, whatever it holds."""
    return json.dumps(value, ensure_ascii=False)


def doctor() -> None:
    """Show the devices, versions and paths that a run would use, and name what would stop it."""
    import psutil
    import torch
    from huggingface_hub import constants

    from manymodes.config.loading import SHIPPED
    from manymodes.config.schema import LoraConfig
    from manymodes.engine.samplers import require_vllm, why_builtin
    from manymodes.models.source import ModelSource
    from manymodes.runtime import machine

    def with_free_space(path: Path) -> str:
        return f"{path}, {machine.free_bytes(path) / machine.GB:.0f} GB free"

    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    versions = {each.name.lower(): each.version for each in reversed(list(metadata.distributions()))}
    source = ModelSource("")
    reason = why_builtin("auto", source, LoraConfig().r, source.device.type == "cuda", source.dtype)
    lines = {
        "python": f"{platform.python_version()} at {sys.executable}",
        **{name: versions.get(name, "not installed") for name in ("manymodes", *LIBRARIES)},
        "cpu": f"{psutil.cpu_count()} cores, {machine.host_bytes() / machine.GB:.0f} GB",
        "driver": machine.driver_version() or "no NVIDIA GPU found",
        "compiler": machine.compiler() or "none found",
        "cuda": str(torch.version.cuda or "not in this build of torch"),
        **{
            f"gpu {index}": f"{gpu.name}, {gpu.total_memory / machine.GB:.0f} GB"
            for index, gpu in enumerate(gpus)
        },
        "training": f"{source.dtype} on {source.device}".removeprefix("torch."),
        "sampler": f"builtin, because {reason}" if reason else "vllm, where it fits beside the trainer",
        "model cache": with_free_space(Path(constants.HF_HUB_CACHE)),
        "run folders": with_free_space(Path("runs").resolve()),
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
    if faults := list(filter(None, [machine.gpu_fault(), *unsupported])):
        raise ManymodesError("; ".join(faults))
    if not reason:
        require_vllm()
