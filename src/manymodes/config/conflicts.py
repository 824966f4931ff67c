"""Settings that are valid alone, but not together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from manymodes.config.schema import Recipe


def conflicts(recipe: "Recipe") -> Iterator[str]:
    collect, grid = recipe.collect, recipe.grid
    trains = bool(recipe.adapters)
    if collect.trajectories and collect.teacher and not collect.also_sample:
        yield "set collect.trajectories or collect.teacher, not both"
    if any(name.endswith("standard") for name in collect.strategies) and not collect.teacher:
        yield "with standard among collect.strategies, set collect.teacher, which then writes for all of them"
    if recipe.reward.function and recipe.reward.terms:
        yield "set reward.function or reward.terms, not both; a function can be one of the terms"
    if recipe.reward.terms and not any(recipe.reward.terms.values()):
        yield "every weight in reward.terms is 0, so there is nothing to learn"
    if recipe.grpo.loss_type == "cispo" and (recipe.grpo.epsilon_high or 0) <= 1:
        yield "with cispo, grpo.epsilon_high is the ratio's cap itself; set it above 1, such as 5"
    if recipe.eval.samples > 1 and not recipe.eval.temperature:
        yield "eval.samples would repeat one greedy answer; set eval.temperature, such as 0.7"
    if str(recipe.wandb.project).lower() in ("", "off", "no", "false", "disabled"):
        yield "any name in wandb.project switches W&B on; to switch it off, set it to null"
    if recipe.endpoint and not recipe.endpoint.base_url:
        yield "endpoint.base_url must be set"
    if recipe.endpoint and not grid and (trains or recipe.uses_meta_thinker):
        yield "a model behind `endpoint` cannot be trained; name it as collect.teacher or typed.reasoner"
    if grid and grid.data and (recipe.data.train or recipe.data.test):
        yield "grid.data names the problems, so data.train and data.test must be null"
    if grid and len(grid.strategies) > 1 and recipe.prompt:
        yield "prompt would replace the wording of all of grid.strategies; set it to null"
    if recipe.sft.announce_mode and not collect.strategies:
        yield "sft.announce_mode needs modes to announce; set collect.strategies, such as typed"
    if recipe.grpo.spread_modes and not recipe.sft.announce_mode:
        yield "grpo.spread_modes needs a model that announces its mode; set sft.announce_mode=true"
    if recipe.adapter and (recipe.is_typed or recipe.grpo.spread_modes):
        yield "strategy typed and grpo.spread_modes need the run's own SFT; set adapter to null"
    if recipe.adapter and grid:
        yield "adapter would replace every cell's model; give it to some cells in grid.settings"
    if recipe.is_typed:
        yield from _typed_conflicts(recipe)


def _typed_conflicts(recipe: "Recipe") -> Iterator[str]:
    if {"grpo", "export"} & set(recipe.stages) or recipe.collect.strategies:
        yield (
            "strategy typed picks each problem's prompt, and has no grpo, export or collect.strategies. "
            "To feed typed trajectories to GRPO, keep another strategy and set collect.strategies=typed"
        )
    if recipe.prompt:
        yield "strategy typed has a prompt for each type; set prompt to null"
    if recipe.typed.reasoner and "sft" in recipe.stages:
        yield "typed.reasoner is used untrained; drop sft from stages"
    if recipe.typed.weighted_vote and recipe.typed.selection != "meta":
        yield "typed.weighted_vote needs the scores of typed.selection=meta"
