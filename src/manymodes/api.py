"""What the commands do, as functions. Heavy imports wait until one is called."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from manymodes.errors import InputError, explained
from manymodes.records import Grade, Kind, Problem, Step
from manymodes.runtime.signals import interruptible

if TYPE_CHECKING:
    from manymodes.config.schema import Recipe, StageName
    from manymodes.data.in_memory import Table
    from manymodes.pipeline.grid import Grid
    from manymodes.pipeline.trained import TrainedModel
    from manymodes.report.comparison import Comparison
    from manymodes.store.run_folder import RunFolder

__all__ = [
    "ask",
    "compare",
    "data",
    "gguf",
    "grade",
    "load",
    "load_classifier",
    "probe",
    "report",
    "run",
    "run_grid",
    "styles",
    "upload",
]

PROBED_PROBLEMS = 32

FigureFormat = Literal["png", "svg"]
type AnyRecipe = str | Path | Mapping[str, Any] | Recipe

log = logging.getLogger("manymodes")

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@explained()
@interruptible()
def run(
    recipe: AnyRecipe,
    *overrides: str,
    train: "Table | None" = None,
    test: "Table | None" = None,
    reward: Callable[..., Any] | None = None,
    stage: "StageName | None" = None,
    dry_run: bool = False,
    gpu: str | None = None,
    show_plan: Callable[[str], object] = log.info,
) -> Mapping[str, Any]:
    """Run a recipe, or one stage of it, and return the summary. A dry run gives `{"plan": text}`."""
    from manymodes.config.schema import STAGES

    _check_option("stage", stage, (None, *STAGES))
    if gpu and not dry_run:
        raise InputError("--gpu only plans for a card; add --dry-run")
    recipe = _single(_loaded(recipe, overrides), train, test, reward)

    from manymodes.pipeline.cards import card_named
    from manymodes.pipeline.description import describe
    from manymodes.pipeline.other_sets import plan_for, score
    from manymodes.pipeline.runner import execute
    from manymodes.runtime.distributed import is_main
    from manymodes.store.run_folder import SUMMARY_FILE

    plan = plan_for(recipe, stage)
    if gpu:
        plan.fit(card_named(gpu))
    show_plan(described := describe(plan))
    plan.footprint.check(plan.context.recipe)
    if dry_run:
        for planned in plan.work.values():
            planned.rehearse(plan.context)
        return {"plan": described}
    summary = score(plan, plan.parent) if plan.parent else execute(plan)
    log.info("Results are in %s", plan.folder.path / SUMMARY_FILE)
    for each in (plan.parent, plan) if is_main() else ():
        if each and any(name.startswith("eval/") for name in each.context.finished):
            log.info("The report is %s", report(each.folder.path))
    return summary


@explained()
def probe(
    recipe: AnyRecipe,
    *overrides: str,
    train: "Table | None" = None,
    test: "Table | None" = None,
    problems: int = PROBED_PROBLEMS,
) -> dict[str, Any]:
    """Sample a few problems, and return what they say of the recipe: figures, `advice` and `overrides`."""
    if problems < 2:
        raise InputError(f"problems is at least 2, not {problems}")
    recipe = _single(_loaded(recipe, overrides), train, test)

    from manymodes.pipeline.plan import Plan
    from manymodes.probe import findings

    return findings.probe(Plan(recipe), problems)


@explained()
@interruptible()
def run_grid(recipe: AnyRecipe, *overrides: str, dry_run: bool = False) -> "Grid":
    """Run every cell. The result has the `finished` cells, and the causes of the `failures` by cell name."""
    recipe = _loaded(recipe, overrides)
    if not recipe.grid:
        raise InputError("this recipe has no grid")

    from manymodes.pipeline.grid import Grid
    from manymodes.report.grid_table import grid_table
    from manymodes.runtime.files import write_text
    from manymodes.store.run_folder import REPORT_FILE

    def write_table() -> None:
        write_text(grid.table_file, grid_table(grid.cells, grid.finished, grid.failures) + "\n")

    def write_reports() -> None:
        for name, folders in grid.finished_by_data.items():
            log.info("The report is %s", report(*folders, output=grid.path / name / REPORT_FILE))

    grid = Grid(recipe)
    if grid.viable and not dry_run:
        grid.execute(write_table, write_reports)
    return grid


@explained()
def report(
    *runs: str | Path,
    output: str | Path | None = None,
    figures: str | Path | None = None,
    figure_format: FigureFormat = "png",
) -> Path:
    """Write the HTML report, by default in the one folder given or else here, and return its path."""
    from manymodes.report.document import write_report
    from manymodes.report.runs import open_runs
    from manymodes.store.run_folder import REPORT_FILE

    _check_option("figure_format", figure_format, get_args(FigureFormat))
    output = Path(output) if output else Path(runs[0] if len(runs) == 1 else "", REPORT_FILE)
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the report's name must end in .html")
    write_report(open_runs(list(map(Path, runs))), output, Path(figures) if figures else None, figure_format)
    return output


def compare(*runs: str | Path, stage: str | None = None, show_settings: bool = True) -> "Comparison":
    """The result's `rows` are dictionaries of unrounded figures."""
    from manymodes.report.comparison import Comparison
    from manymodes.report.runs import open_runs

    return Comparison(open_runs(list(map(Path, runs))), stage and stage.removeprefix("sft+"), show_settings)


