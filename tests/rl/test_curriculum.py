from collections import Counter
from itertools import product
from random import Random
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom

from manymodes.records import Grade, Problem, Prompt, RolloutGroup, Trajectory
from manymodes.rl.curriculum import LEAST_SHARE, Curriculum
from manymodes.rl.pass_rates import PassRates


def problems(count):
    return [Problem(str(number), "", "A", "text") for number in range(count)]


def group(problem, passes):
    grades = [Grade("A", each) for each in passes]
    return RolloutGroup(problem, Prompt([], ()), [], grades, [float(each) for each in passes])


def play(curriculum, draws, rate_of):
    """The groups of problems that pass at these rates."""
    groups = []
    for _ in range(draws):
        [(position, problem)] = curriculum.draw(1)
        rng = Random(position)
        groups.append(group(problem, [rng.random() < rate_of(int(problem.id)) for _ in range(8)]))
        curriculum.observe(groups[-1])
    return groups


def test_knowing_nothing_each_pass_has_every_problem_in_a_new_order():
    drawn = [problem.id for _, problem in Curriculum(problems(5), 0, 8).draw(15)]
    passes = {tuple(drawn[start : start + 5]) for start in (0, 5, 10)}
    assert len(passes) == 3
    assert all(sorted(each) == list("01234") for each in passes)


@pytest.mark.parametrize("settled", [0, 1])
def test_a_problem_that_keeps_tying_is_drawn_less_but_never_starved(settled):
    curriculum = Curriculum(problems(40), 0, 8)
    counts = Counter(g.problem.id for g in play(curriculum, 1000, lambda n: 0.5 if n % 2 else settled))
    passes = curriculum.position // 40
    assert all(passes * LEAST_SHARE - 1 <= counts[str(n)] < passes / 3 for n in range(0, 40, 2))
    assert all(counts[str(n)] > 0.6 * passes for n in range(1, 40, 2))


def test_a_model_that_is_mostly_right_gets_far_more_untied_groups():
    rates = np.random.default_rng(0).beta(1.35, 0.15, 300)
    uniform = fmean(1 - rates**8 - (1 - rates) ** 8)
    groups = play(Curriculum(problems(300), 0, 8), 900, rates.__getitem__)
    assert fmean(not each.tied for each in groups[300:]) > 1.7 * uniform


def test_collection_steers_the_first_pass():
    curriculum = Curriculum(problems(200), 0, 8)
    rows = product(range(200), range(4))
    curriculum.start_from([Trajectory(str(n), "", True, 1, "A", n >= 40 or k < 2) for n, k in rows])
    assert fmean(int(problem.id) < 40 for _, problem in curriculum.draw(60)) > 0.3


def test_a_group_is_stopped_only_where_it_is_nearly_sure_to_tie():
    own = problems(40)
    curriculum = Curriculum(own, 0, 8)
    play(curriculum, 200, lambda n: 0.5 if n < 10 else 1)
    assert curriculum.is_worth_finishing(group(own[0], [True] * 3))
    assert curriculum.is_worth_finishing(group(own[39], [True, False, True]))
    assert curriculum.is_worth_finishing(group(own[39], [False] * 3))
    assert not curriculum.is_worth_finishing(group(own[39], [True] * 3))


def test_the_prior_is_that_of_the_problems():
    passed = np.random.default_rng(0).binomial(8, np.random.default_rng(1).beta(1.2, 0.3, 20_000))
    rates = PassRates(np.append(passed, 0).astype(float), np.append(8 - passed, 0).astype(float))
    lesson = sum(betabinom(8, 1.2, 0.3).pmf(passes) * (8 - passes) / 8 for passes in range(1, 8))
    assert rates.chances_of_a_lesson(8)[-1] == pytest.approx(lesson, abs=0.005)
    after_three = 1 - betabinom(5, 1.2 + 3, 0.3).pmf(5)
    assert rates.chances_of_a_break(True, 3, 5)[-1] == pytest.approx(after_three, abs=0.01)


@given(st.lists(st.sampled_from([0, 0.5, 1]), min_size=1, max_size=5), st.integers(0, 20))
def test_a_saved_curriculum_goes_on_like_an_unbroken_one(rates, stop):
    first, second, unbroken = (Curriculum(problems(len(rates)), 0, 8) for _ in range(3))
    before = play(first, stop, rates.__getitem__)
    second.load_state_dict(first.state_dict())
    assert before + play(second, 20 - stop, rates.__getitem__) == play(unbroken, 20, rates.__getitem__)
