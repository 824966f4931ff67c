"""No command loses, hides or repeats finished work. These go through the command line, as users do."""

import hashlib
import json
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from runs import read_rows, write_rows

from manymodes import api
from manymodes.cli import main
from manymodes.config.loading import dump_recipe, load_recipe
from manymodes.models.source import ModelSource
from manymodes.rl.loop import GrpoLoop


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def plan_lines(output):
    return dict(line.split(maxsplit=1) for line in output.splitlines())


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr("torch.optim.AdamW", None)


@pytest.fixture
def other(tmp_path):
    rows = [{"question": f"Item {n}?", "choices": ["x", "y"], "answer": "A"} for n in range(12)]
    return write_rows(tmp_path / "other.jsonl", rows)


@pytest.fixture
def reward(tmp_path, monkeypatch):
    """Writes modules, and gives the setting for the function `score` in the first."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    written = []

    def reward(**modules):
        for name, code in modules.items():
            (tmp_path / f"{name}.py").write_text(code)
            written.append(name)
        return f"reward.function={next(iter(modules))}.score"

    yield reward
    for name in written:
        sys.modules.pop(name, None)


@pytest.mark.parametrize("stages", ["eval", "sft,eval", "collect", "eval,export"])
def test_fewer_stages_take_nothing_from_a_finished_run(finished, copy, command, no_training, stages):
    assert command("run", copy, f"stages={stages}")[0] == 0
    assert summary_of(copy) == finished[1]
    assert "sft+grpo" in (copy / "report.html").read_text()
    assert command("ask", copy, "Case 7?", "--choice", "x", "--choice", "y")[1].endswith("answer: B\n")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["stages=grpo,eval"], "Add sft to stages"),
        (["stages=sft,export"], "export.model=sft"),
        (["stages=eval", "prompt=Q {question}"], "eval builds on"),
    ],
)
def test_stages_that_would_change_what_a_run_is_are_refused(finished, copy, command, settings, message):
    assert message in str(command("run", copy, *settings)[0])
    assert summary_of(copy) == finished[1]


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("{")])
def test_the_summary_and_the_stages_come_back_from_the_stages_own_records(
    finished, copy, command, no_training, damage
):
    damage(copy / "summary.json")
    (copy / "recipe.yaml").write_text(dump_recipe(load_recipe(copy, ["stages=eval"])))
    (copy / "other_sets/plots").mkdir(parents=True)
    assert command("run", copy)[0] == 0
    assert summary_of(copy) == finished[1]


def test_other_decoding_leaves_the_export_until_a_command_may_write_it_again(finished, copy, command):
    assert command("eval", copy, "eval.temperature=0")[0] == 0
    assert summary_of(copy)["export"] == finished[1]["export"]
    assert command("run", copy)[0] == 0
    assert '"do_sample": false' in (copy / "merged/generation_config.json").read_text()


def test_another_test_set_never_trains_or_scores_a_superseded_model(recipe, copy, other, command):
    assert "only for scoring" in command("sft", copy, f"data.test={other}", "data.test_size=null")[0]
    assert command("run", copy, "grpo.steps=2")[0] == 0
    assert "trained otherwise" in command("eval", recipe, f"output={copy}", f"data.test={other}")[0]


def test_a_report_never_outlives_its_results(copy, command):
    assert command("run", copy)[0] == command("collect", copy, "seed=1")[0] == 0
    assert [file.parent.name for file in copy.rglob("report.html")] == ["results-1"]


def test_the_sft_model_of_a_finished_run_can_be_exported(finished, copy, command, no_training):
    assert command("export", copy, "export.model=sft")[0] == 0
    assert (summary_of(copy)["export"]["model"], summary_of(copy)["grpo"]) == ("sft", finished[1]["grpo"])


@pytest.mark.parametrize("verb", ["eval", "run"])
def test_other_sets_are_scored_beside_the_runs_own(finished, copy, other, command, no_training, verb):
    code, table = command(verb, copy, f"data.test={other}")
    assert (code, "12 test problems" in table) == (0, True)
    assert command(verb, copy, f"data.test={other}", "eval.samples=3")[0] == 0
    summary = summary_of(copy)
    sets = summary.pop("other_sets")
    assert summary == finished[1]
    assert sorted(name[:-7] for name in sets) == ["other", "other-3-votes"]
    for scores in sets.values():
        assert scores["eval"]["grpo"]["accuracy"] < 0.3 < summary["eval"]["grpo"]["accuracy"]
        assert scores["comparisons"]["grpo_vs_sft"]["n"] == 12
    assert (copy / "report.html").read_text().count("On other") == 2
    assert command("run", copy)[0] == 0
    assert summary_of(copy)["other_sets"] == sets
    assert "only holds scores" in command("run", copy / "other_sets" / min(sets))[0]


def test_another_set_is_checked_for_overlap(recipe, copy, command):
    message, _ = command("eval", copy, f"data.test={recipe.parent / 'problems.jsonl'}")
    assert re.search(r"30 test problem.* also in the training data", message)
    assert command("eval", copy, f"data.test={copy / 'test_problems.jsonl'}")[0] == 0


def test_a_runs_own_test_file_may_move(recipe, other, tmp_path, command):
    settings = [f"output={tmp_path / 'run'}", "data.test_size=null", "stages=sft,eval", "sft.epochs=1"]
    assert command("run", recipe, *settings, f"data.test={other}")[0] == 0
    before = summary_of(tmp_path / "run")
    assert command("run", tmp_path / "run", f"data.test={other.rename(tmp_path / 'moved.jsonl')}")[0] == 0
    assert summary_of(tmp_path / "run") == before


def test_scores_of_a_model_that_was_trained_again_leave_the_summary(copy, other, command):
    assert command("eval", copy, f"data.test={other}")[0] == 0
    assert command("run", copy, "grpo.learning_rate=0.004")[0] == 0
    assert "other_sets" not in summary_of(copy)


def test_a_copys_recipe_file_stands_for_the_copy(copy, tmp_path, command):
    assert command("run", copy)[0] == 0
    second = shutil.copytree(copy, tmp_path / "second")
    for folder in (copy, second):
        shutil.rmtree(folder / "merged")
    assert command("run", second / "recipe.yaml")[0] == 0
    assert [(folder / "merged").exists() for folder in (copy, second)] == [False, True]


def test_a_truncated_export_is_written_again(copy, command, no_training):
    whole = (file := copy / "merged/model.safetensors").read_bytes()
    file.write_bytes(whole[:1000])
    assert command("run", copy)[0] == 0
    assert file.read_bytes() == whole


def test_a_deleted_adapter_is_named_and_not_trained_again(copy, command):
    shutil.rmtree(copy / "sft/adapter")
    assert re.search(r"sft/adapter/.* is missing", str(command("run", copy)[0]))


def test_notes_in_the_export_are_never_overwritten(copy, command):
    (copy / "merged/README.md").write_text("My notes")
    assert command("run", copy)[0] == 0
    assert (copy / "merged/README.md").read_text() == "My notes"
    (copy / "merged/config.json").unlink()
    assert command("run", copy)[0] == 0
    assert "My notes" in [file.read_text() for file in copy.rglob("README.md")]


@pytest.mark.parametrize("line", ["from weighing import weight", "def later():\n    import weighing"])
def test_an_edit_to_a_module_that_the_reward_imports_is_noticed(copy, command, reward, line):
    code = f"{line}\ndef score(completion_ids, **_):\n    return list(map(sum, completion_ids))"
    settings = [reward(summing=code, weighing="weight = 1"), "grpo.steps=1"]
    assert command("grpo", copy, *settings)[0] == 0
    first = (copy / "grpo/stage.json").read_text()
    reward(weighing="weight = 2")
    assert command("grpo", copy, *settings)[0] == 0
    assert (copy / "grpo/stage.json").read_text() != first


def test_notes_beside_a_local_model_change_nothing(recipe, finished, copy, tmp_path, command, monkeypatch):
    model = shutil.copytree(recipe.parent / "model", tmp_path / "model")
    for name in ("README.md", "LICENSE", "eval_results.json"):
        (model / name).write_text("{}")
    monkeypatch.delattr(ModelSource, "load")
    assert command("run", copy, f"model={model}")[0] == 0
    assert summary_of(copy)["grpo"] == finished[1]["grpo"]


def test_a_signal_between_the_two_renames_keeps_the_earlier_folder(copy, command, monkeypatch):
    rename = Path.rename

    def interrupted(path, target):
        if path.name == ".adapter.partial":
            signal.raise_signal(signal.SIGTERM)
        return rename(path, target)

    record = json.loads((copy / "grpo/stage.json").read_text())
    (copy / "grpo/stage.json").write_text(json.dumps(record | {"result": None}))
    monkeypatch.setattr(Path, "rename", interrupted)
    assert command("grpo", copy)[0] == 143
    assert (copy / "grpo/adapter/adapter_model.safetensors").is_file()


def test_answers_that_another_grader_marked_are_graded_again(finished, copy, command, monkeypatch):
    """As a release would have left them whose grader found every answer of one model wrong."""
    file, record = (
        copy / "eval/sft/trajectories.jsonl",
        json.loads((copy / "eval/sft/stage.json").read_text()),
    )
    write_rows(file, [row | {"correct": False} for row in read_rows(file)])
    record |= {"grader": "earlier", "files": {file.name: hashlib.sha256(file.read_bytes()).hexdigest()}}
    (copy / "eval/sft/stage.json").write_text(json.dumps(record))
    monkeypatch.delattr(ModelSource, "load")
    assert api.compare(copy).rows[1]["difference"] == api.compare(finished[0]).rows[1]["difference"]
    assert command("run", copy)[0] == 0
    assert summary_of(copy) == finished[1]


def test_the_plan_says_what_is_reused_or_redone_and_why(copy, command):
    lines = plan_lines(command("run", copy, "grpo.beta=0.1", "--dry-run")[1])
    assert lines["sft"] == "reused"
    assert lines["grpo"].startswith("redone, because grpo.beta changed: 8 steps")
    assert lines["merged"].startswith("redone, because grpo.beta changed")
    assert not (copy / "superseded").exists()


def test_grpo_that_only_harms_keeps_its_start_and_says_so(copy, command, reward, monkeypatch):
    code = "def score(completions, **_):\n    return [c[0]['content'][-1:] == 'A' for c in completions]"
    status, table = command("run", copy, reward(contrary=code))
    summary = summary_of(copy)
    assert read_rows(copy / "grpo/metrics.jsonl")[-1]["validation/accuracy"] == 0
    assert (status, summary["grpo"]["best_step"]) == (0, 0)
    assert summary["eval"]["grpo"]["accuracy"] == summary["eval"]["sft"]["accuracy"]
    for text in (table, (copy / "report.html").read_text(), (copy / "merged/README.md").read_text()):
        assert "so the SFT model is kept" in text
    monkeypatch.delattr(GrpoLoop, "step")
    assert command("run", copy, "grpo.keep=last")[0] == 0
    assert (summary_of(copy)["grpo"]["best_step"], summary_of(copy)["grpo"]["validation_accuracy"]) == (8, 0)


def test_a_run_that_a_guard_stopped_exports_its_best_model_and_can_still_go_on(copy, command, monkeypatch):
    step = GrpoLoop.step

    def diverging(loop, *arguments):
        if loop.state.global_step == 7:
            next(each for each in loop.policy.model.parameters() if each.requires_grad).data.fill_(
                float("nan")
            )
        return step(loop, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(GrpoLoop, "step", diverging)
        assert "not finite" in command("run", copy, "grpo.learning_rate=0.0051", "grpo.beta=0.001")[0]
    assert command("export", copy)[0] == 0
    assert summary_of(copy)["grpo"]["best_step"] in (2, 4, 6)
    assert "A guard stopped GRPO after step 7" in (copy / "merged/README.md").read_text()
    assert command("run", copy)[0] == 0
    assert (summary_of(copy)["grpo"]["steps"], "guard" in (copy / "merged/README.md").read_text()) == (
        8,
        False,
    )


def test_a_rewards_error_keeps_its_cause_and_a_switch_shows_the_traceback(copy, command, reward, capsys):
    setting = reward(
        remote="def score(**_):\n    raise ConnectionResetError(104, 'Connection reset by peer')"
    )
    message, _ = command("grpo", copy, setting)
    assert re.search(r"remote\.score raised ConnectionResetError.*remote\.py:2", message)
    with pytest.raises(SystemExit):
        main(["grpo", str(copy), setting, "--traceback"])
    assert "in score\n    raise ConnectionResetError" in capsys.readouterr().err
