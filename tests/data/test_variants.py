"""One set of questions, saved in every way that people and programs save them."""

import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from manymodes.data import load_problems
from manymodes.errors import InputError

HEADER = ["question", "A", "B", "C", "answer"]
BODY = [
    ["Which agent is Bond?", "006", "007", "None", "B"],
    ["Sodium, in symbols; which?", "So", "NA", "", "B"],
    ['Is "café" French?\nSay.', "TRUE", "null", "N/A", "A"],
    ["What is 17 x 3?", "", "", "", "51"],
]
GRID = [HEADER, *BODY]
EXPECTED = [
    ("Which agent is Bond?", ("006", "007", "None"), "B"),
    ("Sodium, in symbols; which?", ("So", "NA"), "B"),
    ('Is "café" French?\nSay.', ("TRUE", "null", "N/A"), "A"),
    ("What is 17 x 3?", None, "51"),
]
RECORDS = [{"question": q, "options": list(texts or ()), "answer": gold} for q, texts, gold in EXPECTED]
COLUMNS = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}


def sheet(grid=GRID, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(grid)
    return text.getvalue()


def workbook(grid):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in grid:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def lines(records=RECORDS, **style):
    return "".join(json.dumps(record, **style) + "\n" for record in records)


def parquet(records=RECORDS, options=None, **style):
    table, file = pyarrow.Table.from_pylist(records), io.BytesIO()
    if options:
        table = table.set_column(1, "options", options)
    pyarrow.parquet.write_table(table, file, **style)
    return file.getvalue()


def answered(*answers):
    return [HEADER, *([*row[:-1], answer] for row, answer in zip(BODY, (*answers, "51"), strict=True))]


def with_options(write):
    return [
        record | {"options": write(record["options"]) if record["options"] else None} for record in RECORDS
    ]


def as_grid(records):
    return [list(records[0]), *(list(record.values()) for record in records)]


def lettered(texts):
    return list(zip("ABC", texts, strict=False))


SAME = None
# Each is saved in every format of SHEET_FORMATS. The second item is the message, if it is refused.
GRIDS = {
    "clean": (GRID, SAME),
    "title": ([["Quiz 3"], [], *GRID], SAME),
    "title that starts like a header": ([["Question", "sheet 3"], *GRID], SAME),
    "empty rows": ([each for row in GRID for each in ([], row, [""] * 5, [" "])], SAME),
    "empty columns": ([["", row[0], "", *row[1:], "", ""] for row in GRID], SAME),
    "index column": ([[str(number or ""), *row] for number, row in enumerate(GRID)], SAME),
    "further column": ([[*HEADER, "Topic"], *([*row, "misc"] for row in BODY)], SAME),
    "columns reversed": ([row[::-1] for row in GRID], SAME),
    "padded cells": ([[f" {cell}\u00a0" for cell in row] for row in GRID], SAME),
    "header case and spacing": ([[" Question ", "a", "b", "c", "ANSWER:"], *BODY], SAME),
    "named options": ([["problem", "Option A", "option_b", "OptionC", "Correct answer"], *BODY], SAME),
    "unknown name for the answer": ([[*HEADER[:-1], "key"], *BODY], "answer is missing"),
    "numbered options": ([["question", "Choice 1", "Choice 2", "Choice 3", "gold"], *BODY], SAME),
    "repeated header": ([*GRID[:2], HEADER, *GRID[2:]], SAME),
    "repeated header in capitals": ([*GRID[:2], [name.upper() for name in HEADER], *GRID[2:]], SAME),
    "options as JSON": (as_grid(with_options(json.dumps)), SAME),
    "options as pandas writes them": (as_grid(with_options(repr)), SAME),
    "options as NumPy writes them": (as_grid(with_options(lambda t: repr(t).replace(",", ""))), "JSON list"),
    "options in one plain cell": (as_grid(with_options(" / ".join)), "JSON list"),
    "lower-case letters": (answered("b", "b", "a"), SAME),
    "decorated letters": (answered("(b)", "Option B", "A."), SAME),
    "letters with texts": (answered("B. 007", "B) NA", "A: TRUE"), SAME),
    "answers as text": (answered("007", "na", "True"), SAME),
    "positions from 0": (answered("1", "1", "0"), SAME),
    "positions from 1": (answered("2", "2", "1"), SAME),
    "positions from either": (answered("1", "1", "1"), "counts options from 0 or from 1"),
    "positions from both": (answered("3", "1", "0"), "cannot be naming their options in the same way"),
    "answer without its zeros": (answered("7", "NA", "TRUE"), "row 2: .* names none of the options"),
    "answer left out": (answered("B", "", "A"), "row 3: the answer is missing"),
    "plural names": ([["Questions", "opt1", "opt2", "opt3", "Answers"], *BODY], SAME),
    "numbered questions": ([["Question #", "Question text", *HEADER[1:]], *(["1", *r] for r in BODY)], SAME),
    "numbers named question": (
        [["Question", "Text", *HEADER[1:]], *(["1", *row] for row in BODY)],
        "row 2: the column 'Text' would not be shown",
    ),
    "case apart from its question": (
        [["Case", *HEADER], *(["A spy has chest pain.", *row] for row in BODY)],
        "row 2: the column 'Case' would not be shown",
    ),
    "question under an unknown name": (
        [["Item", *HEADER], *([row[0], "What is it?", "", "", "", str(n)] for n, row in enumerate(BODY))],
        "row 2: the column 'Item' would not be shown",
    ),
    "options without names": ([["question", "", "", "", "answer"], *BODY], "row 2: '006' is in a column"),
    "a letter skipped": ([["question", "A", "B", "D", "answer"], *BODY], "row 2: the column 'D' would not"),
    "distractors": (
        [
            ["question", "Distractor 1", "Distractor 2", "Distractor 3", "answer"],
            *answered("x", "y", "z")[1:],
        ],
        "row 2: the column 'Distractor 1' would not",
    ),
    "two answers that agree": (
        [
            [*HEADER, "Correct answer"],
            *([*r, a] for r, a in zip(BODY, ("007", "2", "a", "51.0"), strict=True)),
        ],
        SAME,
    ),
    "a pupil's answer beside the key": (
        [[*HEADER, "Correct answer"], *([*row, "B"] for row in BODY)],
        "row 4: the answer is 'A', but the column 'Correct answer' has 'B'",
    ),
    "letters and texts with a dash": (answered("B - 007", "B – NA", "A - TRUE"), SAME),
    "no header": (BODY, "found no header"),
    "column named twice": ([[*HEADER, "answer"], *BODY], "'answer' appears 2 times"),
    "unnamed note": ([*GRID[:2], [*GRID[2], "check"]], "row 3: 6 cells under 5"),
}
SHEET_FORMATS = {
    "commas.csv": sheet,
    "semicolons.csv": lambda grid: "\ufeff" + sheet(grid, delimiter=";", lineterminator="\r\n"),
    "tabs.tsv": lambda grid: sheet(grid, delimiter="\t"),
    "excel.xlsx": workbook,
}
# Each is saved in every format of RECORD_FORMATS.
RECORD_SETS = {
    "clean": RECORDS,
    "keys in capitals": [{name.title(): value for name, value in record.items()} for record in RECORDS],
    "options in columns": [dict(zip(HEADER, row, strict=True)) for row in BODY],
    "options by letter": with_options(lambda texts: dict(lettered(texts))),
    "labelled options": with_options(lambda texts: [{"label": a, "text": b} for a, b in lettered(texts)]),
    "options with letters": with_options(lambda texts: [f"{a}. {b}" for a, b in lettered(texts)]),
    "whole numbers": [r | {"answer": n} for r, n in zip(RECORDS, (1, 1, 0, 51), strict=True)],
    "floats": [r | {"answer": n} for r, n in zip(RECORDS, (2.0, 2.0, 1.0, 51.0), strict=True)],
}
RECORD_FORMATS = {"lines.jsonl": lines, "list.json": json.dumps, "table.parquet": parquet}
MAP = pyarrow.map_(pyarrow.string(), pyarrow.string())
FILES = {
    "byte-order mark.csv": ("\ufeff" + sheet(), SAME),
    "Windows line ends.csv": (sheet().replace("\n", "\r\n"), SAME),
    "old Mac line ends.csv": (sheet().replace("\n", "\r"), SAME),
    "no last line end.csv": (sheet().strip(), SAME),
    "all quoted.csv": (sheet(quoting=csv.QUOTE_ALL), SAME),
    "spaces after commas.csv": (sheet(quoting=csv.QUOTE_ALL).replace('","', '", "'), SAME),
    "bars.csv": (sheet(delimiter="|"), SAME),
    "tabs.csv": (sheet(delimiter="\t"), SAME),
    "capitals.CSV": (sheet(), SAME),
    "title with a stray quote.csv": ('Quiz 3; "final,,,\n\n' + sheet(), SAME),
    "sep line.csv": ("\ufeffsep=;\r\n" + sheet(delimiter=";"), SAME),
    "sep line with a rare delimiter.csv": ("sep=^\n" + sheet(delimiter="^"), SAME),
    "stale sep line.csv": ("sep=;\n" + sheet(), SAME),
    "sep line and a bad row.csv": ("sep=,\n" + sheet(answered("", "B", "A")), "row 2: the answer is missing"),
    "two joined.csv": ("\ufeff" + sheet(GRID[:2]) + "\ufeff" + sheet([HEADER, *GRID[2:]]), SAME),
    "unquoted comma.csv": (sheet().replace('"Sodium', "Sodium"), "row 3: 6 cells .* double quotes"),
    "Windows-1252.csv": (sheet().encode("cp1252"), "save the file as UTF-8"),
    "UTF-16.tsv": (sheet(delimiter="\t").encode("utf-16"), "save the file as UTF-8"),
    "text.txt": (sheet(delimiter="\t"), r"save your own problems as \.jsonl or \.csv"),
    "renamed sheet.xlsx": (sheet(), "not a readable workbook"),
    "cut off.xlsx": (workbook(GRID)[:-200], "not a readable workbook"),
    "old.xls": (b"\xd0\xcf\x11\xe0", r"save it as one of .*\.xlsx"),
    "byte-order mark.jsonl": ("\ufeff" + lines(), SAME),
    "two joined.jsonl": ("\ufeff" + lines(RECORDS[:1]) + "\ufeff\n" + lines(RECORDS[1:]), SAME),
    "Windows line ends.jsonl": (lines().replace("\n", "\r\n"), SAME),
    "blank lines.jsonl": (lines().replace("\n", "\n \n"), SAME),
    "no last line end.ndjson": (lines().strip(), SAME),
    "unescaped.jsonl": (lines(ensure_ascii=False), SAME),
    "NaN for no options.jsonl": (lines().replace("[]", "NaN"), SAME),
    "indented.jsonl": (lines(indent=2), "row 1: .* one whole object on each line"),
    "list.jsonl": (json.dumps(RECORDS), "row 1: expected a JSON object"),
    "cut off.jsonl": (lines()[:-9], "row 4: not valid JSON"),
    "key twice.jsonl": (lines().replace('"51"', '"51", "answer": "52"'), "row 4: 'answer' is given twice"),
    "Windows-1252.jsonl": (lines(ensure_ascii=False).encode("cp1252"), "save the file as UTF-8"),
    "UTF-16.jsonl": (lines().encode("utf-16"), "save the file as UTF-8"),
    "byte-order mark.json": ("\ufeff" + json.dumps(RECORDS), SAME),
    "indented on Windows.json": (json.dumps(RECORDS, indent="\t").replace("\n", "\r\n"), SAME),
    "lines.json": (lines(), SAME),
    "wrapped.json": (json.dumps({"title": "Quiz", "questions": RECORDS}), SAME),
    "wrapped beside tags.json": (json.dumps({"tags": ["easy"], "questions": RECORDS}), SAME),
    "lists as columns.json": (json.dumps(COLUMNS), SAME),
    "pandas columns.json": (json.dumps({name: dict(enumerate(c)) for name, c in COLUMNS.items()}), SAME),
    "options named answers.jsonl": (
        lines().replace('"answer"', '"correct"').replace('"options"', '"answers"').replace('"B"', "1"),
        "row 1: the column 'answers' would not",
    ),
    "trailing comma.json": (json.dumps(RECORDS)[:-1] + ",]", "not valid JSON"),
    "UTF-16.json": (json.dumps(RECORDS).encode("utf-16"), "save the file as UTF-8"),
    "compressed.jsonl.gz": (b"\x1f\x8b", "save it as one of"),
    "zstd.parquet": (parquet(compression="zstd"), SAME),
    "a group a row.parquet": (parquet(row_group_size=1), SAME),
    "map.parquet": (parquet(options=pyarrow.array([lettered(o) for o in COLUMNS["options"]], MAP)), SAME),
    "cut off.parquet": (parquet()[:-9], "not a readable Parquet"),
}
VARIANTS = {
    **{
        f"{name}, {file}": (save(grid), message)
        for name, (grid, message) in GRIDS.items()
        for file, save in SHEET_FORMATS.items()
    },
    **{
        f"{name}, {file}": (save(records), SAME)
        for name, records in RECORD_SETS.items()
        for file, save in RECORD_FORMATS.items()
    },
    **FILES,
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_reads_like_the_clean_file_or_names_its_fault(tmp_path, write, name):
    content, message = VARIANTS[name]
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    if message:
        with pytest.raises(InputError, match=message):
            load_problems(str(path))
    else:
        problems = load_problems(str(path))
        assert [(p.question, p.choices, p.answer) for p in problems] == EXPECTED
        assert [(p.id, p.kind) for p in problems] == [(p.id, p.kind) for p in load_problems(write(RECORDS))]
