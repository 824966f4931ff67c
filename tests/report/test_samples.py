"""Several samples and a collapse: from an endpoint's replies to the printed note and the report."""

import json
from dataclasses import replace

import pytest
from chat_server import reply
from pages import findings, rows
from runs import Killed, fail_on_call, read_rows, run, write_rows
from written_runs import answers, edit_json

from manymodes import api
from manymodes.engine.solver import Solver
from manymodes.evaluation.results import sample_rates
from manymodes.store.stage_folder import fingerprints
from manymodes.store.summary import results_table

# The letters of each problem's three samples, then that of its greedy answer. B is right.
REPLIES = ["BBBB", "BAAB", "BAAB", "AAAA"] * 5
FIGURES = {"accuracy": 0.25, "sample_accuracy": 5 / 12, "pass_at_k": 0.75, "k": 3, "greedy": 0.75}


@pytest.fixture
def evaluate(server, tmp_path):
    """Half the golds may be A, so that one answer to all is a collapse."""

    def evaluate(*settings, golds="B"):
        problems = [
            {"question": f"Case {n}?", "choices": ["x", "y"], "answer": golds[n % len(golds)]}
            for n in range(20)
        ]
        recipe = {
            "model": "big",
            "endpoint": {"base_url": server.url, "concurrency": 1},
            "prompt": "{question}",
            "stages": ["eval"],
            "data": {"test": str(write_rows(tmp_path / "test.jsonl", problems))},
            "styles": {"track": False},
        }
        (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
        return run(tmp_path / "recipe.yaml", tmp_path / "run", *settings)

    return evaluate


@pytest.fixture
def vote(server, evaluate):
    left = [list(letters) for letters in REPLIES]

    def respond(body):
        letters = left[int(body["messages"][-1]["content"].partition("?")[0].split()[-1])]
        return 200, reply(f"Answer: {letters.pop(0 if body['temperature'] else -1)}")

    server.respond = respond
    return lambda: evaluate("eval.samples=3", "eval.temperature=0.7")


def figures(summary):
    return {name: value for name, value in summary["eval"]["base"].items() if name in FIGURES}


def as_an_earlier_release(folder, **result):
    def change(record):
        record |= {"grader": "earlier", "files": fingerprints(folder, "*")}
        record["result"] = {
            key: each for key, each in record["result"].items() if key not in FIGURES
        } | result

    edit_json(folder / "stage.json", change)


def test_a_vote_is_shown_beside_single_samples_greedy_and_pass_at_k(vote, tmp_path, open_report):
    summary = vote()
    assert figures(summary) == pytest.approx(FIGURES)
    assert "base: voted 25.0%, single sample 41.7%, greedy 75.0%, pass@3 75.0%." in results_table(summary)
    page = open_report(tmp_path / "run")
    assert rows(page, "Votes and single samples") == [["base", "25.0%", "41.7%", "75.0%", "75.0%"]]
    assert page.locator("th", has_text="Pass@3").count() == 1


def test_a_run_killed_in_the_greedy_pass_keeps_its_samples(vote, server, monkeypatch):
    fail_on_call(monkeypatch, Solver, "solve_all", 2)
    with pytest.raises(Killed):
        vote()
    assert figures(vote()) == pytest.approx(FIGURES)
    assert [body["temperature"] for *_, body in server.calls] == [0.7] * 60 + [0] * 20


def test_greedy_answers_are_regraded_and_a_run_without_them_is_not_redone(vote, server, tmp_path):
    vote()
    file = tmp_path / "run/eval/base/greedy.jsonl"
    write_rows(file, [row | {"correct": False} for row in read_rows(file)])
    as_an_earlier_release(file.parent)
    assert figures(vote()) == pytest.approx(FIGURES)
    assert sum(row["correct"] for row in read_rows(file)) == 15

    file.unlink()
    as_an_earlier_release(file.parent)
    assert "Pass@3" in api.report(tmp_path / "run").read_text()
    assert "single sample 41.7%, pass@3 75.0%." in results_table(vote())
    assert len(server.calls) == 80


def test_problems_with_more_samples_count_no_more():
    right, wrong = answers("rw")
    assert sample_rates([right, *[wrong] * 3, replace(wrong, correct=True)]) == {
        "sample_accuracy": 0.625,
        "pass_at_k": 1,
        "k": 4,
        "least_k": 1,
    }


def test_a_collapse_is_flagged_in_the_result_the_note_and_the_report(evaluate, server, tmp_path, open_report):
    server.respond = lambda _: (200, reply("<b> Answer: A"))
    summary = evaluate(golds="AB")
    said = "100% of the problems get the reply '<b> Answer: A'"
    assert summary["eval"]["base"]["collapse"] == said
    assert f"The base model has collapsed: {said}.".replace("<", r"\<") in results_table(summary)
    assert ("k" in summary["eval"]["base"], len(server.calls)) == (False, 20)
    page = open_report(tmp_path / "run")
    assert findings(page, "accuracy")[-1] == "Collapsed to one answer for nearly every problem: base."
    assert said in page.inner_text("#accuracy")


def test_a_collapse_that_todays_grader_does_not_find_is_dropped(evaluate, server, tmp_path):
    server.respond = lambda _: (200, reply(f"Answer: {'AB'[len(server.calls) % 2]}"))
    summary = evaluate(golds="AB")
    as_an_earlier_release(tmp_path / "run/eval/base", collapse="100% of the problems get the answer 'A'")
    assert evaluate(golds="AB") == summary
    assert "collapse" not in results_table(summary)
