import pytest
from runs import run

from manymodes.config.loading import load_recipe
from manymodes.config.schema import Recipe
from manymodes.errors import InputError
from manymodes.records import Problem
from manymodes.strategies import choose_strategy, collection_strategies, with_written_examples
from manymodes.strategies.catalogue import READING, REASONING

PROBLEM = Problem("p", "Why?", "1", "number")


def prompt(name):
    [message] = choose_strategy(load_recipe("cr_grpo", [f"strategy={name}"])).messages(PROBLEM)
    return message["content"]


def test_released_prompts_are_unchanged():
    ending = 'Why?\n\nEnd with a line of the form "Answer: <answer>".'
    assert prompt("standard") == ending
    assert prompt("cot") == f"Think through the question step by step before you answer.\n\n{ending}"


@pytest.mark.parametrize("reading", READING)
def test_a_way_of_reading_goes_before_any_way_of_reasoning(reading):
    for reasoning in ("cot", "composite", "abductive", "ltm"):
        assert prompt(f"{reading}+{reasoning}") == f"{READING[reading]} {prompt(reasoning)}"
    assert prompt(reading) == f"{READING[reading]}\n\n{prompt('standard')}"
    names = [
        each.name for each in collection_strategies(load_recipe("cr_grpo", [f"strategy={reading}+typed"]))
    ]
    assert (names[0], names[-1], len(names)) == (f"{reading}+deductive", f"{reading}+untyped", 5)


def test_a_new_strategy_is_one_entry(monkeypatch):
    monkeypatch.setitem(REASONING, "backwards", "Start from the end.")
    assert prompt("echo+backwards").startswith(f"{READING['echo']} Start from the end.")


@pytest.mark.parametrize("name", ["cot+lot", "cot+composite", "lot+", "LoT"])
def test_other_names_are_refused(name):
    with pytest.raises(InputError, match="as in lot\\+cot"):
        prompt(name)


def test_a_lot_prompt_goes_through_sft_grpo_and_the_export(recipe, tmp_path):
    summary = run(recipe, tmp_path, "strategy=lot+cot", "prompt=null")
    assert (
        summary["eval"]["grpo"]["accuracy"]
        > summary["eval"]["sft"]["accuracy"]
        > summary["eval"]["base"]["accuracy"]
    )
    assert "**observe**, **expand** and **echo**" in (tmp_path / "merged/README.md").read_text()


@pytest.mark.parametrize("strategy", ["composite", "deductive"])
def test_a_prompt_does_not_depend_on_the_gold_answer(strategy):
    chosen = choose_strategy(Recipe(model="m", output="o", strategy=strategy))
    golds = [("4", "number"), ("x+1", "math"), ("none", "text")]
    problems = [Problem("p", "Solve 2y = 8.", *gold) for gold in golds]
    assert len({str(with_written_examples(chosen, each, 3).messages(each)) for each in problems}) == 1
