"""The logged metrics that a report draws, as panels of lines."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from math import isfinite
from typing import NamedTuple

from manymodes.report.curves import Line
from manymodes.report.runs import ReportedRun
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
    "Entropy, in nats a token": Metric("grpo", "entropy"),
    "Completion tokens": Metric("grpo", "mean_tokens"),
    "Tied groups": Metric("grpo", "tied", percent=True),
    "KL to the model before GRPO": Metric("grpo", "kl"),
}
TERM_PREFIX = "reward/"
MODE_METRICS = {
    "Chosen in validation": Metric("grpo", "mode_share/", percent=True),
    "Reward by mode": Metric("grpo", "mode_reward/"),
}
"""Each key is followed by a mode's name."""


class Panel(NamedTuple):
    lines: Mapping[str, Line]
    """By the name of the run, or of the mode."""
    percent: bool


Panels = Mapping[str, Panel]
"""By title."""


class Logs:
    def __init__(self, runs: Sequence[ReportedRun]) -> None:
        self._logged: dict[str, dict[tuple[str, str], dict[int, float]]] = {}
        for run in runs:
            own = self._logged[run.name] = defaultdict(dict)
            for stage in filter(run.summary.__contains__, TRAINING_STAGES):
                for row in run.metrics(stage):
                    for key in filter(_is_drawn, row):
                        own[stage, key][int(row["step"])] = row[key]
        self.not_finite = 0
        """Counts the values that were asked for and cannot be drawn."""

    def by_run(self) -> Panels:
        terms = {
            f"Reward term: {term}": Metric("grpo", TERM_PREFIX + term) for term in self._after(TERM_PREFIX)
        }
        return _drawable(
            {
                title: Panel({name: self._line(name, stage, key) for name in self._logged}, percent)
                for title, (stage, key, percent) in (METRICS | terms).items()
            }
        )

    def by_mode(self) -> Panels:
        """A run's modes compete, so they share a chart."""
        panels = {}
        for name in self._logged:
            for title, (stage, prefix, percent) in MODE_METRICS.items():
                lines = {mode: self._line(name, stage, prefix + mode) for mode in self._after(prefix)}
                panels[f"{title}: {name}" if len(self._logged) > 1 else title] = Panel(lines, percent)
        return _drawable(panels)

    def _after(self, prefix: str) -> list[str]:
        keys = {key for own in self._logged.values() for _, key in own}
        return sorted(key.removeprefix(prefix) for key in keys if key.startswith(prefix))

    def _line(self, name: str, stage: str, key: str) -> Line:
        logged = self._logged[name].get((stage, key), {})
        line = {step: value for step, value in logged.items() if value is not None and isfinite(value)}
        self.not_finite += len(logged) - len(line)
        return line


@cache
def _is_drawn(key: str) -> bool:
    prefixes = (TERM_PREFIX, *(each.key for each in MODE_METRICS.values()))
    return key.startswith(prefixes) or any(key == each.key for each in METRICS.values())


def _drawable(panels: Panels) -> Panels:
    return {
        title: Panel(kept, percent)
        for title, (lines, percent) in panels.items()
        if (kept := {name: line for name, line in lines.items() if line})
    }
