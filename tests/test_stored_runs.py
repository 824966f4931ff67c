"""Run folders that released versions wrote open whole. Those under stored/ are never rewritten."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from runs import read_rows, run

from manymodes import api
from manymodes.config.loading import load_recipe
from manymodes.models.source import ModelSource
from manymodes.pipeline.plan import Plan

STORED = Path(__file__).parent / "stored"


@pytest.fixture(autouse=True)
def format_2(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "format-2", tmp_path / "copy"))
    monkeypatch.syspath_prepend(Path.cwd())
    sys.modules.pop("stored_reward", None)


def stored_summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.mark.parametrize(("recipe", "folder"), [("recipe.yaml", "finished"), ("typed.yaml", "typed")])
def test_a_finished_run_is_reused_whole_and_then_survives_an_edit_to_the_models_card(
    recipe, folder, monkeypatch
):
    before, shelved = stored_summary(folder), set(Path(folder).glob("superseded/*"))
    monkeypatch.delattr(ModelSource, "load")
    labels = Path(folder, "styles/sft/steps.jsonl").read_text()
    after = run(recipe, folder)
    # Only the styles are labelled again, by today's classifier, and the earlier labels are kept.
    assert all(name.startswith("style") for name in before if after[name] != before[name])
    newly_shelved = set(Path(folder).glob("superseded/*")) - shelved
    assert {path.name.partition("-")[0] for path in newly_shelved} == {"styles", "results"}
    assert [(path / "steps.jsonl").read_text() for path in newly_shelved if "sft" in path.name] == [labels]

    Path("model/README.md").write_text("Edited.")
    assert run(folder, folder) == after
    assert set(Path(folder).glob("superseded/*")) == shelved | newly_shelved


def test_a_run_on_the_generated_puzzles_is_reused_although_their_solutions_have_changed(monkeypatch):
    before = stored_summary("generated")
    monkeypatch.delattr(ModelSource, "load")
    for _ in range(2):
        after = run("generated.yaml", "generated")
        assert (after["sft"], after["grpo"]) == (before["sft"], before["grpo"])


def test_a_run_killed_during_grpo_goes_on_to_the_steps_of_an_unbroken_one():
    before, steps = stored_summary("killed"), read_rows(Path("killed/grpo/metrics.jsonl"))
    after = run("recipe.yaml", "killed")
    assert not Path("killed/superseded").exists()
    assert (after["collect"], after["sft"]) == (before["collect"], before["sft"])
    assert after["eval"] == before["eval"] | {"grpo": after["eval"]["grpo"]}
    resumed = read_rows(Path("killed/grpo/metrics.jsonl"))
    assert resumed[:3] == steps[:3]
    assert [(row["step"], row["staleness"]) for row in resumed[3:]] == [(3, 0), (4, 1)]
    assert Path("killed/merged/model.safetensors").is_file()


def test_a_stored_run_keeps_its_prompts_and_a_new_one_gets_todays():
    for folder, slot in (("finished", "<number>"), ("new", "<answer>")):
        context = Plan(load_recipe("recipe.yaml", [f"output={folder}"])).context
        assert slot in context.strategy.messages(context.splits.test[0])[-1]["content"]


def test_superseded_work_comes_back_with_its_settings():
    lines = Plan(load_recipe("finished", ["grpo.steps=2"])).lines
    assert lines["grpo"].startswith("reused from finished/superseded/grpo-")


def test_a_changed_reward_and_a_truncated_export_are_noticed():
    weights = Path("finished/merged/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-9])
    assert Plan(load_recipe("finished")).lines["merged"].startswith("redone")
    Path("stored_reward.py").write_text("def token_sum(completions, **_): return [0] * len(completions)")
    assert Plan(load_recipe("finished")).lines["grpo"].startswith("redone, because reward.function changed")


def test_reports_questions_and_dry_runs_only_read():
    before = {file: file.read_bytes() for file in Path().glob("[ftk]*/**/*.*")}
    assert "<h2>Did accuracy rise?" in api.report("killed", output="report.html").read_text()
    assert "Types chosen" in api.report("typed", output="report.html").read_text()
    assert [row["stage"] for row in api.compare("finished").rows] == ["base", "sft", "sft+grpo"]
    assert api.ask("typed", "What is 9 + 1?")["examples"]["untyped"][0]["solution"].startswith("Count on.")
    assert "grpo         resumed" in api.run("killed", dry_run=True)["plan"]
    assert {file: file.read_bytes() for file in Path().glob("[ftk]*/**/*.*")} == before


def test_a_memory_and_a_meta_thinker_serve_a_new_run():
    summary = run("typed.yaml", "new", "stages=eval", "typed.memory=typed", "typed.meta_thinker=typed")
    assert summary["types"]["chosen"] == stored_summary("typed")["types"]["chosen"]
