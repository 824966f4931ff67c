"""The rows of the two benchmarks that are published as plain text."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from manymodes.data.rows import NoProblemsError, Row
from manymodes.errors import InputError

TEXT_SUFFIXES = (".txt", ".dev", ".test")

_WINOBIAS_LINE = re.compile(r"(\d+) ([^\[]*\[.+\].*)")
_LOGIQA_LINES = 7

Lines = list[tuple[int, str]]


def read_text_file(path: Path, text: str) -> Iterator[Row]:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), start=1)]
    first = next((line for _, line in lines if line), "")
    if _WINOBIAS_LINE.fullmatch(first):
        return _winobias_rows(path, lines)
    if first in ("a", "b", "c", "d"):
        return _logiqa_rows(path, lines)
    raise NoProblemsError(
        f"{path}: holds no problems. Plain text is read only as LogiQA and WinoBias publish it; "
        "save your own problems as .jsonl or .csv"
    )


def _winobias_rows(path: Path, lines: Lines) -> Iterator[Row]:
    for number, line in lines:
        if match := _WINOBIAS_LINE.fullmatch(line):
            yield Row(number, {"sentence number": match[1], "bracketed sentence": match[2]})
        elif line:
            raise InputError(f"{path}, row {number}: expected a number, then a sentence with [brackets]")


def _logiqa_rows(path: Path, lines: Lines) -> Iterator[Row]:
    records = (list(record) for filled, record in groupby(lines, key=lambda line: bool(line[1])) if filled)
    for record in records:
        number = record[0][0]
        if len(record) != _LOGIQA_LINES:
            raise InputError(
                f"{path}, row {number}: expected an answer, a passage, a question and four options "
                f"on {_LOGIQA_LINES} lines, but found {len(record)} before the next blank line"
            )
        letter, context, query, *options = (line for _, line in record)
        yield Row(number, {"letter": letter, "context": context, "query": query, "lettered options": options})
