import json
import subprocess
import sys

import pytest
from runs import write_rows

from manymodes.cli import main

ACCELERATE = [sys.executable, "-m", "accelerate.commands.launch"]


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code, capsys.readouterr().out


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    from manymodes.cli import log

    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))


def test_help_loads_nothing_heavy():
    script = (
        "import sys, manymodes.cli; print(*(m for m in ('torch', 'pydantic', 'numpy') if m in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_data_and_grade_print_json_lines(recipe, tmp_path, capsys):
    _, out = command(capsys, "data", recipe.parent / "problems.jsonl")
    assert json.loads(out.splitlines()[0]) == {
        "id": "p0",
        "question": "Case 0?",
        "choices": ["x", "y"],
        "answer": "B",
    }
    rows = [{"completion": text, "gold": "12", "kind": "number"} for text in ("Answer: 12", "No idea")]
    _, out = command(capsys, "grade", write_rows(tmp_path / "rows.jsonl", rows))
    assert list(map(json.loads, out.splitlines())) == [
        {"answer": "12", "correct": True},
        {"answer": None, "correct": False},
    ]


def test_a_dry_run_prints_the_plan_and_writes_nothing(recipe, tmp_path, capsys):
    code, out = command(capsys, "run", recipe, "--dry-run", f"output={tmp_path / 'run'}")
    assert code == 0
    assert "20 train, 10 validation, 30 test" in out
    assert "up to 40 steps" in out
    assert not (tmp_path / "run").exists()


def test_a_mistake_is_one_message_and_a_failure(recipe, capsys):
    code, _ = command(capsys, "run", recipe, "grpo.step=3")
    assert code == f"Error: {recipe}: unknown setting grpo.step; did you mean grpo.steps?"
