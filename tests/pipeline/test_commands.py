import json
import subprocess
import sys

from runs import write_rows

ACCELERATE = [sys.executable, "-m", "accelerate.commands.launch"]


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


def test_a_mistake_is_one_message_and_a_failure(recipe, command):
    code, _ = command("run", recipe, "grpo.step=3")
    assert code == f"Error: {recipe}: unknown setting grpo.step; did you mean grpo.steps?"
