"""Gold answers that are taken from worked solutions."""

import pytest

from manymodes.data import load_problems
from manymodes.errors import InputError


@pytest.fixture
def gold(write):
    def read(solution, question="What is it?", column="solution", **cells):
        return load_problems(write([{"problem": question, column: solution} | cells]))[0].answer

    return read


@pytest.mark.parametrize("column", ["solution", "answer"])
@pytest.mark.parametrize(
    ("solution", "answer"),
    [
        (r"<think>It may be \boxed{9}.</think>Answer: 12", "12"),
        ("<think>Three fours.</think>12", "12"),
        ("The answer is 12. Ask me another!", "12"),
        ("The answer is **12**, because 3 x 4 = 12.", "12"),
        ("The answer is 12 so we are done.", "12"),
        ("The answer is St. Louis. Good luck!", "St. Louis"),
        ("Add them up.\n#### 1,250", "1250"),
        (r"The roots are \boxed{2} and \boxed{3}.", "2, 3"),
        (r"We get \boxed{4}. A check gives \boxed{4}.", "4"),
    ],
)
def test_the_gold_is_what_the_grader_would_read(gold, solution, answer, column):
    assert gold(solution, column=column) == answer


@pytest.mark.parametrize(
    ("solution", "doubt"),
    [
        (r"First $a=\boxed{1}$. It follows that $b=\boxed{5}$.", "boxes several"),
        ("The answer is 9. Wait, actually it is 12.", "does not settle"),
        ("Count the orders. The answer is 5!", "does not settle"),
        (r"<think>It may be \boxed{9}", "answer is missing"),
    ],
)
def test_a_solution_without_one_clear_answer_is_asked_about(gold, solution, doubt):
    with pytest.raises(InputError, match=rf"row 1: .*{doubt}.*data\.columns\.answer"):
        gold(solution)


def test_a_solution_names_an_option_as_a_model_would(gold):
    solution = "The answer is B. I trust that this is clear."
    assert gold(solution, options=["red", "blue"]) == gold(solution, "Sky?\nA. red\nB. blue") == "B"


def test_verls_and_metamaths_worked_answers_are_solutions(write):
    worked = "Three fours make twelve.\n#### 12"
    rows = [
        {"prompt": "3 x 4?", "reward_model": {"ground_truth": "12"}, "extra_info": {"answer": worked}},
        {"query": "4 x 3?", "response": worked},
    ]
    assert [(p.answer, p.solution) for p in load_problems(write(rows))] == [("12", worked)] * 2
