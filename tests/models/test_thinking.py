"""Real chat templates: the thinking switch, the date, and well-formed targets."""

from datetime import date

import pytest
from runs import make_recipe, plan, read_rows, run
from tiny import family_tokenizer, make_family
from tokenizers.pre_tokenizers import ByteLevel

from manymodes.config.schema import StylesConfig, TeacherConfig
from manymodes.errors import InputError
from manymodes.models.chat import ChatFormat
from manymodes.models.source import ModelSource
from manymodes.models.template import TemplateOptions
from manymodes.pipeline.description import describe
from manymodes.sft.examples import select_targets
from manymodes.styles.labeller import Labeller

QUESTION = [{"role": "user", "content": "Why?"}]
TAUGHT = "<think>\nHm.\n</think>\n\nAnswer: A"


def chat_of(name, **defaults):
    tokenizer = family_tokenizer(name)
    tokenizer.chat_template = TemplateOptions(defaults, date(2020, 2, 3)).applied_to(tokenizer)
    return ChatFormat(tokenizer)


def prompt_of(chat):
    return chat.tokenizer.decode(chat.prompt(QUESTION).token_ids)


def turn(chat, text):
    return chat.tokenizer.decode(chat.prompt(QUESTION).token_ids + chat.completion_ids(text)).partition(
        "Why?"
    )[2]


@pytest.mark.parametrize("text", ["Answer: A", TAUGHT])
@pytest.mark.parametrize("thinking", [True, False])
@pytest.mark.parametrize("name", ["qwen3", "qwen3_5_think", "deepseek_r1_distill", "smollm3", "qwen2_5"])
def test_a_think_block_is_opened_once_at_most_and_always_closed(name, thinking, text):
    written = turn(chat_of(name, enable_thinking=thinking), text)
    assert written.count("<think>") == written.count("</think>") <= 1
    assert ("Hm." in written) == (text == TAUGHT)
    assert "Answer: A" in written.rpartition("</think>")[2]


@pytest.mark.parametrize(
    ("name", "text", "ending"),
    [
        ("gptoss", "Answer: A", "<|start|>assistant<|channel|>final<|message|>Answer: A<|return|>"),
        (
            "gptoss",
            TAUGHT,
            "analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Answer: A<|return|>",
        ),
        ("gemma4", TAUGHT, "<|channel>thought\nHm.\n<channel|>Answer: A<turn|>"),
    ],
)
def test_channels_are_written_as_control_tokens_and_survive_sampling(name, text, ending):
    chat = chat_of(name, enable_thinking=True)
    assert turn(chat, text).endswith(ending)
    token_ids = chat.completion_ids(text)
    assert chat.completion_ids(chat.completion(token_ids, ()).text) == token_ids


def test_a_template_that_always_opens_the_block_gets_a_switch():
    chat = chat_of("deepseek_r1_distill", enable_thinking=False)
    prompt = chat.tokenizer.decode(chat.prompt([{"role": "user", "content": "?"}]).token_ids)
    assert prompt.endswith("<think>\n\n</think>\n\n")
    assert "think>" not in chat.tokenizer.decode(chat.completion_ids("<think>Hm.</think>A"))


def test_an_option_that_the_template_lacks_is_refused():
    with pytest.raises(InputError, match="has no enable_thinkng"):
        chat_of("qwen3", enable_thinkng=True)


def test_with_thinking_off_gemma_4_is_taught_no_thought_channel(tmp_path):
    chat = make_family(
        tmp_path, "Gemma-4-text", {"template": TemplateOptions({"enable_thinking": False})}
    ).chat
    assert chat.tokenizer.decode(chat.completion_ids("<think>Hm.</think>A")) == "Hm.\n\nA<turn|>"


def test_a_reward_sees_the_tag_that_the_template_opened():
    chat = chat_of("qwen3_5_think")
    assert chat.completion(chat.completion_ids(TAUGHT), ()).text == TAUGHT


@pytest.mark.parametrize(("name", "day"), [("llama3_2", "03 Feb 2020"), ("smollm3", "03 February 2020")])
def test_the_date_is_pinned(name, day):
    chat = chat_of(name)
    assert day in prompt_of(chat)


def test_a_template_without_a_system_role_says_so():
    with pytest.raises(InputError, match=r"System role not supported.*system_prompt"):
        chat_of("gemma").prompt([{"role": "system", "content": "Be brief."}, *QUESTION])


@pytest.mark.parametrize(
    ("settings", "mode"),
    [([], "off"), (["thinking=on"], "on"), (["max_new_tokens=4096"], "as the template has it")],
)
def test_thinking_is_off_unless_there_is_room_or_it_is_asked_for(tmp_path, settings, mode):
    recipe = make_recipe(tmp_path, tokenizer=family_tokenizer("qwen3"), max_position_embeddings=8192)
    described = describe(plan(recipe, tmp_path / "run", "stages=eval", *settings))
    assert f"thinking {mode}; ends with" in described
    assert ("</think>" in described) == (mode == "off")


