import csv
import json
from dataclasses import asdict

import pytest
from datasets import Dataset
from runs import fail_on_call, read_rows, write_rows

from manymodes import api
from manymodes.errors import InputError
from manymodes.models.source import ModelSource
from manymodes.rewards import loading
from manymodes.store.run_folder import RunFolder


def test_predictions_are_the_evaluations_answers_in_the_files_order(finished, tmp_path, command):
    problems = map(asdict, reversed(RunFolder(finished[0]).problems))
    rows = [{key: each[key] for key in ("id", "question", "choices")} for each in problems]
    _, output = command("predict", finished[0], write_rows(tmp_path / "new.jsonl", rows))
    evaluated = reversed(read_rows(finished[0] / "eval/grpo/trajectories.jsonl"))
    assert [(row["id"], row["answer"], row["text"]) for row in map(json.loads, output.splitlines())] == [
        (row["problem_id"], row["answer"], row["text"]) for row in evaluated
    ]


def test_a_sheet_is_answered_by_vote_as_csv(finished, tmp_path, command):
    (sheet := tmp_path / "new.csv").write_text("id,Stem,A,B\n=1+1,Case 7?,x,y\nq2,Case 7?,x,y\n")
    assert "row 2: the question is missing" in command("predict", finished[0], sheet)[0]
    options = ("--column", "question=Stem", "--votes", 5, "--format", "csv")
    rows = csv.DictReader(command("predict", finished[0], sheet, *options)[1].splitlines())
    assert [(row["id"], row["answer"]) for row in rows] == [("'=1+1", "B"), ("q2", "B")]


def test_a_model_loads_once_for_many_calls(finished, tmp_path, monkeypatch):
    loads = fail_on_call(monkeypatch, ModelSource, "load", 2)
    (sheet := tmp_path / "new.csv").write_text("question\nWhy?\nWhy?\n")
    with api.load(finished[0]) as model:
        with pytest.raises(InputError, match="'Notes' would not be shown"):
            model.predict([{"question": "Why?", "Notes": "The patient has had a fever for days."}])
        assert not loads
        assert len({row["id"] for row in model.predict(sheet)}) == 2
        assert model.predict(["Case 7?\nA. x\nB. y"], votes=1)[0]["answer"] == "B"
        table = Dataset.from_list([{"question": "Case 7?", "choices": ["x", "y"]}])
        assert model.predict(table, votes=1)[0]["answer"] == model.ask("Case 7?", ["x", "y"])["answer"] == "B"


def test_a_run_takes_a_dataset_and_a_function(recipe, finished, tmp_path, command):
    def liking(letter):
        return lambda completions, **_: [float(each[0]["content"].endswith(letter)) for each in completions]

    table = Dataset.from_list(read_rows(recipe.parent / "problems.jsonl"))
    settings = (f"output={tmp_path}", f"adapter={finished[0] / 'sft'}", "stages=grpo,eval", "grpo.keep=last")
    summary = api.run(recipe, *settings, train=table, reward=liking("A"))
    assert summary["eval"]["grpo"]["accuracy"] < summary["eval"]["sft"]["accuracy"]
    for letter, line in (("A", "grpo         reused"), ("B", "reward.function changed")):
        assert line in api.run(recipe, *settings, train=table, reward=liking(letter), dry_run=True)["plan"]

    loading._in_memory.clear()  # As in a later process.
    assert command("eval", tmp_path)[0] == 0
    assert "handed to api.run" in command("run", tmp_path, "grpo.steps=9")[0]
    with pytest.raises(InputError, match="must accept"):
        api.run(recipe, *settings, reward=lambda completions: [])
