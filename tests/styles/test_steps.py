import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manymodes.records import LABELS, STYLES
from manymodes.styles.steps import LONGEST_STEP, label_texts, reasoning_steps, shares, split_steps

FRAGMENTS = [
    "word ",
    "x = 1",
    ". ",
    ":",
    "\n",
    "\r\n",
    " ",
    "\\[",
    "。",
    "é",
    "a" * 200,
    " " * 300,
    "<think>",
]


def pieces(text):
    return [text[start:end] for start, end in split_steps(text)]


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("All A are B. C is an A. So C is a B.", ["All A are B. C is an A. So C is a B."]),
        ("1. One thing\r\n\r\n---\r\n  2. Another ", ["1. One thing", "2. Another"]),
        (
            "Subtract two:\n\\[\nx = \\frac{4}{2}\n\\]\nThat is all.",
            ["Subtract two:\n\\[\nx = \\frac{4}{2}\n\\]", "That is all."],
        ),
        ("They have 48 legs.\nA: 48", ["They have 48 legs.", "A: 48"]),
        ("<think>Perhaps so.</think>Yes.", ["Perhaps so.", "Yes."]),
        (" \n", []),
    ],
)
def test_steps_are_lines_with_their_formulas(text, steps):
    assert pieces(text) == steps


def test_a_long_paragraph_is_cut_evenly_between_sentences():
    sentence = "The value 3.5 is larger than the one before it."
    assert pieces(" ".join([sentence] * 12)) == [" ".join([sentence] * 6)] * 2


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=60).map("".join) | st.text())
def test_steps_are_ordered_short_and_lose_no_letter(text):
    spans = split_steps(text)
    assert all(0 < end - start <= LONGEST_STEP for start, end in spans)
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    letters = [
        "".join(filter(str.isalnum, each.replace("<think>", ""))) for each in ("".join(pieces(text)), text)
    ]
    assert letters[0] == letters[1]


@pytest.mark.parametrize("unit", ["a", ". ", " ", ":\n", "1\n", "<think", "\\[ "])
def test_a_megabyte_of_anything_is_split_promptly(unit):
    started = time.process_time()
    split_steps("x" + unit * (2**20 // len(unit)) + "x")
    assert time.process_time() - started < 5


def test_each_distinct_step_is_classified_once_and_counts_once_in_its_answer():
    asked = []

    def classify(steps):
        asked.extend(steps)
        return [
            {"one": ("causal", "deductive"), "two": ("deductive",), "odd": None}.get(s, ()) for s in steps
        ]

    text = "one\ntwo\ntwo\nfiller\nodd"
    first, _ = label_texts([text, "two"], classify)
    assert asked == ["one", "two", "filler", "odd"]
    mix = shares(reasoning_steps(text, first))
    assert list(mix.items())[:3] == [("deductive", 0.75), ("causal", 0.25), ("inductive", 0)]


@given(st.lists(st.lists(st.sampled_from(STYLES), min_size=1, unique=True).map(tuple)))
def test_shares_add_up_to_one(reasoning):
    mix = shares(reasoning)
    assert sorted(mix) == sorted(LABELS)
    assert sum(mix.values()) == pytest.approx(1)
    assert mix["none"] == (not reasoning)
