"""From a sheet's cells to named rows. Workbooks share the rules for headers with CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from manymodes.data.entries import ANSWER_COLUMNS
from manymodes.data.rows import QUESTION_HEADERS, Row, column_key
from manymodes.errors import InputError
from manymodes.store.jsonl import MAX_ROW_BYTES, TOO_LONG

MAX_HEADER_ROW = 50
MAX_COLUMNS = 1000
NO_HEADER = (
    f"found no header in the first {MAX_HEADER_ROW} rows; "
    "one row must name the columns, with 'question' and 'answer' among them"
)
DELIMITERS = ",;\t|"

_DECLARED_DELIMITER = re.compile(r'"?sep=([^\w" ])"?[,;\t]*\n', re.IGNORECASE)


def read_sheet(path: Path) -> Iterator[Row]:
    """CSV and TSV as spreadsheets save them. Every cell stays text, so "NA" and "007" survive."""
    with path.open(encoding="utf-8-sig") as file:
        lines = _lines(path, file)
        opening = list(islice(lines, MAX_HEADER_ROW))
        delimiters = DELIMITERS
        if opening and (declared := _DECLARED_DELIMITER.fullmatch(opening[0])):
            # Excel shows no row for this line. Programs that save the file again leave it stale.
            delimiters, opening = declared[1] + DELIMITERS, opening[1:]
        # Split, not parsed: a title may have a stray quote.
        header = find_header(
            ((number, delimiter), line.split(delimiter, MAX_COLUMNS))
            for number, line in enumerate(opening, start=1)
            for delimiter in delimiters
        )
        if header is None:
            raise InputError(f"{path}: {NO_HEADER}")
        number, delimiter = header
        records = _records(path, chain(opening[number - 1 :], lines), delimiter, first=number)
        advice = f", and put double quotes around text that contains {delimiter!r}"
        yield from named_rows(path, records, number, advice)


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, MAX_ROW_BYTES + 1), ""), start=1):
        if len(line) > MAX_ROW_BYTES:
            raise InputError(f"{path}, line {number}: {TOO_LONG}")
        yield line


def _records(path: Path, lines: Iterator[str], delimiter: str, first: int) -> Iterator[list[str]]:
    number = first
    try:
        for record in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield [cell.strip() for cell in record]
            number += 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: a stray double quote or an overlong cell ({error})"
        ) from error


def find_header[Place](candidates: Iterable[tuple[Place, Sequence[str]]]) -> Place | None:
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
    path: Path, records: Iterable[Sequence[str]], header_number: int, advice: str = ""
) -> Iterator[Row]:
    """`records` start with the header. Rows are numbered as a spreadsheet shows them."""
    trimmed = map(_trimmed, records)
    header = next(trimmed)
    _check_header(f"{path}, row {header_number}", header)
    keys = [column_key(name) for name in header]
    # Those before the first name are passed over, since pandas writes its index there.
    unnamed = [index for index, name in enumerate(header) if not name and any(header[:index])]
    for number, cells in enumerate(trimmed, start=header_number + 1):
        if len(cells) > len(header):
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells under {len(header)} column names; "
                f"name every column{advice}"
            )
        if cells and not _repeats_header(cells, keys):
            cells += [""] * (len(header) - len(cells))
            if stray := next((cells[index] for index in unnamed if cells[index]), None):
                raise InputError(
                    f"{path}, row {number}: {stray!r:.60} is in a column without a name; "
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
