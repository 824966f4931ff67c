import json
import os
import time

import pyarrow.parquet
import pytest

from manymodes.data import load_problems
from manymodes.errors import InputError
from manymodes.runtime.parsing import MAX_DEPTH
from manymodes.store.jsonl import MAX_ROW_BYTES

ROW = {"question": "1 + 1?", "answer": "2"}
LONG = "x" * (MAX_ROW_BYTES + 1)


def nested(levels):
    return json.loads("[" * levels + "1" + "]" * levels)


TEXTS = {
    "long.jsonl": (lambda: json.dumps(ROW | {"note": LONG}), "row 1: longer than the limit of 8 MB"),
    "long.json": (lambda: json.dumps([ROW | {"note": [LONG]}]), "row 1: longer than the limit of 8 MB"),
    "long.csv": (lambda: f"question,answer\n{LONG}", "row 2: longer than the limit of 8 MB"),
    "long cell.csv": (lambda: f"question,answer\n{LONG[:200_000]},2", "row 2: .* overlong cell"),
    "wide.csv": (lambda: "question,answer" + "," * 100_000 + "x\n", "limit of 1,000 columns"),
    "deep.jsonl": (lambda: json.dumps(ROW | {"note": nested(MAX_DEPTH)}), "row 1: .* 64 levels"),
    "deep.json": (lambda: json.dumps(ROW | {"note": nested(MAX_DEPTH)}), "64 levels"),
    "bottomless.jsonl": (lambda: '{"a":' * 200_000, "row 1: .* 64 levels"),
    "bottomless.csv": (lambda: "question,answer,options\nWhich?,A," + "[" * 100_000, "row 2: .* 64 levels"),
    "brackets.txt": (lambda: "1 " + "[" * 1_000_000, "holds no problems"),
    "long answer.csv": (lambda: "question,answer\nWhich?,A" + "1" * 90_000 + "!", "limit of 500 characters"),
}


def assert_refused_quickly(path, cause):
    started = time.process_time()
    with pytest.raises(InputError, match=cause):
        load_problems(str(path))
    assert time.process_time() - started < 1


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_file_past_a_limit_is_refused_quickly(write, name):
    make, cause = TEXTS[name]
    assert_refused_quickly(write(make(), name), cause)


@pytest.mark.parametrize("name", ["a.json", "a.txt"])
def test_a_huge_file_is_refused_unread(write, name):
    os.truncate(path := write("", name), 2**30 + 1)
    assert_refused_quickly(path, "limit of 1 GB")


@pytest.mark.parametrize("short_rows", [0, 9])
def test_a_long_parquet_row_is_refused_quickly(tmp_path, short_rows):
    rows = [ROW | {"note": note} for note in [LONG] + [""] * short_rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert_refused_quickly(tmp_path / "a.parquet", "longer than the limit of 8 MB")


def test_a_row_at_the_nesting_limit_is_read(write):
    assert len(load_problems(write([ROW | {"note": nested(MAX_DEPTH - 1)}]))) == 1
