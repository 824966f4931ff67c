"""Runs under accelerate, on real processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from shutil import rmtree

import pytest
import torch
from runs import read_rows, run
from safetensors.torch import load_file
from toy import TOY_GRPO

pytestmark = pytest.mark.skipif(torch.cuda.device_count() == 1, reason="needs two GPUs or none")


@pytest.fixture
def launch():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
    return [sys.executable, "-m", "accelerate.commands.launch", *options.split()]


def test_accelerate_launches_a_recipe_on_two_processes_that_train_like_one(
    launch, recipe, copy, tmp_path_factory
):
    # With room for all in flight, groups land in the same order however they are shared out.
    two, roomy = tmp_path_factory.mktemp("two"), "sampler.batch_size=32"
    table = subprocess.check_output([*launch, recipe, f"output={two}", roomy], text=True, timeout=240)
    assert table.count("| sft+grpo |") == 1
    rmtree(copy / "grpo")
    run(recipe, copy, roomy)
    for stage in ("sft", "grpo"):
        ours, single = (read_rows(folder / stage / "metrics.jsonl")[1:4] for folder in (two, copy))
        assert [row["grad_norm"] for row in ours] == pytest.approx(
            [row["grad_norm"] for row in single], rel=0.01
        )
    ours, single = (load_file(folder / "merged/model.safetensors") for folder in (two, copy))
    torch.testing.assert_close(ours, single, atol=2e-3, rtol=0)


def test_a_typed_grid_with_styles_runs_on_two_processes(launch, recipe, tmp_path):
    settings = ["strategy=typed", "prompt=null", "grid.methods=typedthinker+weighted", "styles.track=true"]
    settings += [
        "sft.epochs=1",
        "typed.shots=1",
        "typed.meta.epochs=1",
        "data.max_train=10",
        "data.max_test=3",
    ]
    table = subprocess.check_output(
        [*launch, recipe, f"output={tmp_path}", *settings], text=True, timeout=240
    )
    assert table.count("| typedthinker+weighted | typed") == 1
    assert len(read_rows(tmp_path / "data/typed/typedthinker+weighted/seed-0/styles/sft/steps.jsonl")) == 3


def test_two_machines_give_the_gradient_of_one_when_the_first_has_only_tied_groups(launch, recipe, tmp_path):
    settings = [*TOY_GRPO, "reward.function=toy.first_group_ties"]
    settings += ["grpo.steps=3", "grpo.save_steps=3"]
    machines = [
        subprocess.Popen(
            [
                *launch,
                "--num_machines=2",
                f"--machine_rank={rank}",
                recipe,
                *settings,
                f"output={tmp_path / 'two'}",
            ],
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent.parent), *sys.path])}
            | {"CUDA_VISIBLE_DEVICES": str(rank), "OMP_NUM_THREADS": "1"},
        )
        for rank in (0, 1)
    ]
    try:
        assert [machine.wait(timeout=240) for machine in machines] == [0, 0]
    finally:
        for machine in machines:
            machine.terminate()
    run(recipe, tmp_path / "one", *settings)

    two, one = (read_rows(tmp_path / name / "grpo/metrics.jsonl")[1:] for name in ("two", "one"))
    assert [step["tied"] for step in two] == [0.5] * 3
    assert [step["grad_norm"] for step in two] == pytest.approx([step["grad_norm"] for step in one], rel=1e-4)
    two, one = (
        load_file(tmp_path / name / "grpo/adapter/adapter_model.safetensors") for name in ("two", "one")
    )
    assert max((two[name] - one[name]).norm() / one[name].norm() for name in one) < 1e-2
