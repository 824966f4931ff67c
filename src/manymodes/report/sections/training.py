"""How did training go?"""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from statistics import fmean
from typing import NamedTuple

from manymodes.report.charts import colours_for
from manymodes.report.curves import Line, coinciding, curves, has_trend
from manymodes.report.parts import Figure, Section
from manymodes.report.runs import FEW_RUNS, ReportedRun
from manymodes.store.summary import TRAINING_STAGES


class Metric(NamedTuple):
    stage: str
    key: str
    percent: bool = False


METRICS = {
    "Meta-thinker loss": Metric("meta", "loss"),
    "SFT loss": Metric("sft", "loss"),
    "GRPO reward": Metric("grpo", "reward"),
    "GRPO loss": Metric("grpo", "loss"),
    "Validation accuracy": Metric("grpo", "validation/accuracy", percent=True),
    "Completion tokens": Metric("grpo", "mean_tokens"),
    "Tied groups": Metric("grpo", "tied", percent=True),
    "KL to the model before GRPO": Metric("grpo", "kl"),
}
HEADLINES = ("Meta-thinker loss", "SFT loss", "GRPO reward")
MOST_POINTS = 120_000
"""Over all the curves of a report."""

Panels = Mapping[str, Mapping[str, Line]]
"""Lines by the metric's title, then by the run's name."""


def training_section(runs: Sequence[ReportedRun]) -> Section | None:
    panels, not_finite = _read(runs)
    if not panels:
        return None
    colours = colours_for(run.name for run in runs if any(run.name in lines for lines in panels.values()))
    most_points = max(2, MOST_POINTS // sum(map(len, panels.values())))
    charts = [
        curves(
            title,
            lines,
            colours,
            step_title="Step",
            percent=METRICS[title].percent,
            most_points=most_points,
        )
        for title, lines in panels.items()
    ]
    note = " ".join(_notes(panels, most_points))
    figure = Figure("curves", "Training curves", charts, colours if len(runs) > 1 else {}, note)
    answer = list(_findings(panels, named=len(runs) > 1) if len(colours) <= FEW_RUNS else _counts(panels))
    if len(runs) == 1 and (grpo := runs[0].summary.get("grpo")):
        answer.append(f"The checkpoint of step {grpo['best_step']} was kept.")
    if not_finite:
        answer.append(f"Logged values that are not finite numbers are not drawn: {not_finite} in all.")
    return Section("training", "How did training go?", answer, [figure])


def _read(runs: Sequence[ReportedRun]) -> tuple[Panels, int]:
    """Also counts the values that cannot be drawn."""
    panels: dict[str, dict[str, Line]] = {title: {} for title in METRICS}
    not_finite = 0
    for run in runs:
        logs = {stage: run.metrics(stage) for stage in TRAINING_STAGES if stage in run.summary}
        for title, (stage, key, _) in METRICS.items():
            logged = {int(row["step"]): row[key] for row in logs.get(stage, []) if key in row}
            line = {step: value for step, value in logged.items() if value is not None and isfinite(value)}
            not_finite += len(logged) - len(line)
            if line:
                panels[title][run.name] = line
    return {title: lines for title, lines in panels.items() if lines}, not_finite


def _notes(panels: Panels, most_points: int) -> Iterator[str]:
    every = [line for lines in panels.values() for line in lines.values()]
    if any(map(has_trend, every)):
        yield "Faint lines are the logged values. Bold lines are smoothed, by the mean of each stretch."
    if any(len(line) > most_points for line in every):
        yield (
            f"Curves of more than {most_points:,} steps keep the highest and lowest value of each stretch. "
            "The other steps were left out, and are in metrics.jsonl."
        )
    if any(len(coinciding(lines)) < len(lines) for lines in panels.values()):
        yield "Curves that coincide are drawn in alternating colours."


def _ends(line: Line) -> tuple[float, float, int]:
    """The means of the first and last tenth, as single steps are noisy, and the number of steps in each."""
    values, tenth = list(line.values()), max(1, len(line) // 10)
    return fmean(values[:tenth]), fmean(values[-tenth:]), tenth


def _findings(panels: Panels, named: bool) -> Iterator[str]:
    for title in HEADLINES:
        for name, line in panels.get(title, {}).items():
            start, end, count = _ends(line)
            means = f" (means of the first and last {count})" if count > 1 else ""
            sentence = f"{title} went from {start:.4g} to {end:.4g} in {max(line)} steps{means}."
            yield f"{name}: {sentence}" if named else sentence


def _counts(panels: Panels) -> Iterator[str]:
    for title in HEADLINES:
        if ends := [_ends(line) for line in panels.get(title, {}).values()]:
            rose, fell = (
                sum(end > start for start, end, _ in ends),
                sum(end < start for start, end, _ in ends),
            )
            yield f"{title} rose in {rose} of {len(ends)} runs, and fell in {fell}."
