"""Which columns hold which part of a problem: those that the user names, or else those with a usual name."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count, product, takewhile
from shlex import quote
from string import ascii_lowercase

from manymodes.config.schema import DataConfig, Role
from manymodes.data.rows import Row, column_key, is_prose

Roles = Mapping[Role, tuple[str, ...]]

QUESTION_COLUMNS = ("question", "problem", "question text")
USUAL_NAMES: Roles = {
    "question": (
        *QUESTION_COLUMNS,
        "questions",
        "instruction",
        "prompt",
        "query",
        "messages",
        "conversations",
    ),
    "context": ("context", "passage", "contexts"),
    "options": ("options", "choices"),
    "answer": (
        *("answer", "correct answer", "correct option", "answer key", "correct", "gold", "label"),
        *("right answer", "correct choice", "answers", "ans", "final answer", "ground truth"),
        *("correct answers", "reward_model.ground_truth"),
    ),
    "solution": ("solution",),
    "id": ("id",),
    "split": ("split",),
}
_OPTION_PREFIXES = ("", "option", "choice", "answer", "op", "opt", "ans", "alternative")


class RoleError(ValueError):
    """A role has no column, or these columns have no role. The row lets `init` propose one."""

    def __init__(self, message: str, row: Row, role: Role, *columns: str) -> None:
        super().__init__(message)
        self.row, self.role, self.columns = row, role, columns


def setting(role: Role, *columns: str) -> str:
    value = f"{role}={','.join(columns) or 'NAME'}"
    return f"{quote(f'data.columns.{value}')} (--column {quote(value)})"


def roles_in(row: Row, named: Roles) -> Roles:
    # The answer's column may be one of the options' too.
    spoken_for = {
        column_key(c) for role in named for c in named[role] if role != "options" or named[role] == (c,)
    }

    def free(*names: str) -> tuple[str, ...]:
        return tuple(
            row.name_of(name) for name in names if row.has(name) and column_key(name) not in spoken_for
        )

    roles = {role: free(*names)[: None if role == "context" else 1] for role, names in USUAL_NAMES.items()}
    if not any(map(row.peek, roles["options"])):
        roles["options"] = free(*_option_columns(tuple(row.cells))) or roles["options"]
    roles |= named
    asked = "".join(roles["question"]).lower()
    if asked == "instruction":  # Alpaca's layout.
        roles["question"] += free("input")
    if "answer" in named and is_prose(row.peek("answer")):
        roles["solution"] = roles["solution"] or free("answer")
    if is_prose(row.peek("extra_info.answer")):  # verl's layout.
        roles["solution"] = roles["solution"] or free("extra_info.answer")
    if asked.startswith(("instruction", "prompt", "query")):
        roles["solution"] = roles["solution"] or free("output", "response", "completion")[:1]
    return roles


def named_roles(config: DataConfig) -> Roles:
    return {role: (names,) if isinstance(names, str) else names for role, names in config.columns.items()}


def present_in(rows: Sequence[Row], named: Roles) -> Roles:
    """One mapping serves every source, so a part of it may be meant for another."""
    lacking = {role for role in named if not all(any(row.has(name) for row in rows) for name in named[role])}
    if "question" in lacking:  # The layout is another, so a like name is a coincidence.
        lacking |= {"answer", "options"}
    return {role: names for role, names in named.items() if role not in lacking or role == "unused"}


def has_unusual_names(named: Roles) -> bool:
    usual = {column_key(name) for names in USUAL_NAMES.values() for name in names}
    return not usual.issuperset(map(column_key, named.get("question", ()) + named.get("answer", ())))


@lru_cache(maxsize=64)
def _option_columns(header: tuple[str, ...]) -> list[str]:
    """A, B, C..., or Option A..., Choice 1... and the like."""
    keys = set(map(column_key, header))
    for prefix, start in product(_OPTION_PREFIXES, (None, 0, 1)):
        names = (f"{prefix}{suffix}" for suffix in (ascii_lowercase if start is None else count(start)))
        if len(columns := list(takewhile(keys.__contains__, names))) > 1:
            return columns
    return []
