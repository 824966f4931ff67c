"""Asks about a column that has no role, but may be a part of the problem."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from manymodes.config.schema import Role
from manymodes.config.settings import flatten
from manymodes.data.answer_key import may_name
from manymodes.data.entries import Entry, final_answer
from manymodes.data.roles import USUAL_NAMES, RoleError, setting
from manymodes.data.rows import as_text, column_key, is_prose
from manymodes.records import Problem
from manymodes.rewards import grade
from manymodes.runtime.parsing import is_missing, nested_texts
from manymodes.store.jsonl import blaming

_CLEAR_ANSWER_NAMES = set(map(column_key, USUAL_NAMES["answer"])) - {"label", "correct"}
_MAY_BE_TOPIC = re.compile(r"(?!(?:yes|no|maybe|true|false)$)\D+", re.IGNORECASE)
_NEXT_IN_SERIES = {"0": "1", "1": "2", "a": "b"}
_WRONG_OPTIONS = re.compile("distractor|wrong|incorrect")
"""They do not include the answer, so only their name tells what they are."""


def check_unused_columns(source: str, entries: Sequence[Entry]) -> None:
    unused = list(map(_without_role, entries))
    offering, telling = _offering_the_answer(entries, unused), _telling_apart(entries, unused)
    for entry, cells in zip(entries, unused, strict=True):
        with blaming(source, entry.row.number):
            if options := [name for name in cells if name in offering] or _like_options(entry, cells):
                _ask(entry, "options", *options)
            read = (entry.passage, entry.question, entry.solution, entry.answer, *entry.more_answers)
            shown = "\n".join((*read, *(entry.options.texts if entry.options else ())))
            for name, value in cells.items():
                if (
                    _is_unread(value, shown)
                    or name in telling
                    or (entry.question.isdigit() and " " in str(value))
                ):
                    _ask(entry, "context", name)


def check_rival_answers(entry: Entry, problem: Problem) -> None:
    """A column that has as good a claim to be the answer must agree with it."""
    cells = _without_role(entry)
    rivals = {name: value for name, value in cells.items() if column_key(name) in _CLEAR_ANSWER_NAMES}
    if not entry.options and list(map(column_key, entry.roles["answer"])) == ["label"]:
        solved = final_answer(entry.solution) or entry.solution
        if _MAY_BE_TOPIC.fullmatch(entry.answer):
            rivals = {"solution": solved} | cells
        elif not is_prose(solved):
            rivals["solution"] = solved
    for name, value in rivals.items():
        if (
            not isinstance(value, list)
            and (other := str(value).strip())
            and not _agrees(other, entry, problem)
        ):
            raise ValueError(
                f"the answer is {entry.answer!r:.60}, but the column {name!r} has {other!r:.60}; "
                f"name the right one with {setting('answer')}"
            )


def _agrees(other: str, entry: Entry, problem: Problem) -> bool:
    if entry.options:
        return may_name(other, entry.options, problem.answer)
    is_explained = is_prose(other) and entry.answer.casefold() in other.casefold()
    return is_explained or grade(f"Answer: {other}", problem.answer, problem.kind).correct


def _is_unread(value: Any, shown: str) -> bool:
    """Whether it holds an image, or prose that is not among what was read."""
    texts = (text for text in nested_texts(value) if isinstance(text, bytes) or is_prose(text))
    return any(isinstance(text, bytes) or as_text(str(text), "cell") not in shown for text in texts)


def _without_role(entry: Entry) -> dict[str, Any]:
    placed = {column_key(column) for columns in entry.roles.values() for column in columns}
    return {
        name: value
        for name, value in flatten(entry.row.untaken).items()
        if placed.isdisjoint(accumulate(map(column_key, name.split("."))))
        and not (is_missing(value) or value in ("", []) or column_key(name).startswith("meta"))
    }


def _offering_the_answer(entries: Sequence[Entry], unused: Sequence[dict[str, Any]]) -> set[str]:
    """A list that mostly includes the answer, or columns that take turns to hold it."""
    rows = [(entry.answer, cells) for entry, cells in zip(entries, unused, strict=True) if not entry.options]
    filled = Counter(name for _, cells in rows for name in cells)
    listing = Counter(name for answer, cells in rows for name in cells if _lists(cells[name], answer))
    holders = [{name for name in cells if str(cells[name]) == answer} for answer, cells in rows]
    in_turns = set.union(*holders) if holders and all(holders) and not set.intersection(*holders) else set()
    return in_turns | {name for name in listing if 2 * listing[name] > filled[name]}


def _telling_apart(entries: Sequence[Entry], unused: Sequence[dict[str, Any]]) -> set[str]:
    """Where many rows ask the same but answer otherwise, the columns in which they differ."""
    first: dict[object, tuple[str, dict[str, Any]]] = {}
    clashes = []
    for entry, cells in zip(entries, unused, strict=True):
        answer, other = first.setdefault(
            (entry.passage, entry.question, entry.options), (entry.answer, cells)
        )
        if answer != entry.answer:
            clashes.append({name for name in cells if cells[name] != other.get(name)})
    return set.union(*clashes) if 4 * len(clashes) > len(entries) else set()


def _lists(value: Any, answer: str) -> bool:
    cell = str(value)
    items = (
        nested_texts(value) or value if isinstance(value, list) else re.split(r"[|;,/\n]|\b[A-J][.)] ", cell)
    )
    texts = {str(item).strip(" []'\"").casefold() for item in items}
    is_position = ("|" in cell or cell.startswith("[")) and answer in map(str, range(len(items) + 1))
    return len(texts - {""}) > 1 and (answer.casefold() in texts or is_position)


def _like_options(entry: Entry, cells: dict[str, Any]) -> list[str]:
    """A series such as A1, A2, or a column that continues the options' own series after a gap."""
    keys = {name: column_key(name) for name in cells}
    successors = {key[:-1] + _NEXT_IN_SERIES.get(key[-1:], " ") for key in keys.values()}
    stems = {key[:-1] for key in keys.values() if key in successors}
    if entry.options:
        stems = {column_key(column)[:-1] for column in entry.roles.get("options", ())[1:]}
    wrong = [n for n, key in keys.items() if _WRONG_OPTIONS.search(key) and isinstance(cells[n], str | list)]
    if wrong:
        return [*entry.roles.get("answer", ()), *wrong]
    return [name for name, key in keys.items() if key[:-1] in stems and re.search(r"[a-j\d]$", key)]


def _ask(entry: Entry, role: Role, *columns: str) -> None:
    unused = [column for column in columns if column not in entry.roles.get("answer", ())]
    named = setting(role, *entry.roles.get(role, ()), *columns)
    message = (
        f"the column {unused[0]!r} would not be shown to the model. Give it a role, such as {named}; "
        f"if the model should not see it, set {setting('unused', *unused)}"
    )
    raise RoleError(message, entry.row, role, *columns)
