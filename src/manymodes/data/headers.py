"""From a sheet's cells to named rows, whether a CSV file or a workbook holds them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from manymodes.data.entries import ANSWER_COLUMNS
from manymodes.data.rows import QUESTION_HEADERS, Row, column_key
from manymodes.errors import InputError

MAX_HEADER_ROW = 50
MAX_COLUMNS = 1000
NO_HEADER = (
    f"found no header in the first {MAX_HEADER_ROW} rows; "
    "one row must name the columns, with 'question' and 'answer' among them"
)

Place = TypeVar("Place")


def find_header(candidates: Iterable[tuple[Place, Sequence[str]]]) -> Place | None:
    """The first row that names a question and an answer, or else a question and any other column."""
    # Some benchmarks have their own name for the answer, but a title may be "Question, week 3".
    without_answer = None
    for place, cells in candidates:
        names = [name for name in map(column_key, filter(None, cells)) if name]
        if len(names) > 1 and any(column_key(name) in names for name in QUESTION_HEADERS):
            if any(column_key(name) in names for name in ANSWER_COLUMNS):
                return place
            without_answer = without_answer or place
    return without_answer


def named_rows(
    source: str, records: Iterable[Sequence[str]], header_number: int, advice: str = ""
) -> Iterator[Row]:
    """`records` start with the header. Rows are numbered as a spreadsheet shows them."""
    trimmed = map(_trimmed, records)
    header = next(trimmed)
    _check_header(f"{source}, row {header_number}", header)
    keys = [column_key(name) for name in header]
    # Those before the first name are passed over, since pandas writes its index there.
    unnamed = [index for index, name in enumerate(header) if not name and any(header[:index])]
    for number, cells in enumerate(trimmed, start=header_number + 1):
        if len(cells) > len(header):
            raise InputError(
                f"{source}, row {number}: {len(cells)} cells under {len(header)} column names; "
                f"name every column{advice}"
            )
        if cells and not _repeats_header(cells, keys):
            cells += [""] * (len(header) - len(cells))
            if stray := next((cells[index] for index in unnamed if cells[index]), None):
                raise InputError(
                    f"{source}, row {number}: {stray!r:.60} is in a column without a name; "
                    "name every column, and options A, B, C..."
                )
            yield Row(number, {name: cell for name, cell in zip(header, cells, strict=True) if name})


def _check_header(place: str, header: list[str]) -> None:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{place}: more than the limit of {MAX_COLUMNS:,} columns")
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise InputError(f"{place}: the column {name!r} appears {count} times")


def _repeats_header(cells: list[str], keys: list[str]) -> bool:
    """Sheets that were pasted together repeat it, each in its own case and with its own byte-order mark."""
    return len(cells) == len(keys) and all(column_key(c) == key for c, key in zip(cells, keys, strict=True))


def _trimmed(record: Sequence[str]) -> list[str]:
    cells = list(record)
    while cells and not cells[-1]:
        cells.pop()
    return cells
