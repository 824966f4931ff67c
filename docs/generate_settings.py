"""Writes settings.md from the source. Run it after changing a setting, a command or a benchmark."""

import ast
import inspect
import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic_core import to_jsonable_python

from manymodes.cli import app
from manymodes.config.schema import Recipe, Section
from manymodes.data.benchmarks import BENCHMARKS
from manymodes.data.roles import USUAL_NAMES
from manymodes.strategies.catalogue import READING, REASONING

PAGE = Path(__file__).with_name("settings.md")
OPENING = """\
# Reference

```sh
manymodes run recipe.yaml grpo.steps=500 data.max_train=null
```

This page lists every [setting](#settings), [command](#commands), [strategy](#strategies),
[column name](#column-names) and [benchmark](#benchmarks). `python docs/generate_settings.py` writes it from
the source, so make changes there."""
TYPES = {"string": "text", "boolean": "true or false", "array": "list", "object": "map"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


@cache
def meanings(section: type[Section]) -> dict[str, str]:
    """The docstring under each field. pydantic can read them too, but would do so at every start."""
    if section is Section:
        return {}
    [definition] = ast.parse(inspect.getsource(section)).body
    return meanings(section.__base__) | {
        field.target.id: text.value.value
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def code(names: Iterable[object], joint: str = ", ") -> str:
    return joint.join(f"`{name}`" for name in names)


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (header, *rows)]
    cells.insert(1, ["---"] * len(cells[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def type_in_words(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(map(type_in_words, schema["anyOf"]))
    if "enum" in schema:
        return code(schema["enum"])
    if "enum" in schema.get("items", ()):
        return f"list of {type_in_words(schema['items'])}"
    bounds = " and ".join(f"{sign} {schema[key]}" for key, sign in BOUNDS.items() if key in schema)
    return f"{TYPES.get(schema['type'], schema['type'])} {bounds}".strip()


def settings(section: type[Section], prefix: str = "") -> Iterator[str]:
    schemas, rows, inner = section.model_json_schema()["properties"], [], []
    for name, field in section.model_fields.items():
        key, meaning = prefix + name, meanings(section).get(name)
        if not meaning:
            raise ValueError(f"the setting {key} has no docstring")
        kinds = (field.annotation, *get_args(field.annotation))
        if nested := [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)]:
            inner += [f"### {key}", " ".join(meaning.split()), *settings(nested[0], f"{key}.")]
        else:
            default = "" if field.is_required() else json.dumps(to_jsonable_python(field.default))
            default = default and code([default.replace('"', "")])
            rows.append([code([key]), type_in_words(schemas[name]), default, meaning])
    yield from (table(["Setting", "Type", "Default", "Meaning"], rows), *inner)


def commands() -> Iterator[str]:
    for name, command in typer.main.get_command(app).commands.items():
        usage, rows = [f"manymodes {name}"], []
        for each in command.params:
            if each.param_type_name == "argument":
                names = [each.metavar or each.name.upper() + "..." * (each.nargs < 0)]
                usage += names if each.required or "[" in names[0] else [f"[{names[0]}]"]
            else:
                names = [*each.opts, *each.secondary_opts]
            kind = each.type_descriptor.annotation
            choices = get_origin(kind) is Literal and get_args(kind)
            notes = (
                each.help,
                choices and f"One of {code(choices)}.",
                each.default and not isinstance(each.default, bool) and f"Default: `{each.default}`.",
            )
            if any(notes):
                rows.append([code(names), " ".join(filter(None, notes))])
        yield from (f"### manymodes {name}", code([" ".join(usage)]), inspect.cleandoc(command.help))
        if rows:
            yield table(["Argument", "Meaning"], rows)


def benchmarks() -> Iterator[list[str]]:
    for each in BENCHMARKS:
        on_hub = code(filter(None, (each.hub_name, *each.other_names)))
        splits = f"{code([each.train_split])} / {code(each.test_splits)}" if each.train_split else "one set"
        yield [code([each.name]), on_hub, splits, each.description]


def page() -> str:
    prompts = [
        [code([name]), text or "Nothing: the question stands alone."]
        for name, text in (REASONING | READING).items()
    ]
    columns = [[code([role]), code(names)] for role, names in USUAL_NAMES.items()]
    parts = [
        OPENING,
        *("## Settings", *settings(Recipe)),
        *("## Commands", app.info.epilog, *commands()),
        *("## Strategies", table(["Name", "Instruction"], prompts)),
        *("## Column names", table(["Role", "Names that need no setting"], columns)),
        "## Benchmarks",
        table(["Name", "On the hub", "Trained / tested on", "Notes"], benchmarks()),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
