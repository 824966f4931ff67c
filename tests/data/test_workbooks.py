import datetime
import time
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest

from manymodes.data import load_problems
from manymodes.errors import InputError

FROM_LIBREOFFICE = Path(__file__).parent / "workbooks"
SHEET_PART = "xl/worksheets/sheet1.xml"


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["question", "A", "B", "answer"])
    book.active.append(["Which?", "this", "that", "A"])
    return book


@pytest.fixture
def read(book, tmp_path):
    def read(*replacements):
        """Replacements in the sheet's XML stand for what other programs write."""
        book.save(tmp_path / "saved.xlsx")
        with (
            ZipFile(tmp_path / "saved.xlsx") as saved,
            ZipFile(tmp_path / "a.xlsx", "w", ZIP_DEFLATED) as copy,
        ):
            for name in saved.namelist():
                part = saved.read(name)
                for old, new in replacements if name == SHEET_PART else ():
                    assert old in part
                    part = part.replace(old, new)
                copy.writestr(name, part, compresslevel=1)
        return load_problems(str(tmp_path / "a.xlsx"))

    return read


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (7, "General", "7"),
        (7.0, "General", "7"),
        (0.1 + 0.2, "General", "0.3"),
        (0.00001, "General", "0.00001"),
        (123456789012345, "General", "123456789012345"),
        (False, "General", "FALSE"),
        ("007", "@", "007"),
        ("one_x000D_\ntwo", "General", "one\ntwo"),
        (2.5, "0", "2.5"),
        (2.675, "0.00", "2.675"),
        (0.07, "0%", "7%"),
        (-0.125, "0%", "-12.5%"),
        (1, "0%", "100%"),
        (5, '0"%"', "5%"),
        (5, '0 "mg"', "5 mg"),
        (2.55, r"0.0\ \k\g", "2.55 kg"),
        (-1.5, '_("$"* #,##0.00_);[Red](0.00)', "-$1.5"),
        (3, "#,##0.00 [$€-407]", "3 €"),
        (2500000, '0.0,,"M"', "2500000"),
        (2134, "00000", "02134"),
        (0.5, "# ?/?", "1/2"),
        (0.1234567, "# ?/?", "0.1234567"),
        (-1250.5, "#,##0_);(#,##0)", "-1250.5"),
        (6.022e23, "0.0E+00", "6.022E+23"),
        (datetime.date(2024, 5, 1), r"yyyy\-mm\-dd", "2024-05-01"),
    ],
)
def test_a_cell_gives_its_stored_value(book, read, value, number_format, text):
    book.active["C2"] = value
    book.active["C2"].number_format = number_format
    assert read()[0].choices == ("this", text)


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [
        (datetime.date(2024, 1, 2), "d-mmm", "stored as a date or time"),
        (datetime.date(2024, 1, 2), "mm-dd-yy", "stored as a date or time"),
        (datetime.time(3, 4), "h:mm", "stored as a date or time"),
        (12345678901234567, "General", "more digits"),
        ("#DIV/0!", "General", "spreadsheet's error"),
        ("=1+1", "General", "no saved result"),
    ],
)
def test_an_unclear_cell_is_refused_only_where_it_matters(book, read, value, number_format, cause):
    book.active["E1"], book.active["E2"] = "note", value
    book.active["E2"].number_format = number_format
    assert type(read()[0].fields["note"]) is str
    book.active["E1"] = "C"
    with pytest.raises(InputError, match=f"row 2: the option .*{cause}"):
        read()


def test_a_formula_gives_its_saved_result(book, read):
    book.active["C2"], book.active["E1"], book.active["E2"] = "=1+1", "C", '=""'
    results = (b"<f>1+1</f><v />", b"<f>1+1</f><v>2</v>"), (b'<c r="E2">', b'<c r="E2" t="str">')
    assert read(*results)[0].choices == ("this", "2")


def test_a_workbook_from_libreoffice_gives_its_stored_values():
    problems = load_problems(str(FROM_LIBREOFFICE / "values.xlsx"))
    assert [problem.answer for problem in problems] == [
        *("3.5", "0.00375", "0.3", "12.5%", "1/3", "-1250.55", "602200000000000000000000", "TRUE"),
        *("2024-05-01", "4", "16", "0.001"),
    ]
    assert [problem.question for problem in problems[-2:]] == [
        "Bo has 4 cats.\n\nHow many paws?",
        "What is 10^{-3}?",
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("picture.xlsx", "row 3: has a picture.*unused=pictures"),
        ("two_sheets.xlsx", "'Sheet', 'Part 2' may all hold questions"),
        ("error.xlsx", "row 2: .*spreadsheet's error"),
    ],
)
def test_what_a_workbook_from_libreoffice_would_lose_is_asked_about(name, cause):
    with pytest.raises(InputError, match=cause):
        load_problems(str(FROM_LIBREOFFICE / name))


def test_a_picture_above_the_header_or_said_to_be_unused_does_no_harm():
    assert len(load_problems(str(FROM_LIBREOFFICE / "logo.xlsx"))) == 1
    assert len(load_problems(str(FROM_LIBREOFFICE / "picture.xlsx"), columns={"unused": "pictures"})) == 2


def test_a_picture_inside_a_cell_is_asked_about(read):
    with pytest.raises(InputError, match="row 2: has a picture"):
        read((b'<c r="B2"', b'<c r="B2" vm="1"'))


def test_a_merged_passage_belongs_to_each_of_its_questions(book, read):
    book.active["E1"], book.active["E2"] = "passage", "It rained."
    book.active.append(["And then?", "wet", "dry", "A"])
    book.active.append(["Alone?", "yes", "no", "A"])
    book.active.merge_cells("E2:E3")
    assert [p.question for p in read()] == ["It rained.\n\nWhich?", "It rained.\n\nAnd then?", "Alone?"]


def test_the_one_visible_sheet_with_questions_is_read(book, read):
    book.copy_worksheet(book.active).title = "Test"
    book.create_sheet("Read me", 0).append(["One question a row"])
    with pytest.raises(InputError, match="'Sheet', 'Test' may all hold questions"):
        read()
    book["Test"].sheet_state = "hidden"
    assert len(read()) == 1


def test_rows_past_the_declared_size_are_read(read):
    assert len(read((b'ref="A1:D2"', b'ref="A1:A1"'))) == 1


@pytest.mark.parametrize(
    ("old", "new", "repeats", "cause"),
    [
        (b"this", b"x", 101 * 2**20, "unpacks to more than the limit of 100 MB"),
        (b"this", b"x", 200_000, "row 2: a cell is over 131,072 characters"),
        (b"</sheetData>", b'<row r="2000000000"/></sheetData>', 1, "limit of 1,048,576 rows"),
        (b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet', 1, "not a readable workbook"),
    ],
)
def test_a_workbook_past_a_limit_is_refused_quickly(read, old, new, repeats, cause):
    started = time.process_time()
    with pytest.raises(InputError, match=cause):
        read((old, new * repeats))
    assert time.process_time() - started < 5
