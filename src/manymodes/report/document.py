"""The report: one HTML file of bounded size that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from manymodes.report import vega
from manymodes.report.charts import STYLE_COLOURS
from manymodes.report.packing import pack
from manymodes.report.parts import Section, figures_in
from manymodes.report.runs import ReportedRun
from manymodes.report.sections.accuracy import accuracy_section
from manymodes.report.sections.answers import answer_parcel, answers_section
from manymodes.report.sections.recipe import recipe_section
from manymodes.report.sections.rollouts import rollout_parcels, rollouts_section
from manymodes.report.sections.styles import styles_section
from manymodes.report.sections.training import training_section
from manymodes.report.sections.types import types_section
from manymodes.runtime.files import write_bytes

PAGE = Path(__file__).with_name("page")
SCRIPTS = (
    ["charts.js"],
    ["layout.js"],
    ["browsing.js", "answer_browser.js"],
    ["browsing.js", "rollout_browser.js"],
)
"""Inline modules cannot import each other, so each is joined with the files that it builds on."""
LARGEST_FILE = 15_000_000
SPARE_BYTES = 200_000
"""For what packing adds besides the rows, such as the sentences on what was left out."""


def write_report(
    runs: Sequence[ReportedRun], file: Path, figure_folder: Path | None = None, figure_format: str = "png"
) -> None:
    opening = [accuracy_section(runs), types_section(runs), training_section(runs)]
    middle = [styles_section(runs), recipe_section(runs)]
    answers, rollouts = list(map(answer_parcel, runs)), rollout_parcels(runs)

    def sections() -> list[Section]:
        return list(
            filter(None, [*opening, rollouts_section(rollouts), *middle, answers_section(runs, answers)])
        )

    pack([*answers, *rollouts.values()], LARGEST_FILE - SPARE_BYTES - len(_page(runs, sections())))
    file.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(file, _page(runs, sections()))
    if figure_folder:
        for figure in figures_in(part for section in sections() for part in section.parts):
            vega.save_figure(figure, figure_folder, figure_format)


def _page(runs: Sequence[ReportedRun], sections: list[Section]) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda part: type(part).__name__
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    scripts = [vega.library_script(), *map(_script, SCRIPTS)]
    page = templates.get_template("report.html").render(
        title=runs[0].name if len(runs) == 1 else f"{len(runs)} runs",
        sections=sections,
        colours=STYLE_COLOURS,
        look=vega.LOOK,
        licences=(PAGE / "licences.txt").read_text(encoding="utf-8"),
        scripts={_hash(script): script for script in scripts},
    )
    return page.encode(errors="replace")


def _script(names: Sequence[str]) -> str:
    return "\n".join((PAGE / name).read_text(encoding="utf-8") for name in names)


def _hash(script: str) -> str:
    """The page's security policy lets only these scripts run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
