import pytest
from runs import plan, read_rows, write_rows

from manymodes.collect.giveaways import without_giveaway
from manymodes.records import Problem

PLANETS = Problem("p", "Largest?", "B", "choice", ("Mars", "Jupiter"))
SUM = Problem("q", "6 + 6?", "12", "number")


@pytest.mark.parametrize(
    ("problem", "opening"),
    [
        (PLANETS, "Ans. B. Jupiter"),
        (PLANETS, "Answer- B"),
        (PLANETS, "Ans. is 'b' i.e., Jupiter "),
        (PLANETS, "The correct answer is (B) Jupiter. "),
        (PLANETS, "**Answer:** Jupiter\n"),
        (PLANETS, "(B) Jupiter: "),
        (PLANETS, "B i.e. Jupiter "),
        (PLANETS, "Answer is option2. "),
        (PLANETS, "Ans. b"),
        (PLANETS, "Jupiter\n"),
        (PLANETS, "Ans: B. JupiterJupiter is the largest. "),
        (SUM, "The answer is 12. "),
    ],
)
def test_an_opening_that_states_the_answer_is_cut(problem, opening):
    assert without_giveaway(f"{opening}Mass decides.", problem) == "Mass decides."


@pytest.mark.parametrize(
    ("problem", "text"),
    [
        (PLANETS, "Option A is small."),
        (PLANETS, "Option 1 is small."),
        (PLANETS, "Jupiter and Mars differ."),
        (PLANETS, "Answer by comparing."),
        (SUM, "Answer 12.5 is wrong."),
    ],
)
def test_other_openings_stay(problem, text):
    assert without_giveaway(text, problem) == text


@pytest.mark.parametrize(
    ("setting", "texts"),
    [
        ("keep", {"Ans. B. y Hm.\nAnswer: B", "So.\nAnswer: B"}),
        ("trim", {"Hm.\nAnswer: B", "So.\nAnswer: B"}),
        ("drop", {"So.\nAnswer: B"}),
    ],
)
def test_the_plan_counts_them_and_a_setting_trims_or_drops_them(recipe, tmp_path, setting, texts):
    rows = read_rows(recipe.parent / "problems.jsonl")
    rows = [row | {"solution": "Ans. B. y Hm." if n % 2 else "So."} for n, row in enumerate(rows)]
    settings = [f"data.train={write_rows(tmp_path / 'a.jsonl', rows)}", "collect.trajectories=solutions"]
    planned = plan(recipe, tmp_path / "run", *settings, "max_new_tokens=40", f"collect.giveaways={setting}")
    count = sum(each.solution != "So." for each in planned.context.collected)
    assert f"{count} open with the answer" in planned.lines["collect"]
    assert {each.text for each in planned.context.ready_made} == texts
