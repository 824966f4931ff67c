"""What the machine lacks is named before any weights are fetched. The driver here is a script."""

import json
import os
from types import SimpleNamespace

import pytest
import torch
from runs import plan

from manymodes import api
from manymodes.errors import InputError
from manymodes.models.source import ModelSource
from manymodes.pipeline import host
from manymodes.runtime import machine
from manymodes.runtime.machine import GB, Files


@pytest.fixture
def driver(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def install(reply, code=0, cuda="13.0"):
        monkeypatch.setattr(torch.version, "cuda", cuda)
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{reply}'\nexit {code}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("reply", "code", "cuda", "message"),
    [
        ("550.54.15", 0, "13.0", "needs driver 580 or later, and this is 550.54.15"),
        ("580.65", 0, None, "has no CUDA"),
        ("580.65", 0, "13.0", "does not start"),
        ("Failed to initialize NVML: Driver/library version mismatch", 18, "13.0", "Restart the machine"),
    ],
)
def test_a_gpu_that_torch_cannot_use_stops_the_doctor_and_the_run(
    driver, recipe, command, reply, code, cuda, message
):
    driver(reply, code, cuda)
    assert message in command("doctor")[0]
    assert message in command("run", recipe, "--dry-run")[0]


def test_no_gpu_or_a_hidden_one_is_no_fault(driver, monkeypatch):
    driver("No devices were found", 6)
    assert machine.gpu_fault() is None
    driver("550.54.15")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert machine.gpu_fault() is None


def test_a_gpu_needs_kernels_of_its_age_a_compiler_and_headers(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    assert "7.0, and this build of torch needs 7.5" in machine.gpu_fault()
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 0))
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    assert "Install gcc" in machine.gpu_fault()
    monkeypatch.setenv("CC", "sh")
    monkeypatch.setattr(machine.sysconfig, "get_path", lambda *_: tmp_path)
    assert "Python.h" in machine.gpu_fault()
    (tmp_path / "Python.h").touch()
    assert machine.gpu_fault() is None


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")],
)
def test_host_memory_is_that_of_the_job(tmp_path, monkeypatch, line, file):
    (tmp_path / "own").write_text(f"{line}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1000\n")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    assert machine.host_bytes() == 1000


def test_too_little_host_memory_beside_a_gpu_is_refused(recipe, tmp_path, monkeypatch):
    needs = plan(recipe, tmp_path).footprint.host
    monkeypatch.setattr(ModelSource, "device", torch.device("cuda"))
    monkeypatch.setattr(host, "host_bytes", lambda: 6 * GB)
    needs.check()
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(InputError, match=r"of host memory, and may use 6\.0 GB"):
        needs.check()


def test_folders_on_one_disk_share_its_space(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "free_bytes", lambda _: 3 * GB)
    wanted = [Files("weights", tmp_path / "cache", 2 * GB), Files("the export", tmp_path / "run", 2 * GB)]
    assert machine.disk_fault(wanted[:1]) is None
    assert "has 3.0 GB free" in machine.disk_fault(wanted)


def test_a_full_disk_is_refused_before_the_run_begins(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "free_bytes", lambda _: 1000)
    with pytest.raises(InputError, match="for the export"):
        api.run(recipe, f"output={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_only_the_shards_that_the_cache_lacks_need_room(tmp_path):
    snapshot = tmp_path / "models--a--b/snapshots/commit"
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors.index.json").write_text(json.dumps({"metadata": {"total_size": 500}}))
    (snapshot / "model-1.safetensors").write_bytes(bytes(200))
    source = SimpleNamespace(name="a/b", commit="commit", file=lambda name: snapshot / name)
    assert host._download(source) == Files("a/b", tmp_path, 300)
