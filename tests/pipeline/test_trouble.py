"""Signals, a full disk, no memory, a dead process, and a run folder from a stranger."""

import os
import pickle
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from huggingface_hub.utils import _telemetry
from runs import Killed, fail_on_call, read_rows, run

from manymodes import api
from manymodes.errors import ManymodesError, TrainingError
from manymodes.models.policy import Policy
from manymodes.rl import checkpointing
from manymodes.rl.loop import GrpoLoop
from manymodes.rl.state import Snapshot
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.store.stage_folder import Checkpoints

RARE_SAVES = ["sft.save_steps=1000", "grpo.save_steps=1000"]


def on_call(monkeypatch, owner, name, number, action):
    original, calls = getattr(owner, name), []

    def acting(*arguments):
        calls.append(None)
        if len(calls) == number:
            action()
        return original(*arguments)

    monkeypatch.setattr(owner, name, acting)


def same_export(first, second):
    return (first / "merged/model.safetensors").read_bytes() == (
        second / "merged/model.safetensors"
    ).read_bytes()


def test_signals_save_the_work_so_far_and_end_the_command(
    recipe, tmp_path, tmp_path_factory, monkeypatch, command
):
    monkeypatch.setattr(checkpointing, "SNAPSHOT_TIME_SHARE", 1e9)
    on_call(monkeypatch, Policy, "backward", 5, lambda: signal.raise_signal(signal.SIGINT))
    on_call(monkeypatch, GrpoLoop, "step", 6, lambda: signal.raise_signal(signal.SIGTERM))
    arguments = ["run", recipe, f"output={tmp_path}", *RARE_SAVES]
    assert (command(*arguments)[0], Checkpoints(tmp_path / "sft").step) == (130, 5)
    assert command(*arguments)[0] == 143
    assert Checkpoints(tmp_path / "grpo").step in (4, 5)
    assert command(*arguments)[0] == 0
    run(recipe, unbroken := tmp_path_factory.mktemp("unbroken"), *RARE_SAVES)
    assert same_export(tmp_path, unbroken)


