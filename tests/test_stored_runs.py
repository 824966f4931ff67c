"""Run folders written by earlier releases open whole. Each format has one under stored/, never rewritten."""

import json
import shutil
from pathlib import Path

import pytest
from runs import read_rows, run

from manymodes import api

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*")), ids=lambda path: path.name)
def test_a_run_stopped_during_grpo_goes_on_without_repeating_anything(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    monkeypatch.syspath_prepend(".")
    before = json.loads(Path("run/summary.json").read_text())
    steps = read_rows(Path("run/grpo/metrics.jsonl"))

    after = run("recipe.yaml", "run")

    assert not Path("run/superseded").exists()
    assert (after["collect"], after["sft"]) == (before["collect"], before["sft"])
    assert after["eval"] == before["eval"] | {"grpo": after["eval"]["grpo"]}
    resumed = read_rows(Path("run/grpo/metrics.jsonl"))
    assert [row["step"] for row in resumed] == [0, 1, 2, 3, 4]
    assert resumed[:3] == steps
    assert [row["staleness"] for row in resumed[3:]] == {"format-1": [0, 0], "format-2": [0, 1]}[stored.name]


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*")), ids=lambda path: path.name)
def test_a_stored_run_can_be_reported_and_compared(stored, tmp_path):
    assert "<h2>Did accuracy rise?" in api.report(stored / "run", output=tmp_path / "report.html").read_text()
    assert [row["stage"] for row in api.compare(stored / "run").rows] == ["base", "sft"]


def test_a_typed_run_keeps_its_memory_meta_thinker_and_styles(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "typed-2", tmp_path / "copy"))
    for name in ("model", "problems.jsonl"):
        Path(name).symlink_to(STORED / "format-2" / name)
    before = json.loads(Path("run/summary.json").read_text())
    assert "Types chosen" in api.report("run").read_text()
    assert api.ask("run", "What is 9 + 1?")["examples"]["untyped"][0]["solution"].startswith("Count on.")

    after = run("recipe.yaml", "run")

    assert all(
        after[stage] == before[stage] for stage in ("collect", "memory", "meta", "types", "sft", "eval")
    )
