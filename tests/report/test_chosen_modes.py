"""The modes that models choose, in a real browser and in `compare`."""

import pytest
from pages import rows
from written_runs import answers

from manymodes import api
from manymodes.report.modes import MOST_MODES


def choosing(marks, modes):
    return answers(marks, [f"Mode: {mode}\nSo." if mode != "-" else "So." for mode in modes.split()])


@pytest.fixture
def chooser(write_models):
    sft, grpo = choosing("rwwr", "causal causal deductive -"), choosing("rrrw", "causal " * 4)
    return write_models("a", {"base": answers("wwww"), "sft": sft, "grpo": grpo})


def test_the_report_shows_each_models_own_shares_and_accuracies(chooser, open_report):
    assert [row[:4] for row in rows(open_report(chooser), "By chosen mode")] == [
        ["base", "none", "100.0% (4)", ""],
        ["sft", "causal", "50.0% (2)", "50.0%"],
        ["sft", "deductive", "25.0% (1)", "0.0%"],
        ["sft", "none", "25.0% (1)", ""],
        ["sft+grpo", "causal", "100.0% (4)", "75.0%"],
        ["sft+grpo", "deductive", "0.0% (0)", ""],
    ]


def test_compare_shows_them_only_where_a_model_chooses(chooser, write_run, command):
    plain = write_run("plain", "rrww")
    assert "Mode" not in command("compare", plain)[1]
    lines = [line.split()[:5] for line in command("compare", plain, chooser)[1].splitlines()]
    assert ["plain", "none", "100.0%", "(4)"] in lines
    assert ["a", "causal", "100.0%", "(4)", "75.0%"] in lines
    figures = [(row["mode_share/causal"], row["mode_accuracy/causal"]) for row in api.compare(chooser).rows]
    assert figures == [(0, None), (0.5, 0.5), (1, 0.75)]


def test_seeds_are_pooled_by_their_counts(write_models):
    first = write_models("a", {"base": choosing("rrrr", "x x x y")}, seed=0)
    second = write_models("b", {"base": choosing("wrrr", "x y y y")}, seed=1)
    mean = api.compare(first, second).rows[-1]
    assert (mean["mode_share/x"], mean["mode_accuracy/x"]) == (0.5, 0.75)


def test_made_up_modes_are_lumped_together(write_models, command):
    folder = write_models("a", {"base": choosing("r" * 20, " ".join(map(str, range(20))))})
    assert f"other or none  40.0% ({20 - MOST_MODES})" in command("compare", folder)[1]
