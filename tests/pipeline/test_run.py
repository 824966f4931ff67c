import json
import shutil

import pytest
from filelock import FileLock
from runs import Killed, fail_on_call, plan, read_rows, run, write_rows

from manymodes.errors import InputError
from manymodes.models.policy import Policy
from manymodes.models.source import ModelSource
from manymodes.rl.state import Snapshot
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.store.run_folder import RunFolder


def weights(summary):
    return summary["sft"]["weights"], summary["grpo"]["weights"]


def without_times(path):
    return [{name: value for name, value in row.items() if "seconds" not in name} for row in read_rows(path)]


def test_each_stage_teaches_what_only_it_can(finished):
    folder, summary = finished
    base, sft, grpo = (summary["eval"][name] for name in ("base", "sft", "grpo"))
    assert base["accuracy"] == 0
    assert base["truncated"] + base["unparsed"] == 1
    assert sft["truncated"] + sft["unparsed"] < 0.2
    assert 0.2 < sft["accuracy"] < 0.7 < grpo["accuracy"]
    assert summary["comparisons"]["grpo_vs_sft"]["both_answered"]["p_value"] < 0.05
    assert json.loads((folder / "summary.json").read_text()) == summary
    records = read_rows(folder / "eval/grpo/trajectories.jsonl")
    assert sum(record["correct"] for record in records) / 30 == grpo["accuracy"]


def test_a_finished_run_is_reused_without_loading_weights(recipe, finished, copy, monkeypatch):
    monkeypatch.delattr(ModelSource, "load")
    assert run(recipe, copy, "grpo.save_steps=1", "memory.micro_batch_tokens=50") == finished[1]


def test_a_changed_setting_redoes_only_what_depends_on_it_and_loses_nothing(
    recipe, finished, copy, monkeypatch
):
    before, after = finished[1], run(recipe, copy, "grpo.steps=4")
    assert after["sft"] == before["sft"]
    assert after["eval"]["sft"] == before["eval"]["sft"]
    assert after["grpo"]["steps"] == 4
    assert sorted(path.name[:-2] for path in (copy / "superseded").iterdir()) == [
        "eval-grpo",
        "grpo",
        "merged",
        "results",
    ]
    monkeypatch.delattr(ModelSource, "load")
    assert run(recipe, copy) == before


def test_changed_data_or_base_weights_never_reuse_a_stage(recipe, finished, copy, tmp_path):
    rows = [row | {"answer": "A"} for row in read_rows(recipe.parent / "problems.jsonl")]
    flipped = write_rows(tmp_path / "flipped.jsonl", rows)
    model = shutil.copytree(recipe.parent / "model", tmp_path / "model")
    stored = bytearray((model / "model.safetensors").read_bytes())
    stored[-4] ^= 1
    (model / "model.safetensors").write_bytes(stored)
    for change in (f"data.train={flipped}", f"model={model}", "prompt=Q {question}"):
        lines = plan(recipe, copy, change).lines
        assert all(lines[name].startswith("redone") for name in ("eval/base", "sft", "grpo", "merged"))


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [(Policy, "backward", 17), (Policy, "backward", 45), (Snapshot, "save", 2)],
    ids=["during sft", "during grpo", "while saving"],
)
def test_an_interrupted_run_resumes_to_the_same_weights(
    recipe, finished, tmp_path, monkeypatch, owner, name, call
):
    calls = fail_on_call(monkeypatch, owner, name, call)
    with pytest.raises(Killed):
        run(recipe, tmp_path)
    assert weights(run(recipe, tmp_path)) == weights(finished[1])
    assert len(calls) <= 48 + 3
    for stage in ("sft", "grpo"):
        assert without_times(tmp_path / stage / "metrics.jsonl") == without_times(
            finished[0] / stage / "metrics.jsonl"
        )
    merged = "merged/model.safetensors"
    assert (tmp_path / merged).read_bytes() == (finished[0] / merged).read_bytes()


def test_collection_resumes_after_its_last_chunk(recipe, tmp_path, monkeypatch):
    settings = ["stages=collect", "collect.trajectories=null", "sampler.batch_size=4"]
    unbroken = run(recipe, tmp_path / "unbroken", *settings)["collect"]
    calls = fail_on_call(monkeypatch, BuiltinSampler, "sample", 3)
    with pytest.raises(Killed):
        run(recipe, tmp_path / "broken", *settings)
    run(recipe, tmp_path / "broken", *settings)
    assert (unbroken["problems"], unbroken["trajectories"], len(calls)) == (20, 80, 5 + 1)
    file = "collect/trajectories.jsonl"
    assert read_rows(tmp_path / "broken" / file) == read_rows(tmp_path / "unbroken" / file)