@pytest.mark.parametrize(
    ("owner", "name", "call"), [(Policy, "backward", 10), (Snapshot, "save", 2), (GrpoLoop, "step", 8)]
)
def test_a_full_disk_is_named_and_loses_no_checkpoint(
    recipe, finished, tmp_path, monkeypatch, command, owner, name, call
):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Real writes then fail, in whichever library makes them.
    on_call(
        monkeypatch, owner, name, call, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    )
    try:
        message, _ = command("run", recipe, f"output={tmp_path}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "the disk or a quota is full" in message
    assert Checkpoints(tmp_path / ("sft" if owner is Policy else "grpo")).step
    run(recipe, tmp_path)
    assert same_export(tmp_path, finished[0])


def test_running_out_of_memory_is_named(recipe, copy, monkeypatch, command):
    on_call(monkeypatch, BuiltinSampler, "sample", 5, lambda: torch.empty(2**60, dtype=torch.uint8))
    assert (
        "memory ran out" in command("run", recipe, f"output={copy}", "grpo.steps=7", "grpo.save_steps=1")[0]
    )
    assert Checkpoints(copy / "grpo").step


@pytest.mark.parametrize(("call", "stage"), [(10, "sft"), (46, "grpo")])
def test_a_loss_that_is_not_finite_stops_the_run_before_it_is_saved(
    recipe, finished, tmp_path, monkeypatch, call, stage
):
    original, calls = Policy.backward, []

    def poisoned(self, examples, loss_of):
        calls.append(None)
        factor = torch.nan if len(calls) >= call else 1
        return original(self, examples, lambda *scored: loss_of(*scored) * factor)

    with monkeypatch.context() as patch, pytest.raises(TrainingError, match=f"{stage}: the loss"):
        patch.setattr(Policy, "backward", poisoned)
        run(recipe, tmp_path)
    run(recipe, tmp_path)
    assert same_export(tmp_path, finished[0])


@pytest.mark.skipif(torch.cuda.is_available(), reason="starts its processes on the CPU")
def test_a_dead_process_ends_the_other_with_a_message(recipe, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    arguments = [
        sys.executable,
        "-m",
        "manymodes",
        "run",
        recipe,
        f"output={tmp_path}",
        "stages=grpo",
        "grpo.steps=9999",
        "grpo.max_tied_groups=99999",
    ]
    first, second = (
        subprocess.Popen(
            arguments,
            env=os.environ | group | {"RANK": rank, "LOCAL_RANK": rank, "OMP_NUM_THREADS": "1"},
            stderr=subprocess.PIPE if rank == "0" else subprocess.DEVNULL,
            text=True,
        )
        for rank in "01"
    )
    try:
        while first.poll() is None and not Checkpoints(tmp_path / "grpo").step:
            time.sleep(0.1)
        second.kill()
        _, messages = first.communicate(timeout=60)
    finally:
        first.kill(), second.kill()
    assert first.returncode != 0  # gloo sometimes aborts as it shuts down.
    assert "another process of this run has died" in messages


def test_more_steps_go_on_from_a_finished_run_and_from_an_unfinished_one(recipe, finished, copy, monkeypatch):
    before = read_rows(copy / "grpo/metrics.jsonl")
    steps = fail_on_call(monkeypatch, GrpoLoop, "step", 6, MemoryError)
    with pytest.raises(MemoryError):
        run(recipe, copy, "grpo.steps=20")
    saved = Checkpoints(copy / "grpo").step
    summary = run(recipe, copy, "grpo.steps=22")
    rows = read_rows(copy / "grpo/metrics.jsonl")
    assert (rows[:9], [row["step"] for row in rows]) == (before, list(range(summary["grpo"]["steps"] + 1)))
    assert len(steps) == 6 + 22 - saved < 22
    assert rows[9]["learning_rate"] == pytest.approx(5e-3 * (20 - 8) / (20 - 1))
    assert (copy / "grpo/validation/step-0.jsonl").exists()
    assert run(recipe, copy) == finished[1]


def test_adding_grpo_sets_the_export_of_sft_aside(recipe, tmp_path):
    run(recipe, tmp_path, "stages=sft,export")
    run(recipe, tmp_path, "grpo.steps=2", only="grpo")
    assert not (tmp_path / "merged").exists()


class Planted:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


@pytest.mark.parametrize(
    ("call", "name"), [(9, "optimizer.pt"), (9, "scheduler.pt"), (9, "rng_state.pth"), (46, "state.pt")]
)
def test_a_checkpoint_is_never_unpickled_as_code(recipe, tmp_path, monkeypatch, call, name):
    fail_on_call(monkeypatch, Policy, "backward", call)
    with pytest.raises(Killed):
        run(recipe, tmp_path / "run")
    [file] = tmp_path.glob(f"run/*/checkpoints/step-*/{name}")
    torch.save(Planted(tmp_path / "ran"), file)
    with pytest.raises(pickle.UnpicklingError):
        run(recipe, tmp_path / "run")
    assert not (tmp_path / "ran").exists()


def test_a_run_on_local_files_opens_no_connection(recipe, tmp_path, monkeypatch, command):
    monkeypatch.delenv("CI", raising=False)  # TRL sends no telemetry from there.
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    attempts = [
        fail_on_call(monkeypatch, owner, name, 1, OSError)
        for owner, name in ((socket.socket, "connect"), (socket, "getaddrinfo"))
    ]
    assert command("run", recipe, f"output={tmp_path}")[0] == 0
    _telemetry._TELEMETRY_QUEUE.join()
    assert attempts == [[], []]


def test_a_gradient_that_is_not_finite_is_never_saved(recipe, finished, tmp_path, monkeypatch):
    original, calls = Policy.backward, []

    def poisoned(self, *arguments):
        calls.append(loss := original(self, *arguments))
        if len(calls) == 14:
            next(each for each in self.model.parameters() if each.requires_grad).grad[0, 0] = torch.nan
        return loss

    with monkeypatch.context() as patch, pytest.raises(TrainingError, match="not finite at step 14"):
        patch.setattr(Policy, "backward", poisoned)
        run(recipe, tmp_path)
    assert Checkpoints(tmp_path / "sft").step == 7


def test_a_report_follows_no_link_in_a_strangers_folder(copy, tmp_path):
    (precious := tmp_path / "precious").write_text("mine")
    for name in ("report.html", ".report.html.partial"):
        (copy / name).symlink_to(precious)
    assert api.report(copy).read_text() != precious.read_text() == "mine"


def test_the_api_saves_on_a_signal_and_names_a_lack_of_memory(recipe, copy, monkeypatch):
    monkeypatch.setattr(checkpointing, "SNAPSHOT_TIME_SHARE", 1e9)
    on_call(monkeypatch, GrpoLoop, "step", 4, lambda: signal.raise_signal(signal.SIGTERM))
    on_call(monkeypatch, GrpoLoop, "step", 5, lambda: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(KeyboardInterrupt):
        api.run(recipe, f"output={copy}", "grpo.steps=7", *RARE_SAVES)
    assert Checkpoints(copy / "grpo").step
    with pytest.raises(ManymodesError, match="memory ran out"):
        api.run(recipe, f"output={copy}", "grpo.steps=7")
