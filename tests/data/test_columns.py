"""Columns have roles: by their usual names, or by `data.columns`."""

import json

import pytest

from manymodes.config.loading import load_recipe
from manymodes.config.schema import DataConfig
from manymodes.data import load_problems, load_splits
from manymodes.errors import InputError

ASKED = "What is 6 x 7?"
WORKED = r"Six sevens make $\boxed{42}$."
USER = {"role": "user", "content": ASKED}
MEDMCQA = {
    "question": "Dose?",
    "opa": "4",
    "opb": "3",
    "opc": "2",
    "opd": "1",
    "cop": 0,
    "exp": "It is four.",
}


def read(path, **columns):
    return [(p.question, p.choices, p.answer) for p in load_problems(path, columns=columns)]


@pytest.mark.parametrize(
    ("row", "columns", "solution"),
    [
        ({"instruction": ASKED, "input": "", "output": "42"}, {}, None),
        ({"instruction": ASKED, "output": WORKED}, {}, WORKED),
        ({"instruction": ASKED, "output": WORKED}, {"question": "instruction", "answer": "output"}, WORKED),
        (
            {"conversations": [{"from": "human", "value": ASKED}, {"from": "gpt", "value": WORKED}]},
            {},
            WORKED,
        ),
        ({"messages": [USER, {"role": "assistant", "content": "42"}]}, {}, None),
        ({"messages": [USER, {"role": "assistant", "content": "So.\nAnswer: 42"}]}, {}, "So.\nAnswer: 42"),
        ({"messages": [USER | {"content": [{"type": "text", "text": ASKED}]}], "answer": 42}, {}, None),
        (
            {"messages": [USER, {"role": "assistant", "content": WORKED}]},
            {"question": "messages.0.content", "answer": "messages.-1.content"},
            WORKED,
        ),
        ({"prompt": [USER], "reward_model": {"style": "rule", "ground_truth": "42"}}, {}, None),
        ({"prompt": [USER], "solution": "42"}, {}, None),
        ({"prompt": ASKED, "completion": WORKED}, {}, WORKED),
        ({"problem": ASKED, "solution": WORKED}, {}, WORKED),
        ({"problem": ASKED, "answer": WORKED}, {}, WORKED),
        (
            {"question": ASKED, "answer": "6 x 7 = 42, so 42.", "end": 42},
            {"answer": "end"},
            "6 x 7 = 42, so 42.",
        ),
        (
            {"item": {"Stem": ASKED, "keys": [{"text": "42"}]}},
            {"question": "item.stem", "answer": "item.keys.text"},
            None,
        ),
        ({"question": ASKED, "answers": {"text": ["42"], "answer_start": [7]}}, {}, None),
    ],
)
def test_the_usual_layouts_load_with_a_mapping_at_most(write, row, columns, solution):
    [problem] = load_problems(write([row]), columns=columns)
    assert (problem.question, problem.answer, problem.kind, problem.solution) == (
        ASKED,
        "42",
        "number",
        solution,
    )


def test_alpacas_input_and_a_system_turn_are_shown_but_are_no_passage(write):
    rows = [
        {"instruction": "Add these.", "input": "3, 4", "output": "7"},
        {"messages": [{"role": "system", "content": "Use base 8."}, USER], "answer": "52"},
    ]
    assert [(p.question, p.passage) for p in load_problems(write(rows))] == [
        ("Add these.\n\n3, 4", None),
        (f"Use base 8.\n\n{ASKED}", None),
    ]


def test_a_solution_that_is_only_a_formula_is_the_answer(write):
    assert read(write([{"prompt": ASKED, "solution": "x^2 + 2x + 1"}])) == [(ASKED, None, "x^2 + 2x + 1")]


def test_mmlus_files_need_no_header(write):
    path = write('"Red, or not?",yes,no,maybe,never,A\nQuestion,1,2,3,4,D\n', "a.csv")
    assert read(path) == [
        ("Red, or not?", ("yes", "no", "maybe", "never"), "A"),
        ("Question", tuple("1234"), "D"),
    ]


def test_objects_may_be_keyed_by_id(write):
    document = {"7": {"Ask": "Wet?", "Notes": ["It rained.", "No roof."], "Verdict": "yes"}}
    columns = {"question": "Ask", "context": "Notes", "answer": "Verdict"}
    [problem] = load_problems(write(json.dumps(document), "a.json"), columns=columns)
    assert (problem.id, problem.passage) == ("7", "It rained.\n\nNo roof.")
    assert problem.question == f"{problem.passage}\n\nWet?"


