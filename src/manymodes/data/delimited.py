"""CSV and TSV as spreadsheets and people save them. Every cell stays text, so "NA" and "007" survive."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import TextIO

from manymodes.data.roles import Roles
from manymodes.data.rows import Row
from manymodes.data.sheets import MAX_COLUMNS, MAX_HEADER_ROW, NO_HEADER, find_header, named_rows, names_role
from manymodes.errors import InputError
from manymodes.store.jsonl import limited_lines

DELIMITERS = ",;\t|"

_DECLARED_DELIMITER = re.compile(r'"?sep=([^\w" ])"?[,;\t]*\n', re.IGNORECASE)
_ENDS_IN_LETTER = re.compile(r'([,;\t])"?[A-Z]"?$')
_QUOTED = re.compile(r'"[^"]*"')
_AFTER_A_COMMA = re.compile(r' [^\s"](?:.*\S)?')
_NUMBER = re.compile(r"[-$]?\d[\d.]*")
_WITH_COMMA = re.compile(r"[-$€ ]*[\d.]+,\d+ ?[%€]?")
_WITH_POINT = re.compile(r"[-$ ]*(?:[\d,]+\.(?:\d\d?|\d{4,})|0\.\d+|\d+(?:,\d{3}){2,}) ?%?")
_THOUSANDS = re.compile(r"[-$]?[1-9]\d{0,2},\d{3}(?:\.\d+)?")


def read_delimited(path: Path, file: TextIO, named: Roles) -> Iterator[Row]:
    lines, delimiters = list(limited_lines(path, file)), DELIMITERS
    if lines and (declared := _DECLARED_DELIMITER.fullmatch(lines[0])):
        # Excel shows no row for this line. Programs that save the file again leave it stale.
        delimiters, lines = declared[1] + DELIMITERS, lines[1:]
    if not (start := _start(lines[:MAX_HEADER_ROW], delimiters, named)):
        raise InputError(f"{path}: {NO_HEADER}")
    first, delimiter = start
    records, texts = zip(*_records(path, lines[first - 1 :], delimiter, first), strict=True)
    advice = f", and put double quotes around text that contains {delimiter!r}"
    rows = list(named_rows(path, records, first, named, advice))
    # Where the answer comes last, a split cell pushes it past the header, which is refused already.
    if rows and delimiter == "," and not names_role(list(rows[0].cells)[-1:], "answer", named):
        _check_commas(path, [_QUOTED.sub('""', text).rstrip("\n").split(",") for text in texts], first)
    decimal_commas = delimiter == ";" or (delimiter != "," and _may_have_decimal_commas(records))
    return (Row(row.number, row.cells, decimal_commas=decimal_commas) for row in rows)


def _may_have_decimal_commas(records: Sequence[list[str]]) -> bool:
    """Tabs serve every country, so only a number such as 2.5 shows that 1,250 has thousands."""
    cells = [cell for record in records for cell in record]
    return any(map(_WITH_COMMA.fullmatch, cells)) and not any(map(_WITH_POINT.fullmatch, cells))


def _start(opening: list[str], delimiters: str, named: Roles) -> tuple[int, str] | None:
    """The first line and the delimiter. Lines are split, not parsed: a title may have a stray quote."""
    candidates = [
        ((number, delimiter), line.split(delimiter, MAX_COLUMNS))
        for number, line in enumerate(opening, start=1)
        for delimiter in sorted(delimiters, key=line.count, reverse=True)
    ]
    header = find_header(candidates, named)
    for line in opening[: header[0] - 1] if header else opening:
        if (keyed := _ENDS_IN_LETTER.search(line)) and line.count(keyed[1]) > 2:  # A problem, so no header.
            return 1, keyed[1]
    return header


def _records(path: Path, lines: list[str], delimiter: str, first: int) -> Iterator[tuple[list[str], str]]:
    """Each record's cells, with the text that they came from."""
    start, tabs = 0, lines[0].count("\t")
    for number in count(first):
        if start == len(lines):
            return
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        # Plain TSV has no quoting: its quotation marks are text, and each line is a row.
        may_be_plain = delimiter == "\t" and len(lines[start]) <= csv.field_size_limit()
        try:
            cells = next(reader)
            spanned = lines[start : start + reader.line_num]
            is_plain = may_be_plain and len(spanned) > 1 and all(line.count("\t") == tabs for line in spanned)
        except csv.Error as error:
            if not (is_plain := may_be_plain and (reader.line_num == 1 or "\t" in lines[start])):
                cause = f"a stray double quote or an overlong cell ({error})"
                raise InputError(f"{path}, row {number}: {cause}") from error
        if is_plain:
            cells, spanned = lines[start].split("\t"), [lines[start]]
        yield [cell.strip() for cell in cells], "".join(spanned)
        start += len(spanned)


def _check_commas(path: Path, records: list[list[str]], first: int) -> None:
    """A cell that is split at its comma shifts the later ones, unnoticed if the last was empty."""
    header, *body = records
    numeric = [{index for index, cell in enumerate(cells) if _NUMBER.fullmatch(cell)} for cells in body]
    filled = [numbers for numbers, cells in zip(numeric, body, strict=True) if any(cells)]
    always_numeric = set.intersection(*filled) if len(filled) > 1 else set()
    for number, (cells, numbers) in enumerate(zip(body, numeric, strict=True), start=first + 1):
        is_padded = ", " in ",".join(header) or all(cell[:1] in ' "' for cell in cells[1:])
        for index, (left, right) in enumerate(pairwise(cells), start=1):
            is_expected = index in always_numeric or numbers & {index - 2, index + 1}
            is_odd = not is_expected or right.startswith("0") or len(cells) > len(header)
            splits_words = not is_padded and left[-1:].strip(' "') and _AFTER_A_COMMA.fullmatch(right)
            if splits_words or (is_odd and _THOUSANDS.fullmatch(f"{left},{right}")):
                whole = f"{left[-40:]},{right[:40]}"
                raise InputError(
                    f"{path}, row {number}: {whole!r} may be one cell that was split at its comma. "
                    "Put double quotes around it, or around each cell if they are two"
                )
