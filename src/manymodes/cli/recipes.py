"""Commands that run a recipe."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manymodes.errors import InputError, ManymodesError
from manymodes.results_table import results_table, shift_verdict
from manymodes.storage import write_text
from manymodes.tables import as_plain

if TYPE_CHECKING:
    from manymodes.config.schema import Recipe, StageName
    from manymodes.stored_run import StoredRun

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
    from manymodes.stored_run import open_runs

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
        _report(open_runs([folder]), folder)


def _run_grid(recipe: "Recipe", dry_run: bool) -> None:
    from manymodes.pipeline.grid import Grid
    from manymodes.processes import is_main
    from manymodes.report.comparison import Comparison
    from manymodes.report.grid_table import grid_table
    from manymodes.stored_run import open_runs

    grid = Grid(recipe)

    def write_table() -> None:
        write_text(grid.folder.path / "table.md", grid_table(grid.cells, grid.finished, grid.failures) + "\n")

    if dry_run and is_main():
        typer.echo("\n".join(f"{cell.name}: {', '.join(cell.recipe.stages)}" for cell in grid.viable))
    if not dry_run and grid.viable:
        grid.execute(after_cell=write_table)
    if grid.finished and is_main():
        typer.echo((grid.folder.path / "table.md").read_text(encoding="utf-8"), nl=False)
        for data in dict.fromkeys(cell.data for cell in grid.finished):
            folders = [Path(cell.recipe.output) for cell in grid.viable if cell.data == data]
            runs = open_runs(folders)
            with suppress(InputError):  # grid.settings may give cells different problems.
                comparison = Comparison(runs, show_settings=False)
                typer.echo(f"\n{data}\n{as_plain(comparison.table)}\n\n{comparison.note}")
            _report(runs, grid.folder.path / data)
    if grid.failures:
        cells = defaultdict(list)
        for name, cause in grid.failures.items():
            cells[cause].append(name)
        causes = "".join(f"\n  {', '.join(names)}: {cause}" for cause, names in cells.items())
        raise ManymodesError(f"{len(grid.failures)} of {len(grid.cells)} cells failed:{causes}")


def _report(runs: "list[StoredRun]", folder: Path) -> None:
    from manymodes.report.document import write_report

    write_report(runs, folder / "report.html")
    log.info("The report is %s", folder / "report.html")
