"""The roles that `init` proposes for columns whose names do not give them one."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from manymodes.config.loading import validated
from manymodes.config.schema import DataConfig, Role
from manymodes.config.settings import flatten
from manymodes.data.loading import load_source
from manymodes.data.roles import RoleError, Roles, roles_in
from manymodes.data.rows import Row, is_prose
from manymodes.data.source import Source
from manymodes.data.unused import LIKE_SOLUTION
from manymodes.errors import InputError
from manymodes.records import Problem

_LIKE_ANSWER = re.compile(
    r"answer|key|decision|target|truth|result|correct|right|verdict|label", re.IGNORECASE
)


def propose_columns(name: str, settings: dict[str, Any]) -> tuple[list[Problem], Roles]:
    """The problems, and a mapping that reads them. A doubt that has no likely answer is left to the user."""

    def load(columns: Roles) -> Source:
        return load_source(name, validated(DataConfig, settings | {"columns": columns}, "data"))

    columns = dict(settings.get("columns", {}))
    while True:
        try:
            source = load(columns)
            break
        except InputError as error:
            doubt = error.__cause__
            guess = _guess(doubt, roles_in(doubt.row, columns)) if isinstance(doubt, RoleError) else {}
            if columns | guess == columns:
                raise
            columns |= guess
    # The roles are the first row's, and other rows of a JSON file may name their columns otherwise.
    complete = {role: names for role, names in source.roles.items() if names} | columns
    try:
        return source.problems, complete if load(complete).problems == source.problems else columns
    except InputError:
        return source.problems, columns


def _guess(doubt: RoleError, roles: Roles) -> dict[Role, tuple[str, ...]]:
    if doubt.role == "context" and _may_give_away(doubt, roles):
        return {}
    if doubt.role in ("context", "solution", "unused"):
        return {doubt.role: tuple(dict.fromkeys((*roles.get(doubt.role, ()), *doubt.columns)))}
    if roles[doubt.role]:
        return {}
    if doubt.role == "options":
        return {"options": doubt.columns}
    taken = {name for names in roles.values() for name in names}
    free = {name: value for name, value in flatten(doubt.row.untaken).items() if name not in taken}
    found = _likely_answers(free)
    if doubt.role == "question":
        # What follows the answer may well explain it, and so is the last choice.
        late = _columns_after(roles["answer"] or found, doubt.row)
        early = {name: value for name, value in free.items() if name not in late}
        phrases = [name for name, value in early.items() if late and " " in str(value)]
        found = _likely_questions(early) or phrases or _likely_questions(free)
    if found:
        return {doubt.role: (found[0],)}
    solutions = list(filter(LIKE_SOLUTION.search, free))
    return {"solution": (solutions[0],)} if doubt.role == "answer" and len(solutions) == 1 else {}


def _likely_questions(cells: dict[str, Any]) -> list[str]:
    asking = [name for name, value in cells.items() if str(value).rstrip().endswith(("?", "？"))]
    return asking or [name for name, value in cells.items() if is_prose(value) or "?" in str(value)]


def _likely_answers(cells: dict[str, Any]) -> list[str]:
    """The one short column that is named like an answer, or holds a letter, or is left."""
    short = [name for name, value in cells.items() if not is_prose(value)]
    lettered = [name for name in short if re.fullmatch("[A-J]", str(cells[name]))]
    found = list(filter(_LIKE_ANSWER.search, short)) or lettered or list(cells)
    return found if len(found) == 1 else []


def _may_give_away(doubt: RoleError, roles: Roles) -> bool:
    """Prose that follows the answer, or repeats the question, is left to the user."""
    [column], row = doubt.columns, doubt.row
    holds_question = any(str(row.peek(name)) in str(row.peek(column)) for name in roles["question"])
    return holds_question or column in _columns_after(roles["answer"], row)


def _columns_after(names: Sequence[str], row: Row) -> list[str]:
    return list(dropwhile(lambda name: name not in names, flatten(row.cells)))[1:]
