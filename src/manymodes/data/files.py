"""The rows of a local file, read by its extension."""

from collections.abc import Callable, Iterator
from pathlib import Path

from manymodes.data.json_files import read_json, read_json_lines
from manymodes.data.parquet import read_parquet
from manymodes.data.rows import NoProblemsError, Row
from manymodes.data.sheets import read_sheet
from manymodes.data.text_files import TEXT_SUFFIXES, read_text_file
from manymodes.data.workbooks import read_workbook
from manymodes.errors import InputError
from manymodes.runtime.parsing import NOT_UTF8

_READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".csv": read_sheet,
    ".tsv": read_sheet,
    ".xlsx": read_workbook,
    ".parquet": read_parquet,
}


def read_file(path: Path) -> Iterator[Row]:
    suffix = path.suffix.lower()
    reader = read_text_file if suffix in TEXT_SUFFIXES else _READERS.get(suffix)
    if reader is None:
        raise NoProblemsError(
            f"{path}: cannot read this type of file; save it as one of {', '.join(_READERS)}"
        )
    try:
        yield from reader(path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {NOT_UTF8}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