def test_a_local_teacher_writes_the_trajectories(recipe, finished, tmp_path):
    teacher = f"collect.teacher.model={finished[0] / 'merged'}"
    summary = run(
        recipe, tmp_path, "stages=collect", "collect.trajectories=null", "strategy=standard", teacher
    )
    assert summary["collect"]["coverage"] == 1


@pytest.mark.parametrize(("stages", "models"), [("eval", ["base"]), ("sft,eval,export", ["base", "sft"])])
def test_stages_can_be_left_out(recipe, tmp_path, stages, models):
    summary = run(recipe, tmp_path, f"stages={stages}")
    assert list(summary["eval"]) == models
    assert (tmp_path / "merged").exists() == ("export" in stages)


def test_stages_run_one_at_a_time_give_the_same_run(recipe, finished, tmp_path):
    with pytest.raises(InputError, match="grpo builds on collect, which is not finished"):
        run(recipe, tmp_path, only="grpo")
    assert "grpo" not in run(recipe, tmp_path, only="sft")
    assert list(run(recipe, tmp_path, only="eval")["eval"]) == ["base", "sft"]
    run(recipe, tmp_path, only="grpo")
    assert weights(run(recipe, tmp_path, only="export")) == weights(finished[1])


def test_another_seed_gives_another_run(recipe, finished, tmp_path):
    assert run(recipe, tmp_path, "stages=sft", "seed=1")["sft"]["weights"] != finished[1]["sft"]["weights"]


def test_an_altered_parent_adapter_is_refused(recipe, copy):
    shutil.copy(copy / "grpo/adapter/adapter_model.safetensors", copy / "sft/adapter")
    with pytest.raises(InputError, match="not as it was written"):
        run(recipe, copy, "export.merge=false")


def test_folders_that_are_busy_foreign_or_newer_are_left_alone(recipe, copy, tmp_path):
    with FileLock(copy / ".lock"), pytest.raises(InputError, match="another command"):
        run(recipe, copy)
    with pytest.raises(InputError, match="not a run folder"):
        run(recipe, tmp_path)
    (copy / "run.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="format 99"):
        run(recipe, copy)


def test_evaluation_settings_repeat_no_training(recipe, finished, copy):
    summary = run(recipe, copy, "eval.max_new_tokens=3", "eval.temperature=0", only="eval")
    assert weights(summary) == weights(finished[1])
    assert summary["eval"]["grpo"]["truncated"] == 1


def test_evaluating_with_other_training_settings_is_refused_and_changes_nothing(recipe, finished, copy):
    with pytest.raises(
        InputError, match="eval builds on sft, which is outdated because max_new_tokens changed"
    ):
        run(recipe, copy, "max_new_tokens=20", only="eval")
    assert json.loads((copy / "summary.json").read_text()) == finished[1]
    assert not (copy / "superseded").exists()


def test_an_export_is_never_left_stale_or_incomplete(recipe, copy):
    (copy / "merged/model.safetensors").unlink()
    run(recipe, copy)
    assert (copy / "merged/model.safetensors").exists()
    run(recipe, copy, "grpo.steps=3", only="grpo")
    assert not (copy / "merged").exists()


def test_an_export_follows_the_token_limit(recipe, copy):
    run(recipe, copy, "eval.max_new_tokens=20", only="export")
    assert json.loads((copy / "merged/generation_config.json").read_text())["max_new_tokens"] == 20


def test_a_recipe_that_is_replaced_is_kept_and_brings_its_results_back(recipe, finished, copy, monkeypatch):
    monkeypatch.delattr(ModelSource, "load")
    assert "sft" not in run(recipe, copy, "sft.learning_rate=0.02", only="collect")
    [kept] = copy.glob("superseded/results-*/recipe.yaml")
    assert run(kept, copy) == finished[1]


def test_a_commit_stays_pinned_while_another_model_is_used(recipe, copy):
    RunFolder(copy).note(commits={"some/model": "abc"})
    run(recipe, copy)
    assert RunFolder(copy).header["commits"] == {"some/model": "abc"}
