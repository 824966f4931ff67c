"""A grid's results in the layout of the paper's Table 1."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from manymodes.config.grid import Cell
from manymodes.report.comparison import Arm
from manymodes.report.runs import StoredRun
from manymodes.tables import as_markdown

NOTE = "Accuracy in percent (95% interval over problems). With several seeds: their mean, then ± their SD."


def grid_table(cells: Sequence[Cell], failed: Collection[str]) -> str:
    seeds: dict[tuple[str, str, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        seeds[cell.method, cell.strategy, cell.data].append(cell)
    methods, strategies, sets = (dict.fromkeys(axis) for axis in zip(*seeds, strict=True))
    rows = [["Method", "Reasoning", *(heading for data in sets for heading in (data, "Tokens"))]]
    for method in methods:
        for strategy in strategies:
            entries = [each for data in sets for each in _entry(seeds[method, strategy, data], failed)]
            if any(entries):
                rows.append([method, strategy, *entries])
    return f"{as_markdown(rows)}\n\n{NOTE}"


def _entry(cells: Sequence[Cell], failed: Collection[str]) -> tuple[str, str]:
    runs = [StoredRun(Path(cell.recipe.output), cell.name) for cell in cells if cell.name not in failed]
    if not runs:
        return "failed" if cells else "", ""
    figures = Arm(runs, runs[0].models[-1]).figures
    accuracy, low, high = (figures[name] * 100 for name in ("accuracy", "accuracy_low", "accuracy_high"))
    text = f"{accuracy:.1f} ({low:.1f} to {high:.1f})"
    if figures["sd_over_seeds"] is not None:
        text += f" ± {figures['sd_over_seeds'] * 100:.1f}"
    if len(runs) < len(cells):
        text += f", {len(cells) - len(runs)} of {len(cells)} seeds failed"
    return text, f"{figures['mean_tokens']:.0f}"