def test_a_mapping_finds_the_header_under_a_title(write):
    path = write("Quiz; week 3\nStem;A1;A2;Key\nThe sky?;red;blue;A2\n", "a.csv")
    assert read(path, question="Stem", options=["A1", "A2"], answer="Key") == [
        ("The sky?", ("red", "blue"), "B")
    ]


def test_a_right_answer_among_the_options_columns_is_shuffled_in(write):
    path = write([{"question": f"Case {n}?", "correct": "yes", "wrong": ["no", "never"]} for n in range(30)])
    problems = load_problems(path, columns={"options": ["correct", "wrong"]})
    assert {problem.choices["ABC".index(problem.answer)] for problem in problems} == {"yes"}
    assert {problem.answer for problem in problems} == set("ABC")


@pytest.mark.parametrize(
    ("cells", "column", "role"),
    [
        ({"body": "Bo has 5."}, "body", "context"),
        ({"zzz": "a man of sixty with chest pain"}, "zzz", "context"),
        ({"材料": "小明有五个苹果和三个梨"}, "材料", "context"),
        ({"extra": {"facts": ["Whales feed their young on milk."]}}, "extra.facts", "context"),
        ({"picks": "shark|whale"}, "picks", "options"),
        ({"picks": "A) shark B) whale"}, "picks", "options"),
        ({"picks": [{"name": "shark"}, {"name": "whale"}]}, "picks", "options"),
        ({"picks": ["shark", "whale"]}, "picks", "options"),
        ({"picks": ["shark", "trout"], "answer": 0}, "picks", "options"),
        ({"r1": "shark", "r2": "whale"}, "r1", "options"),
        ({"picks": {"A": "shark", "B": "whale"}}, "picks.A", "options"),
        ({"incorrect_answers": ["shark", "trout"]}, "incorrect_answers", "options"),
    ],
)
def test_prose_or_options_without_a_role_are_asked_about(write, cells, column, role):
    path = write([{"question": "Which is a mammal?", "answer": "whale"} | cells])
    with pytest.raises(InputError, match=rf"row 1: the column '{column}' .*data\.columns\.{role}=.*unused="):
        load_problems(path)
    [problem] = load_problems(path, columns={"unused": list(cells.keys() - {"answer"})})
    assert problem.question == "Which is a mammal?" and cells.keys() - {"answer"} == problem.fields.keys()


def test_columns_that_take_turns_to_hold_the_answer_are_options(write):
    with pytest.raises(InputError, match="options=left,right"):
        load_problems(write("question,left,right,answer\nSky?,red,blue,blue\nRose?,red,blue,red\n", "a.csv"))


def test_a_short_column_that_tells_like_questions_apart_is_asked_about(write):
    with pytest.raises(InputError, match="the column 'sum'"):
        load_problems(write("question,sum,answer\nEvaluate,2+2,4\nEvaluate,3+3,6\n", "a.csv"))


def test_labels_and_tags_are_not_asked_about(write):
    cells = {
        "topic": "Diseases of the heart",
        "tags": ["easy", "sums"],
        "meta note": "Seen in the 2019 exam.",
    }
    assert load_problems(write([{"question": ASKED, "answer": 42} | cells]))[0].fields == cells


def test_a_file_that_only_looks_like_a_benchmarks_is_asked_about_too(write):
    path = write([{"story": "Bo has five cats.", "question": "How many?", "answer": "Count.\n#### 5"}])
    with pytest.raises(InputError, match="the column 'story'"):
        load_problems(path)
    assert read(path, context="story") == [("Bo has five cats.\n\nHow many?", None, "5")]


@pytest.mark.parametrize(
    "cells",
    [
        {"label": "sums", "solution": "42"},
        {"label": 3, "solution": WORKED},
        {"label": "sums", "result": "42"},
        {"answer": "41", "final_answer": "42"},
        {"answer": "6 x 7 = 42, so it is 42."},
    ],
)
def test_a_doubtful_answer_column_is_asked_about(write, cells):
    with pytest.raises(InputError, match=r"row 1: .*data\.columns\.answer"):
        load_problems(write([{"question": ASKED} | cells]))


