import json

import pytest
from chat_server import reply
from hypothesis import given
from hypothesis import strategies as st
from runs import run, write_rows

from manymodes.records import STYLES, Completion
from manymodes.styles.judge import read_verdict


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Styles: causal", ("causal",)),
        ("It is not deductive.\n**Styles:** Abductive and causal reasoning.", ("abductive", "causal")),
        ("<think>Styles: causal</think>\nStyle: none", ()),
        ("inductive", ("inductive",)),
        ("Styles: not causal", None),
        ("Styles: causal, none", None),
        ("Styles: <label>", None),
        ("This could be causal or deductive", None),
        ("", None),
    ],
)
def test_verdicts_are_read_strictly(text, labels):
    assert read_verdict(Completion(text, True, 1)) == labels
    assert read_verdict(Completion(text, False, 1)) is None


@given(st.lists(st.sampled_from(["Styles:", "causal", "none", ",", "\n", " ", "*"])).map("".join) | st.text())
def test_any_reply_gives_known_styles_or_no_verdict(text):
    assert set(read_verdict(Completion(text, True, 1)) or ()) <= set(STYLES)


def test_a_judges_labels_retrain_the_fast_classifier(server, command, tmp_path):
    def judge(body):
        step = body["messages"][0]["content"].partition("<step>")[2]
        return 200, reply("Styles: causal" if "zinc" in step else "Styles: none" if "tin" in step else "Hm")

    server.respond = judge
    texts = [f"Sample {n} holds zinc.\nSample {n} holds tin." for n in range(20)]
    file = write_rows(tmp_path / "texts.jsonl", [{"text": text} for text in [*texts, "Eh?"]])
    asking = ["styles", file, "--judge", "any", "--base-url", server.url]
    assert json.loads(command(*asking)[1].splitlines()[-1])["unreadable_steps"] == 1
    (tmp_path / "steps.jsonl").write_text(command(*asking, "--steps")[1])

    own = tmp_path / "own.safetensors"
    assert command("train-styles", own, tmp_path / "steps.jsonl", "--no-shipped", "--epochs", 20)[0] == 0
    write_rows(file, [{"text": "Sample 77 holds zinc.\nSample 77 holds tin."}])
    lines = command("styles", file, "--steps", "--classifier", own)[1].splitlines()
    assert [json.loads(line)["styles"] for line in lines] == [["causal"], []]


def test_a_local_judge_that_babbles_is_counted_as_unreadable(recipe, copy, llama):
    judge = [f"styles.judge.model={llama.name}", "styles.judge.max_new_tokens=4"]
    profile = run(recipe, copy, "styles.track=true", *judge)["styles"]["grpo"]
    assert profile["unreadable_steps"] == profile["steps"] > 0
    assert profile["shares"] == {}
