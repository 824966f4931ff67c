"""Runs side by side: the settings that differ, the spread over seeds, and paired tests against the first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from statsmodels.stats.multitest import multipletests

from manymodes.errors import InputError
from manymodes.report.modes import ChosenModes
from manymodes.report.runs import ReportedRun
from manymodes.runtime.files import digest
from manymodes.runtime.tables import Rows, percent_range, points, points_range
from manymodes.stats import compare_over_seeds, over_seeds
from manymodes.store.summary import describe_tested

Row = dict[str, Any]

TEST_COLUMNS = ("difference", "difference_low", "difference_high", "p_value", "p_holm")
LONGEST_SETTING = 40


@dataclass(frozen=True)
class Arm:
    """One model, from one run or from several that differ only in their seed."""

    runs: list[ReportedRun]
    model: str

    @property
    def name(self) -> str:
        return self.runs[0].name + (f" (mean of {len(self.runs)} seeds)" if len(self.runs) > 1 else "")

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].settings(self.model) | {
            "seed": " ".join(str(run.recipe.seed) for run in self.runs)
        }


class Comparison:
    def __init__(
        self, runs: Sequence[ReportedRun], model: str | None = None, show_settings: bool = True
    ) -> None:
        """Each run's last model, or the one named. A single run is compared with itself, model by model."""
        _check_same_problems(runs)
        arms, pooled = _arms(runs, model), []
        if len(arms) == 1 and len(runs) > 1:  # Seeds of one recipe are tested against each other.
            arms, pooled = [Arm([run], arms[0].model) for run in runs], arms
        every = [arm.settings for arm in arms]
        keys = dict.fromkeys(key for settings in every for key in settings)
        self.differing = [key for key in keys if show_settings and _differs(key, every)]
        self.modes = ChosenModes(
            [
                (run.name if len(runs) > 1 else run.label(arm.model), run, arm.model)
                for arm in arms
                for run in arm.runs
            ]
        )

        first, *others = ([run.answers[arm.model] for run in arm.runs] for arm in arms)
        tests = [compare_over_seeds(first, other) for other in others]
        for test, corrected in zip(tests, _holm([test["p_value"] for test in tests]), strict=True):
            test["p_holm"] = corrected
        self.first, self.tests = arms[0], list(zip(arms[1:], tests, strict=True))
        outcomes = [
            (test["difference"], *test["interval"], test["p_value"], test["p_holm"]) for test in tests
        ]
        self.rows = [row for pair in zip(arms, [(), *outcomes], strict=True) for row in self._rows(*pair)]
        self.rows += [self._row(arm, ()) for arm in pooled]
        self._tested = describe_tested(runs[0].summary["eval"][runs[0].models[0]])
        self._baseline = "the first mean" if len(arms[0].runs) > 1 else "the first row"

    @property
    def table(self) -> Rows:
        shown = list(map(self._shown, self.rows))
        used = [name for name in shown[0] if any(row[name] for row in shown)]
        return [used, *([row[name] for name in used] for row in shown)]

    @property
    def note(self) -> str:
        return (
            f"{self._tested}; intervals are 95%. Change is in points, against "
            f"{self._baseline}. Holm p is corrected for the number of comparisons."
        )

    def _rows(self, arm: Arm, outcome: Sequence[float]) -> Iterator[Row]:
        if len(arm.runs) > 1:
            for run in arm.runs:
                yield self._row(Arm([run], arm.model), ())
        yield self._row(arm, outcome)

    def _row(self, arm: Arm, outcome: Sequence[float]) -> Row:
        settings = arm.settings
        return {
            "run": f"mean of {len(arm.runs)} seeds" if len(arm.runs) > 1 else arm.runs[0].name,
            "stage": arm.runs[0].label(arm.model),
            **{key: settings.get(key) for key in self.differing},
            **over_seeds([run.summary["eval"][arm.model] for run in arm.runs]),
            **dict.fromkeys(TEST_COLUMNS) | dict(zip(TEST_COLUMNS, outcome, strict=False)),
            **self.modes.figures(arm.runs, arm.model),
        }

    def _shown(self, row: Row) -> dict[str, str]:
        tested, spread = row["p_value"] is not None, row["sd_over_seeds"]
        return {
            "Run": row["run"],
            "Stage": row["stage"],
            **{key: _shortened(row[key]) for key in self.differing},
            "Accuracy": f"{row['accuracy']:.1%}",
            "Interval": percent_range([row["accuracy_low"], row["accuracy_high"]]),
            "Seed SD": "" if spread is None else f"{spread * 100:.1f}",
            "Change": points(row["difference"]) if tested else "",
            "Its interval": points_range([row["difference_low"], row["difference_high"]]) if tested else "",
            "Paired p": f"{row['p_value']:.2g}" if tested else "",
            "Holm p": f"{row['p_holm']:.2g}" if tested else "",
            "Unparsed": f"{row['unparsed']:.1%}",
            "Cut off": f"{row['truncated']:.1%}",
            "Tokens": f"{row['mean_tokens']:.0f}",
        }


def _check_same_problems(runs: Sequence[ReportedRun]) -> None:
    ours = runs[0].questions
    for other in runs[1:]:
        if ours.keys() != (theirs := other.questions).keys():
            cause = f"they have {len(ours)} and {len(theirs)}, with {len(ours.keys() & theirs)} in common"
        # Two files often both number their rows from 1.
        elif unlike := [id_ for id_ in sorted(ours) if ours[id_] != theirs[id_]]:
            cause = f"{len(unlike)} share only their id, such as {unlike[0]!r}"
        else:
            continue
        raise InputError(f"{runs[0].name} and {other.name} were tested on different problems: {cause}")


def _holm(p_values: list[float]) -> list[float]:
    return multipletests(p_values, method="holm")[1].tolist() if p_values else []


def _arms(runs: Sequence[ReportedRun], model: str | None) -> list[Arm]:
    if len(runs) == 1 and not model:
        return [Arm([runs[0]], each) for each in runs[0].models]
    alone = [Arm([run], model or run.models[-1]) for run in runs]
    alike: dict[str, list[Arm]] = defaultdict(list)
    for arm in alone:
        [run] = arm.runs
        if arm.model not in run.models:
            raise InputError(f"{run.name} has no evaluation of {arm.model}, only of {', '.join(run.models)}")
        alike[digest([run.label(arm.model), arm.settings | {"seed": None}])].append(arm)
    arms = []
    for group in alike.values():
        distinct = len({arm.settings["seed"] for arm in group}) == len(group)
        # Repeats of one seed would understate the spread.
        arms += [Arm([arm.runs[0] for arm in group], group[0].model)] if distinct else group
    return arms


def _differs(key: str, every: Sequence[dict[str, Any]]) -> bool:
    """Among the runs that use its section at all."""
    section = key.partition(".")[0]
    using = [each for each in every if any(other.partition(".")[0] == section for other in each)]
    return len({str(each.get(key)) for each in using}) > 1


def _shortened(value: Any) -> str:
    text = "" if value is None else str(value)
    half = LONGEST_SETTING // 2
    return text if len(text) <= LONGEST_SETTING else f"{text[: half - 1]}…{text[-half:]}"
