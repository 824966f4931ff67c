import re

from manymodes.data.generated import FAMILIES, generate_problems
from manymodes.rewards import grade

PROBLEMS = generate_problems(600, seed=3)


def solve(question):
    """An independent reading of the puzzle's text."""
    if start := re.search(r"is a (\w+)\.", question):
        rules = dict(re.findall(r"All (\w+) (?:are|wear) (\w+)", question))
        return rules[rules[start[1] + "s"]]
    if series := re.search(r"flashes (.*?)\.", question):
        colours = series[1].split(", ")
        return colours[1 - len(set(colours))]
    if noticed := re.search(r"notice (\w+) and (\w+)", question):
        causes = re.findall(r"bad (\w+) causes (\w+) and (\w+)", question)
        (found,) = [part for part, *signs in causes if set(signs) == set(noticed.groups())]
    else:
        home, camp = (
            dict(map(str.split, team.split(", "))) for team in re.findall(r"At \w+, (.*?)\.", question)
        )
        (found,) = [name for name, hobby in camp.items() if hobby == home[question[:-1].split()[-1]]]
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
