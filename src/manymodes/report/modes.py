"""How often models choose each mode of reasoning, and how accurate they are in it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from manymodes.evaluation.breakdown import CHOSEN_MODE
from manymodes.report.runs import ReportedRun
from manymodes.runtime.tables import Table, percent_range

MOST_MODES = 12
"""A model may make up a name for every answer."""
HEADER = ["Model", "Mode", "Chosen", "Accuracy", "95% interval", "Tokens"]
NOTE = "Each model chooses for itself, so the accuracies of its modes are on different problems."


class ChosenModes:
    def __init__(self, models: Sequence[tuple[str, ReportedRun, str]]) -> None:
        """Each model comes after its heading and its run."""
        self._models = models
        counts: Counter[str] = Counter()
        for _, run, model in models:
            counts.update({mode: result["n"] for mode, result in _by_mode(run, model).items()})
        self._modes = sorted(mode for mode, _ in counts.most_common(MOST_MODES))
        self._rest = "other or none" if len(counts) > MOST_MODES else "none"

    @property
    def table(self) -> Table | None:
        rows = [[heading, *row] for heading, run, model in self._models for row in self._rows(run, model)]
        return Table("By chosen mode", [HEADER, *rows], NOTE) if self._modes else None

    def figures(self, runs: Sequence[ReportedRun], model: str) -> dict[str, float | None]:
        """Unrounded, over the answers of all these runs."""
        figures: dict[str, float | None] = {}
        for mode in self._modes:
            results = [result for run in runs if (result := _by_mode(run, model).get(mode))]
            chosen = sum(each["n"] for each in results)
            right = sum(each["n"] * each["accuracy"] for each in results)
            figures[f"mode_share/{mode}"] = chosen / sum(len(run.answers[model]) for run in runs)
            figures[f"mode_accuracy/{mode}"] = right / chosen if chosen else None
        return figures

    def _rows(self, run: ReportedRun, model: str) -> Iterator[list[str]]:
        results, total = _by_mode(run, model), len(run.answers[model])

        def chosen(count: int) -> str:
            return f"{count / total:.1%} ({count})"

        for mode in self._modes if results else ():
            if own := results.get(mode):
                accuracy, tokens = f"{own['accuracy']:.1%}", f"{own['mean_tokens']:.0f}"
                yield [mode, chosen(own["n"]), accuracy, percent_range(own["interval"]), tokens]
            else:
                yield [mode, chosen(0), "", "", ""]
        if rest := total - sum(own["n"] for mode, own in results.items() if mode in self._modes):
            yield [self._rest, chosen(rest), "", "", ""]


def _by_mode(run: ReportedRun, model: str) -> dict[str, Any]:
    return run.breakdown(model)["by"].get(CHOSEN_MODE, {})
