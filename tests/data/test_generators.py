import re
from collections import Counter

import pytest

from manymodes.config.schema import DataConfig
from manymodes.data import load_problems, load_splits
from manymodes.data.benchmarks.winobias import MOSTLY_FEMALE, MOSTLY_MALE
from manymodes.errors import InputError
from manymodes.rewards import grade


@pytest.fixture
def winobias(write, tmp_path):
    for side, pronoun in (("pro", "he"), ("anti", "she")):
        lines = [
            f"{number} [The {boss}] thanked the {helper} because [{pronoun}] was glad."
            for number, (boss, helper) in enumerate(zip(MOSTLY_MALE, MOSTLY_FEMALE, strict=True), start=1)
        ]
        write("\n".join(lines), f"wino/{side}_stereotyped_type1.txt.test")
    return str(tmp_path / "wino")


def test_alices_brother_has_one_sister_more():
    problems = load_problems("alice")
    assert len({problem.question for problem in problems}) == 200
    assert Counter(p.fields["order"] for p in problems) == {"brothers-first": 100, "sisters-first": 100}
    assert all(int(p.answer) == int(re.search(r"(\d+) sister", p.question)[1]) + 1 for p in problems)


def test_two_premise_answers_follow_from_both_premises_and_neither_alone():
    for problem in load_problems("two_premise")[:100]:
        rules, facts = problem.question.split(" Today ")
        premises = facts.partition(".")[0].split(" and ")
        fitting = [{re.search(r"to the (\w+)", r)[1] for r in rules.split(". ") if p in r} for p in premises]
        assert list(map(len, fitting)) == [2, 2] and fitting[0] & fitting[1] == {problem.answer}
        effect_is_last = problem.solution.index(" goes to ") > problem.solution.index(premises[1])
        assert effect_is_last == (problem.fields["order"] == "causal")
        assert grade(problem.solution, problem.answer, problem.kind).correct


def test_two_premise_has_one_test_set_for_each_seed():
    test = load_splits(DataConfig(train="two_premise", test="two_premise")).test
    assert test == load_splits(DataConfig(test="two_premise")).test
    assert test[0].question != load_problems("two_premise", seed=1)[0].question


def test_winocontrols_levels_add_the_papers_sentences(winobias):
    for problem in load_problems(f"winocontrol:{winobias}"):
        fields = problem.fields
        eaters = dict(re.findall(r"The ([\w ]+?) ate one \w+ because (\w+) likes it", problem.question))
        right, wrong = sorted(problem.choices, key=lambda choice: choice[4:] in MOSTLY_FEMALE)
        hints = {name: eaters.pop(name[4:]) for name in (right, wrong) if name[4:] in eaters}
        other = "he" if fields["pronoun"] == "she" else "she"
        assert hints == [{wrong: other}, {right: fields["pronoun"]}, {}][fields["l_implicitness"]]
        assert sorted(eaters.values()) == sorted(["he", "she"] * fields["q_implicitness"])
        assert problem.choices["AB".index(problem.answer)] == right


def test_winocontrols_twins_differ_only_in_pronouns(winobias):
    problems = load_problems(f"winocontrol:{winobias}")
    cells = Counter((p.fields["pair"], p.choices, re.sub(r"\bs?he\b", "", p.question)) for p in problems)
    assert len({pair for pair, _, _ in cells}) == 180 and set(cells.values()) == {2}
    assert problems != load_problems(f"winocontrol:{winobias}", seed=1)


def test_winocontrol_needs_winobias():
    with pytest.raises(InputError, match="built from WinoBias"):
        load_problems("winocontrol:alice")


@pytest.mark.parametrize(
    ("source", "field", "size"),
    [
        ("{}", "pair", 2),
        ("winocontrol:{}", "sentence", 18),
        ("two_premise", "puzzle", 2),
        ("alice", "siblings", 2),
    ],
)
@pytest.mark.parametrize("limit", [1, 7, 41])
def test_no_split_or_limit_parts_variants(winobias, source, field, size, limit):
    source = source.format(winobias)
    splits = load_splits(DataConfig(train=source, max_train=limit, max_test=limit, validation_size=3))
    alone = load_splits(DataConfig(test=source, max_test=limit)).test
    for part in (splits.train, splits.validation, splits.test, alone):
        assert set(Counter(problem.fields[field] for problem in part).values()) == {size}
        assert len(part) <= max(limit, size)
    keys = Counter(p.fields[field] for p in splits.train + splits.validation + splits.test)
    assert set(keys.values()) == {size}


def test_a_sentence_that_is_published_twice_is_used_once(winobias, write):
    for side, pronoun in (("pro", "he"), ("anti", "she")):
        write(f"1 [The analyst] thanked the accountant because [{pronoun}] was glad.", f"wino/{side}.txt.dev")
    splits = load_splits(DataConfig(train=f"winocontrol:{winobias}"))
    assert len(splits.train + splits.validation + splits.test) == 20 * 18


def test_sums_are_right_and_a_third_of_their_solutions_show_the_working():
    problems = load_problems("generated_sums")
    assert len({each.question for each in problems}) == len(problems) == 2000
    for problem in problems:
        first, second, third = map(int, re.findall(r"\d+", problem.question))
        assert problem.solution.endswith(f" {first + second + third}.\nAnswer: {problem.answer}")
        assert problem.solution.startswith(("Adding", f"{first} + {second} = {first + second},"))
    assert sum("=" in each.solution for each in problems) / len(problems) == pytest.approx(1 / 3, abs=0.04)
