"""The report: one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from manymodes.errors import InputError
from manymodes.records import Step
from manymodes.report import figures
from manymodes.report.comparison import Comparison
from manymodes.report.gains import gain_against_cost, implicitness_maps
from manymodes.report.runs import ReportedRun
from manymodes.report.tables import FILTERED, breakdown_tables, experience_tables, style_tables
from manymodes.runtime.files import write_bytes
from manymodes.runtime.tables import Table
from manymodes.store.answers import read_steps
from manymodes.store.summary import results_note, results_rows
from manymodes.strategies import posed

PAGE = Path(__file__).with_name("page")
MOST_PROBLEMS = 6000
"""In the answer browser, over all the runs of a report."""


def write_report(
    runs: Sequence[ReportedRun], file: Path, figure_folder: Path | None = None, figure_format: str = "png"
) -> None:
    def embed(name: str, figure: Figure | None) -> str | None:
        if figure is None:
            return None
        if figure_folder:
            figure_folder.mkdir(parents=True, exist_ok=True)
            path = figure_folder / f"{name.replace('/', '-')}.{figure_format}"
            write_bytes(path, figures.render(figure, figure_format))
        return _base64(figures.render(figure, "svg"))

    script = (PAGE / "answer_browser.js").read_text()
    with matplotlib.rc_context(figures.LOOK):
        content = {
            "accuracy": embed("accuracy", figures.accuracy(runs)),
            "gains": embed("gains", gain_against_cost(runs)),
            "implicitness": embed("implicitness", implicitness_maps(runs)),
            "breakdowns": list(breakdown_tables(runs)),
            "experiences": [
                {
                    "run": run,
                    "figure": embed(f"{run.name}-types", figures.types(run))
                    if tables[0].title == FILTERED
                    else None,
                    "tables": tables,
                }
                for run, tables in _distinct_experiences(runs)
            ],
            "curves": embed("curves", figures.curves(runs)),
            "runs": [
                {
                    "run": run,
                    "results": Table("", results_rows(run.summary), results_note(run.summary)),
                    "other_sets": list(_other_sets(run)),
                    "bars": embed(f"{run.name}-styles", figures.style_bars(run)),
                    "drift": embed(f"{run.name}-drift", figures.drift(run)),
                    "transitions": embed(f"{run.name}-transitions", figures.transitions(run)),
                    "tables": list(style_tables(run)),
                }
                for run in runs
            ],
        }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template("report.html").render(
        **content,
        comparison=_comparison(runs),
        answers=[_browsed_answers(run, max(1, MOST_PROBLEMS // len(runs))) for run in runs],
        colours=figures.STYLE_COLOURS,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(file, page.encode(errors="replace"))


def _other_sets(run: ReportedRun) -> Iterator[Table]:
    for name, scores in run.summary.get("other_sets", {}).items():
        if scores["eval"]:
            yield Table(f"On {name}", results_rows(run.summary | scores), results_note(run.summary | scores))


def _distinct_experiences(runs: Sequence[ReportedRun]) -> list[tuple[ReportedRun, list[Table]]]:
    """Runs of a grid share their collection and their meta-thinker, which are shown once."""
    seen: list[Table] = []
    found = []
    for run in sorted(runs, key=lambda run: "meta" not in run.summary):
        if fresh := [table for table in experience_tables(run) if table not in seen]:
            seen += fresh
            found.append((run, fresh))
    return found


def _comparison(runs: Sequence[ReportedRun]) -> Table | None:
    if len(runs) == 1:
        return None
    try:
        comparison = Comparison(runs)
    except InputError as refusal:
        return Table("No paired tests", [], f"{refusal}.")
    return Table("Side by side", comparison.table, comparison.note)


def _browsed_answers(run: ReportedRun, most_problems: int) -> dict[str, Any]:
    """What the browser of test answers shows, as JSON values.

    Test problems are stored in random order, so the first ones are a fair sample.
    """
    problems: dict[str, dict[str, Any]] = {
        each.id: {"id": each.id, "question": posed(each), "gold": each.answer, "answers": []}
        for each in run.problems[:most_problems]
    }
    for model, answers in run.answers.items():
        steps = read_steps(run.steps_file(model)) if model in run.summary.get("styles", {}) else {}
        for each in answers[:most_problems]:
            pieces = list(_pieces(each.text, steps.get(each.problem_id, ())))
            problems[each.problem_id]["answers"].append(
                {"outcome": each.outcome, "answer": each.answer, "pieces": pieces}
            )
    models = list(map(run.label, run.models))
    return {
        "name": run.name,
        "models": models,
        "total": len(run.problems),
        "problems": list(problems.values()),
    }


def _pieces(text: str, steps: Sequence[Step]) -> Iterator[tuple[str, Sequence[str]]]:
    """The whole text, cut where its styles change."""
    shown = 0
    for start, end, styles in steps:
        if styles:
            yield text[shown:start], ()
            yield text[start:end], styles
            shown = end
    yield text[shown:], ()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
