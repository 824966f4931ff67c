"""Label a run's stored answers, and describe their mix of styles."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

from manymodes.engine.context import Context
from manymodes.engine.stage import Stage
from manymodes.errors import ManymodesError, explained
from manymodes.records import Problem, Trajectory
from manymodes.runtime.distributed import on_main
from manymodes.runtime.files import file_digest
from manymodes.store.answers import (
    STEPS_FILE,
    TRAJECTORIES_FILE,
    read_steps,
    read_trajectories,
    validation_files,
    write_rows,
)
from manymodes.store.stage_folder import Inputs
from manymodes.styles.labeller import Labeller
from manymodes.styles.language import ONLY_ENGLISH
from manymodes.styles.shift import profile, stored_drift, styled_answers
from manymodes.styles.steps import Trace, Verdicts, label_texts

CHUNK = 256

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
        for name, file in self._files(context).items():
            # A judge's work is worth keeping through an interruption.
            if not on_main((folder / name).exists):
                self._label(read_trajectories(file), self._problems(context), folder / name)
        return self._describe(context, folder)

    def _problems(self, context: Context) -> Sequence[Problem]:
        return context.splits.test

    def _files(self, context: Context) -> dict[str, Path]:
        """The answers, by the name of the file for their steps."""
        return {STEPS_FILE: context.finished[self.needs[0]].path / TRAJECTORIES_FILE}

    def _describe(self, context: Context, folder: Path) -> dict[str, Any]:
        answers = context.trajectories(self.needs[0])
        own = list(styled_answers(answers, folder / STEPS_FILE).values())
        result = profile(own) | {
            "labelled_share": _labelled_share(answers, folder / STEPS_FILE),
            "not_english": 0 if self._labeller.judge else sum(answer.unreadable > 0 for answer in own),
            "classifier_quality": self._labeller.quality,
        }
        if count := result["not_english"]:
            log.warning("%d answers have sentences without styles, because %s", count, ONLY_ENGLISH)
        elif count := result["unreadable_steps"]:
            log.warning(
                "%d verdicts were unreadable; the judge may need more styles.judge.max_new_tokens", count
            )
        return result

    def _label(self, answers: Sequence[Trajectory], problems: Sequence[Problem], file: Path) -> None:
        questions = {problem.id: problem.question for problem in problems}
        asked = [questions[each.problem_id] for each in answers]
        steps = label_texts([each.text for each in answers], self._classify, asked)
        rows = [
            {"problem_id": each.problem_id, "steps": own} for each, own in zip(answers, steps, strict=True)
        ]
        on_main(lambda: write_rows(file, rows))

    def _classify(self, traces: Sequence[Trace]) -> list[Verdicts]:
        """On the main process, in chunks so that the others do not time out waiting."""
        verdicts: list[Verdicts] = []
        for chunk in batched(traces, CHUNK):
            verdicts += on_main(partial(explained()(self._labeller), chunk), (ManymodesError,))
        return verdicts


def _labelled_share(answers: Sequence[Trajectory], steps_file: Path) -> float:
    """The share of the answers' characters that lie in a sentence with a style."""
    styled = sum(
        end - start for own in read_steps(steps_file).values() for start, end, styles in own if styles
    )
    return styled / max(1, sum(len(each.text) for each in answers))


class Drift(Styles):
    """The mix at each validation of GRPO, on the problems whose answers reason at all of them."""

    uses_test_set = False

    def __init__(self, labeller: Labeller) -> None:
        super().__init__(labeller, "drift")
        self.needs = ("grpo",)

    def _files(self, context: Context) -> dict[str, Path]:
        return {file.name: file for file in validation_files(context.finished["grpo"].path).values()}

    def _problems(self, context: Context) -> Sequence[Problem]:
        return context.splits.validation

    def _describe(self, context: Context, folder: Path) -> dict[str, Any]:
        return stored_drift(context.finished["grpo"].path, folder)
