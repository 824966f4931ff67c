import json

import pytest

from manymodes.errors import InputError
from manymodes.evaluation.completions import grade_file
from manymodes.records import Grade
from manymodes.rewards import check_gold

ROW = {"completion": "Answer: B", "gold": "B", "kind": "choice"}


def write(folder, *rows):
    path = folder / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("gold", "kind", "normal"),
    [
        (" (b) ", "choice", "B"),
        ("1,250.50", "number", "1250.5"),
        ("-0", "number", "0"),
        ("2/6", "number", "1/3"),
        ("1e3", "number", "1000"),
        ("2.5 × 10^-3", "number", "0.0025"),
        ("10^{4}", "number", "10000"),
        ("c, a", "choice", "A,C"),
        ("(A) and (C)", "choice", "A,C"),
        (r"$\boxed{\dfrac{1}{2}}$", "math", r"\frac{1}{2}"),
        ("The  Nile.", "text", "nile"),
    ],
)
def test_gold_is_normalised_once_and_for_all(gold, kind, normal):
    assert check_gold(gold, kind) == normal
    assert check_gold(normal, kind) == normal


@pytest.mark.parametrize(
    ("gold", "kind", "choices", "cause"),
    [
        (" ", "text", None, "empty"),
        ("...", "text", None, "punctuation"),
        ("x" * 501, "text", None, "limit of 500"),
        ("C", "choice", ["x", "y"], "from A to B"),
        ("AB", "choice", None, "from A to Z"),
        ("A", "choice", ["x"] * 27, "limit of 26"),
        ("5 apples", "number", None, "not a number"),
        ("nan", "number", None, "not a number"),
        ("1e999", "number", None, "limit of 500"),
        ("4K", "number", None, "not a number"),
        ("2 x 10^3 m", "number", None, "not a number"),
        ("A,C", "choice", ["x", "y"], "from A to B"),
        ("1/0", "number", None, "not a number"),
        (r"\frac{1}{2", "math", None, "not a complete expression"),
        ("$$", "math", None, "not a complete expression"),
        (",", "math", None, "not a complete expression"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_gold_is_refused_with_its_cause(gold, kind, choices, cause):
    with pytest.raises(ValueError, match=cause):
        check_gold(gold, kind, choices)


def test_a_file_is_graded_row_by_row(tmp_path):
    path = write(
        tmp_path,
        ROW,
        ROW | {"choices": None, "gold": "A"},
        ROW | {"choices": [3, 4], "completion": "Answer: 4"},
        {"completion": "", "gold": 0, "kind": "number"},
    )
    assert list(grade_file(path)) == [
        Grade("B", True),
        Grade("B", False),
        Grade("B", True),
        Grade(None, False),
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"completion": None}, "`completion` is missing"),
        ({"completion": ["B"]}, "`completion` must be text"),
        ({"gold": float("nan"), "kind": "text"}, "`gold` is missing"),
        ({"gold": "\frac{1}{2}", "kind": "math"}, r"\\frac was read as a control character"),
        ({"gold": ["B"]}, "`gold` must be"),
        ({"gold": "7"}, "the answer '7' is not an option letter"),
        ({"kind": "essay"}, "the kind must be"),
        ({"choices": "AB"}, "`choices` must be a list"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"rows.jsonl, row 2: {cause}"):
        list(grade_file(write(tmp_path, ROW, ROW | change)))


LINE = json.dumps(ROW) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(2 * ("\ufeff" + LINE), id="files with byte-order marks, joined"),
        pytest.param("\ufeff\n" + LINE + " \n" + LINE, id="blank lines"),
        pytest.param(2 * LINE.replace("\n", "\r\n"), id="Windows line ends"),
        pytest.param(LINE + LINE.strip(), id="no last line end"),
        pytest.param(2 * LINE.replace('"B"', '" b"'), id="gold in lower case"),
        pytest.param(2 * LINE.replace("}", ', "choices": [], "model": {"name": "m"}}'), id="further keys"),
    ],
)
def test_a_file_is_graded_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "rows.jsonl").write_bytes(text.encode())
    assert list(grade_file(tmp_path / "rows.jsonl")) == [Grade("B", True)] * 2
