"""The command line. Data goes to standard output and messages to standard error; heavy imports are lazy."""

import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manymodes.errors import ManymodesError
from manymodes.records import Kind

if TYPE_CHECKING:
    from manymodes.config.schema import StageName

app = typer.Typer(
    help="Train a language model to reason in many modes: collect, SFT, GRPO, evaluate, export.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
log = logging.getLogger("manymodes")

RecipeName = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A YAML file, or the name of a shipped recipe.")
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as grpo.steps=100.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Check everything and print the plan, loading no weights.")
]

COMMANDS: dict["StageName | None", str] = {
    None: "Run every stage of a recipe, picking up where it stopped.",
    "collect": "Collect trajectories for the training problems.",
    "sft": "Train the first adapter on the collected trajectories.",
    "grpo": "Train the second adapter with GRPO.",
    "eval": "Evaluate the base model and each finished stage.",
    "export": "Write the merged model, and check it against the trained policy.",
}


def _recipe_command(only: "StageName | None") -> Callable[..., None]:
    def command(name: RecipeName, overrides: Overrides = None, dry_run: DryRun = False) -> None:
        from manymodes.config.loading import load_recipe

        recipe = load_recipe(name, overrides or ())

        from manymodes.pipeline.description import describe
        from manymodes.pipeline.plan import Plan
        from manymodes.pipeline.run import Run
        from manymodes.processes import is_main
        from manymodes.results_table import results_table

        if not is_main():
            log.setLevel(logging.ERROR)
        plan = Plan(recipe)
        if is_main():
            typer.echo(describe(plan), err=not dry_run)
        plan.check_memory(only)
        if not dry_run:
            summary = Run(plan, only).execute()
            log.info("Results are in %s", Path(recipe.output, "summary.json"))
            if is_main() and summary["eval"]:
                typer.echo(results_table(summary))

    return command


for stage, purpose in COMMANDS.items():
    app.command(stage or "run", help=purpose)(_recipe_command(stage))


@app.command()
def data(
    source: Annotated[str, typer.Argument(help="A file, a benchmark or hub name, or `generated`.")],
    kind: Annotated[Kind | None, typer.Option(help="How answers without options are compared.")] = None,
    answer_base: Annotated[
        int | None, typer.Option(min=0, max=1, help="What numeric answers count from.")
    ] = None,
) -> None:
    """Print problems as JSON Lines."""
    from manymodes.data import load_problems

    for problem in load_problems(source, kind=kind, answer_base=answer_base):  # type: ignore[arg-type]
        _emit(id=problem.id, question=problem.question, choices=problem.choices, answer=problem.answer)


@app.command()
def grade(
    file: Annotated[Path, typer.Argument(help="JSON Lines with completion, gold, kind and choices.")],
) -> None:
    """Grade completions, printing a line for each."""
    from manymodes.rewards import grade_file

    for result in grade_file(file):
        _emit(
            answer=result.answer, correct=result.correct, **({"error": result.error} if result.error else {})
        )


def _emit(**row: Any) -> None:
    sys.stdout.write(json.dumps(row) + "\n")


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(arguments, prog_name="manymodes")
    except ManymodesError as error:
        sys.exit(f"Error: {error}")
