"""Stored trajectories, and the rates that describe a set of them."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from manymodes.jsonl import read_jsonl
from manymodes.records import Trajectory

TRAJECTORIES_FILE, METRICS_FILE = "trajectories.jsonl", "metrics.jsonl"
TRAINING_STAGES = ("meta", "sft", "grpo")


def read_trajectories(path: Path) -> list[Trajectory]:
    return [Trajectory(**row) for _, row in read_jsonl(path)]


def validation_file(grpo_folder: Path, step: int) -> Path:
    return grpo_folder / "validation" / f"step-{step}.jsonl"


def validation_files(grpo_folder: Path) -> dict[int, Path]:
    """By step, in order."""
    steps = sorted(int(path.stem.removeprefix("step-")) for path in grpo_folder.glob("validation/step-*"))
    return {step: validation_file(grpo_folder, step) for step in steps}


def outcome_rates(trajectories: Sequence[Trajectory]) -> dict[str, float]:
    """Accuracy, with what is needed to interpret it."""
    return {
        "accuracy": fmean(each.correct for each in trajectories),
        "unparsed": fmean(each.unparsed for each in trajectories),
        "truncated": fmean(not each.finished for each in trajectories),
        "grader_errors": fmean(each.grader_error is not None for each in trajectories),
        "mean_tokens": fmean(each.length for each in trajectories),
    }
