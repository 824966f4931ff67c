"""A grid's results in the layout of the papers' first tables."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from manymodes.config.grid import Cell
from manymodes.runtime.tables import as_markdown
from manymodes.stats import over_seeds
from manymodes.store.run_folder import RunFolder

NOTE = "Accuracy in percent (95% interval over problems). With several seeds: their mean, then ± their SD."


def grid_table(cells: Sequence[Cell], finished: Sequence[Cell], failed: Collection[str]) -> str:
    """A mixture of sources has a column for each."""
    results: dict[tuple[str, str, str], list[Any]] = defaultdict(list)
    columns: dict[str, dict[str, None]] = {cell.data: {} for cell in cells}
    for cell in finished:
        for column, result in _results(cell).items():
            results[cell.method, cell.strategy, column].append(result)
            columns[cell.data][column] = None
    places = [(data, column) for data, own in columns.items() for column in own or [data]]
    failures = Counter((cell.method, cell.strategy, cell.data) for cell in cells if cell.name in failed)
    [(usual_model, _)] = Counter(cell.recipe.model for cell in cells).most_common(1)
    others = {
        (cell.method, cell.strategy): cell.recipe.model for cell in cells if cell.recipe.model != usual_model
    }

    rows = [["Method", "Reasoning", *(heading for _, column in places for heading in (column, "Tokens"))]]
    for method in dict.fromkeys(cell.method for cell in cells):
        for strategy in dict.fromkeys(cell.strategy for cell in cells if cell.method == method):
            entries = (_entry(results[method, strategy, c], failures[method, strategy, d]) for d, c in places)
            label = f"{strategy} †" if (method, strategy) in others else strategy
            rows.append([method, label, *(text for entry in entries for text in entry)])
    footnote = f" † On {', '.join(dict.fromkeys(others.values()))}, not {usual_model}." if others else ""
    return f"{as_markdown(rows)}\n\n{NOTE}{footnote}"


def _results(cell: Cell) -> dict[str, Any]:
    summary = RunFolder(cell.recipe.output).summary
    if not summary["eval"]:
        return {}
    model, data = ["base", *cell.recipe.adapters][-1], cell.recipe.data
    sources = (
        summary["breakdowns"][model]["by"].get("source", {})
        if len(data.test_sources or data.train_sources) > 1
        else {}
    )
    return {cell.data: summary["eval"][model]} | {
        f"{cell.data}: {name}": own for name, own in sources.items()
    }


def _entry(results: Sequence[dict[str, Any]], failures: int) -> tuple[str, str]:
    if not results:
        return "failed" if failures else "", ""
    figures = over_seeds(results)
    accuracy, low, high = (figures[name] * 100 for name in ("accuracy", "accuracy_low", "accuracy_high"))
    text = f"{accuracy:.1f} ({low:.1f} to {high:.1f})"
    if figures["sd_over_seeds"] is not None:
        text += f" ± {figures['sd_over_seeds'] * 100:.1f}"
    return text + (f", {failures} seed(s) failed" if failures else ""), f"{figures['mean_tokens']:.0f}"
