"""YAML as people write it, within limits."""

import math
import re
from pathlib import Path
from typing import Any

import yaml

from manymodes.config.settings import text_settings
from manymodes.errors import InputError
from manymodes.jsonl import MAX_DEPTH, NOT_UTF8, TOO_DEEP, check_backslashes, nested_texts

MAX_RECIPE_BYTES = 2**20
MAX_RECIPE_VALUES = 10_000

_TAG = "tag:yaml.org,2002:"


def read_recipe_file(path: Path) -> bytes:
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
                is_text = self._setting() in text_settings() and node.value.lower() not in ("true", "false")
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


def parse_yaml(text: str | bytes, place: str, key: str = "") -> Any:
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
