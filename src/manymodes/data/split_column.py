"""The column that says which rows are for training and which for testing."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from manymodes.config.settings import flatten
from manymodes.data.roles import Roles, roles_in, setting
from manymodes.data.rows import Row, as_text, column_key
from manymodes.records import SplitName

SPLIT_NAMES: dict[str, SplitName] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development", "eval"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def with_split_column(rows: Sequence[Row], named: Roles) -> Roles:
    """Whatever its name, a column whose values vary and mostly name splits is the split column."""
    roles = roles_in(rows[0], named)
    if roles["split"]:
        return named
    placed = {column_key(column) for columns in roles.values() for column in columns}
    columns: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for column, value in flatten(row.untaken).items():
            if isinstance(value, str | int) and value != "":
                columns[column][str(value)[:20]] += 1
    for column, values in columns.items():
        varies = len(values) > 1 or values.total() < len(rows)
        if varies and placed.isdisjoint(map(column_key, (column, column.partition(".")[0]))):
            splits = Counter(_named_split(column, value) for value in values.elements())
            if 2 * splits[None] < splits.total() and splits.keys() & {"train", "test"}:
                return {**named, "split": (column,)}
    return named


def split_of(row: Row, roles: Roles) -> SplitName | None:
    for column in roles["split"]:
        if not (value := as_text(row.peek(column), "split")):
            continue
        if split := _named_split(column, value):
            return split
        raise ValueError(
            f"the split {value!r:.60} is not train, validation or test; "
            f"correct it, or set {setting('unused', column)}"
        )
    return None


def _named_split(column: str, value: str) -> SplitName | None:
    """`Test`, `test set`, or true in a column such as `is_test`."""
    name = column_key(value).removesuffix("set")
    flagged = SPLIT_NAMES.get(column_key(column).removeprefix("is"))
    if flagged in ("train", "test") and name in _FLAGS:
        return "test" if _FLAGS[name] == (flagged == "test") else "train"
    return SPLIT_NAMES.get(name)
