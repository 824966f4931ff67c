from collections import Counter
from dataclasses import asdict
from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from manymodes.records import Problem, Prompt, RolloutGroup
from manymodes.rl.curriculum import Curriculum

PROBLEMS = [Problem(str(number), "", "A", "text") for number in range(5)]


def play(curriculum, draws, ties):
    """The pass and id of each problem drawn, when `ties(pass, id)` says which groups tie."""
    seen = []
    for problem in islice(curriculum.stream(PROBLEMS, seed=0), draws):
        seen.append(((curriculum.position - 1) // len(PROBLEMS), problem.id))
        rewards = [0.0, 0.0 if ties(*seen[-1]) else 1.0]
        curriculum.rest_tied([RolloutGroup(problem, Prompt([], ()), [], [], rewards)])
    return seen


def passes_of(seen, wanted):
    return [number for number, name in seen if name == wanted]


def test_without_ties_each_pass_has_every_problem_in_a_new_order():
    seen = play(Curriculum(), 15, lambda *_: False)
    assert Counter(seen) == {(number, problem.id): 1 for number in range(3) for problem in PROBLEMS}
    assert len({tuple(name for _, name in seen[start : start + 5]) for start in (0, 5, 10)}) == 3


def test_a_problem_that_keeps_tying_rests_longer_but_is_always_tried_again():
    seen = play(Curriculum(), 130, lambda _, name: name == "3")
    assert passes_of(seen, "3") == [0, 2, 6, 14, 22, 30]


def test_one_untied_group_clears_the_record():
    seen = play(Curriculum(), 50, lambda number, name: name == "3" and number != 6)
    assert passes_of(seen, "3") == [0, 2, 6, 7, 9]


def test_the_stream_goes_on_when_everything_ties():
    assert len(play(Curriculum(), 40, lambda *_: True)) == 40


@given(st.sets(st.tuples(st.integers(0, 12), st.sampled_from("01234"))), st.integers(0, 40))
def test_a_saved_curriculum_goes_on_like_an_unbroken_one(tied, stop):
    def ties(*draw):
        return draw in tied

    first = Curriculum()
    before = play(first, stop, ties)
    assert before + play(Curriculum(**asdict(first)), 40 - stop, ties) == play(Curriculum(), 40, ties)
