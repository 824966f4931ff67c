import pytest
from hypothesis import given
from hypothesis import strategies as st

from manymodes.config.schema import TypedConfig
from manymodes.evaluation.votes import count_votes, vote
from manymodes.records import TYPES, Problem, Trajectory
from manymodes.typedthinker.prompts import chosen_types


def winner(ballots, kind="choice"):
    return vote([(Trajectory("p", "", True, 2, answer, False), weight) for answer, weight in ballots], kind)


@pytest.mark.parametrize(
    ("settings", "expected"), [({"selection": "all"}, "A"), ({}, "C"), ({"weighted_vote": True}, "C")]
)
def test_the_case_of_the_papers_table_7(settings, expected):
    scores = {"deductive": 0.4, "inductive": 0.5, "analogical": 0.4, "abductive": 0.4, "untyped": 0.4}
    answers = {"deductive": "C", "inductive": "C", "analogical": "A", "abductive": None, "untyped": "A"}
    config = TypedConfig(**settings)
    samples = [
        Trajectory("p", "", True, 2, answers[name], False, strategy=name)
        for name in chosen_types(config, scores)
    ]
    [answer] = count_votes(
        samples, [Problem("p", "", "A", "choice")], {"p": scores} if config.weighted_vote else {}
    )
    assert answer.answer == expected


def test_only_types_that_score_vote_and_without_any_the_answer_is_untyped():
    config = TypedConfig(weighted_vote=True)
    assert chosen_types(config, dict.fromkeys(TYPES, 0) | {"inductive": 0.2}) == ["inductive"]
    assert chosen_types(config, dict.fromkeys(TYPES, 0)) == chosen_types(config, {}) == ["untyped"]


def test_equivalent_answers_vote_together():
    answers = ["3", "3", r"\frac{1}{2}", "0.5", r"\frac{2}{4}"]
    assert winner([(each, 1) for each in answers], "math").answer == "0.5"


def test_rounding_breaks_no_tie_and_missing_answers_do_not_vote():
    assert winner([("B", 0.1), ("B", 0.2), ("A", 0.3), (None, 9)]).answer == "A"
    assert winner([(None, 1), (None, 1)]).unparsed


@given(st.lists(st.tuples(st.sampled_from("ABC"), st.integers(1, 3)), min_size=1), st.randoms())
def test_the_heaviest_answer_wins_in_any_order_and_costs_all_the_tokens(ballots, random):
    totals = {letter: sum(weight for answer, weight in ballots if answer == letter) for letter in "ABC"}
    won = winner(random.sample(ballots, len(ballots)))
    assert (won.answer, won.length) == (max(totals, key=totals.get), 2 * len(ballots))