@pytest.mark.parametrize(
    ("row", "columns", "cause"),
    [
        ({"question": ASKED, "answer": 42}, {"answer": "finl"}, r"no column for data\.columns\.answer=finl"),
        ({"question": ASKED, "answer": 42}, {"anwser": "answer"}, "anwser"),
        ({"questions": [ASKED, "Why?"], "answers": [42, "So"]}, {}, "question must be text .* not a list"),
        ({"Stem": ASKED, "answer": 42}, {}, r"data\.columns\.question=NAME.*'Stem'"),
        ({"problem": ASKED, "solution": "Multiply the two numbers together."}, {}, "answer is missing"),
        ({"messages": [USER, {"role": "assistant", "content": "42"}] * 2}, {}, "several exchanges"),
        (
            {"question": ASKED, "answer": 42, "split": "fold 2"},
            {},
            "row 1: the split 'fold 2' .*unused=split",
        ),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(write, row, columns, cause):
    with pytest.raises(InputError, match=cause):
        load_problems(write([row]), columns=columns)


def test_a_split_column_is_read_in_its_usual_spellings(write):
    names = ["Train", "dev", "val", "TEST", ""]
    for column, columns in (("split", {}), ("set", {"split": "set"})):
        path = write([{"question": f"Is it {name}?", "answer": 1, column: name} for name in names])
        splits = [problem.split for problem in load_problems(path, columns=columns)]
        assert splits == ["train", "validation", "validation", "test", None]


def test_one_mapping_serves_sources_of_different_layouts(write):
    own = write([{"Stem": f"What is {n} + 1?", "answer": n + 1} for n in range(9)], "own.jsonl")
    gsm8k = write([{"question": "How many?", "answer": "Count them.\n#### 5"}], "gsm8k.jsonl")
    plain = write([{"question": "How few?", "answer": 5}], "plain.jsonl")
    columns = {"question": "Stem", "answer": "answer"}
    for other in (gsm8k, plain):
        assert load_splits(DataConfig(train=own, test=other, columns=columns)).test[0].answer == "5"
        assert load_splits(DataConfig(train=other, test=own, columns=columns)).train[0].answer == "5"


def test_a_benchmark_takes_its_solutions_from_a_named_column(write):
    problems = load_problems(write([MEDMCQA, MEDMCQA | {"exp": None}]), columns={"solution": "exp"})
    assert [problem.solution for problem in problems] == ["It is four.", None]


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("lab/quiz", "test"),
        ("lab/quiz:train", "train"),
        ("lab/quiz:easy", "test"),
        ("lab/quiz:easy:train", "train"),
    ],
)
def test_any_data_set_loads_with_a_mapping(hub, name, asked):
    hub(
        "lab/quiz",
        "easy",
        {split: [{"ask": f"{split}?", "key": {"value": 1}}] for split in ("train", "test")},
    )
    assert read(name, question="ask", answer="key.value") == [(f"{asked}?", None, "1")]


def test_a_data_sets_classes_are_read_by_name(hub, tmp_path):
    import datasets

    hub("lab/nli", "default", {"test": [{"question": "Follows?", "label": 1}]})
    file = tmp_path / "lab/nli/default-test.parquet"
    rows = datasets.Dataset.from_list([{"question": "Follows?", "label": 1}])
    rows.cast_column("label", datasets.ClassLabel(names=["entailment", "neutral"])).to_parquet(file)
    assert read("lab/nli") == [("Follows?", None, "neutral")]
    with pytest.raises(InputError, match="Cannot load lab/absent"):
        load_problems("lab/absent")
    with pytest.raises(InputError, match="no such file"):
        load_problems("lab/absent.csv")


def test_columns_can_be_overridden():
    overrides = ["data.columns.question=No: 1", "data.columns.options=A1, A2", 'data.columns.id="a, b"']
    columns = load_recipe("demo", overrides).data.columns
    assert columns == {"question": "No: 1", "options": ("A1", "A2"), "id": "a, b"}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "question,answer\nCafé?,5 µg\n"), ("a.jsonl", '{"question":"Café?","answer":"5 µg"}')],
)
def test_text_is_read_in_the_named_encoding_and_no_other(tmp_path, name, text, encoding):
    (path := tmp_path / name).write_text(text, encoding=encoding)
    with pytest.raises(InputError, match=r"data\.encoding"):
        load_problems(str(path))
    with pytest.raises(InputError, match="unknown encoding"):
        load_problems(str(path), encoding="windows")
    [problem] = load_problems(str(path), encoding=encoding)
    assert (problem.question, problem.answer) == ("Café?", "5 µg")
