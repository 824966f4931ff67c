"""The rows of an Excel workbook. Formulas give their saved results, and are never evaluated."""

import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from manymodes.data.cells import shown_text
from manymodes.data.rows import NoProblemsError, Row, UnclearCell
from manymodes.data.sheets import MAX_HEADER_ROW, NO_HEADER, find_header, named_rows
from manymodes.errors import InputError

MAX_UNPACKED_BYTES = 100 * 2**20
MAX_ROWS = 2**20
MAX_CELLS = 5_000_000

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_workbook(path: Path) -> Iterator[Row]:
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About features that saving would lose.
        try:
            with ZipFile(file) as archive:
                # zipfile unpacks no more than a part declares.
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(
                        f"{path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MB; "
                        "save it as CSV"
                    )
            return iter(_read_rows(path))
        except InputError:
            raise
        except Exception as error:  # openpyxl has no error of its own for a damaged file.
            raise NoProblemsError(
                f"{path}: not a readable workbook ({error!s:.100}); save it as .xlsx, without a password"
            ) from error


def _read_rows(path: Path) -> list[Row]:
    from openpyxl import load_workbook

    # Only a second reading, of the formulas, tells one that has no saved result from an empty cell.
    with (
        closing(load_workbook(path, read_only=True, data_only=True, rich_text=True)) as values,
        closing(load_workbook(path, read_only=True)) as formulas,
    ):
        headers = {}
        for name in (sheet.title for sheet in values.worksheets if sheet.sheet_state == "visible"):
            opening = islice(_texts(path, values[name], formulas[name]), MAX_HEADER_ROW)
            if number := find_header(enumerate(opening, start=1)):
                headers[name] = number
        if not headers:
            raise NoProblemsError(f"{path}: {NO_HEADER}")
        if len(headers) > 1:  # Pooling them could train on a test sheet.
            raise InputError(
                f"{path}: the sheets {', '.join(map(repr, headers))} all hold questions; "
                "hide all but one, or save each as a file of its own"
            )
        [(name, number)] = headers.items()
        records = _with_merged_cells(values[name], _texts(path, values[name], formulas[name]), number)
        return list(named_rows(path, records, number))


def _texts(path: Path, values: Any, formulas: Any) -> Iterator[list[str]]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs declare too few rows, and the rest would be lost.
    cell_count = 0
    for number, (cells, sources) in enumerate(zip(values.rows, formulas.rows, strict=True), start=1):
        cell_count += len(cells)
        if number > MAX_ROWS or cell_count > MAX_CELLS:
            raise InputError(
                f"{path}: the sheet {values.title!r} is over the limit of {MAX_ROWS:,} rows or "
                f"{MAX_CELLS:,} cells, empty ones included; save it as CSV"
            )
        texts = [
            "" if source.value is None else _text(cell, source)
            for cell, source in zip(cells, sources, strict=True)
        ]
        if max(map(len, texts), default=0) > csv.field_size_limit():
            raise InputError(f"{path}, row {number}: a cell is over {csv.field_size_limit():,} characters")
        yield texts


def _text(cell: Any, source: Any) -> str:
    if cell.data_type == "e":
        return UnclearCell(str(cell.value), "is a spreadsheet's error; correct the cell")
    if cell.value is None and source.data_type == "f" and cell.data_type != "str":
        return UnclearCell(
            str(source.value), "is a formula with no saved result; open the file in a spreadsheet and save it"
        )
    return shown_text(cell.value, cell.number_format)


def _with_merged_cells(sheet: Any, records: Iterator[list[str]], first: int) -> Iterator[list[str]]:
    """From row `first` on. A cell that spans several questions, such as their passage, belongs to each."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:  # Sheets that are streamed do not list their merged cells.
        ranges = [range_boundaries(found.decode()) for found in _MERGED.findall(source.read())]
    last_rows = {(top, left - 1): bottom for left, top, _, bottom in ranges if bottom > top}
    spanning: dict[int, tuple[str, int]] = {}
    for number, cells in enumerate(islice(records, first - 1, None), start=first):
        if last_rows and any(cells):
            spanning = {column: span for column, span in spanning.items() if span[1] >= number}
            for column, text in enumerate(cells):
                if (number, column) in last_rows:
                    spanning[column] = text, last_rows[number, column]
            for column, (text, _) in spanning.items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
        yield cells
