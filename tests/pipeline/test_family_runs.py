"""Each family, with its real chat template, goes from SFT to an export that repeats its evaluation."""

import pytest
from runs import read_rows, write_rows
from safetensors.torch import load_file
from tiny import FAMILIES, make_family
from transformers import AutoConfig, pipeline

from manymodes.config.schema import Recipe
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.runner import execute

CASES = {name: (name, {}) for name in FAMILIES} | {
    "Qwen3.5-thinking": ("Qwen3.5", {"thinking": True}),
    "Gemma-4-thinking": ("Gemma-4", {"thinking": True}),
    "Ministral-3": ("Ministral-3", {"system_prompt": "Be brief."}),  # Its own takes 2,000 byte tokens.
}


def toy_recipe(folder, **settings):
    """Two replies in turn, so that only the right weights and prompts repeat them."""
    words = ["abc", "xyz"] * 8
    problems = [{"id": str(n), "question": f"{n} {word}", "answer": word} for n, word in enumerate(words)]
    thought = "<think>So.</think>" if "thinking" in settings else ""
    solutions = [{"id": each["id"], "text": thought + each["answer"]} for each in problems]
    return Recipe(
        model=str(folder / "base"),
        output=str(folder / "run"),
        prompt="{question}",
        max_new_tokens=48,
        data={
            "train": str(write_rows(folder / "problems.jsonl", problems)),
            "test_size": 4,
            "validation_size": 0,
            "overlap": "exact",
        },
        collect={"trajectories": str(write_rows(folder / "solutions.jsonl", solutions))},
        sft={"keep": "all", "epochs": 15, "batch_size": 6, "learning_rate": 4e-3},
        reward={"function": "toy.low_token_share", "grade_truncated": True},
        grpo={"steps": 2, "keep": "last", "temperature": 1.5},
        eval={"base": False},
        styles={"track": False},
        **settings,
    )


@pytest.mark.parametrize(("family", "settings"), CASES.values(), ids=CASES)
def test_plain_transformers_repeats_the_evaluation_and_stops(tmp_path, family, settings):
    make_family(tmp_path / "base", family)
    plan = Plan(toy_recipe(tmp_path, **settings))
    summary, export = execute(plan), tmp_path / "run/merged"
    assert summary["export"]["base_gap_to_policy"] > 1
    trained = load_file(tmp_path / "run/grpo/adapter/adapter_model.safetensors")
    assert any(factor.any() for name, factor in trained.items() if "lora_B" in name)

    before, after = (load_file(each / "model.safetensors") for each in (tmp_path / "base", export))
    assert after.keys() == before.keys()
    changed = [name for name in before if not before[name].equal(after[name])]
    assert changed and not [name for name in changed if "vis" in name or "projector" in name]
    classes = [AutoConfig.from_pretrained(each).architectures for each in (tmp_path / "base", export)]
    assert classes[0] == classes[1]

    generate, chat = pipeline("text-generation", str(export)), plan.context.source.chat
    evaluated = read_rows(tmp_path / "run/eval/grpo/trajectories.jsonl")
    for problem, expected in zip(plan.context.splits.test, evaluated, strict=True):
        messages = plan.context.strategy.messages(problem)
        prompt = list(chat.prompt(messages).token_ids)
        token_ids = generate(messages, return_tensors=True)[0]["generated_token_ids"]
        assert token_ids[: len(prompt)] == prompt
        reply = chat.completion(token_ids[len(prompt) :], [])
        assert (reply.text, reply.finished) == (expected["text"], True)
