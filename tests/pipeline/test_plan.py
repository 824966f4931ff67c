"""Whatever can be refused is refused before weights load."""

import shutil

import pytest
from runs import plan, read_rows, run, write_rows
from tiny import make_tokenizer
from transformers import Qwen2Config

from manymodes import api
from manymodes.errors import InputError
from manymodes.pipeline import footprint
from manymodes.pipeline.cards import card_named
from manymodes.pipeline.description import describe
from manymodes.runtime.machine import GB


@pytest.fixture(scope="module")
def qwen_7b(tmp_path_factory):
    """The shape of Qwen2.5-7B, with no weights."""
    folder = tmp_path_factory.mktemp("qwen")
    shape = {"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28, "vocab_size": 152064}
    Qwen2Config(**shape, num_attention_heads=28, num_key_value_heads=4).save_pretrained(folder)
    make_tokenizer().save_pretrained(folder)
    return [f"model={folder}", "data.train=generated", "data.max_train=50"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["max_prompt_tokens=19"], r"exceed max_prompt_tokens=19: the prompt of problem p\d+ has 22 tokens"),
        (["stages=eval,export"], "export needs a trained adapter"),
        (["max_new_tokens=5000"], "reads 4096 tokens"),
        (["lora.target_modules=q_proj,lm_head"], "have no lm_head"),
        (["strategy=compsite"], "not one of direct, cot, composite, standard"),
        (["prompt=Think."], "must contain {question}"),
        (["reward.function=nowhere.reward"], "cannot load"),
        (["collect.trajectories=solutions"], "no `solution` column"),
        (["max_new_tokens=5"], "no trajectory can be trained on .40 too long"),
        (["load_in_4bit=true", "sampler.backend=vllm"], "only through vllm-bnb-plugin"),
        (["data.train=null", "data.test_size=null", "data.test=generated"], "data.train must be set"),
        (
            [
                "collect.trajectories=null",
                "collect.teacher={base_url: 'http://127.0.0.1:9', api_key_env: UNSET_KEY}",
            ],
            "api_key_env is unset",
        ),
    ],
)
def test_refusals(recipe, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        describe(plan(recipe, tmp_path / "run", *overrides))
    assert not (tmp_path / "run").exists()


def test_a_folder_that_is_not_a_model_is_named(recipe, tmp_path):
    shutil.copy(recipe.parent / "model/config.json", tmp_path)
    with pytest.raises(InputError, match=str(tmp_path)):
        plan(recipe, tmp_path / "run", f"model={tmp_path}")


def test_ready_made_trajectories_for_test_problems_are_never_trained_on(recipe, tmp_path):
    planned = plan(recipe, tmp_path)
    assert {each.problem_id for each in planned.context.ready_made} == {
        each.id for each in planned.context.splits.train
    }


def test_ready_made_trajectories_match_by_question_and_bad_rows_are_named(recipe, tmp_path):
    rows = [
        {"question": row["question"], "completion": "Answer: B"}
        for row in read_rows(recipe.parent / "problems.jsonl")
    ]
    override = f"collect.trajectories={tmp_path / 'mine.jsonl'}"
    write_rows(tmp_path / "mine.jsonl", rows)
    assert [each.correct for each in plan(recipe, tmp_path / "run", override).context.ready_made] == [
        True
    ] * 20
    write_rows(tmp_path / "mine.jsonl", [rows[0], {"id": "p1"}])
    with pytest.raises(InputError, match=r"mine\.jsonl, row 2"):
        plan(recipe, tmp_path / "run", override)


def test_checkpointing_is_used_only_when_no_pass_fits_without(qwen_7b, tmp_path):
    def fitted(*overrides):
        planned = plan("cr_grpo", tmp_path, *qwen_7b, "sampler.backend=builtin", *overrides)
        planned.fit(card_named("a100-80"))
        return planned.context.recipe

    roomy, snug, tight = (fitted(f"memory.limit_gb={limit}") for limit in (68, 36, 24))
    assert [each.memory.gradient_checkpointing for each in (roomy, snug, tight)] == [False, False, True]
    assert roomy.memory.micro_batch_tokens > snug.memory.micro_batch_tokens
    assert roomy.sampler.batch_size > snug.sampler.batch_size > tight.sampler.batch_size
    given = fitted(
        "memory.gradient_checkpointing=false", "memory.micro_batch_tokens=9999", "memory.limit_gb=24"
    )
    assert (given.memory.gradient_checkpointing, given.memory.micro_batch_tokens) == (False, 9999)


def test_the_saved_recipe_leaves_fitted_settings_to_the_next_machine(recipe, finished, tmp_path):
    assert plan(recipe, tmp_path).context.recipe.memory.micro_batch_tokens
    assert plan(finished[0] / "recipe.yaml", tmp_path).recipe.memory.micro_batch_tokens is None


def test_a_run_that_cannot_fit_says_so(qwen_7b, tmp_path, monkeypatch):
    monkeypatch.setattr(footprint, "device_bytes", lambda _: 16 * GB)
    with pytest.raises(InputError, match=r"needs about .* has 16\.0 GB"):
        api.run("cr_grpo", f"output={tmp_path}", *qwen_7b, dry_run=True)


@pytest.fixture
def plan_on(qwen_7b, tmp_path, command):
    """The exit code or error of a dry run for a card, and its lines by name."""

    def plan_on(card, *overrides):
        code, out = command(
            "run", "cr_grpo", f"output={tmp_path / 'run'}", *qwen_7b, *overrides, "--dry-run", "--gpu", card
        )
        assert not (tmp_path / "run").exists()
        return code, {line[:12].strip(): line[13:] for line in out.splitlines()}

    return plan_on


@pytest.mark.parametrize(
    ("card", "setting", "sampler"),
    [
        ("a100-80", "seed=0", "vllm, with a cache of 6 GB"),
        ("a100-80", "memory.limit_gb=52", "vllm, with a cache of 3 GB"),
        ("l40s", "seed=0", "because vLLM does not fit"),
        ("rtx4090", "load_in_4bit=true", "vllm-bnb-plugin"),
    ],
)
def test_a_card_is_planned_for_from_any_machine(plan_on, card, setting, sampler):
    code, lines = plan_on(card, setting)
    assert code == 0
    assert sampler in lines["sampler"]
    assert lines["time"].startswith("projected, not measured")


@pytest.mark.parametrize(
    ("card", "setting", "message"),
    [
        ("a100-80", "memory.limit_gb=20", "the limit is 20.0 GB"),
        ("l40s", "sampler.backend=vllm", "Try sampler.backend=auto"),
        ("rtx4090", "memory.limit_gb=99", None),
        ("l4", "seed=0", "load_in_4bit=true"),
        ("a200", "seed=0", "--gpu is one of a100-80"),
    ],
)
def test_a_limit_is_a_limit(plan_on, card, setting, message):
    code, lines = plan_on(card, setting)
    assert message in code if message else lines["memory"].endswith("the limit is 23.5 GB")


def test_a_card_is_only_for_dry_runs(recipe, command):
    assert "add --dry-run" in command("run", recipe, "--gpu", "a100")[0]


def test_the_plan_gives_the_examples_that_sft_will_keep(recipe, tmp_path):
    assert "20 kept for SFT; left out: 20 wrong" in describe(plan(recipe, tmp_path, "sft.keep=correct"))
    sampled = ("collect.trajectories=null", "sft.per_problem=1")
    assert "kept for SFT" not in describe(plan(recipe, tmp_path, *sampled))
    run(recipe, tmp_path, *sampled, only="collect")
    described = describe(plan(recipe, tmp_path, *sampled))
    summary = run(recipe, tmp_path, *sampled, "sft.epochs=1", only="sft")
    assert f"{summary['sft']['examples']} kept for SFT" in described


def test_data_sets_of_like_length_share_a_compiled_engine(recipe, tmp_path):
    def length(new_tokens):
        context = plan(recipe, tmp_path, f"max_new_tokens={new_tokens}").context
        return context.samplers._engine_limits(context.recipe.own_model)["max_model_len"]

    assert (length(1100), length(1900), length(4000)) == (2048, 2048, 4096)
