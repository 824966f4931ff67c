"""What the commands do, as functions. Heavy imports wait until one is called."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from manymodes.errors import InputError
from manymodes.failures import explained
from manymodes.interruption import interruptible
from manymodes.records import OPTION_LETTERS, Grade, Kind, Problem, Step

if TYPE_CHECKING:
    from manymodes.config.schema import Recipe, StageName
    from manymodes.pipeline.grid import Grid
    from manymodes.report.comparison import Comparison

__all__ = ["ask", "compare", "data", "grade", "report", "run", "run_grid", "styles"]

FigureFormat = Literal["png", "svg"]

log = logging.getLogger("manymodes")

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@contextmanager
def _long_job() -> Iterator[None]:
    from manymodes.versions import check_versions

    check_versions()
    with explained(), interruptible():
        yield


@_long_job()
def run(
    recipe: "str | Path | Recipe",
    *overrides: str,
    stage: "StageName | None" = None,
    dry_run: bool = False,
    show_plan: Callable[[str], object] = log.info,
) -> dict[str, Any]:
    """Run a recipe, or one stage of it, and return the summary. A dry run gives `{"plan": text}`."""
    from manymodes.config.schema import STAGES

    _check_option("stage", stage, (None, *STAGES))
    recipe = _loaded(recipe, overrides)
    if recipe.grid:
        raise InputError("this recipe is a grid: run it whole, or give the stage one cell's recipe.yaml")

    from manymodes.pipeline.description import describe
    from manymodes.pipeline.plan import Plan
    from manymodes.pipeline.run import Run
    from manymodes.processes import is_main
    from manymodes.run_folder import SUMMARY_FILE

    plan = Plan(recipe)
    show_plan(described := describe(plan))
    plan.check_memory(stage)
    if dry_run:
        return {"plan": described}
    summary = Run(plan, stage).execute()
    log.info("Results are in %s", Path(recipe.output, SUMMARY_FILE))
    if is_main() and summary["eval"]:
        log.info("The report is %s", report(recipe.output))
    return summary


@_long_job()
def run_grid(recipe: "str | Path | Recipe", *overrides: str, dry_run: bool = False) -> "Grid":
    """Run every cell. The result has the `finished` cells, and the causes of the `failures` by cell name."""
    recipe = _loaded(recipe, overrides)
    if not recipe.grid:
        raise InputError("this recipe has no grid")

    from manymodes.pipeline.grid import Grid
    from manymodes.processes import is_main
    from manymodes.report.grid_table import grid_table
    from manymodes.storage import write_text

    def write_table() -> None:
        write_text(grid.table_file, grid_table(grid.cells, grid.finished, grid.failures) + "\n")

    grid = Grid(recipe)
    if grid.viable and not dry_run:
        grid.execute(after_cell=write_table)
    for name, folders in grid.finished_by_data.items() if is_main() else ():
        log.info("The report is %s", report(*folders, output=grid.folder.path / name / "report.html"))
    return grid


def report(
    *runs: str | Path,
    output: str | Path | None = None,
    figures: str | Path | None = None,
    figure_format: FigureFormat = "png",
) -> Path:
    """Write the HTML report, by default in the one folder given or else here, and return its path."""
    from manymodes.report.document import write_report
    from manymodes.stored_run import open_runs

    _check_option("figure_format", figure_format, get_args(FigureFormat))
    output = Path(output) if output else Path(runs[0] if len(runs) == 1 else "", "report.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the report's name must end in .html")
    write_report(open_runs(list(map(Path, runs))), output, Path(figures) if figures else None, figure_format)
    return output


def compare(*runs: str | Path, stage: str | None = None, show_settings: bool = True) -> "Comparison":
    """The result's `rows` are dictionaries of unrounded figures."""
    from manymodes.report.comparison import Comparison
    from manymodes.stored_run import open_runs

    return Comparison(open_runs(list(map(Path, runs))), stage and stage.removeprefix("sft+"), show_settings)


def ask(
    run: str | Path,
    question: str,
    choices: Sequence[str] = (),
    kind: Kind | None = None,
    remote: bool = False,
) -> dict[str, Any]:
    """The answer, its text, its steps with their styles, and TypedThinker's scores and examples."""
    from manymodes.stored_run import StoredRun

    _check_option("kind", kind, (None, *get_args(Kind)))
    choices = _texts("choices", choices)
    if not question.strip() or (
        (choices or kind == "choice") and not 2 <= len(choices) <= len(OPTION_LETTERS)
    ):
        raise InputError(
            f"give a question, and for a choice 2 to {len(OPTION_LETTERS)} options, each by itself"
        )
    stored = StoredRun(Path(run), str(run))

    from manymodes.pipeline import ask as asking

    reply = asking.ask(stored, question, choices, kind, remote)
    text = reply.trajectory.text
    [steps] = styles([text], stored.recipe.styles.classifier) if stored.recipe.styles.track else [[]]
    return {
        "answer": reply.trajectory.answer,
        "finished": reply.trajectory.finished,
        "text": text,
        "steps": [{"text": text[start:end], "styles": found} for start, end, found in steps],
        "type": reply.trajectory.strategy,
        "type_scores": reply.scores,
        "examples": {
            task.strategy.name: [e._asdict() for e in task.strategy.examples] for task in reply.tasks
        },
    }


def styles(
    texts: Sequence[str], classifier: str | Path | None = None, judge: dict[str, Any] | None = None
) -> list[list[Step]]:
    """Each text's steps, as their start, end and styles. `judge` has the settings of `styles.judge`."""
    from manymodes.config.loading import validated
    from manymodes.config.schema import StylesConfig
    from manymodes.styles.choice import ChosenClassifier
    from manymodes.styles.steps import label_texts

    config = validated(StylesConfig, {"classifier": classifier and str(classifier), "judge": judge}, "styles")
    return label_texts(_texts("texts", texts), ChosenClassifier(config))


def data(source: str | Path, kind: Kind | None = None, answer_base: Any = None) -> list[Problem]:
    from manymodes.data import load_problems

    _check_option("kind", kind, (None, *get_args(Kind)))
    _check_option("answer_base", answer_base, (None, 0, 1))
    return load_problems(str(source), kind=kind, answer_base=answer_base)


def grade(completion: str, gold: str | float, kind: Kind, choices: Sequence[str] | None = None) -> Grade:
    from manymodes.rewards.files import grade_row

    try:
        return grade_row({"completion": completion, "gold": gold, "kind": kind, "choices": choices})
    except ValueError as error:
        raise InputError(str(error)) from error


def _texts(name: str, values: Sequence[object]) -> list[str]:
    if isinstance(values, str):
        raise InputError(f"{name} takes a list, not one text")
    return list(map(str, values))


def _check_option(name: str, value: object, allowed: Sequence[object]) -> None:
    if value not in allowed:
        raise InputError(f"{name} is one of {', '.join(map(repr, allowed))}, not {value!r}")


def _loaded(recipe: "str | Path | Recipe", overrides: Sequence[str]) -> "Recipe":
    from manymodes.config.loading import load_recipe

    if isinstance(recipe, str | Path):
        return load_recipe(recipe, list(map(str, overrides)))
    if overrides:
        raise InputError("overrides apply to a recipe that is given by name")
    return recipe
