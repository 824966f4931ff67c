from math import log2, sqrt

import pytest
from scipy.stats import binom
from simulated_styles import simulated_shift

from manymodes.records import Step, Trajectory
from manymodes.stats import FALSE_ALARM_RATE
from manymodes.styles.shift import Answer, drift, profile, shift

NAMES = {"d": "deductive", "a": "abductive", "c": "causal"}


def answer(letters, correct=True):
    """A letter for each step; a dot does no reasoning."""
    text = "".join(f"{index:03}" for index in range(len(letters)))
    steps = [
        Step(3 * n, 3 * n + 3, (NAMES[each],) if each in NAMES else ()) for n, each in enumerate(letters)
    ]
    return Answer.of(Trajectory("", text, True, 1, "A", correct), steps)


def by_id(*answers):
    return {str(number): answer(letters) for number, letters in enumerate(answers)}


@pytest.mark.parametrize("seed", range(5))
def test_a_planted_shift_of_ten_points_is_found(seed):
    found = simulated_shift(seed, 500, (5, 5), planted=0.1)
    assert "abductive" in found["shifted"]
    assert found["changes"]["abductive"] == pytest.approx(0.1, abs=0.06)
    assert found["js_distance"] > found["js_by_chance"]


@pytest.mark.parametrize("steps", [(4, 4), (1, 20)], ids=["equal lengths", "much longer"])
def test_one_distribution_is_flagged_at_no_more_than_the_stated_rate(steps):
    trials = 100
    alarms = sum(bool(simulated_shift(seed, 60, steps)["shifted"]) for seed in range(trials))
    assert alarms <= binom.ppf(0.99, trials, FALSE_ALARM_RATE)


def test_padding_and_going_on_in_the_same_vein_are_no_shift():
    found = shift(by_id(*["da.", "c."] * 50), by_id(*["..dadadada....", "c."] * 50))
    assert (found["shifted"], found["js_distance"], set(found["changes"].values())) == ([], 0, {0})


def test_a_longer_middle_between_the_same_opening_and_close_is_put_down_to_length():
    found = shift(by_id(*["caad"] * 100), by_id(*["caaaaaad"] * 100))
    assert (found["shifted"], found["with_length"]) == ([], ["deductive", "abductive", "causal"])
    assert shift(by_id(*["caad"] * 100), by_id(*["cddddddd"] * 100))["shifted"] == ["deductive", "abductive"]


def test_problems_that_begin_to_be_answered_do_not_pose_as_a_shift():
    found = shift(by_id(*["d", "."] * 50), by_id(*["d", "a"] * 50))
    assert (found["n"], found["shifted"]) == (50, [])
    assert shift(by_id("."), by_id("d")) is None


def test_a_shift_holds_the_two_mixes_that_it_compared():
    found = shift(by_id("d", "d", "."), by_id("d", "a", "c"))
    before, after = found["before"]["shares"], found["after"]["shares"]
    assert (before["deductive"], after["deductive"], after["causal"]) == (1, 0.5, 0)
    assert found["changes"] == {style: after[style] - before[style] for style in before}


def test_the_shift_of_a_drift_is_that_between_its_first_and_last_points():
    found = drift({0: by_id("d", "d", "d"), 2: by_id("d", "d", "."), 4: by_id("d", "a", "c")})
    assert found["shift"]["n"] == found["reasoned"] == 2
    assert found["points"][0] == {"step": 0, **found["shift"]["before"]}
    assert found["points"][-1] == {"step": 4, **found["shift"]["after"]}
    assert drift({0: by_id("d"), 2: by_id(".")}) == {"n": 1, "reasoned": 0, "points": [], "shift": None}


def test_the_distance_is_jensen_shannons():
    # From (1, 0) to (1/2, 1/2): the entropy of (3/4, 1/4) less half a bit.
    expected = sqrt(-0.75 * log2(0.75) - 0.25 * log2(0.25) - 0.5)
    assert shift(by_id("d", "d"), by_id("d", "a"))["js_distance"] == pytest.approx(expected)


def test_a_profile_counts_each_problem_once():
    found = profile([answer("dd.da"), answer("a", correct=False), answer("..")])
    assert (found["n"], found["reasoned"], found["steps"], found["reasoning_steps"]) == (3, 2, 8, 5)
    assert (found["shares"]["deductive"], found["shares"]["abductive"]) == (0.375, 0.625)
    assert (found["styles_per_trajectory"], found["variety"]) == (1, 0.5)
    assert {style: each["accuracy"] for style, each in found["accuracy_by_style"].items()} == {
        "deductive": 1,
        "abductive": 0.5,
    }
    assert (
        found["transitions"]["deductive"]["deductive"],
        found["transitions"]["deductive"]["abductive"],
    ) == (2, 1)


def test_the_bootstrap_interval_is_near_the_binomial_one():
    interval = profile([answer("d"), answer("a")] * 200)["intervals"]["deductive"]
    assert interval == pytest.approx([0.5 - 0.049, 0.5 + 0.049], abs=0.005)
