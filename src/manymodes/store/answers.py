"""Stored trajectories, with the styles of their steps and the types that were chosen for them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from manymodes.records import Scores, Step, Trajectory
from manymodes.runtime.files import digest, write_text
from manymodes.store.jsonl import read_jsonl, to_jsonl

TRAJECTORIES_FILE, SAMPLES_FILE, GREEDY_FILE = "trajectories.jsonl", "samples.jsonl", "greedy.jsonl"
STEPS_FILE, SCORES_FILE = "steps.jsonl", "scores.jsonl"


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    path.parent.mkdir(exist_ok=True)
    write_text(path, to_jsonl(rows))


def write_trajectories(path: Path, trajectories: Sequence[Trajectory]) -> None:
    write_rows(path, (each.row for each in trajectories))


def read_trajectories(path: Path) -> list[Trajectory]:
    return [Trajectory(**row) for _, row in read_jsonl(path)]


def text_digest(trajectories: Sequence[Trajectory]) -> str:
    """Without the grades, which a new grader may change."""
    return digest([[each.problem_id, each.text, each.finished, each.strategy] for each in trajectories])


def validation_file(grpo_folder: Path, step: int) -> Path:
    return grpo_folder / "validation" / f"step-{step}.jsonl"


def validation_step(file: Path) -> int:
    return int(file.stem.removeprefix("step-"))


def validation_files(grpo_folder: Path) -> dict[int, Path]:
    """By step, in order."""
    steps = sorted(map(validation_step, grpo_folder.glob("validation/step-*")))
    return {step: validation_file(grpo_folder, step) for step in steps}


def read_steps(path: Path) -> dict[str, list[Step]]:
    """By problem id."""
    return {
        row["problem_id"]: [
            Step(start, end, None if styles is None else tuple(styles)) for start, end, styles in row["steps"]
        ]
        for _, row in read_jsonl(path)
    }


def read_type_scores(types_folder: Path) -> dict[str, Scores]:
    """By problem id. A reply that could not be read has none."""
    return {row["problem_id"]: row["scores"] or {} for _, row in read_jsonl(types_folder / SCORES_FILE)}
