import json
import runpy
import time
from pathlib import Path

import pytest
import yaml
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
    assert (recipe.lora.r, recipe.lora.alpha, recipe.lora.target_modules) == (32, 64, None)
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
        ("sft: {epochs: true}", "not a true/false switch"),
        ("sft: {learning_rate: nan}", "finite"),
        ("sft: 3", "sft: expected a section"),
        ("grpo: {num_generations: 1}", "greater than or equal to 2"),
        ("seed: 1\nseed: 2", "line 3: seed is set twice"),
        ("seed: [", "line 2"),
        ("seed: !!python/name:os.getpid", "could not determine a constructor"),
        ("wandb: {project: off}", "to switch it off, set it to null"),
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


CLEAN = """\
model: m
seed: 10
load_in_4bit: false
sft:
  learning_rate: 0.0001
grpo:
  learning_rate: 0.0001
  steps: 1000
"""


def saved(tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_recipe(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("\ufeff" + CLEAN, id="byte-order mark"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="Windows line ends"),
        pytest.param(CLEAN.replace("\n", "  # why\n\n"), id="comments and blank lines"),
        pytest.param(CLEAN.replace("  ", "    "), id="wider indentation"),
        pytest.param(f"---\n{CLEAN}...\n", id="document marks"),
        pytest.param(json.dumps(yaml.safe_load(CLEAN)), id="JSON"),
        *(
            pytest.param(CLEAN.replace("0.0001", rate), id=rate)
            for rate in ("1e-4", "1E-04", "1.e-4", ".0001")
        ),
        *(pytest.param(CLEAN.replace("1000", steps), id=steps) for steps in ("1e3", "1_000", "'1000'")),
        *(pytest.param(CLEAN.replace("false", word), id=word) for word in ("no", "Off", "FALSE")),
        pytest.param(CLEAN.replace("seed: 10", "seed: 010"), id="leading zero"),
        pytest.param(
            CLEAN.replace("sft:", "sft: &both").replace(
                "grpo:\n  learning_rate: 0.0001", "grpo:\n  <<: *both"
            ),
            id="merged section",
        ),
    ],
)
def test_recipes_read_alike_however_they_were_typed(tmp_path, content):
    assert saved(tmp_path, content) == saved(tmp_path, CLEAN)


@pytest.mark.parametrize("text", ["no", "on", "007", "1.10", "1234e56", "2024-05-01", "2024-13-45", "12:30"])
def test_text_settings_stay_as_typed(tmp_path, text):
    recipe = saved(tmp_path, f"model: m\nrevision: {text}\neval:\n  by:\n  - {text}")
    assert (recipe.revision, recipe.eval.by) == (text, (text,))
    assert saved(tmp_path, dump_recipe(recipe)) == recipe
    assert load_recipe("demo", [f"eval.by=[{text}]"]).eval.by == (text,)


def test_names_and_text_settings_in_a_grid_stay_as_typed(tmp_path):
    grid = saved(
        tmp_path, "model: m\ngrid: {data: {no: {train: 007}}, settings: {'*': {revision: 123}}}"
    ).grid
    assert (grid.data, grid.settings) == ({"no": {"train": "007"}}, {"*": {"revision": "123"}})


ALIAS_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
ALIAS_CHAIN = "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} {'[' * 30}*a{n}{']' * 30}\n" for n in range(9))
REFUSED = {
    "tab": (CLEAN.replace("  ", "\t"), "line 5: YAML takes no tabs"),
    "other encoding": ((CLEAN + "# Café").encode("cp1252"), "save the file as UTF-8"),
    "repeated section": (CLEAN + "sft: {epochs: 1}", "line 9: sft is set twice"),
    "repeated inner key": (CLEAN + "  'steps': 5", "line 9: steps is set twice"),
    "decimal comma": (CLEAN.replace("0.0001", "0,0001"), "sft.learning_rate: .* valid number"),
    "base 60": (CLEAN.replace("1000", "1:30"), "grpo.steps: .* valid integer"),
    "false for text": (CLEAN + "wandb: {project: false}", "not a true/false switch"),
    "LaTeX in double quotes": (CLEAN + r'prompt: "{question} \boxed{}"', "line 9: .*double its backslash"),
    "wrong tag": (CLEAN + "revision: !!bool 'maybe'", "not readable as YAML"),
    "endless number": (CLEAN.replace("1000", "9" * 5000), "exceeded maximum size"),
    "empty": ("", "a recipe is a mapping"),
    "too large": ("#" * 2**20 + "\n", "limit of 1 MB"),
    "too many values": ("seed: [" + "1," * 400_000 + "]", "limit of 10,000 values"),
    "too deep": ("seed: " + "[" * 400_000, "limit is 64 levels"),
    "too deep by aliases": (ALIAS_CHAIN, "limit is 64 levels"),
    "alias bomb": (ALIAS_BOMB, "limit of 10,000 values"),
    "alias of itself": ("sft: &sft {epochs: *sft}", "limit of 10,000 values"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_an_unusable_recipe_is_refused_quickly(tmp_path, content, message):
    started = time.process_time()
    with pytest.raises(InputError, match=message):
        saved(tmp_path, content)
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("address", "stored"),
    [
        ("https://me:SECRET@gw.example:8/v1#SECRET", "https://gw.example:8/v1"),
        ("https://gw.example/v1?user=me@lab.example&key=SECRET", "https://gw.example/v1"),
        ("https://gw.example/v1/@team", "https://gw.example/v1/@team"),
        ("https://me:SECRET/x@gw.example", "not an address"),
    ],
)
def test_a_stored_recipe_holds_no_secret(address, stored):
    teacher = [f"collect.teacher.base_url={address}", "collect.teacher.api_key_env=sk_SECRET"]
    text = dump_recipe(load_recipe("cr_grpo", teacher))
    assert (f"base_url: {stored}\n" in text, "SECRET" in text) == (True, False)
