"""Commands that run a recipe."""

import logging
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manymodes.errors import InputError, ManymodesError
from manymodes.results_table import results_table, shift_verdict
from manymodes.storage import write_text

if TYPE_CHECKING:
    from manymodes.config.schema import Recipe, StageName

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


def recipe_command(only: "StageName | None") -> Callable[..., None]:
    def command(name: RecipeName, overrides: Overrides = None, dry_run: DryRun = False) -> None:
        from manymodes.config.loading import load_recipe

        recipe = load_recipe(name, overrides or ())
        if recipe.grid and only:
            raise InputError(f"{name} is a grid; use `manymodes run`, or give {only} one cell's recipe.yaml")

        from manymodes.processes import is_main

        if not is_main():
            log.setLevel(logging.ERROR)
        if recipe.grid:
            _run_grid(recipe, dry_run)
        else:
            _run(recipe, only, dry_run)

    return command


def _run(recipe: "Recipe", only: "StageName | None", dry_run: bool) -> None:
    from manymodes.pipeline.description import describe
    from manymodes.pipeline.plan import Plan
    from manymodes.pipeline.run import Run
    from manymodes.processes import is_main

    plan, folder = Plan(recipe), Path(recipe.output)
    if is_main():
        typer.echo(describe(plan), err=not dry_run)
    plan.check_memory(only)
    if dry_run:
        return
    summary = Run(plan, only).execute()
    log.info("Results are in %s", folder / "summary.json")
    if is_main() and summary["eval"]:
        typer.echo(results_table(summary))
        for before, after in pairwise(summary.get("styles", ())):
            verdict = shift_verdict(summary["style_shifts"][f"{after}_vs_{before}"])
            typer.echo(f"Styles from {before} to {after}: {verdict}.")
        _report([folder], folder)


def _run_grid(recipe: "Recipe", dry_run: bool) -> None:
    from manymodes.pipeline.grid import Grid
    from manymodes.processes import is_main
    from manymodes.report.grid_table import grid_table

    grid = Grid(recipe)
    if not dry_run and grid.finished:
        grid.execute()
    if is_main() and dry_run:
        typer.echo("\n".join(f"{cell.name}: {', '.join(cell.recipe.stages)}" for cell in grid.finished))
    elif is_main() and grid.finished:
        table = grid_table(grid.cells, grid.failures)
        write_text(grid.folder.path / "table.md", table + "\n")
        typer.echo(table)
        for data in dict.fromkeys(cell.data for cell in grid.finished):
            runs = [Path(cell.recipe.output) for cell in grid.finished if cell.data == data]
            _report(runs, grid.folder.path / data)
    if grid.failures:
        causes = "".join(f"\n  {name}: {cause}" for name, cause in grid.failures.items())
        raise ManymodesError(f"{len(grid.failures)} of {len(grid.cells)} cells failed:{causes}")


def _report(runs: list[Path], folder: Path) -> None:
    from manymodes.report.document import write_report
    from manymodes.report.runs import open_runs

    write_report(open_runs(runs), folder / "report.html")
    log.info("The report is %s", folder / "report.html")
