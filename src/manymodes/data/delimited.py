"""CSV and TSV as spreadsheets and people save them. Every cell stays text, so "NA" and "007" survive."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise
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
_NUMBER = re.compile(r"[-$]?\d[\d.]*")
_THOUSANDS = re.compile(r"[-$]?[1-9]\d{0,2},\d{3}(?:\.\d+)?")


def read_delimited(path: Path, file: TextIO, named: Roles) -> Iterator[Row]:
    lines = limited_lines(path, file)
    opening = list(islice(lines, MAX_HEADER_ROW))
    delimiters = DELIMITERS
    if opening and (declared := _DECLARED_DELIMITER.fullmatch(opening[0])):
        # Excel shows no row for this line. Programs that save the file again leave it stale.
        delimiters, opening = declared[1] + DELIMITERS, opening[1:]
    # Split, not parsed: a title may have a stray quote.
    candidates = [
        ((number, delimiter), line.split(delimiter, MAX_COLUMNS))
        for number, line in enumerate(opening, start=1)
        for delimiter in sorted(delimiters, key=line.count, reverse=True)
    ]
    header = find_header(candidates, named)
    above = opening[: header[0] - 1] if header else opening
    if keyed := next(filter(None, map(_ENDS_IN_LETTER.search, above)), None):  # Problems, with no header.
        header = (1, keyed[1]) if not header or keyed.string.count(keyed[1]) > 4 else header
    if not header:
        raise InputError(f"{path}: {NO_HEADER}")
    first, delimiter = header
    records = list(_records(path, chain(opening[first - 1 :], lines), delimiter, first))
    advice = f", and put double quotes around text that contains {delimiter!r}"
    rows = list(named_rows(path, [cells for cells, _ in records], first, named, advice))
    # Where the answer comes last, a split cell pushes it past the header, which is refused already.
    if (
        delimiter == ","
        and not names_role(records[0][0][-1:], "answer", named)
        and rows[:1]
        and rows[0].number > 1
    ):
        _check_commas(path, [_QUOTED.sub('""', text).rstrip("\n").split(",") for _, text in records], first)
    return (Row(row.number, row.cells, decimal_commas=delimiter == ";") for row in rows)


def _records(path: Path, lines: Iterator[str], delimiter: str, first: int) -> Iterator[tuple[list[str], str]]:
    """Each record's cells, with the text that they came from."""
    for number, line in enumerate(lines, start=first):
        used = [line]
        further = (used.append(each) or each for each in lines)  # type: ignore[func-returns-value]
        try:
            cells = next(
                csv.reader(chain([line], further), delimiter=delimiter, skipinitialspace=True, strict=True)
            )
        except csv.Error as error:
            if delimiter != "\t" or len(used) > 1 or len(line) > csv.field_size_limit():
                raise InputError(
                    f"{path}, row {number}: a stray double quote or an overlong cell ({error})"
                ) from error
            cells = line.split("\t")  # Plain TSV has no quoting, so its quotation marks are text.
        yield [cell.strip() for cell in cells], "".join(used)


def _check_commas(path: Path, records: list[list[str]], first: int) -> None:
    """A cell that is split at its comma shifts the later ones, unnoticed if the last was empty."""
    header, *body = records
    wordy = {
        i
        for cells in body
        if any(cells)
        for i, cell in enumerate([*cells, ""])
        if not _NUMBER.fullmatch(cell)
    }
    for number, cells in enumerate(body, start=first + 1):
        is_padded = any(name.startswith(" ") for name in header) or all(c[:1] in ' "' for c in cells[1:])
        is_number = [bool(_NUMBER.fullmatch(cell)) for cell in [*cells, ""]]
        for index, (left, right) in enumerate(pairwise(cells), start=1):
            is_out_of_place = (index in wordy or len(body) == 1) and not (
                is_number[index - 2] or is_number[index + 1]
            )
            is_odd = is_out_of_place or right.startswith("0") or len(cells) > len(header)
            splits_words = not is_padded and left[-1:].strip(' "') and re.match(r' [^\s"]', right)
            if splits_words or (is_odd and _THOUSANDS.fullmatch(f"{left},{right}")):
                raise InputError(
                    f"{path}, row {number}: {f'{left[-40:]},{right[:40]}'!r} may be one cell that was split "
                    "at its comma. Put double quotes around it, or around each cell if they are two"
                )
