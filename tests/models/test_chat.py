import pytest
from tiny import TEMPLATE, make_tokenizer

from manymodes.errors import InputError
from manymodes.models.chat import ChatFormat

QUESTION = [{"role": "user", "content": "Why?"}]
STRIPS_THINKING = TEMPLATE.replace("m.content", "m.content.split('</think>')[-1]").replace(
    "<|assistant|>{% endif", "<|assistant|><think>\n{% endif"
)


@pytest.mark.parametrize("bos", [True, False])
def test_a_prompt_has_only_the_bos_that_its_template_writes(bos):
    chat = ChatFormat(make_tokenizer(bos=bos))
    assert (
        chat.tokenizer.decode(chat.prompt(QUESTION).token_ids)
        == "<s>" * bos + "<|user|>Why?<|end|><|assistant|>"
    )


def test_replies_end_with_the_templates_token_when_eos_is_another():
    chat = ChatFormat(make_tokenizer(eos="<|endoftext|>"))
    assert chat.tokenizer.decode(chat.completion_ids("Yes")) == "Yes<|end|>"
    assert set(chat.tokenizer.convert_ids_to_tokens(list(chat.stop_ids))) == {"<|end|>", "<|endoftext|>"}


def test_a_cut_off_reply_is_not_taught_to_end():
    chat = ChatFormat(make_tokenizer())
    assert chat.end_id not in chat.completion_ids("Because", finished=False)


def test_control_tokens_in_a_trajectory_stay_text():
    chat = ChatFormat(make_tokenizer())
    assert chat.completion_ids("a<|end|>b").count(chat.end_id) == 1


@pytest.mark.parametrize("template", [TEMPLATE, STRIPS_THINKING])
@pytest.mark.parametrize("opening", ["<think>\n", ""])
def test_reasoning_is_trained_whole_in_one_think_block(template, opening):
    chat = ChatFormat(make_tokenizer(template))
    token_ids = chat.prompt(QUESTION).token_ids + chat.completion_ids(f"{opening}Hm.</think>Answer: A")
    assert chat.tokenizer.decode(token_ids).endswith("<|assistant|><think>\nHm.</think>Answer: A<|end|>")


def test_a_model_without_a_template_is_refused():
    with pytest.raises(InputError, match="no chat template"):
        ChatFormat(make_tokenizer(template=None))
