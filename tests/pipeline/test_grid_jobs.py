"""A grid on real processes: jobs that share it, and a job's workers."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from runs import read_rows

ROOT = Path(__file__).parents[2]


class Jobs:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        (folder / "events.jsonl").touch()

    def start(self, *arguments, gpus="95", script=ROOT / "tests/pipeline/grid_job.py"):
        environment = {"WATCH": str(self.folder), "CUDA_VISIBLE_DEVICES": gpus, "OMP_NUM_THREADS": "1"}
        with (self.folder / f"job-{len(self.started)}.log").open("w") as log:
            job = subprocess.Popen(
                [sys.executable, script, *arguments],
                env=os.environ | environment,
                stderr=log,
                start_new_session=True,
            )
        self.started.append(job)
        return job

    @property
    def messages(self):
        return "".join(file.read_text() for file in self.folder.glob("job-*.log"))

    def events(self, event, stage=None):
        rows = read_rows(self.folder / "events.jsonl")
        return [row for row in rows if row["event"] == event and stage in (None, row["stage"])]

    def wait_for(self, condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert all(job.poll() is None for job in self.started), self.messages
            assert time.monotonic() < deadline, self.messages
            time.sleep(0.1)

    def let_sft_go(self):
        (self.folder / "go").touch()


@pytest.fixture
def jobs(tmp_path):
    yield (jobs := Jobs(tmp_path))
    for job in jobs.started:
        job.kill()
        job.wait()


@pytest.fixture
def grid(recipe, tmp_path):
    return ["run", recipe, f"output={tmp_path / 'grid'}", "grpo.steps=4", "eval.temperature=0"]


def written_up(folder, *methods):
    """Those of the methods that have a result in the table, and those that are in the report."""
    rows = [line.split("|") for line in (folder / "table.md").read_text().splitlines()[2:] if "|" in line]
    report = (folder / "data/report.html").read_text()
    return (
        [row[1].strip() for row in rows if " to " in row[3]],
        [method for method in methods if f"{method}/seed-0" in report],
    )


def test_two_jobs_do_shared_work_once_and_one_takes_over_when_the_other_is_killed(
    jobs, grid, finished, tmp_path
):
    methods = ["prompt", "sft", "sft+grpo"]
    both = [jobs.start(*grid, f"grid.methods={','.join(methods)}") for _ in range(2)]
    jobs.wait_for(lambda: jobs.events("began", "sft") and "another cell has finished sft" in jobs.messages)
    [training] = jobs.events("began", "sft")
    killed, survivor = both if both[0].pid == training["pid"] else reversed(both)
    killed.kill()
    killed.wait()
    jobs.let_sft_go()

    assert survivor.wait(240) == 0, jobs.messages
    stages = sorted(row["stage"] for row in jobs.events("finished"))
    assert stages == ["collect", "eval/base", "eval/grpo", "eval/sft", "grpo", "sft"]
    assert [jobs.messages.count(f"/{method}/seed-0 is finished") for method in methods] == [1, 1, 1]
    assert written_up(tmp_path / "grid", *methods) == (methods, methods)
    summary = json.loads((tmp_path / "grid/data/composite/sft+grpo/seed-0/summary.json").read_text())
    assert summary["sft"]["weights"] == finished[1]["sft"]["weights"]


def test_a_job_leaves_when_no_cell_is_free_and_the_last_writes_everything_up(jobs, grid, command, tmp_path):
    settings = [*grid, "grid.methods=sft,prompt", "sft.epochs=1"]
    last = jobs.start(*settings)
    jobs.wait_for(lambda: jobs.events("began", "sft"))
    assert "being written by a command with other settings" in command(*settings, "sft.epochs=2")[0]
    assert command(*settings, "sampler.batch_size=8")[0] == 0
    assert written_up(tmp_path / "grid")[0] == ["prompt"]
    jobs.let_sft_go()

    assert last.wait(240) == 0, jobs.messages
    assert "prompt/seed-0" not in jobs.messages
    assert written_up(tmp_path / "grid", "sft", "prompt") == (["sft", "prompt"], ["sft", "prompt"])


def test_each_gpu_runs_a_cell_a_dead_worker_is_replaced_and_sigterm_stops_them(jobs, grid, command, tmp_path):
    settings = [*grid, "grid.methods=prompt,sft", "grid.seeds=0,1,2", "sft.epochs=1"]
    job = jobs.start(*settings, gpus="95,97")
    jobs.wait_for(lambda: len(jobs.events("began", "sft")) == 2)
    os.kill(jobs.events("began", "sft")[0]["pid"], signal.SIGKILL)
    jobs.wait_for(lambda: len(jobs.events("began", "sft")) == 3)
    dead, *alive = jobs.events("began", "sft")
    assert ({row["gpu"] for row in alive}, alive[1]["gpu"]) == ({"95", "97"}, dead["gpu"])
    job.terminate()

    assert job.wait(240) == 128 + signal.SIGTERM, jobs.messages
    assert {row["pid"] for row in jobs.events("interrupted")} == {row["pid"] for row in alive}
    assert not any(psutil.pid_exists(row["pid"]) for row in alive)
    assert len(jobs.events("began", "eval/base")) == 1
    assert jobs.messages.count("failed: its process died") == 1
    assert "failed" in (tmp_path / "grid/table.md").read_text()
    assert any("eval" in file.read_text() for file in tmp_path.glob("grid/data/composite/*/seed-*.log"))
    code, table = command(*settings)
    assert (code, "failed" in table) == (0, False)


SAVING_WORKERS = """
import os, time
from pathlib import Path
from manymodes.pipeline.workers import workers_for
from manymodes.runtime.signals import deferred

