from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from manymodes.errors import InputError
from manymodes.records import Trajectory
from manymodes.stats import accuracy_evidence, accuracy_interval, compare, compare_over_seeds


def results(marks):
    """r is right, w is wrong, and ? has no answer."""
    return [
        Trajectory(str(n), "", True, 1, None if mark == "?" else "A", mark == "r")
        for n, mark in enumerate(marks)
    ]


def test_the_interval_is_wilsons():
    # (p + z²/2n ± z·sqrt(p(1-p)/n + z²/4n²)) / (1 + z²/n), for p = 0.8 and n = 100.
    assert accuracy_interval(80, 100) == pytest.approx([0.71117, 0.86663], abs=1e-5)


def test_the_paired_test_is_mcnemars():
    change = compare(results("w" * 9 + "r" + "r" * 10), results("r" * 9 + "w" + "r" * 10)[::-1])
    assert (change["fixed"], change["broken"], change["difference"]) == (9, 1, 0.4)
    assert change["p_value"] == pytest.approx(2 * (1 + 10) / 2**10)
    # Cells 9.5 and 1.5 of 22: 8/22 ± 1.96·sqrt(11 - 64/22)/22.
    assert change["interval"] == pytest.approx([0.11023, 0.61705], abs=1e-4)


def test_a_gain_from_learning_to_answer_is_told_apart():
    change = compare(results("?" * 10 + "rw"), results("r" * 10 + "rw"))
    assert change["p_value"] < 0.01
    assert (change["both_answered"]["n"], change["both_answered"]["p_value"]) == (2, 1)


def test_different_problems_are_refused():
    with pytest.raises(InputError, match="same problems"):
        compare(results("rw"), results("rwr"))


@given(st.lists(st.tuples(st.sampled_from("rw?"), st.sampled_from("rw?")), min_size=1))
def test_swapping_the_models_mirrors_the_comparison(pairs):
    before, after = map(results, zip(*pairs, strict=True))
    forward, backward = compare(before, after), compare(after, before)
    assert forward["p_value"] == pytest.approx(backward["p_value"])
    assert forward["interval"] == pytest.approx([-end for end in reversed(backward["interval"])])
    assert forward["interval"][0] <= forward["difference"] <= forward["interval"][1]


def test_variants_of_one_problem_are_not_independent_evidence():
    def repeated(marks, times):
        return [
            replace(each, problem_id=f"{each.problem_id}-{n}", variant_of=each.problem_id)
            for each in results(marks)
            for n in range(times)
        ]

    before, after = "wwww" + "rw" * 8, "rrrr" + "rw" * 8
    assert compare(results(before * 18), results(after * 18))["p_value"] < 1e-20
    assert compare(repeated(before, 18), repeated(after, 18))["p_value"] == pytest.approx(
        ttest_rel(*([each == "r" for each in marks] * np.ones(20) for marks in (before, after))).pvalue,
        rel=1e-3,
    )
    assert accuracy_evidence(repeated(after, 18))["interval"] == pytest.approx(
        accuracy_interval(12, 20), abs=0.03
    )


@pytest.mark.parametrize("seed_spread", [0, 0.05])
def test_equal_methods_are_seldom_told_apart_over_seeds(seed_spread):
    random = np.random.default_rng(0)

    def seeds(difficulty):
        chances = difficulty + random.normal(0, seed_spread, (3, 1))
        return [results(np.where(row, "r", "w")) for row in random.random(chances.shape) < chances]

    problems = random.uniform(0.1, 0.9, (300, 400))
    assert (
        np.mean([compare_over_seeds(seeds(each), seeds(each))["p_value"] < 0.05 for each in problems]) <= 0.05
    )


def test_a_steady_gain_is_found_over_seeds():
    before, after = (
        [results("r" * right + "w" * (200 - right)) for right in side] for side in ([98, 102], [138, 142])
    )
    change = compare_over_seeds(before, after)
    assert (change["difference"], change["p_value"] < 0.001) == (pytest.approx(0.2), True)


def test_a_few_changed_problems_are_no_evidence_however_many_seeds():
    before, after = (
        [results(marks + "w" * 195) for marks in side]
        for side in (["wwwww"] * 3, ["rrrrw", "rrrrw", "rrrwr"])
    )
    assert compare_over_seeds(before, after)["p_value"] == pytest.approx(2 / 2**5)


def test_one_seed_is_seldom_told_apart_from_several_of_its_kind():
    random = np.random.default_rng(0)

    def p_value(difficulty):
        chances = difficulty + random.normal(0, 0.03, (6, 1))
        lone, *others = (results(np.where(row, "r", "w")) for row in random.random(chances.shape) < chances)
        return compare_over_seeds([lone], others)["p_value"]

    assert np.mean([p_value(each) < 0.05 for each in random.uniform(0.1, 0.9, (300, 1000))]) <= 0.05


def test_problems_that_all_score_alike_count_the_same_whatever_the_score():
    def effective_n(right):
        marks = results(("r" * right + "w" * (18 - right)) * 10)
        return accuracy_evidence([replace(each, variant_of=f"p{n // 18}") for n, each in enumerate(marks)])[
            "effective_n"
        ]

    assert effective_n(1) == effective_n(9) < 10
