"""Real chat templates: the thinking switch, the date, and well-formed targets."""

from datetime import date

import pytest
from runs import make_recipe, plan, read_rows, run
from tiny import family_tokenizer, make_family, make_model, recipe_for

from manymodes.engine.lora import trainable_policy
from manymodes.errors import InputError
from manymodes.models.adapter import Adapter
from manymodes.models.chat import ChatFormat
from manymodes.models.template import TemplateOptions
from manymodes.pipeline.description import describe
from manymodes.sft.examples import select_targets

QUESTION = [{"role": "user", "content": "Why?"}]
TAUGHT = "<think>\nHm.\n</think>\n\nAnswer: A"


def chat_of(name, **defaults):
    tokenizer = family_tokenizer(name)
    tokenizer.chat_template = TemplateOptions(defaults, date(2020, 2, 3)).applied_to(tokenizer)
    return ChatFormat(tokenizer)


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
    assert day in chat.tokenizer.decode(chat.prompt(QUESTION).token_ids)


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


def test_a_model_whose_end_token_was_never_trained_is_refused(tmp_path):
    source = make_model(tmp_path)
    head = source.instance().lm_head.weight
    head[source.chat.end_id] = head[-1] + 1e-4
    with pytest.raises(InputError, match="cannot learn to stop"):
        trainable_policy(source, Adapter(), recipe_for(source))
