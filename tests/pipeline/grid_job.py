"""The command line, for a job or its workers. Stages are logged in $WATCH, and SFT waits for `go` there."""

import json
import os
import time
from pathlib import Path

import torch

from manymodes.cli import main
from manymodes.collect.stage import Collect
from manymodes.evaluation.stage import Evaluation
from manymodes.pipeline import grid
from manymodes.rl.stage import Grpo
from manymodes.sft.stage import Sft

WATCH = Path(os.environ["WATCH"])


def note(event, stage):
    row = {"event": event, "stage": stage.name, "pid": os.getpid(), "gpu": os.environ["CUDA_VISIBLE_DEVICES"]}
    with (WATCH / "events.jsonl").open("a") as file:
        file.write(json.dumps(row) + "\n")


def watched(run):
    def noting(stage, context, folder):
        try:
            note("began", stage)
            while stage.name == "sft" and not (WATCH / "go").exists():
                time.sleep(0.1)
            result = run(stage, context, folder)
        except KeyboardInterrupt:
            note("interrupted", stage)
            raise
        note("finished", stage)
        return result

    return noting


class WatchedRunner(grid.CellRunner):
    """A worker imports this module to unpickle it."""


if __name__ == "__main__":
    import grid_job

    grid.CellRunner = grid_job.WatchedRunner
    # No machine has these GPUs, so the cells run on the CPU.
    torch.cuda.device_count = lambda: len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
    main()
else:
    for kind in (Collect, Evaluation, Sft, Grpo):
        kind.run = watched(kind.run)
