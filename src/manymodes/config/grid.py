"""The cells of a grid, each with a recipe of its own."""

import logging
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from manymodes.config.loading import combine_layers
from manymodes.config.schema import Recipe
from manymodes.errors import InputError


def _typed(selection: str, examples: str, trained: bool = False, **more: bool) -> dict[str, Any]:
    stages = ["collect", "sft", "eval"] if trained else ["eval"]
    typed = {"selection": selection, "examples": examples, **more}
    return {"stages": stages, "typed": typed, "eval": {"base": not trained}}


def _and_self_consistent(name: str, method: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: method, f"{name}+sc": method | {"eval": method["eval"] | {"samples": 5}}}


METHODS: dict[str, dict[str, Any]] = {
    "prompt": {"stages": ["eval"]},
    "sft": {"stages": ["collect", "sft", "eval"]},
    "grpo": {"stages": ["grpo", "eval"]},
    "sft+grpo": {"stages": ["collect", "sft", "grpo", "eval"]},
    **_and_self_consistent("few-shot", _typed("none", "written")),
    **_and_self_consistent("cot-selection", _typed("prompt", "written")),
    "zero-shot-mor": _typed("all", "none"),
    "few-shot-mor": _typed("all", "written"),
    **_and_self_consistent("typedthinker", _typed("meta", "memory", trained=True)),
    "typedthinker+weighted": _typed("meta", "memory", trained=True, weighted_vote=True),
    "no-trained-reasoner": _typed("meta", "memory"),
    "no-meta-thinker": _typed("prompt", "memory", trained=True),
    "no-memory": _typed("meta", "written", trained=True),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cell:
    data: str
    strategy: str
    method: str
    recipe: Recipe

    @property
    def name(self) -> str:
        return f"{self.data}/{self.strategy}/{self.method}/seed-{self.recipe.seed}"


def grid_cells(recipe: Recipe) -> list[Cell]:
    """Seed by seed, so that a whole table exists as early as it can."""
    grid = recipe.grid
    assert grid
    if unknown := [method for method in grid.methods if method not in METHODS]:
        raise InputError(f"grid.methods: {unknown[0]!r} is not one of {', '.join(METHODS)}")
    common = recipe.model_dump(exclude_unset=True, exclude={"grid"})
    sets = {name: settings for name, settings in (grid.data or {"data": {}}).items() if settings is not None}
    axes: Any = (grid.seeds or [recipe.seed], sets, grid.strategies or [recipe.strategy], grid.methods)
    cells, unmatched = [], set(grid.settings)
    for seed, data, strategy, method in product(*map(dict.fromkeys, axes)):
        name = f"{data}/{strategy}/{method}"
        patterns = [pattern for pattern in grid.settings if fnmatchcase(name, pattern)]
        unmatched.difference_update(patterns)
        extras: list[Any] = [grid.settings[pattern] for pattern in patterns]
        if None in extras:
            continue
        own = {"data": sets[data], "strategy": strategy} | METHODS[method]
        place = {"seed": seed, "output": str(Path(recipe.output, name, f"seed-{seed}"))}
        group = {
            "wandb": {"group": recipe.wandb.group or Path(recipe.output).name, "name": f"{name}/seed-{seed}"}
        }
        cell = combine_layers([common, own, *extras, place, group], f"grid cell {name}")
        if "typed" in METHODS[method] and not cell.is_typed:
            raise InputError(f"grid cell {name}: the method {method} needs the strategy typed")
        cells.append(Cell(data, strategy, method, cell))
    for pattern in sorted(unmatched):
        log.warning("grid.settings: %r matches no cell; their names are data/strategy/method", pattern)
    if not cells:
        raise InputError("grid: every cell is left out")
    return cells
