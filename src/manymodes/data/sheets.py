"""CSV and TSV as spreadsheets save them. Every cell stays text, so "NA" and "007" survive."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from manymodes.data.rows import QUESTION_COLUMNS, Row, column_key
from manymodes.errors import InputError

DELIMITERS = ",;\t|"
MAX_HEADER_LINE = 50


def read_sheet(path: Path) -> Iterator[Row]:
    """Rows are numbered as a spreadsheet shows them."""
    with path.open(encoding="utf-8-sig") as file:
        header_line, delimiter = _find_header(path, list(islice(file, MAX_HEADER_LINE)))
        file.seek(0)
        lines = islice(file, header_line - 1, None)
        records = _numbered(path, lines, delimiter, first=header_line)
        _, header = next(records)
        for name, count in Counter(filter(None, header)).items():
            if count > 1:
                raise InputError(f"{path}, row {header_line}: the column {name!r} appears {count} times")
        for number, cells in records:
            if len(cells) > len(header):
                raise InputError(
                    f"{path}, row {number}: {len(cells)} cells under {len(header)} column names; name "
                    f"every column, and put double quotes around text that contains {delimiter!r}"
                )
            if cells and cells != header:  # Sheets that were pasted together repeat their header.
                cells += [""] * (len(header) - len(cells))
                yield Row(number, {name: cell for name, cell in zip(header, cells, strict=True) if name})


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The first line that some delimiter splits into a question column and others."""
    for number, line in enumerate(lines, start=1):
        for delimiter in DELIMITERS:
            names = [column_key(name) for name in line.split(delimiter)]
            if sum(map(bool, names)) > 1 and any(name in QUESTION_COLUMNS for name in names):
                return number, delimiter
    raise InputError(
        f"{path}: found no header in the first {MAX_HEADER_LINE} lines; "
        "one row must name the columns, with 'question' and 'answer' among them"
    )


def _numbered(
    path: Path, lines: Iterator[str], delimiter: str, first: int
) -> Iterator[tuple[int, list[str]]]:
    """Each record's number and its cells, without the empty ones at its end."""
    number = first
    try:
        for record in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells
            number += 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: a stray double quote or an overlong cell ({error})"
        ) from error
