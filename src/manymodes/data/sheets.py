"""CSV and TSV as spreadsheets save them. Every cell stays text, so "NA" and "007" survive."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from manymodes.data.headers import MAX_COLUMNS, MAX_HEADER_ROW, NO_HEADER, find_header, named_rows
from manymodes.data.rows import Row
from manymodes.errors import InputError
from manymodes.store.jsonl import MAX_ROW_BYTES, TOO_LONG

DELIMITERS = ",;\t|"

_DECLARED_DELIMITER = re.compile(r'"?sep=([^\w" ])"?[,;\t]*\n', re.IGNORECASE)


def read_sheet(path: Path) -> Iterator[Row]:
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
        yield from named_rows(str(path), records, number, advice)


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
