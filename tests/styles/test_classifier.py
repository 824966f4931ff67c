"""The real encoder with the shipped weights."""

import json
import re
from pathlib import Path

import pytest
from runs import write_rows
from style_keywords import f1_scores, label_by_keywords

from manymodes.records import STYLES
from manymodes.styles.labelled import SHIPPED_EXAMPLES, read_labelled
from manymodes.styles.learned import LearnedClassifier

HELD_OUT = read_labelled([Path(__file__).with_name("held_out.jsonl")])


@pytest.fixture(scope="module")
def classify():
    return LearnedClassifier()


def test_it_beats_the_keywords_on_other_topics(classify):
    texts, true = zip(*HELD_OUT, strict=True)
    learned, baseline = (f1_scores(true, label(texts))["macro"] for label in (classify, label_by_keywords))
    assert learned >= 0.80
    assert learned > baseline + 0.3


def test_the_test_set_shares_no_long_phrase_with_training_and_half_has_no_cue():
    def phrases(text):
        words = re.findall(r"[a-z]+", text.lower())
        return {tuple(words[start : start + 8]) for start in range(len(words) - 7)}

    seen = set().union(*(phrases(step.text) for step in read_labelled(SHIPPED_EXAMPLES)))
    assert [step.text for step in HELD_OUT if phrases(step.text) & seen] == []
    assert label_by_keywords([step.text for step in HELD_OUT]).count(()) >= len(HELD_OUT) / 2


def test_naming_a_style_is_not_using_it(classify):
    named = ["I will now use abduction.", *(f"Let me apply {style} reasoning here." for style in STYLES)]
    assert set(classify(named)) == {()}
    unnamed = "The lawn is wet but the street is dry, so the sprinkler must have been on overnight."
    assert [labels[0] for labels in classify([unnamed, f"By deduction: {unnamed}"])] == ["abductive"] * 2


def test_f1_counts_each_label_of_a_step_and_unreadable_verdicts_as_misses():
    scores = f1_scores([("causal", "deductive"), ("causal",), (), ()], [("causal",), (), (), None])
    assert scores == pytest.approx({"macro": 7 / 18, "deductive": 0, "causal": 2 / 3, "none": 1 / 2})


def test_the_command_prints_a_line_for_each_text(command, tmp_path):
    texts = [
        "Every prime above 2 is odd and 17 is such a prime, so 17 is odd.\nAnswer: A",
        "",
        "\ud83d [PAD]",
    ]
    file = write_rows(tmp_path / "texts.jsonl", [{"text": text} for text in texts])
    rows = [json.loads(line)["styles"] for line in command("styles", file)[1].splitlines()]
    assert [next(iter(row.items())) for row in rows] == [("deductive", 1), ("none", 1), ("none", 1)]


@pytest.mark.parametrize(
    ("row", "arguments", "message"),
    [
        ({"completion": "x"}, ["styles", "FILE"], "row 1: `text` is missing"),
        ({"text": "x"}, ["styles", "FILE", "--classifier", "FILE"], "not a classifier"),
        ({"text": "x"}, ["styles", "FILE", "--base-url", "x"], "need --judge"),
        (
            {"text": "x", "styles": ["deduction"]},
            ["train-styles", "new.safetensors", "FILE"],
            "row 1: 'deduction' is not",
        ),
        (
            {"text": "x", "styles": {"causal": 1}},
            ["train-styles", "new.safetensors", "FILE"],
            "must be a list",
        ),
        ({"text": "x", "styles": None}, ["train-styles", "new.safetensors", "FILE"], "no labelled steps"),
        ({"text": "x", "styles": []}, ["train-styles", "FILE"], "name a new .safetensors file"),
    ],
)
def test_mistakes_are_named(command, tmp_path, row, arguments, message):
    file = write_rows(tmp_path / "rows.jsonl", [row])
    assert message in command(*(file if each == "FILE" else each for each in arguments))[0]
