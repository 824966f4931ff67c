"""How did training go?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from manymodes.report.charts import STYLE_COLOURS, colours_for
from manymodes.report.curves import Line, coinciding, curves, has_trend
from manymodes.report.logs import Logs, Panels
from manymodes.report.parts import Figure, Section
from manymodes.report.runs import FEW_RUNS, ReportedRun

HEADLINES = ("Meta-thinker loss", "SFT loss", "GRPO reward")
MOST_POINTS = 120_000
"""Over all the curves of a report."""


def training_section(runs: Sequence[ReportedRun]) -> Section | None:
    logs = Logs(runs)
    if not (panels := logs.by_run()):
        return None
    mode_panels = logs.by_mode()
    most_points = max(
        2, MOST_POINTS // sum(len(each.lines) for each in (*panels.values(), *mode_panels.values()))
    )
    drawn = _series(panels)
    colours = colours_for(run.name for run in runs if run.name in drawn)
    curves_figure = _figure("curves", "Training curves", panels, colours, most_points)
    figures = [curves_figure if len(runs) > 1 else replace(curves_figure, legend={})]
    if modes := sorted(_series(mode_panels)):
        are_styles = all(mode in STYLE_COLOURS for mode in modes)
        mode_colours = {mode: STYLE_COLOURS[mode] for mode in modes} if are_styles else colours_for(modes)
        figures.append(_figure("modes", "Modes of reasoning", mode_panels, mode_colours, most_points))

    answer = list(_findings(panels, named=len(runs) > 1) if len(colours) <= FEW_RUNS else _counts(panels))
    if len(runs) == 1 and (grpo := runs[0].summary.get("grpo")):
        answer.append(f"The checkpoint of step {grpo['best_step']} was kept.")
    if logs.not_finite:
        answer.append(f"Logged values that are not finite numbers are not drawn: {logs.not_finite} in all.")
    return Section("training", "How did training go?", answer, figures)


def _series(panels: Panels) -> set[str]:
    return {name for panel in panels.values() for name in panel.lines}


def _figure(name: str, caption: str, panels: Panels, colours: Mapping[str, str], most_points: int) -> Figure:
    charts = [
        curves(title, lines, colours, step_title="Step", percent=percent, most_points=most_points)
        for title, (lines, percent) in panels.items()
    ]
    return Figure(name, caption, charts, colours, " ".join(_notes(panels, most_points)))


def _notes(panels: Panels, most_points: int) -> Iterator[str]:
    every = [line for lines, _ in panels.values() for line in lines.values()]
    if any(map(has_trend, every)):
        yield "Faint lines are the logged values. Bold lines are smoothed, by the mean of each stretch."
    if any(len(line) > most_points for line in every):
        yield (
            f"Curves of more than {most_points:,} steps keep the highest and lowest value of each stretch. "
            "The other steps were left out, and are in metrics.jsonl."
        )
    if any(len(coinciding(lines)) < len(lines) for lines, _ in panels.values()):
        yield "Curves that coincide are drawn in alternating colours."


def _ends(line: Line) -> tuple[float, float, int]:
    """The means of the first and last tenth, as single steps are noisy, and the number of steps in each."""
    values, tenth = list(line.values()), max(1, len(line) // 10)
    return fmean(values[:tenth]), fmean(values[-tenth:]), tenth


def _findings(panels: Panels, named: bool) -> Iterator[str]:
    for title in filter(panels.__contains__, HEADLINES):
        for name, line in panels[title].lines.items():
            start, end, count = _ends(line)
            means = f" (means of the first and last {count})" if count > 1 else ""
            sentence = f"{title} went from {start:.4g} to {end:.4g} in {max(line)} steps{means}."
            yield f"{name}: {sentence}" if named else sentence


def _counts(panels: Panels) -> Iterator[str]:
    for title in filter(panels.__contains__, HEADLINES):
        ends = [_ends(line) for line in panels[title].lines.values()]
        rose, fell = sum(end > start for start, end, _ in ends), sum(end < start for start, end, _ in ends)
        yield f"{title} rose in {rose} of {len(ends)} runs, and fell in {fell}."
