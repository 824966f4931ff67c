"""Run folders of earlier formats keep the defaults that they were started with."""

from manymodes.config.schema import Recipe

FORMAT_1_GRPO = {"steps_per_generation": 1, "rest_tied_problems": False}
"""Settings that format 1 lacks, with the values that give its behaviour."""
LATER_SETTINGS: dict[str, object] = {
    **{f"grpo.{name}": value for name, value in FORMAT_1_GRPO.items()},
    "collect.also_sample": False,
    "collect.strategies": [],
    "eval.samples": 1,
}
"""At these values a setting is left out of a stage's inputs, so that old fingerprints still match."""


def for_format(recipe: Recipe, version: int) -> Recipe:
    if version > 1:
        return recipe
    left_out = {
        name: value for name, value in FORMAT_1_GRPO.items() if name not in recipe.grpo.model_fields_set
    }
    return recipe.model_copy(update={"grpo": recipe.grpo.model_copy(update=left_out)})