def test_sampled_replies_are_trained_as_the_tokens_that_were_sampled(recipe, tmp_path):
    settings = ["stages=collect", "collect.trajectories=null", "collect.samples=1"]
    run(recipe, tmp_path, *settings)
    context = plan(recipe, tmp_path, *settings).context
    targets, _ = select_targets(
        context.recipe, context.collected, context.trajectories("collect"), context.source.chat
    )
    rows = read_rows(tmp_path / "collect/trajectories.jsonl")
    assert [list(each.token_ids) for each in targets] == [row["token_ids"] for row in rows]
    assert any(
        context.source.chat.completion_ids(row["text"], False) != tuple(row["token_ids"]) for row in rows
    )


def test_a_model_whose_end_token_was_never_trained_is_refused_before_collection(tmp_path):
    recipe, source = make_recipe(tmp_path), ModelSource(str(tmp_path / "model"))
    model = source.instance()
    model.lm_head.weight[source.chat.end_id] = model.lm_head.weight[-1] + 1e-4
    model.save_pretrained(source.name)
    with pytest.raises(InputError, match="cannot learn to stop"):
        run(recipe, tmp_path / "run")
    assert not (tmp_path / "run/collect").exists()
    assert run(recipe, tmp_path / "scores", "stages=eval", "data.max_test=2")["eval"]["base"]["n"] == 2


@pytest.mark.parametrize(
    ("name", "defaults", "effort", "has_thoughts"),
    [
        ("mistral_medium_3_5", {}, "none", False),
        ("mistral_medium_3_5", {"enable_thinking": False}, "none", False),
        ("mistral_medium_3_5", {"enable_thinking": True}, "high", True),
        ("mistral_medium_3_5", {"enable_thinking": False, "reasoning_effort": "high"}, "high", True),
        ("gptoss", {"enable_thinking": False}, "low", True),
        ("gptoss", {"enable_thinking": True}, "medium", True),
        ("gptoss", {"enable_thinking": False, "reasoning_effort": "high"}, "high", True),
    ],
)
def test_the_switch_sets_the_effort_where_a_template_has_no_other(name, defaults, effort, has_thoughts):
    chat = chat_of(name, **defaults)
    prompt = prompt_of(chat)
    assert f'"reasoning_effort": "{effort}"' in prompt or f"Reasoning: {effort}" in prompt
    target = chat.tokenizer.decode(chat.completion_ids(TAUGHT))
    assert ("[THINK]Hm.[/THINK]" in target or "analysis<|message|>Hm." in target) == has_thoughts
    assert chat.completion_ids("[THINK]Hm.[/THINK]Answer: A") == chat.completion_ids(TAUGHT)


@pytest.mark.parametrize(
    ("name", "text", "merged"),
    [("mistral_7b_v0_3", "The end.", "ĠT"), ("qwen3", "<think>\nHm.\n</think>\n\nThe end.", ".Ċ")],
)
def test_a_target_is_tokenised_as_the_templates_own_text(name, text, merged):
    chat = ChatFormat(family_tokenizer(name, merges=[("Ġ", "T"), (".", "Ċ")]))
    # As in Qwen's tokenizer, a line break merges with the punctuation before it.
    chat.tokenizer.backend_tokenizer.pre_tokenizer = ByteLevel(add_prefix_space=False, use_regex=False)
    whole = chat.tokenizer.apply_chat_template([*QUESTION, {"role": "assistant", "content": text}])[
        "input_ids"
    ]
    token_ids = chat.prompt(QUESTION).token_ids + chat.completion_ids(text)
    assert list(token_ids) == whole[: len(token_ids)]
    assert merged in chat.tokenizer.convert_ids_to_tokens(list(token_ids))
    assert chat.end_id not in chat.completion_ids(text + chat.tokenizer.decode(chat.end_id), finished=False)


@pytest.mark.parametrize(
    ("settings", "thinks"),
    [
        ({}, False),
        ({"max_new_tokens": 512}, True),
        ({"chat_template_kwargs": {"enable_thinking": True}}, True),
    ],
)
def test_a_judge_thinks_only_with_room_or_when_asked(tmp_path, settings, thinks):
    judge = Labeller(StylesConfig(judge={"model": make_family(tmp_path, "Qwen3").name, **settings}))
    assert ("</think>" not in prompt_of(judge._source.chat)) == thinks
    assert (judge.inputs["chat template options"] is None) == ("max_new_tokens" in settings)


@pytest.mark.parametrize("is_own_model", [False, True])
def test_a_teacher_has_its_own_template_options(tmp_path, is_own_model):
    recipe = make_recipe(tmp_path, tokenizer=family_tokenizer("qwen3"))
    name = str(tmp_path / "model") if is_own_model else make_family(tmp_path / "teacher", "R1-Distill").name
    switch = f"collect.teacher.chat_template_kwargs.enable_thinking={is_own_model}"
    context = plan(
        recipe, tmp_path / "run", "collect.trajectories=null", f"collect.teacher.model={name}", switch
    ).context

    def thinks(model):
        chat = context.samplers.chat(model)
        return "</think>" not in prompt_of(chat)

    assert not thinks(context.recipe.own_model)
    assert thinks(context.recipe.collect.teacher) == is_own_model
    assert thinks(TeacherConfig(model=name)) != is_own_model
