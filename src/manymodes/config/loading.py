"""A recipe from its file, the files it extends and `key=value` overrides."""

import csv
import difflib
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, get_origin

import yaml
from pydantic import ValidationError

from manymodes.config.schema import STORED, GridConfig, Recipe, Section, Sources
from manymodes.config.settings import flatten, setting_types, takes_text
from manymodes.config.yaml_text import parse_yaml
from manymodes.errors import InputError

RECIPE_FILE, RUN_FILE = "recipe.yaml", "run.json"
MAX_RECIPE_BYTES = 2**20
SHIPPED = Path(__file__).parent.parent / "recipes"


log = logging.getLogger(__name__)


def load_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """`name` is a file, a run folder, or the name of a shipped recipe."""
    typed_in = [_parse_override(override) for override in overrides]
    path = _locate(str(name), Path())
    # A run's recipes stand for the folder that they lie in, which may be a copy of the one that they name.
    folder = path.parents[2] if path.parent.parent.name == "superseded" else path.parent
    if path.name == RECIPE_FILE and (folder / RUN_FILE).is_file():
        typed_in.insert(0, {"output": str(folder)})
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"):
        raise InputError(f"{path} is not a recipe; `manymodes init` writes one for a file of questions")
    recipe = combine_layers(
        [{"output": f"runs/{path.stem}"}, *_read_with_parents(path, ()), *typed_in], str(path)
    )
    if recipe.grid:
        _check_grid_overrides(recipe.grid, {key for layer in typed_in for key in flatten(layer)})
    return recipe


def recipe_of(settings: Mapping[str, Any], overrides: Sequence[str] = ()) -> Recipe:
    return combine_layers([dict(settings), *map(_parse_override, overrides)], "recipe")


def combine_layers(layers: Sequence[dict[str, Any]], place: str) -> Recipe:
    """Later layers win, key by key."""
    return validated(Recipe, reduce(_merge, layers), place)


def validated[AnySection: Section](
    section: type[AnySection], settings: dict[str, Any], place: str
) -> AnySection:
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        # A list with a bad item is also reported as too short.
        details = [each for each in error.errors() if not (each["type"] == "too_short" and each["input"])]
        raise InputError("\n".join(f"{place}: {_explain(detail)}" for detail in details)) from None


def dump_recipe(recipe: Recipe) -> str:
    return yaml.safe_dump(recipe.model_dump(mode="json", context=STORED), sort_keys=False, allow_unicode=True)


def parse_columns(text: str) -> tuple[str, ...]:
    """`A1,A2` as typed. A name with a comma in it goes in double quotes."""
    return tuple(name.strip() for name in next(csv.reader([text], skipinitialspace=True)))


def _check_grid_overrides(grid: GridConfig, keys: set[str]) -> None:
    for key, axis in {"seed": "seeds", "strategy": "strategies", "stages": "methods"}.items():
        if key in keys and getattr(grid, axis):
            raise InputError(f"{key} has no effect on this grid; set grid.{axis}")
    for pattern, settings in grid.settings.items():
        for key in sorted(keys & flatten(settings or {}).keys()):
            log.warning("The cells %s keep the %s that grid.settings gives them", pattern, key)


def _locate(name: str, folder: Path) -> Path:
    for path in (folder / name, SHIPPED / name, SHIPPED / f"{name}.yaml"):
        if path.is_file():
            return path
    if (folder / name / RECIPE_FILE).is_file() and (folder / name / RUN_FILE).is_file():
        return folder / name / RECIPE_FILE
    shipped = ", ".join(sorted(path.stem for path in SHIPPED.glob("*.yaml")))
    raise InputError(f"{folder / name}: no such recipe file. The shipped recipes are {shipped}")


def _read_with_parents(path: Path, children: tuple[Path, ...]) -> list[dict[str, Any]]:
    if path.resolve() in children:
        raise InputError(f"{path}: extends itself")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise InputError(f"{path}: larger than a recipe's limit of {MAX_RECIPE_BYTES // 2**20} MB")
    settings = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path}: a recipe is a mapping of settings, such as `model: ...`")
    settings.pop("_launch", None)
    if (parent := settings.pop("extends", None)) is None:
        return [settings]
    parents = _read_with_parents(_locate(str(parent), path.parent), (*children, path.resolve()))
    # Two recipes must not share a run folder by inheritance.
    return [*({key: value for key, value in layer.items() if key != "output"} for layer in parents), settings]


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"{override!r}: an override is written key=value, such as grpo.steps=100")
    annotation = dict(setting_types(Recipe)).get(key)
    value: Any
    is_list = key == "lora.target_modules" and text != "null"
    if is_list or get_origin(annotation) is tuple or (annotation == Sources and _lists_sources(text)):
        is_yaml = text.startswith("[")
        value = parse_yaml(text, override) if is_yaml else [item.strip() for item in text.split(",")]
    elif key.startswith("data.columns."):
        names = parse_columns(text)
        value = names[0] if len(names) == 1 else names
    elif takes_text(annotation):
        value = None if text == "null" else text  # Prompts and paths are taken as typed.
    else:
        value = parse_yaml(text, override)
    # A term's name has dots of its own.
    for part in reversed(key.split(".", 2 if key.startswith("reward.terms.") else -1)):
        value = {part: value}
    return value


def _lists_sources(text: str) -> bool:
    """A file's own name may hold a comma or a bracket, also after a prefix such as `winocontrol:`."""
    with suppress(OSError, RuntimeError):  # A long list is too long for a path.
        if any(Path(path).expanduser().exists() for path in (text, text.partition(":")[2]) if path):
            return False
    return "," in text or text.startswith("[")


def _merge(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    def both_sections(key: str) -> bool:
        return isinstance(base.get(key), dict) and isinstance(layer[key], dict)

    return base | {key: _merge(base[key], layer[key]) if both_sections(key) else layer[key] for key in layer}


def _explain(detail: Any) -> str:
    key = ".".join(map(str, detail["loc"]))
    if detail["type"] == "extra_forbidden":
        if "." in (dotted := str(detail["loc"][-1])):
            section, _, rest = dotted.partition(".")
            return f"{key}: in a file, write `{section}:` and indent `{rest}:` beneath it"
        known = [*dict(setting_types(Recipe)), "extends"]
        misplaced = [other for other in known if other.rpartition(".")[2] == detail["loc"][-1]]
        guesses = misplaced or difflib.get_close_matches(key, known, n=1)
        return f"unknown setting {key}" + (f"; did you mean {' or '.join(guesses)}?" if guesses else "")
    if detail["type"] == "missing":
        return f"{key} must be set"
    message = "expected a section of settings" if detail["type"] == "model_type" else detail["msg"]
    message = message.removeprefix("Value error, ")
    return f"{key}: {message} (found {detail['input']!r:.80})" if key else message
