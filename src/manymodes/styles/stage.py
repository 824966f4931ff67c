"""Labels a run's stored answers, and describes their mix of styles."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from manymodes.processes import on_main
from manymodes.records import Trajectory
from manymodes.stored_steps import STEPS_FILE, read_steps, write_steps
from manymodes.styles.shift import Answer, mean_shares, profile, shift
from manymodes.styles.steps import Classifier, label_texts
from manymodes.trajectories import read_trajectories


def label_model(trajectories_file: Path, classify: Classifier, folder: Path) -> dict[str, Any]:
    answers = _labelled(trajectories_file, folder / STEPS_FILE, classify)
    return profile(list(answers.values()))


def label_drift(files: Mapping[int, Path], classify: Classifier, folder: Path) -> dict[str, Any]:
    """The mix at each validation of GRPO, on the problems whose answers reason at all of them."""
    answers = {step: _labelled(file, folder / file.name, classify) for step, file in files.items()}
    first, last = answers[min(answers)], answers[max(answers)]
    steady = [problem for problem in first if all(own[problem].reasoning for own in answers.values())]
    mixes = {step: profile([own[problem] for problem in steady]) for step, own in answers.items() if steady}
    points = [
        {"step": step, "shares": mix["shares"], "intervals": mix["intervals"]} for step, mix in mixes.items()
    ]
    return {"n": len(first), "reasoned": len(steady), "points": points, "shift": shift(first, last)}


def stored_answers(trajectories_file: Path, steps_file: Path) -> dict[str, Answer]:
    steps = read_steps(steps_file)
    return {
        each.problem_id: Answer.of(each, steps[each.problem_id])
        for each in read_trajectories(trajectories_file)
    }


def style_metrics(trajectories: Sequence[Trajectory], classify: Classifier) -> dict[str, float]:
    steps = label_texts([each.text for each in trajectories], classify)
    shares = mean_shares(list(map(Answer.of, trajectories, steps)))
    return {f"styles/{style}": share for style, share in shares.items()}


def _labelled(trajectories_file: Path, steps_file: Path, classify: Classifier) -> dict[str, Answer]:
    if not on_main(steps_file.exists):  # A judge's work is worth keeping through an interruption.
        trajectories = read_trajectories(trajectories_file)
        steps = label_texts([each.text for each in trajectories], classify)
        on_main(lambda: write_steps(steps_file, trajectories, steps))
    return stored_answers(trajectories_file, steps_file)
