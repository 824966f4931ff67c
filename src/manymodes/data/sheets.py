"""From a sheet's cells to named rows. Workbooks share the rules for headers with CSV and TSV."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from manymodes.config.schema import Role
from manymodes.data.roles import USUAL_NAMES, Roles
from manymodes.data.rows import NoProblemsError, Row, column_key, is_prose
from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS

MAX_HEADER_ROW = 50
MAX_COLUMNS = 1000
NO_HEADER = f"found no header in the first {MAX_HEADER_ROW} rows; one row must name the columns"


def names_role(cells: Iterable[str], role: Role, named: Roles) -> bool:
    names = map(column_key, (*named.get(role, ()), *USUAL_NAMES[role]))
    return not set(names).isdisjoint(map(column_key, cells))


def find_header[Place](candidates: Iterable[tuple[Place, Sequence[str]]], named: Roles) -> Place | None:
    """The first row that names a question and an answer, or else a question, or else has only names.

    A single cell may be a title, so it comes last.
    """
    filled = [(place, list(filter(column_key, cells))) for place, cells in candidates]
    rows = [(place, names) for place, names in filled if len(names) > 1]
    alone = [(place, names) for place, names in filled[:1] if names_role(names, "question", named)]
    # Some benchmarks have their own name for the answer, but a title may be "Question, week 3".
    asking = [(place, names) for place, names in rows if names_role(names, "question", named)]
    answering = [(place, names) for place, names in asking if names_role(names, "answer", named)]
    unknown = [(place, names) for place, names in rows[:1] if all(map(_is_name, names))]
    return next((place for place, _ in (*answering, *asking, *unknown, *alone)), None)


def named_rows(
    path: Path, records: Iterable[Sequence[str]], first: int, named: Roles, advice: str = ""
) -> Iterator[Row]:
    """`records` start with row `first`, the header if there is one. Rows are numbered as in a spreadsheet."""
    header, *body = map(_trimmed, records)
    letters = list(OPTION_LETTERS[: len(header[2:])])
    is_keyed = len(letters) > 1 and all(cells[-1] in letters for cells in (header, *body) if cells)
    if is_keyed and not names_role(header[:1], "question", named):  # MMLU's layout, which has no header.
        header, body, first = ["question", *letters, "answer"], [header, *body], first - 1
    elif not find_header([(True, header)], named):
        raise NoProblemsError(f"{path}: {NO_HEADER}")
    _check_header(f"{path}, row {first}", header)
    keys = [column_key(name) for name in header]
    # Those before the first name are passed over, since pandas writes its index there.
    unnamed = [index for index, name in enumerate(header) if not name and any(header[:index])]
    for number, cells in enumerate(body, start=first + 1):
        if len(cells) > len(header):
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells under {len(header)} column names; "
                f"name every column{advice}"
            )
        # Sheets that were pasted together repeat the header, each in its own case.
        if cells and (
            len(cells) < len(keys) or any(column_key(c) != k for c, k in zip(cells, keys, strict=True))
        ):
            cells += [""] * (len(header) - len(cells))
            if stray := next((cells[index] for index in unnamed if cells[index]), None):
                raise InputError(
                    f"{path}, row {number}: {stray!r:.60} is in a column without a name; "
                    "name every column, and options A, B, C..."
                )
            yield Row(number, {name: cell for name, cell in zip(header, cells, strict=True) if name})


def _is_name(cell: str) -> bool:
    return not (is_prose(cell) or "?" in cell or column_key(cell).isdigit())


def _check_header(place: str, header: list[str]) -> None:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{place}: more than the limit of {MAX_COLUMNS:,} columns")
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise InputError(f"{place}: the column {name!r} appears {count} times")


def _trimmed(record: Sequence[str]) -> list[str]:
    cells = list(record)
    while cells and not cells[-1]:
        cells.pop()
    return cells
