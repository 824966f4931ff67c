import json
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest
from runs import write_rows

from manymodes import api
from manymodes.config.loading import load_recipe
from manymodes.data.problems import as_read
from manymodes.errors import InputError


def test_help_loads_nothing_heavy():
    script = (
        "import sys, manymodes.cli; print(*(m for m in ('torch', 'pydantic', 'numpy') if m in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_data_and_grade_print_json_lines(recipe, tmp_path, command):
    _, out = command("data", recipe.parent / "problems.jsonl")
    assert json.loads(out.splitlines()[0]) == {
        "id": "p0",
        "question": "Case 0?",
        "choices": ["x", "y"],
        "answer": "B",
    }
    rows = [{"completion": text, "gold": "12", "kind": "number"} for text in ("Answer: 12", "No idea")]
    _, out = command("grade", write_rows(tmp_path / "rows.jsonl", rows))
    assert list(map(json.loads, out.splitlines())) == [
        {"answer": "12", "correct": True},
        {"answer": None, "correct": False},
    ]


def test_a_dry_run_prints_the_plan_and_writes_nothing(recipe, tmp_path, command):
    code, out = command("run", recipe, "--dry-run", f"output={tmp_path / 'run'}")
    assert code == 0
    assert "20 train, 10 validation, 30 test" in out
    assert "up to 40 steps" in out
    assert not (tmp_path / "run").exists()


def test_a_run_that_cannot_fit_still_shows_its_plan(recipe, command, monkeypatch):
    monkeypatch.setattr("manymodes.pipeline.footprint.device_bytes", lambda _: 2**20)
    message, out = command("run", recipe, "--dry-run")
    assert ("This run needs about" in message, "20 train" in out) == (True, True)


def test_a_mistake_is_one_message_and_a_failure(recipe, command):
    code, _ = command("run", recipe, "grpo.step=3")
    assert code == f"Error: {recipe}: unknown setting grpo.step; did you mean grpo.steps?"


def test_a_shipped_recipe_can_be_listed_and_copied(command, tmp_path):
    assert "demo          The whole pipeline in a few minutes on a CPU.\n" in command("recipes")[1]
    (tmp_path / "demo.yaml").write_text(command("recipes", "demo_long")[1])
    assert load_recipe(tmp_path / "demo.yaml", ["output=x"]) == load_recipe("demo_long", ["output=x"])


def test_init_writes_a_recipe_that_runs_and_overwrites_nothing(recipe, command, tmp_path):
    source = shutil.copy(recipe.parent / "problems.jsonl", tmp_path / "my: questions #1.jsonl")
    arguments = ["init", source, "-o", tmp_path / "mine.yaml", "--model", recipe.parent / "model"]
    assert command(*arguments)[0] == 0
    assert "44 train, 4 validation, 12 test" in command("run", tmp_path / "mine.yaml", "--dry-run")[1]
    assert "exists; name another" in command(*arguments)[0]


def test_doctor_shows_versions_and_names_one_that_is_not_supported(command, monkeypatch):
    code, shown = command("doctor")
    assert (code, f"trl           {version('trl')}\n" in shown, "model cache" in shown) == (0, True, True)
    monkeypatch.setattr("importlib.metadata.requires", lambda _: ["trl>=99"])
    assert f"trl {version('trl')} is installed, but manymodes needs >=99" in command("doctor")[0]


def test_the_api_does_what_the_commands_do(recipe, finished, copy):
    assert api.run(recipe, f"output={copy}") == finished[1]
    assert api.report(copy) == copy / "report.html"
    assert api.compare(copy).rows[-1]["accuracy"] == finished[1]["eval"]["grpo"]["accuracy"]
    [problem, *_] = api.data(str(recipe.parent / "problems.jsonl"))
    assert api.grade(
        api.ask(copy, problem.question, problem.choices)["text"], problem.answer, "choice"
    ).correct


def test_init_keeps_the_answer_to_its_question_and_names_unused_columns(command, tmp_path):
    (tmp_path / "quiz.csv").write_text("question,A,B,answer,topic\nWhich?,x,y,1,misc\n")
    arguments = ["init", tmp_path / "quiz.csv", "-o", tmp_path / "mine.yaml"]
    assert "--answer-base" in command(*arguments)[0]
    assert command(*arguments, "--answer-base", 0)[0] == 0
    assert load_recipe(tmp_path / "mine.yaml").data.answer_base == 0
    assert (
        as_read(api.data(tmp_path / "quiz.csv", answer_base=0))
        == "answers: 1 choice; not shown to the model: topic"
    )


def test_data_takes_columns_and_an_encoding(command, tmp_path):
    (path := tmp_path / "quiz.csv").write_text("Stem,A1,A2,Key\nCafé?,x,y,B\n", encoding="cp1252")
    columns = ["--column", "question=Stem", "--column", "options=A1,A2", "--column", "answer=Key"]
    row = json.loads(command("data", path, *columns, "--encoding", "cp1252")[1])
    assert (row["question"], row["choices"], row["answer"]) == ("Café?", ["x", "y"], "B")
    assert "such as question=Stem" in command("data", path, "--column", "Stem")[0]
    assert command("init", path, "-o", tmp_path / "mine.yaml", *columns, "--encoding", "cp1252")[0] == 0
    assert load_recipe(tmp_path / "mine.yaml").data.encoding == "cp1252"


@pytest.mark.parametrize(
    ("sheet", "columns", "shown"),
    [
        (
            "Case,Stem,A1,A2,Key,Explanation\nBo has a rash.,Why?,mumps,measles,B,Measles gives a rash.",
            {
                "question": "Stem",
                "context": "Case",
                "options": ("A1", "A2"),
                "answer": "Key",
                "solution": "Explanation",
            },
            "  Bo has a rash.\n\n  Why?\n  A. mumps\n  B. measles",
        ),
        ("Front,Back\nWhat is 2 + 2?,4", {"question": "Front", "answer": "Back"}, "Its gold answer: 4"),
        ("Question,Answer,Topic\nOne?,1,sums", {"question": "Question", "answer": "Answer"}, "Answer: <"),
    ],
)
def test_init_proposes_columns_and_shows_a_prompt(command, tmp_path, monkeypatch, sheet, columns, shown):
    messages = []
    monkeypatch.setattr("manymodes.cli.setup.log.info", lambda text, *values: messages.append(text % values))
    (tmp_path / "quiz.csv").write_text(sheet)
    assert command("init", tmp_path / "quiz.csv", "-o", tmp_path / "mine.yaml")[0] == 0
    assert load_recipe(tmp_path / "mine.yaml").data.columns == columns
    assert shown in "\n".join(messages)


def test_init_does_not_propose_prose_that_may_give_the_answer_away(command, tmp_path):
    (tmp_path / "quiz.csv").write_text("question,answer,remark\nWhat is 2 + 2?,4,Two pairs make four.")
    assert "the column 'remark'" in command("init", tmp_path / "quiz.csv", "-o", tmp_path / "mine.yaml")[0]
    assert not (tmp_path / "mine.yaml").exists()


def test_a_run_folder_stands_for_its_recipe_wherever_it_now_lies(finished, copy, command):
    shutil.rmtree(copy / "merged")
    assert command("export", copy)[0] == 0
    assert (copy / "merged/model.safetensors").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.data("generated", answer_base=2), "answer_base is one of"),
        (lambda: api.grade("Answer: 1", "1+\frac12", "math"), "backslash"),
        (lambda: api.ask("run", "Why?", kind="numeric"), "kind is one of"),
        (lambda: api.ask("run", "Why?", "456"), "takes a list"),
        (lambda: api.ask("run", "Why?", ["4,5,6"]), "2 to 26 options"),
        (lambda: api.styles("So it follows."), "takes a list"),
        (lambda: api.styles([], judge={"modle": "m"}), "unknown setting judge.modle"),
        (lambda: api.run("demo", stage="train", dry_run=True), "stage is one of"),
        (lambda: api.run("demo", "stages=SFT"), "^[^\n]*found 'SFT'\\)$"),
        (api.compare, "at least one run"),
    ],
)
def test_a_mistake_in_a_call_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_init_never_takes_a_note_after_the_answer_for_the_question(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    rows = [f"Twice {n} is:,{2 * n},What is {n} doubled? Is it not {2 * n}?" for n in range(9)]
    (tmp_path / "quiz.csv").write_text("\n".join(["Item wording,Marked right,Tutor note", *rows]))
    message, _ = command("init", "quiz.csv")
    assert "--column 'solution=Tutor note'" in message
    assert not command("init", "quiz.csv", "--column", "solution=Tutor note")[0]
    assert 'question: "Item wording"' in (tmp_path / "recipe.yaml").read_text()
