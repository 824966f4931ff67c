import json
import socket
import subprocess
import sys

import pytest
import torch
from runs import read_rows, write_rows
from safetensors.torch import load_file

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


def test_accelerate_launches_a_recipe_on_two_processes_that_train_like_one(recipe, finished, tmp_path):
    if torch.cuda.device_count() == 1:
        pytest.skip("needs two GPUs or none")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    two = f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}".split()
    table = subprocess.check_output([*ACCELERATE, *two, recipe, f"output={tmp_path}"], text=True, timeout=240)
    assert table.count("| sft+grpo |") == 1
    for stage in ("sft", "grpo"):
        ours, single = (
            read_rows(folder / stage / "metrics.jsonl")[1:4] for folder in (tmp_path, finished[0])
        )
        assert [row["grad_norm"] for row in ours] == pytest.approx(
            [row["grad_norm"] for row in single], rel=0.01
        )
    ours, single = (load_file(folder / "merged/model.safetensors") for folder in (tmp_path, finished[0]))
    torch.testing.assert_close(ours, single, atol=2e-3, rtol=0)
