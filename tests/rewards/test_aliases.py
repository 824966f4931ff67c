import pytest

from manymodes.config.schema import RewardConfig
from manymodes.records import Completion, Problem
from manymodes.rewards import Grader, answer_f1, grade


@pytest.mark.parametrize(
    ("answer", "reward"),
    [("Elm Wood", 1), ("the elmwood", 1), ("Elm or Ash Park", 1), ("Elm", 0), ("Elmwood or Oakwood", 0)],
)
def test_any_alias_earns_the_reward(answer, reward):
    problem = Problem("1", "Where?", "Elm Wood", "text", aliases=("Elmwood", "Elm or Ash Park"))
    grader, completion = Grader(RewardConfig()), Completion(f"Answer: {answer}", True, 1)
    assert grader.grade(problem, completion).correct == reward


@pytest.mark.parametrize(
    ("answer", "golds", "score"),
    [
        ("The Isle of the Elves!", ["isle of elves"], 1),
        ("elm wood", ["Ash Park", "Old Elm Wood"], 0.8),
        ("elm elm", ["elm"], 2 / 3),
        ("ash", ["elm"], 0),
        ("a", ["The"], 0),
        (None, ["elm"], 0),
        ("elm", [], 0),
    ],
)
def test_f1_is_the_best_word_overlap(answer, golds, score):
    assert answer_f1(answer, golds) == pytest.approx(score)


@pytest.mark.parametrize("gold", ["O'Neil-Smith", "1,250 (about)", "U.S. Navy"])
def test_a_correct_grade_has_full_f1(gold):
    assert answer_f1(grade(f"Answer: {gold}", gold, "text").answer, [gold]) == 1
