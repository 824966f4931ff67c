"""YAML as people write it, within limits."""

import math
import re
from typing import Any, ClassVar

import yaml

from manymodes.errors import InputError
from manymodes.runtime.parsing import NOT_UTF8, TOO_DEEP, check_backslashes, nested_texts

MAX_RECIPE_VALUES = 10_000


class _RecipeLoader(yaml.SafeLoader):
    """Leaves values as typed, for the schema to convert: YAML itself has `no` as false and 010 as 8."""

    yaml_implicit_resolvers: ClassVar[Any] = {}  # type: ignore[misc]

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._values = 0.0
        self._values_in: dict[yaml.Node, float] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        node: Any = super().compose_node(parent, index)
        # An alias counts for all that it repeats. If that is unfinished, it holds itself.
        self._values += self._values_in.get(node, math.inf) if isinstance(event, yaml.AliasEvent) else 1
        self._values_in.setdefault(node, self._values - before)
        try:
            if self._values > MAX_RECIPE_VALUES:
                raise ValueError(f"more than the limit of {MAX_RECIPE_VALUES:,} values, aliases included")
            if isinstance(parent, yaml.MappingNode) and any(
                key.value == node.value for key, _ in parent.value if index is None
            ):
                raise ValueError(f"{node.value} is set twice")
            if getattr(node, "style", None) == '"':
                check_backslashes(node.value)
        except ValueError as error:
            raise yaml.MarkedYAMLError(problem=str(error), problem_mark=event.start_mark) from None
        return node


for tag, pattern in {"null": "~|null|Null|NULL|", "bool": "(?i:true|false)", "merge": "<<"}.items():
    _RecipeLoader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)


def parse_yaml(text: str | bytes, place: str) -> Any:
    try:
        value = yaml.load(text, _RecipeLoader)
        nested_texts(value)
    except RecursionError:
        raise InputError(f"{place}: {TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = "YAML takes no tabs here; use spaces" if "'\\t'" in str(error.problem) else error.problem
        raise InputError(f"{place}{line}: {problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # Tags can raise any of these.
        is_undecodable = isinstance(error.__context__, UnicodeDecodeError)
        problem = NOT_UTF8 if is_undecodable else f"not readable as YAML ({error})"
        raise InputError(f"{place}: {problem}") from None
    return value
