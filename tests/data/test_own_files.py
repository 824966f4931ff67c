import csv
import datetime
import io
import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from manymodes.data import load_problems
from manymodes.errors import InputError
from manymodes.rewards import grade

reproducible = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

SHEET = "question,answer\n1 + 1?,2\n"


def contents(path, **settings):
    return [(p.question, p.choices, p.answer) for p in load_problems(path, **settings)]


@pytest.mark.parametrize(
    "options",
    [
        {"options": ["red", "blue"]},
        {"choices": '["red", "blue"]'},
        {"options": {"B": "blue", "A": "red", "C": None}},
        {"choices": {"label": ["A", "B"], "text": ["red", "blue"]}},
        {"choices": [{"label": "a", "text": "red"}, {"label": "b", "text": "blue"}]},
        {"A": "red", "B": "blue"},
    ],
)
def test_options_may_be_listed_labelled_or_in_columns(write, options):
    path = write([{"question": "The sky?", "answer": "B", **options}])
    assert contents(path) == [("The sky?", ("red", "blue"), "B")]


def test_parquet_gives_its_other_columns_as_json_values(tmp_path):
    import pyarrow.parquet

    row = {"id": 7, "question": "2 + 2?", "answer": 4, "solution": "Add.", "set": datetime.date(2024, 5, 1)}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "sums.parquet")
    [problem] = load_problems(str(tmp_path / "sums.parquet"))
    assert (problem.id, problem.answer, problem.solution) == ("7", "4", "Add.")
    assert problem.fields == {"set": "2024-05-01"}


def test_parquet_keeps_short_floats_short(tmp_path):
    import pyarrow.parquet

    table = pyarrow.table({"question": ["A tenth?"], "answer": pyarrow.array([0.1], "float32")})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert contents(str(tmp_path / "a.parquet")) == [("A tenth?", None, "0.1")]


def test_the_kind_follows_from_the_gold_unless_it_is_set(write):
    path = write([{"question": gold, "answer": gold} for gold in ("-1,200", r"\sqrt{2}", "x + 1", "Paris")])
    assert [problem.kind for problem in load_problems(path)] == ["number", "math", "math", "text"]
    assert {problem.kind for problem in load_problems(path, kind="text")} == {"text"}
    with pytest.raises(InputError, match="row 2"):
        load_problems(path, kind="number")


def test_a_text_answer_among_numbers_is_pointed_out(write, caplog):
    load_problems(write([{"question": f"How many is {gold}?", "answer": gold} for gold in (1, "a few", 3)]))
    assert "'a few' in row 2" in caplog.text


def test_letter_answers_need_options_unless_they_are_declared_text(write):
    path = write("question,warm,cold,answer\nThe sky?,red,blue,B\n", "a.csv")
    with pytest.raises(InputError, match="has no options"):
        load_problems(path)
    assert contents(path, kind="text") == [("The sky?", None, "B")]


def test_made_ids_follow_the_content_not_the_row(write):
    rows = [{"question": f"{n} + 1?", "answer": n + 1} for n in range(4)]
    ids = [problem.id for problem in load_problems(write(rows))]
    assert len(set(ids)) == 4
    assert [problem.id for problem in load_problems(write(rows[:0:-1]))] == ids[:0:-1]


def test_repeated_ids_are_made_unique(write):
    rows = [{"id": name, "question": "1 + 1?", "answer": 2} for name in ("q", "q#2", "q")]
    assert [problem.id for problem in load_problems(write(rows))] == ["q", "q#2", "q#3"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"answer": None}, "answer is missing"),
        ({"answer": float("nan")}, "answer is missing"),
        ({"answer": {"A": 1}}, "not a dict"),
        ({"answer": "A, C"}, "none of the options"),
        ({"answer": "C"}, "none of the options A to B"),
        ({"question": " "}, "question is missing"),
        ({"question": "?" * 100_001}, "limit of 100,000 characters"),
        ({"question": "Cut off: \ud83d"}, "half of a character"),
        ({"options": ["\frac{1}{2}", "1"]}, "double its backslash"),
        ({"options": '["\\frac{1}{2}", "1"]'}, "double its backslash"),
        ({"Answer": "B"}, "mean the same"),
        ({"options": None}, "has no options"),
        ({"options": "red, blue"}, "JSON list"),
        ({"options": ["red"]}, "2 to 26 options"),
        ({"options": [f"shade {n}" for n in range(27)]}, "2 to 26 options"),
        ({"options": ["red", "", "blue"]}, "option B is empty"),
        ({"options": None, "answer": "3,5"}, "decimal or a list"),
        ({"options": None, "answer": "#DIV/0!"}, "spreadsheet.s error"),
        ({"options": None, "answer": "n/a"}, "missing value"),
    ],
)
def test_a_bad_row_is_refused_with_its_place_and_cause(write, change, cause):
    good = {"question": "The sky?", "options": ["red", "blue"], "answer": "B"}
    with pytest.raises(InputError, match=rf"problems\.jsonl, row 2: .*{cause}"):
        load_problems(write([good, good | change]))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "Title\nquestion,answer\nOne, two, then?,3\n", "row 3: 4 cells under 2"),
        ("a.csv", 'question,answer\n"Open?,1\nShut?,2\n', "row 2: a stray double quote"),
        ("a.csv", "question,answer,answer\n1 + 1?,2,3\n", "'answer' appears 2 times"),
        ("a.csv", "1 + 1?,2\n", "no header"),
        ("a.csv", "question,answer\n", "no problems"),
        ("a.json", "[1]", "row 1: expected a JSON object"),
        ("a.json", "[{", "not valid JSON"),
        pytest.param("a.json", "[" * 200_000, "nested too deeply", id="deep"),
        ("a.parquet", "question,answer\n", "not a readable Parquet"),
        ("a.docx", "", r"save it as one of .*\.csv"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(write, name, text, cause):
    with pytest.raises(InputError, match=cause):
        load_problems(write(text, name))


def test_a_misspelt_benchmark_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean gsm8k"):
        load_problems("gms8k:train")


def test_local_files_are_read_without_heavy_imports(write):
    script = "import sys, manymodes.data as data; data.load_problems(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", script, write(SHEET, "a.csv")], text=True
    ).split()
    assert not {"torch", "datasets", "pyarrow", "openpyxl"} & set(modules)


