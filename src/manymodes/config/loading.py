"""A recipe from its file, the files it extends and `key=value` overrides."""

import difflib
import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import ValidationError

from manymodes.config.schema import STORED, GridConfig, Recipe, Section, Sources
from manymodes.config.settings import flatten
from manymodes.errors import InputError
from manymodes.jsonl import MAX_DEPTH, NOT_UTF8, TOO_DEEP, check_backslashes, nested_texts

SHIPPED = Path(__file__).parent.parent / "recipes"
MAX_RECIPE_BYTES = 2**20
MAX_RECIPE_VALUES = 10_000

_TAG = "tag:yaml.org,2002:"

log = logging.getLogger(__name__)


def load_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """`name` is a file, or the name of a shipped recipe."""
    path = _locate(str(name), Path())
    typed_in = [_parse_override(override) for override in overrides]
    recipe = combine_layers(
        [{"output": f"runs/{path.stem}"}, *_read_with_parents(path, ()), *typed_in], str(path)
    )
    if recipe.grid:
        _check_grid_overrides(recipe.grid, {key for layer in typed_in for key in flatten(layer)})
    return recipe


def combine_layers(layers: Sequence[dict[str, Any]], place: str) -> Recipe:
    """Later layers win, key by key."""
    try:
        return Recipe.model_validate(reduce(_merge, layers))
    except ValidationError as error:
        raise InputError("\n".join(f"{place}: {_explain(detail)}" for detail in error.errors())) from None


def dump_recipe(recipe: Recipe) -> str:
    return yaml.safe_dump(recipe.model_dump(mode="json", context=STORED), sort_keys=False, allow_unicode=True)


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
    shipped = ", ".join(sorted(path.stem for path in SHIPPED.glob("*.yaml")))
    raise InputError(f"{folder / name}: no such recipe file. The shipped recipes are {shipped}")


def _read_with_parents(path: Path, children: tuple[Path, ...]) -> list[dict[str, Any]]:
    if path.resolve() in children:
        raise InputError(f"{path}: extends itself")
    settings = _parse_yaml(_read_bytes(path), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path}: a recipe is a mapping of settings, such as `model: ...`")
    settings.pop("_launch", None)
    if (parent := settings.pop("extends", None)) is None:
        return [settings]
    parents = _read_with_parents(_locate(str(parent), path.parent), (*children, path.resolve()))
    # Two recipes must not share a run folder by inheritance.
    return [*({key: value for key, value in layer.items() if key != "output"} for layer in parents), settings]


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_RECIPE_BYTES:
            raise InputError(f"{path}: larger than a recipe's limit of {MAX_RECIPE_BYTES // 2**20} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


class _RecipeLoader(yaml.SafeLoader):
    """Reads values as their writer meant them, and stops at the limits before an alias is expanded."""

    def __init__(self, text: str | bytes, key: str) -> None:
        super().__init__(text)
        self._keys: list[str | None] = [*filter(None, key.split("."))]
        self._values = 0.0
        self._values_in: dict[yaml.Node, float] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        self._keys.append(index.value if isinstance(index, yaml.ScalarNode) else None)
        try:
            if len(self._keys) > MAX_DEPTH + 1:
                raise ValueError(TOO_DEEP)
            node: Any = super().compose_node(parent, index)
            if isinstance(event, yaml.AliasEvent):
                self._values += self._values_in.get(node, math.inf)  # If unfinished, it holds itself.
            else:
                self._values += 1
                self._values_in[node] = self._values - before
                self._revise(node, is_key=isinstance(parent, yaml.MappingNode) and index is None)
            if self._values > MAX_RECIPE_VALUES:
                raise ValueError(f"more than the limit of {MAX_RECIPE_VALUES:,} values, aliases included")
        except ValueError as error:
            raise yaml.MarkedYAMLError(problem=str(error), problem_mark=event.start_mark) from None
        self._keys.pop()
        return node

    def _revise(self, node: yaml.Node, is_key: bool) -> None:
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
        elif isinstance(node, yaml.ScalarNode):
            if node.style == '"':
                check_backslashes(node.value)
            elif node.style is None and node.tag.removeprefix(_TAG) in ("bool", "int", "float", "timestamp"):
                # `false` is more likely an attempt to switch a text setting off than its text.
                is_text = self._setting() in _text_settings() and node.value.lower() not in ("true", "false")
                # YAML has 010 as 8 and 1:30 as 90. From text, the schema makes 10 and a refusal.
                if is_key or is_text or re.match(r"[-+]?0[\d_]|.*:", node.value):
                    node.tag = f"{_TAG}str"

    def _setting(self) -> str:
        match [key for key in self._keys if key is not None]:
            case ["grid", "settings", _, *keys]:
                return ".".join(keys)
            case ["grid", "data", _, *keys]:
                return ".".join(["data", *keys])
            case keys:
                return ".".join(keys)


# YAML 1.1 has 1e3 as text, which would do for a rate but not for a count.
_RecipeLoader.add_implicit_resolver(f"{_TAG}float", re.compile(r"\d+(\.\d*)?[eE][-+]?\d+$"), "0123456789")


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:
            raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        seen.add(key.value)


def _parse_yaml(text: str | bytes, place: str, key: str = "") -> Any:
    """`key` is the setting that the text is the value of, unless it is a whole recipe."""
    try:
        value = _RecipeLoader(text, key).get_single_data()
        nested_texts(value)  # Aliases can nest deeper than the text does.
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = "YAML takes no tabs here; use spaces" if "'\\t'" in str(error.problem) else error.problem
        raise InputError(f"{place}{line}: {problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # Tags can raise any of these.
        is_undecodable = isinstance(error.__context__, UnicodeDecodeError)
        problem = NOT_UTF8 if is_undecodable else f"not readable as YAML ({error})"
        raise InputError(f"{place}: {problem}") from None
    return value


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"{override!r}: an override is written key=value, such as grpo.steps=100")
    annotation = dict(_settings(Recipe)).get(key)
    value: Any
    if get_origin(annotation) is tuple or (annotation == Sources and _lists_sources(text)):
        is_yaml = text.startswith("[")
        value = _parse_yaml(text, override, key) if is_yaml else [item.strip() for item in text.split(",")]
    elif key in _text_settings():
        value = None if text == "null" else text  # Prompts and paths are taken as typed.
    else:
        value = _parse_yaml(text, override, key)
    for part in reversed(key.split(".")):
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


def _settings(section: type[Section], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key with its type."""
    for name, field in section.model_fields.items():
        yield prefix + name, field.annotation
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from _settings(kind, f"{prefix}{name}.")


@cache
def _text_settings() -> set[str]:
    """Those that take text or a list of texts."""

    def takes_text(kind: Any) -> bool:
        return kind is str or (get_origin(kind) is not dict and any(map(takes_text, get_args(kind))))

    return {key for key, annotation in _settings(Recipe) if takes_text(annotation)}


def _explain(detail: Any) -> str:
    key = ".".join(map(str, detail["loc"]))
    if detail["type"] == "extra_forbidden":
        known = [*dict(_settings(Recipe)), "extends"]
        misplaced = [other for other in known if other.rpartition(".")[2] == detail["loc"][-1]]
        guesses = misplaced or difflib.get_close_matches(key, known, n=1)
        return f"unknown setting {key}" + (f"; did you mean {' or '.join(guesses)}?" if guesses else "")
    if detail["type"] == "missing":
        return f"{key} must be set"
    message = "expected a section of settings" if detail["type"] == "model_type" else detail["msg"]
    message = message.removeprefix("Value error, ")
    return f"{key}: {message} (found {detail['input']!r:.80})" if key else message
