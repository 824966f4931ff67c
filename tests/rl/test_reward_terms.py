import re
import sys
from pathlib import Path

import pytest
from runs import read_rows, run

from manymodes import api
from manymodes.errors import TrainingError

MANUAL = Path(__file__).parents[2] / "docs/rewards.md"


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "mine.py"
    sys.modules.pop("mine", None)


def test_the_manuals_example_trains_and_each_term_has_a_curve(recipe, copy, mine):
    mine.write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1])
    run(recipe, copy, "reward.terms={exact_match: 1, length: 0.2}", "reward.terms.mine.explained=0.1")
    step = read_rows(copy / "grpo/metrics.jsonl")[1]
    assert step["reward/exact_match"] == step["accuracy"]
    assert step["reward/length"] < step["reward/mine.explained"] == step["reward/gives_reason"] == 0


def test_a_dry_run_calls_the_function(recipe, tmp_path, mine):
    mine.write_text("def reward(label, **_): ...")
    with pytest.raises(TrainingError, match=r"mine\.reward raised TypeError.*label"):
        api.run(recipe, f"output={tmp_path / 'run'}", "reward.terms.mine.reward=1", dry_run=True)


def test_asking_a_run_imports_none_of_its_terms(copy, mine):
    mine.write_text("raise SystemExit('imported')")
    recipe = copy / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("terms: {}", "terms: {mine.reward: 1}"))
    assert "mine.reward" in recipe.read_text()
    assert api.ask(copy, "Case 7?", ["x", "y"])["answer"] == "B"
