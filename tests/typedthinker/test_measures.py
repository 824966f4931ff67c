"""Each expected value is worked out on paper."""

import json
from math import sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manymodes.records import TYPES, Completion, Trajectory
from manymodes.strategies.worked import written_examples
from manymodes.typedthinker.diversity import mean_diversity
from manymodes.typedthinker.experience import describe_experience, effectiveness
from manymodes.typedthinker.meta_thinker import ranking_quality, rating, read_scores
from manymodes.typedthinker.type_prediction import read_type, types_by_classifier


def scores(*values):
    return dict(zip(TYPES, values, strict=True))


def said(text):
    return Completion(text, True, 1)


def sample(problem, strategy, correct, found=None, text="x", finished=True):
    return Trajectory(problem, text, finished, 1, "A" if finished else None, correct, None, strategy, found)


def test_effectiveness_filters_and_problems_that_one_type_solves():
    collected = [
        *(sample("p", "deductive", True, "deductive"), sample("p", "deductive", True, "inductive")),
        *(sample("p", "untyped", True), sample("p", "untyped", False)),
        *(sample("q", "deductive", True, "unreadable"), sample("q", "deductive", False, finished=False)),
        *(sample("q", "untyped", False), sample("q", "untyped", False)),
    ]
    assert effectiveness(collected) == {"p": scores(1, 0, 0, 0, 0.5), "q": scores(0.5, 0, 0, 0, 0)}
    deductive, untyped = describe_experience(collected, collected)["strategies"].values()
    assert [deductive[fate] for fate in ("samples", "cut off", "other type", "unreadable", "kept")] == [
        4,
        1,
        1,
        1,
        1,
    ]
    assert [(each["accuracy"], each["solved"], each["solved_alone"]) for each in (deductive, untyped)] == [
        (0.75, 1, 0.5),
        (0.25, 0.5, 0),
    ]


def test_diversity():
    assert mean_diversity([["kitten", "sitting"], ["ab", "ab", "ac"]])["levenshtein"] == pytest.approx(
        (3 / 7 + 1 / 3) / 2
    )
    found = mean_diversity([["a b c d e", "A b c d f"]])
    assert (found["unigram_overlap"], found["four_gram_overlap"]) == pytest.approx((4 / 6, 1 / 3))
    assert mean_diversity([["", ""]]) == {"levenshtein": 0, "unigram_overlap": 1, "four_gram_overlap": 1}


def test_ranking_quality():
    true = [
        scores(0.5, 0.4, 0.3, 0.2, 0.1),
        scores(1, 1, 0, 0, 0),
        scores(0, 0, 0, 0, 1),
        scores(1, 1, 1, 1, 1),
    ]
    guesses = [scores(0.4, 0.5, 0.3, 0.2, 0.1), scores(0, 0.9, 0, 0, 0), None, scores(1, 0, 0, 0, 0)]
    quality = ranking_quality(true, guesses)
    # 9 of 10 pairs agree and 1 does not; then 3 agree, with 6 and 4 pairs untied on the two sides.
    assert quality["kendall_tau"] == pytest.approx((0.8 + 3 / sqrt(6 * 4) + 0) / 3)
    figures = [
        quality[name] for name in ("n", "unreadable", "best_type_accuracy", "by_chance", "by_one_type")
    ]
    assert figures == pytest.approx([3, 1, 1 / 3, 4 / 15, 2 / 3])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        '{"deductive": 1.5}',
        '{"deductive": NaN}',
        '{"deductive": true}',
        '{"deductive": "0.5"}',
        '{"causal": 1}',
        '{"deductive": 0.5',
        '{"deductive": __import__("os").getpid()}',
        pytest.param('{"a": ' * 100_000, id="deep"),
        pytest.param('{"deductive": ' + "1" * 100_000 + "}", id="huge"),
    ],
)
def test_bad_scores_are_failures(text):
    assert read_scores(said(text)) is None


@given(
    st.lists(st.integers(0, 100), min_size=5, max_size=5),
    st.text().filter(lambda text: "{" not in text),
    st.text(),
)
def test_scores_are_read_back_among_other_text(values, before, after):
    wanted = scores(*(value / 100 for value in values))
    assert read_scores(said(before + rating(wanted) + after)) == wanted


@given(
    st.dictionaries(st.sampled_from(TYPES) | st.text(), st.floats() | st.none()).map(json.dumps) | st.text()
)
def test_any_reply_gives_scores_in_range_or_a_failure(text):
    found = read_scores(said(text))
    assert found is None or (tuple(found) == TYPES and all(0 <= value <= 1 for value in found.values()))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Abduction.", "abductive"),
        ("**analogy**", "analogical"),
        ("None", "untyped"),
        ("Inductive or deductive", None),
        ("B", None),
    ],
)
def test_a_reply_must_name_one_type(text, named):
    assert read_type(said(text)) == named


def test_thoughts_that_were_cut_off_name_no_type():
    assert read_type(Completion("Okay, so this could be inductive, but", False, 9)) is None
    assert read_type(Completion("Deductive reasoning is used, since inductive", False, 9)) == "deductive"
    assert read_type(said("Inductive?</think>\nAbductive\nNot deductive.")) == "abductive"


def test_the_classifier_finds_another_type_among_deductions():
    labels = {"one": ("deductive",), "two": ("deductive",), "why": ("causal", "abductive")}
    found = types_by_classifier(
        ["one\ntwo\nwhy", "one"], lambda traces: [[labels[s] for s in each.sentences] for each in traces]
    )
    assert found == ["abductive", "deductive"]


def test_there_are_three_written_examples_of_each_type_for_logic_and_maths():
    assert [[set(row) for row in rows] for rows in written_examples().values()] == [
        [{"question", "answer", *TYPES}] * 3
    ] * 2
