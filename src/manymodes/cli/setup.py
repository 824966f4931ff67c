"""Commands for getting started."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from manymodes import api
from manymodes.cli.files import AnswerBase, AnswerKind
from manymodes.errors import InputError

log = logging.getLogger("manymodes")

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