cells = st.text(',;\t|"\n ab0é', min_size=1, max_size=8).map(str.strip).filter(bool)


@reproducible
@given(st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_cells_survive_a_sheet(write, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [("question", "A", "B", "answer"), *((*r, "(B)") for r in rows)]
    )
    assert contents(write(text.getvalue(), "a.csv")) == [(row[0], row[1:], "B") for row in rows]


names = st.sampled_from(
    ["question", "answer", "options", "choices", "A", "B", "id", "label", "text", "stem", "answerKey"]
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 4)
    | st.floats()
    | st.sampled_from(["A", "b", "#### 1", "[]", "x"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)


@reproducible
@given(st.dictionaries(names, values, max_size=3))
def test_any_row_is_read_soundly_or_refused(write, change):
    try:
        [problem] = load_problems(
            write([{"question": "Which?", "options": ["x", "y"], "answer": "A"} | change])
        )
    except InputError as error:
        assert "row 1" in str(error)
    else:
        assert problem.question and problem.answer
        assert not problem.choices or set(problem.answer) <= set(",ABC"[: len(problem.choices) + 1])


def test_a_passage_is_shown_and_options_are_lettered_once(tmp_path):
    rows = [
        {"passage": "It rained.", "question": "Is it wet?", "options": ["A. yes", "B. no"], "answer": "A"},
        {"question": "Which?", "options": ["A. niger", "E. coli"], "answer": "B"},
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    first, second = load_problems(str(tmp_path / "rows.json"))
    assert (first.question, first.choices) == ("It rained.\n\nIs it wet?", ("yes", "no"))
    assert second.choices == ("A. niger", "E. coli")


def test_every_context_is_shown(write):
    rows = [{"context": "It rained.", "question": "Is it wet?", "answer": "yes"}]
    path = write(json.dumps({"passage": "The road is bare.", "questions": rows}), "a.json")
    assert contents(path) == [("It rained.\n\nThe road is bare.\n\nIs it wet?", None, "yes")]


@pytest.mark.parametrize(
    ("golds", "right", "wrong"),
    [
        (["120/80"], ["120/80"], ["90/60", "1.5"]),
        (["25/12"], ["50/24", "2 1/12"], ["2"]),
        (["6/36"], ["1/6"], ["6"]),
        (["1914-1918"], ["1914–1918", "1914 to 1918"], ["1939-1943", "-4"]),
        (["7.35–7.45"], ["7.35-7.45", "7.35 - 7.45"], ["7.25-7.35"]),
        (["5 m"], ["5m", "5.0 m"], ["5 km", "50 m"]),
        (["5 mg"], ["5mg", "5.00 mg"], ["5 g", "5.05 mg", "0.5 mg"]),
        (["1 000"], ["1000", "1,000", "1 000"], ["1", "0"]),
        (["1½"], ["1.5", "3/2", "1½"], ["1", "11/2"]),
        (["T", "F"], ["T", "True"], ["False", "F"]),
        (["n", "y"], ["No", "N"], ["Yes"]),
    ],
)
def test_an_answer_is_compared_as_what_it_is(write, golds, right, wrong):
    problem, *_ = load_problems(write([{"question": f"Is it {gold}?", "answer": gold} for gold in golds]))
    grades = {
        reply: grade(f"Answer: {reply}", problem.answer, problem.kind, aliases=problem.aliases).correct
        for reply in right + wrong
    }
    assert grades == dict.fromkeys(right, True) | dict.fromkeys(wrong, False)


def test_a_gold_that_would_not_earn_its_own_reward_is_refused_with_its_row(write):
    rows = [{"question": "First?", "answer": "yes"}, {"question": "Tag?", "answer": "<think> first"}]
    with pytest.raises(InputError, match=r"row 2: even the reply .* would not earn its reward"):
        load_problems(write(rows), kind="text")


@pytest.mark.parametrize(
    ("gold", "right", "wrong"), [("25%", "1/4", "2.5"), ("25%", "25", "0.025"), ("x**-1", "1/x", "x-1")]
)
def test_a_stored_gold_means_what_the_file_says(write, gold, right, wrong):
    [problem] = load_problems(write([{"question": "How much?", "answer": gold}]))
    assert grade(f"Answer: {right}", problem.answer, problem.kind).correct
    assert not grade(f"Answer: {wrong}", problem.answer, problem.kind).correct
