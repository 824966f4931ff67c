"""Commands that run a recipe."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manymodes import api
from manymodes.errors import RESUME, InputError, ManymodesError
from manymodes.runtime.signals import Interrupted
from manymodes.runtime.tables import as_plain
from manymodes.store.summary import grpo_notes, pair_name, results_table, shift_verdict

if TYPE_CHECKING:
    from manymodes.config.schema import Recipe, StageName
    from manymodes.pipeline.grid import Grid

log = logging.getLogger("manymodes")

RecipeName = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A YAML file, a run folder, or the name of a shipped recipe.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings to override, such as grpo.steps=100."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Check everything and print the plan, loading no weights.")
]
Gpu = Annotated[
    str | None,
    typer.Option(metavar="CARD", help="With --dry-run, plan memory and time for a card, such as a100-80."),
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
    def command(
        name: RecipeName, overrides: Overrides = None, dry_run: DryRun = False, gpu: Gpu = None
    ) -> None:
        from manymodes.config.loading import load_recipe

        try:
            _run(load_recipe(name, overrides or ()), only, dry_run, gpu)
        except Interrupted as stop:
            log.warning("Stopped. %s.", RESUME)
            raise typer.Exit(stop.exit_code) from None

    return command


def _run(recipe: "Recipe", only: "StageName | None", dry_run: bool, gpu: str | None) -> None:
    from manymodes.runtime.distributed import is_main

    if not is_main():
        log.setLevel(logging.ERROR)
    failures: dict[str, list[str]] = defaultdict(list)
    if recipe.grid and gpu:
        raise InputError("--gpu plans one run, and this recipe is a grid; add grid=null to plan one cell")
    if recipe.grid and not only:
        grid = api.run_grid(recipe, dry_run=dry_run)
        lines = _grid_plan(grid) if dry_run else _grid_results(grid)
        for name, cause in grid.failures.items():
            failures[cause].append(name)
    else:
        show_plan = typer.echo if dry_run and is_main() else log.info
        summary = api.run(recipe, stage=only, dry_run=dry_run, gpu=gpu, show_plan=show_plan)
        lines = [] if dry_run else _results(summary)
    for line in lines if is_main() else ():
        typer.echo(line)
    if failures:
        causes = "".join(f"\n  {', '.join(names)}: {cause}" for cause, names in failures.items())
        raise ManymodesError(f"{len(grid.failures)} of {len(grid.cells)} cells failed:{causes}")


def _results(summary: Any) -> Iterable[str]:
    yield from [results_table(summary)] if summary["eval"] else grpo_notes(summary)
    for before, after in pairwise(summary.get("styles", ())):
        verdict = shift_verdict(summary["style_shifts"][pair_name(before, after)])
        yield f"Styles from {before} to {after}: {verdict}."


def _grid_plan(grid: "Grid") -> Iterable[str]:
    for cell in grid.viable:
        states = (f"{name} {text.partition(': ')[0]}" for name, text in grid.plans.get(cell.name, {}).items())
        yield f"{cell.name}: {'; '.join(states) or ', '.join(cell.recipe.stages)}"


def _grid_results(grid: "Grid") -> Iterable[str]:
    if grid.finished:
        yield grid.table_file.read_text(encoding="utf-8").rstrip()
    for name, folders in grid.finished_by_data.items():
        with suppress(InputError):  # grid.settings may give cells different problems.
            comparison = api.compare(*folders, show_settings=False)
            yield f"\n{name}\n{as_plain(comparison.table)}\n\n{comparison.note}"
