"""The labelled steps that a run folder keeps beside its trajectories."""

from collections.abc import Sequence
from pathlib import Path

from manymodes.jsonl import read_jsonl, to_jsonl
from manymodes.records import Step, Trajectory
from manymodes.storage import write_text

STEPS_FILE = "steps.jsonl"


def write_steps(path: Path, trajectories: Sequence[Trajectory], steps: Sequence[Sequence[Step]]) -> None:
    rows = (
        {"problem_id": each.problem_id, "steps": own} for each, own in zip(trajectories, steps, strict=True)
    )
    write_text(path, to_jsonl(rows))


def read_steps(path: Path) -> dict[str, list[Step]]:
    """By problem id."""
    return {
        row["problem_id"]: [
            Step(start, end, None if styles is None else tuple(styles)) for start, end, styles in row["steps"]
        ]
        for _, row in read_jsonl(path)
    }
