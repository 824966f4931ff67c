"""A recipe as dotted keys, and which of them decide a result."""

from collections.abc import Collection, Iterator, Mapping
from operator import attrgetter
from typing import Any, get_args, get_origin

from manymodes.config.schema import Recipe, Section

OPERATIONAL = {
    *("save_steps", "keep_checkpoints", "rollouts_mb", "max_logprob_gap", "max_tied_groups"),
    *("concurrency", "api_key_env", "base", "by"),
}
"""Settings that change how a stage runs. At most they change the order of GRPO's groups."""
ASIDE = {"output", "stages", "export", "sampler", "memory", "wandb", "styles", "grid"}
USED_BY = {
    "adapter": {"adapter"},
    "collect": {"collect"},
    "sft": {"sft"},
    "grpo": {"grpo"},
    "lora": {"sft", "grpo", "meta"},
    "typed": {"typed"},
}


def setting_types(section: type[Section], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key with its type."""
    for name, field in section.model_fields.items():
        yield prefix + name, field.annotation
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from setting_types(kind, f"{prefix}{name}.")


def takes_text(kind: Any) -> bool:
    return kind is str or (get_origin(kind) is not dict and any(map(takes_text, get_args(kind))))


def flatten(nested: Mapping[str, Any], separator: str = ".") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= {key + separator + inner: each for inner, each in flatten(value, separator).items()}
        else:
            flat[key] = value
    return flat


def shareable_settings(recipe: Recipe) -> dict[str, Any]:
    """Without the addresses of endpoints, which may hold credentials."""
    flat = flatten(recipe.model_dump(mode="json"))
    return {key: value for key, value in flat.items() if not key.endswith((".base_url", ".api_key_env"))}


def section_inputs(recipe: Recipe, name: str, *ignored: str) -> dict[str, Any]:
    """The settings under a dotted name that decide a stage's result."""
    values = attrgetter(name)(recipe).model_dump(mode="json", exclude=OPERATIONAL | set(ignored))
    return {f"{name}.{key}": value for key, value in values.items()}


def deciding_settings(recipe: Recipe, stages: Collection[str]) -> dict[str, Any]:
    """Those that decide the results of a model with these training stages."""
    at_work = {
        "collect": "sft" in stages or (recipe.is_typed and recipe.collects),
        "meta": recipe.uses_meta_thinker,
        "typed": recipe.is_typed or ("sft" in stages and recipe.collect.strategies),
    }
    stages = {*stages, *(name for name, works in at_work.items() if works)}

    def decides(section: str, *rest: str) -> bool:
        used = section not in USED_BY or not USED_BY[section].isdisjoint(stages)
        return used and section not in ASIDE and OPERATIONAL.isdisjoint(rest)

    settings = shareable_settings(recipe)
    return {key: value for key, value in settings.items() if decides(*key.split("."))}


def with_defaults[S: Section](section: S, defaults: Mapping[str, Any]) -> S:
    """Each dotted setting that was left unset takes its value from `defaults`."""
    for key, value in defaults.items():
        name, _, rest = key.partition(".")
        if rest:
            section = section.model_copy(update={name: with_defaults(getattr(section, name), {rest: value})})
        elif name not in section.model_fields_set:
            section = section.model_copy(update={name: value})
    return section
