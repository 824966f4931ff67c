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

from manymodes.data.cells import cell_text
from manymodes.data.roles import Roles, setting
from manymodes.data.rows import NoProblemsError, Row
from manymodes.data.sheets import MAX_HEADER_ROW, NO_HEADER, find_header, named_rows
from manymodes.errors import InputError

MAX_UNPACKED_BYTES = 100 * 2**20
MAX_ROWS = 2**20
MAX_CELLS = 5_000_000

_PICTURE_IN_CELL = re.compile(rb'<c r="[A-Z]+(\d+)"(?:[^<>]* vm=|[^<>]*><f[^<>]*>[\w.]*(?:IMAGE|DISPIMG)\()')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_workbook(path: Path, named: Roles) -> Iterator[Row]:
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
            return iter(_read_rows(path, named))
        except InputError:
            raise
        except Exception as error:  # openpyxl has no error of its own for a damaged file.
            raise NoProblemsError(
                f"{path}: not a readable workbook ({error!s:.100}); save it as .xlsx, without a password"
            ) from error


def _read_rows(path: Path, named: Roles) -> list[Row]:
    from openpyxl import load_workbook

    # Only a second reading, of the formulas, tells one that has no saved result from an empty cell.
    with (
        closing(load_workbook(path, read_only=True, data_only=True, rich_text=True)) as values,
        closing(load_workbook(path, read_only=True)) as formulas,
    ):
        tables = {}
        for name in (sheet.title for sheet in values.worksheets if sheet.sheet_state == "visible"):
            opening = list(islice(_texts(path, values[name], formulas[name]), MAX_HEADER_ROW))
            if any(sum(map(bool, cells)) > 1 for cells in opening):
                tables[name] = find_header(enumerate(opening, start=1), named) or 1
        if not tables:
            raise NoProblemsError(f"{path}: {NO_HEADER}")
        if len(tables) > 1:  # Pooling them could train on a test sheet.
            raise InputError(
                f"{path}: the sheets {', '.join(map(repr, tables))} may all hold questions; "
                "hide all but one, or save each as a file of its own"
            )
        [(name, first)] = tables.items()
        with values[name]._get_source() as source:  # Streamed sheets list no merged cells and no pictures.
            markup = source.read()
        pictured = [number for number in _picture_rows(values[name], markup) if number > first]
        if pictured and "pictures" not in named.get("unused", ()):
            raise InputError(
                f"{path}, row {min(pictured)}: has a picture or drawing, which the model would not see. "
                f"Remove the questions that need one; if none does, set {setting('unused', 'pictures')}"
            )
        records = _with_merged_cells(markup, _texts(path, values[name], formulas[name]), first)
        return list(named_rows(path, records, first, named))


def _picture_rows(sheet: Any, markup: bytes) -> Iterator[int]:
    from openpyxl.packaging.relationship import get_dependents, get_rels_path
    from openpyxl.xml.constants import REL_NS

    yield from map(int, _PICTURE_IN_CELL.findall(markup))
    if re.search(rb"[<:]drawing ", markup):
        archive = sheet.parent._archive
        for link in get_dependents(archive, get_rels_path(sheet._worksheet_path)).find(f"{REL_NS}/drawing"):
            yield from (int(row) + 1 for row in re.findall(rb"row>(\d+)<", archive.read(link.target)))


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
            "" if source.value is None else cell_text(cell, source)
            for cell, source in zip(cells, sources, strict=True)
        ]
        if max(map(len, texts), default=0) > csv.field_size_limit():
            raise InputError(f"{path}, row {number}: a cell is over {csv.field_size_limit():,} characters")
        yield texts


def _with_merged_cells(markup: bytes, records: Iterator[list[str]], first: int) -> Iterator[list[str]]:
    """From row `first` on. A cell that spans several questions, such as their passage, belongs to each."""
    from openpyxl.utils import range_boundaries

    ranges = [range_boundaries(found.decode()) for found in _MERGED.findall(markup)]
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