def train():
    with deferred() as signals:
        print("training", flush=True)
        while not signals:
            time.sleep(0.05)
        time.sleep(0.5)
        print("saved", flush=True)

if __name__ == "__main__":
    import saving

    with workers_for(2) as workers:
        for number, worker in enumerate(workers):
            worker.submit(saving.train, Path(os.environ["WATCH"], f"job-worker-{number}.log"))
        time.sleep(240)
"""


def test_the_terminals_ctrl_c_reaches_each_worker_once_so_that_it_can_save(jobs, tmp_path):
    (script := tmp_path / "saving.py").write_text(SAVING_WORKERS)
    job = jobs.start(gpus="95,97", script=script)
    jobs.wait_for(lambda: jobs.messages.count("training\n") == 2)
    os.killpg(job.pid, signal.SIGINT)
    job.wait(240)
    assert jobs.messages.count("saved\n") == 2


@pytest.mark.parametrize(
    ("arguments", "program"),
    [
        (["cr_grpo"], "accelerate launch --multi_gpu --num_processes 2 --module manymodes"),
        (["paper_grid", "--dry-run"], "manymodes"),
        (["cr_grpo", "grid.seeds=0,1"], "manymodes"),
        (["no_such_recipe"], "manymodes"),
    ],
)
def test_the_launcher_leaves_a_grid_to_start_its_own_processes(tmp_path, arguments, program):
    (tools := tmp_path / ".venv/bin").mkdir(parents=True)
    for name in ("launch.sh", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "torch.py").write_text("class cuda: device_count = lambda: 2")
    scripts = dict.fromkeys(["accelerate", "manymodes"], 'echo "${0##*/}" "$@"') | {
        "nvidia-smi": "printf 'GPU %s\\n' 0 1 2",
        "python": f'exec "{sys.executable}" "$@"',
        "pip": "",
    }
    for name, line in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{line}\n")
        (tools / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "PYTHON": "true"}
    started = subprocess.check_output(["./launch.sh", *arguments], cwd=tmp_path, env=environment, text=True)
    assert started.split() == [*program.split(), "run", *arguments]


def test_a_worker_does_not_run_the_users_script_again(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from manymodes.runtime.child import start_child\nprint('once')\nstart_child()\n")
    assert subprocess.check_output([sys.executable, script], text=True) == "once\n"
