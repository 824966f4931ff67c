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

METHOD_STAGES = {
    "prompt": ["eval"],
    "sft": ["collect", "sft", "eval"],
    "grpo": ["grpo", "eval"],
    "sft+grpo": ["collect", "sft", "grpo", "eval"],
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
        own = {"data": sets[data], "strategy": strategy, "stages": METHOD_STAGES[method]}
        place = {"seed": seed, "output": str(Path(recipe.output, name, f"seed-{seed}"))}
        group = {"wandb": {"group": recipe.wandb.group or Path(recipe.output).name}}
        cell = combine_layers([common, own, *extras, place, group], f"grid cell {name}")
        cells.append(Cell(data, strategy, method, cell))
    for pattern in sorted(unmatched):
        log.warning("grid.settings: %r matches no cell; their names are data/strategy/method", pattern)
    if not cells:
        raise InputError("grid: every cell is left out")
    return cells