@explained()
def ask(
    run: str | Path,
    question: str,
    choices: Sequence[str] = (),
    kind: Kind | None = None,
    remote: bool = False,
) -> dict[str, Any]:
    """The answer, its text, its steps with their styles, and TypedThinker's scores and examples."""
    from manymodes.data.questions import asked_problem

    asked_problem(question, choices, kind or "text")  # A mistake shows before torch is imported.
    folder = _with_results(run)

    from manymodes.pipeline.trained import TrainedModel

    with TrainedModel(folder, remote, may_use_vllm=False) as model:  # It starts too slowly for one reply.
        return model.ask(question, choices, kind)


@explained()
def load(run: str | Path, remote: bool = False) -> "TrainedModel":
    """A run's last model, which keeps its weights between calls to `ask` and `predict`."""
    folder = _with_results(run)

    from manymodes.pipeline.trained import TrainedModel

    return TrainedModel(folder, remote)


@explained()
@interruptible()  # So that SIGTERM ends the server too.
def gguf(run: str | Path, quantize: str | None = None) -> Path:
    """Convert a run's merged export with Ollama, and return the file. `quantize` is such as `q4_K_M`."""
    from manymodes.export.gguf import write_gguf

    return write_gguf(_export_of(run), quantize)


@explained()
def upload(run: str | Path, repository: str, public: bool = False) -> str:
    """Send a run's export to the Hugging Face hub, and return its address."""
    from manymodes.export import upload as uploading

    _check_option("public", public, (False, True))
    return uploading.upload(_export_of(run), repository, public)


def styles(
    texts: Sequence[str],
    classifier: str | Path | None = None,
    judge: dict[str, Any] | None = None,
    questions: Sequence[str] | None = None,
) -> list[list[Step]]:
    """Each text's steps, as their start, end and styles. `judge` has the settings of `styles.judge`."""
    return load_classifier(classifier, judge)(texts, questions)


def load_classifier(
    classifier: str | Path | None = None, judge: dict[str, Any] | None = None
) -> Callable[..., list[list[Step]]]:
    """`styles` as a function of `texts` and `questions`, which keeps its weights between calls."""
    from manymodes.config.loading import validated
    from manymodes.config.schema import StylesConfig
    from manymodes.styles.labeller import Labeller
    from manymodes.styles.steps import label_texts

    config = validated(StylesConfig, {"classifier": classifier and str(classifier), "judge": judge}, "styles")
    labeller = Labeller(config)

    def label(texts: Sequence[str], questions: Sequence[str] | None = None) -> list[list[Step]]:
        texts, asked = _texts("texts", texts), None if questions is None else _texts("questions", questions)
        if asked is not None and len(asked) != len(texts):
            raise InputError(f"there are {len(texts)} texts but {len(asked)} questions")
        return label_texts(texts, labeller, asked)

    return label


def data(
    source: str | Path,
    kind: Kind | None = None,
    answer_base: Any = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    encoding: str | None = None,
) -> list[Problem]:
    """`columns` maps a role to its column or columns, as `data.columns` does."""
    from manymodes.data import load_problems

    _check_option("kind", kind, (None, *get_args(Kind)))
    _check_option("answer_base", answer_base, (None, 0, 1))
    given = {"kind": kind, "answer_base": answer_base, "columns": columns, "encoding": encoding}
    return load_problems(str(source), **{name: value for name, value in given.items() if value is not None})


def grade(completion: str, gold: str | float, kind: Kind, choices: Sequence[str] | None = None) -> Grade:
    from manymodes.evaluation.completions import grade_row

    try:
        return grade_row({"completion": completion, "gold": gold, "kind": kind, "choices": choices})
    except ValueError as error:
        raise InputError(str(error)) from error


def _with_results(run: str | Path) -> "RunFolder":
    from manymodes.store.run_folder import SUMMARY_FILE, RunFolder

    if not Path(run, SUMMARY_FILE).is_file():
        raise InputError(f"{run}: not a run folder with results")
    return RunFolder(run)


def _export_of(run: str | Path) -> Path:
    from manymodes.store.stage_folder import export_name

    folder = _with_results(run)
    return folder.finished(export_name(folder.recipe.export.merge), folder.recipe).path


def _texts(name: str, values: Sequence[object]) -> list[str]:
    if isinstance(values, str):
        raise InputError(f"{name} takes a list, not one text")
    return list(map(str, values))


def _check_option(name: str, value: object, allowed: Sequence[object]) -> None:
    if value not in allowed:
        raise InputError(f"{name} is one of {', '.join(map(repr, allowed))}, not {value!r}")


def _single(
    recipe: "Recipe", train: "Table | None", test: "Table | None", reward: Callable[..., Any] | None = None
) -> "Recipe":
    """One run's recipe, in which these objects have names."""
    from manymodes.data.in_memory import stored_table
    from manymodes.rewards.loading import reward_name
    from manymodes.store.run_folder import RunFolder

    if recipe.grid:
        raise InputError("this recipe is a grid: run it whole, or give the stage one cell's recipe.yaml")
    rewards = {} if reward is None else {"function": reward_name(reward), "terms": {}}
    data: dict[str, Any] = {} if test is None else {"test_size": None}
    for name, table in (("train", train), ("test", test)):
        if table is not None:
            data[name] = stored_table(table, name, RunFolder(recipe.output))
    sections = {
        "data": recipe.data.model_copy(update=data),
        "reward": recipe.reward.model_copy(update=rewards),
    }
    return recipe.model_copy(update=sections)


def _loaded(recipe: AnyRecipe, overrides: Sequence[str]) -> "Recipe":
    from manymodes.config.loading import load_recipe, recipe_of

    if isinstance(recipe, Mapping):
        return recipe_of(recipe, overrides)
    if isinstance(recipe, str | Path):
        return load_recipe(recipe, list(map(str, overrides)))
    if overrides:
        raise InputError("overrides apply to a recipe that is given by name")
    return recipe
