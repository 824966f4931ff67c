import re

from manymodes.data.generators.puzzles import FAMILIES, generate_problems
from manymodes.rewards import grade

PROBLEMS = generate_problems(600, seed=3)


def solve(question):
    """An independent reading of the puzzle's text."""
    if start := re.search(r"[A-Z]\w+ is a (\w+)\. What", question):
        rules = dict(re.findall(r"Every (\w+) (?:is a|wears) (\w+)", question))
        return rules[rules[start[1]]]
    if series := re.search(r"flashes (.*?)\.", question):
        colours = series[1].split(", ")
        return colours[-len(set(colours))]
    if noticed := re.search(r"notice (\w+)", question):
        suspects = re.search(rf"{noticed[1]} comes from the (\w+) or the (\w+)", question).groups()
        (found,) = set(suspects) - set(re.search(r"The (\w+) and the (\w+) work", question).groups())
    else:
        trade = re.search(rf"{question[:-1].split()[-1]} is the (\w+)", question)[1]
        found = re.search(rf"the {trade} is (\w+)", question)[1]
    return re.search(rf"{found} is \w+ the (\w+)", question)[1] if "Where" in question else found


def test_answers_follow_from_the_questions_and_solutions_state_them():
    assert {problem.fields["family"] for problem in PROBLEMS} == set(FAMILIES)
    for problem in PROBLEMS:
        assert solve(problem.question) == problem.answer
        assert grade(problem.solution, problem.answer, problem.kind).correct


def test_problems_are_distinct_and_seeded():
    assert len({problem.question for problem in PROBLEMS}) == 600
    assert generate_problems(50, seed=3) == PROBLEMS[:50]
    assert generate_problems(1, seed=4)[0].question != PROBLEMS[0].question
