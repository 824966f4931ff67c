"""Label a run's stored answers, and describe their mix of styles."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.errors import ManymodesError, explained
from manymodes.records import Labels, Trajectory
from manymodes.runtime.distributed import on_main
from manymodes.runtime.files import file_digest
from manymodes.store.answers import (
    STEPS_FILE,
    TRAJECTORIES_FILE,
    read_trajectories,
    validation_files,
    validation_step,
    write_rows,
)
from manymodes.store.stage_folder import Inputs
from manymodes.styles.labeller import Labeller
from manymodes.styles.shift import Answer, profile, shift, styled_answers
from manymodes.styles.steps import label_texts

CHUNK = 2048

log = logging.getLogger(__name__)


class Styles(Stage[dict[str, Any]]):
    """Of one model's answers to the test problems."""

    commands, optional, uses_test_set = ("run", "eval"), True, True

    def __init__(self, labeller: Labeller, model: str) -> None:
        self.name, self._labeller = f"styles/{model}", labeller
        self.needs = (f"eval/{model}",)

    def inputs(self, context: Context) -> Inputs:
        return self._labeller.inputs | {
            "answers": {f.name: file_digest(f) for f in self._files(context).values()}
        }

    def run(self, context: Context, folder: Path) -> dict[str, Any]:
        context.samplers.close()  # A judge needs the memory.
        answers = {}
        for name, file in self._files(context).items():
            if not on_main(
                (folder / name).exists
            ):  # A judge's work is worth keeping through an interruption.
                self._label(read_trajectories(file), folder / name)
            answers[name] = styled_answers(read_trajectories(file), folder / name)
        return self._describe(answers)

    def _files(self, context: Context) -> dict[str, Path]:
        """The answers, by the name of the file for their steps."""
        return {STEPS_FILE: context.finished[self.needs[0]].path / TRAJECTORIES_FILE}

    def _describe(self, answers: dict[str, dict[str, Answer]]) -> dict[str, Any]:
        result = profile(list(answers[STEPS_FILE].values()))
        if count := result["unreadable_steps"]:
            log.warning(
                "%d verdicts were unreadable; the judge may need more styles.judge.max_new_tokens", count
            )
        return result

    def _label(self, answers: Sequence[Trajectory], file: Path) -> None:
        steps = label_texts([each.text for each in answers], self._classify)
        rows = [
            {"problem_id": each.problem_id, "steps": own} for each, own in zip(answers, steps, strict=True)
        ]
        on_main(lambda: write_rows(file, rows))

    def _classify(self, steps: Sequence[str]) -> list[Labels | None]:
        """On the main process, in chunks so that the others do not time out waiting."""
        labels: list[Labels | None] = []
        for start in range(0, len(steps), CHUNK):
            labels += on_main(
                partial(explained()(self._labeller), steps[start : start + CHUNK]), (ManymodesError,)
            )
        return labels


class Drift(Styles):
    """The mix at each validation of GRPO, on the problems whose answers reason at all of them."""

    uses_test_set = False

    def __init__(self, labeller: Labeller) -> None:
        super().__init__(labeller, "drift")
        self.needs = ("grpo",)

    def _files(self, context: Context) -> dict[str, Path]:
        return {file.name: file for file in validation_files(context.finished["grpo"].path).values()}

    def _describe(self, answers: dict[str, dict[str, Answer]]) -> dict[str, Any]:
        return drift({validation_step(Path(name)): own for name, own in answers.items()}) if answers else {}


def drift(answers: Mapping[int, Mapping[str, Answer]]) -> dict[str, Any]:
    first, last = answers[min(answers)], answers[max(answers)]
    steady = [problem for problem in first if all(own[problem].reasoning for own in answers.values())]
    mixes = {step: profile([own[problem] for problem in steady]) for step, own in answers.items() if steady}
    points = [
        {"step": step, "shares": mix["shares"], "intervals": mix["intervals"]} for step, mix in mixes.items()
    ]
    return {"n": len(first), "reasoned": len(steady), "points": points, "shift": shift(first, last)}
