import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manymodes.config.loading import SHIPPED, dump_recipe, load_recipe
from manymodes.errors import InputError
from manymodes.records import Problem
from manymodes.strategies import choose_strategy


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_recipes_are_both_yaml_and_python(path, tmp_path):
    recipe = load_recipe(path)
    assert recipe.output == f"runs/{path.stem}"
    assert "launch" in runpy.run_path(str(path), run_name="__mp_main__")
    (tmp_path / "saved.yaml").write_text(dump_recipe(recipe))
    assert load_recipe(tmp_path / "saved.yaml") == recipe


def test_the_paper_recipe_has_the_papers_settings():
    recipe = load_recipe("cr_grpo")
    assert (recipe.model, recipe.strategy, recipe.data.max_train) == (
        "Qwen/Qwen2.5-7B-Instruct",
        "composite",
        1500,
    )
    assert (recipe.lora.r, recipe.lora.alpha, len(recipe.lora.target_modules)) == (32, 64, 7)
    assert (recipe.sft.batch_size, recipe.sft.epochs, recipe.grpo.steps) == (8, 12, 1500)
    assert {(stage.learning_rate, stage.weight_decay) for stage in (recipe.sft, recipe.grpo)} == {
        (1e-4, 0.001)
    }


def test_overrides_beat_the_child_which_beats_its_parent(tmp_path):
    (tmp_path / "parent.yaml").write_text("extends: cr_grpo\noutput: mine\nsft: {epochs: 2, batch_size: 3}")
    (tmp_path / "child.yaml").write_bytes(
        b"\xef\xbb\xbfextends: parent.yaml\r\nsft:\r\n  epochs: 4\r\n  learning_rate: 2e-4\r\n"
    )
    recipe = load_recipe(tmp_path / "child.yaml", ["sft.epochs=5", "stages=grpo,eval", "data.max_train=null"])
    assert (recipe.sft.epochs, recipe.sft.batch_size, recipe.sft.learning_rate) == (5, 3, 2e-4)
    assert (recipe.stages, recipe.data.max_train, recipe.output) == (("grpo", "eval"), None, "runs/child")


@given(st.text().filter(lambda text: text != "null"))
def test_text_overrides_are_taken_as_typed(text):
    assert load_recipe("demo", [f"system_prompt={text}"]).system_prompt == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sft: {lerning_rate: 1}", "unknown setting sft.lerning_rate; did you mean sft.learning_rate?"),
        ("epochs: 3", "did you mean sft.epochs or"),
        ("sft: {epochs: 2.5}", "sft.epochs: Input should be a valid integer"),
        ("sft: {epochs: yes}", "not a true/false switch"),
        ("sft: {learning_rate: .nan}", "finite"),
        ("sft: 3", "sft: expected a section"),
        ("grpo: {num_generations: 1}", "greater than or equal to 2"),
        ("seed: 1\nseed: 2", "line 3: seed is set twice"),
        ("seed: [", "line 2"),
        ("seed: !!python/name:os.getpid", "could not determine a constructor"),
        ("stages: [eval, export]", "export needs a trained adapter"),
        ("extends: bad.yaml", "extends itself"),
        ("extends: gone.yaml", "no such recipe file"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(f"model: m\n{text}")
    with pytest.raises(InputError) as error:
        load_recipe(tmp_path / "bad.yaml")
    assert message in str(error.value)


def test_a_custom_prompt_fills_its_placeholders_once_and_keeps_other_braces():
    recipe = load_recipe(
        "cr_grpo", [r"prompt={question} Use \boxed{}. {answer_format}", "system_prompt=Be brief."]
    )
    problem = Problem("p", "What is {answer_format}?", "A", "choice", ("x", "y"))
    system, user = choose_strategy(recipe).messages(problem)
    assert system == {"role": "system", "content": "Be brief."}
    assert user["content"].startswith("What is {answer_format}?\nA. x\nB. y Use \\boxed{}. End with")


def test_a_tilde_is_the_home_folder():
    recipe = load_recipe("demo", ["output=~/run", "collect.trajectories=~/a: b.jsonl"])
    assert (recipe.output, recipe.collect.trajectories) == (f"{Path.home()}/run", f"{Path.home()}/a: b.jsonl")
