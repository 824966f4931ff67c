import textwrap
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manymodes.records import LABELS, STYLES
from manymodes.styles.sentences import LONGEST_SENTENCE, split_sentences
from manymodes.styles.steps import label_texts, reasoning_steps, shares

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
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("All A are B. C is an A. So C is a B.", ["All A are B.", "C is an A.", "So C is a B."]),
        (
            "A. Mars, e.g. Olympus, is 3.5 km up. Dr. Li agrees.",
            ["A. Mars, e.g. Olympus, is 3.5 km up.", "Dr. Li agrees."],
        ),
        ("1. One thing\r\n\r\n---\r\n  2. Another ", ["One thing", "Another"]),
        (
            "Subtract two:\n\\[\nx = \\frac{4}{2}\n\\]\nThat is all.",
            ["Subtract two:\n\\[\nx = \\frac{4}{2}\n\\]", "That is all."],
        ),
        ("They have 48 legs.\nA: 48", ["They have 48 legs.", "A: 48"]),
        ("<think>Perhaps so.</think>Yes.", ["Perhaps so.", "Yes."]),
        (" \n", []),
    ],
)
def test_steps_are_sentences_with_their_formulas(text, steps):
    assert pieces(text) == steps


@given(st.integers(50, 120), st.sampled_from(["- ", "* ", "1. ", ""]))
def test_the_classifier_reads_the_same_trace_in_any_layout(width, bullet):
    sentences = (
        "The pressure in the sealed flask rose as the gas inside it was heated from 20 to 80 degrees.",
        "Charles knew why.",
        "The volume is fixed, so the ratio of pressure to temperature must stay as it was at the start.",
    )
    paragraph = " ".join(sentences)
    layouts = [paragraph, textwrap.fill(paragraph, width), "\n".join(bullet + each for each in sentences)]
    asked = []
    label_texts(layouts, lambda traces: [asked.append(each) or [()] * 3 for each in traces])
    assert asked == [("", sentences)]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=60).map("".join) | st.text())
def test_steps_are_ordered_short_and_lose_no_letter(text):
    spans = split_sentences(text)
    assert all(0 < end - start <= LONGEST_SENTENCE for start, end in spans)
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    letters = [
        "".join(filter(str.isalpha, each.replace("<think>", ""))) for each in ("".join(pieces(text)), text)
    ]
    assert letters[0] == letters[1]


@pytest.mark.parametrize("unit", ["a", ". ", " ", ":\n", "1\n", "<think", "\\[ "])
def test_a_megabyte_of_anything_is_split_promptly(unit):
    started = time.process_time()
    split_sentences("x" + unit * (2**20 // len(unit)) + "x")
    assert time.process_time() - started < 5


def test_a_step_that_is_said_again_counts_once():
    known = {"one": ("causal", "deductive"), "two": ("deductive",), "odd": None}
    text = "one\ntwo\ntwo\nfiller\nodd"
    [first] = label_texts([text], lambda traces: [[known.get(each, ()) for each in traces[0].sentences]])
    mix = shares(reasoning_steps(text, first))
    assert list(mix.items())[:3] == [("deductive", 0.75), ("causal", 0.25), ("inductive", 0)]


@given(st.lists(st.lists(st.sampled_from(STYLES), min_size=1, unique=True).map(tuple)))
def test_shares_add_up_to_one(reasoning):
    mix = shares(reasoning)
    assert sorted(mix) == sorted(LABELS)
    assert sum(mix.values()) == pytest.approx(1)
    assert mix["none"] == (not reasoning)
