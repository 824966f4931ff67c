"""The real encoder with the shipped weights."""

import json
import re
from pathlib import Path
from statistics import fmean

import pytest
from runs import write_rows
from style_checks import scores
from style_data import labelled_rows, real_traces
from style_keywords import f1_scores, label_by_keywords

from manymodes.data.generators.puzzles import generate_problems
from manymodes.records import STYLES
from manymodes.styles import training
from manymodes.styles.labelled import SHIPPED_EXAMPLES, read_labelled
from manymodes.styles.language import are_english
from manymodes.styles.learned import LearnedClassifier
from manymodes.styles.steps import Trace, label_texts

HELD_OUT = [each.trace.sentences[0] for each in read_labelled([Path(__file__).with_name("held_out.jsonl")])]
SPRINKLER = "The lawn is wet but the street is dry, so the sprinkler must have been on overnight."
CHINESE = "所以答案是B，因为水会蒸发。"


@pytest.fixture(scope="module")
def classify():
    return LearnedClassifier()


def main_styles(classify, *sentences, question=""):
    [verdicts] = classify([Trace(question, sentences)])
    return [styles[0] if styles else "none" for styles in verdicts]


def test_it_reads_real_traces_by_writers_that_it_never_saw(classify, benchmark_data):
    test = list(real_traces(benchmark_data, "test"))[::3]
    assert scores(test, classify)["macro_of_common"] > 0.65


def test_no_test_question_or_writer_is_in_training(benchmark_data):
    test, train = ([row for row, _ in labelled_rows(benchmark_data, split)] for split in ("test", "train"))
    for column in ("model", "question"):
        assert not {row.get(column) for row in test} & {row[column] for row in train}


@pytest.mark.parametrize("family", ["deductive", "inductive", "abductive", "analogical"])
def test_the_demos_solutions_perform_their_types(classify, family):
    problems = [each for each in generate_problems(90, seed=5) if each.fields["family"] == family]
    labelled = label_texts(
        [each.solution for each in problems], classify, [each.question for each in problems]
    )
    assert fmean(any(family in step.styles for step in steps) for steps in labelled) > 0.8


def test_every_sentence_of_a_long_trace_is_judged_once_with_its_question(classify):
    sentences = tuple(f"Sample {number} weighs more than the last one." for number in range(90))
    windows = list(classify.model.windows(Trace("Which is heaviest?", sentences)))
    decode = classify.model.tokenizer.decode
    judged = [decode(window.token_ids[start:end]) for window in windows for start, end in window.spans]
    assert len(windows) > 1
    assert judged == list(sentences)
    assert all(decode(window.token_ids).startswith("Which is heaviest?") for window in windows)


def test_a_file_of_format_1_gives_the_probabilities_that_it_gave():
    old = LearnedClassifier(Path(__file__).parent.parent / "stored/classifier-1.safetensors")
    trace = Trace("It never read questions.", ("Ice floats, so it is less dense.", "Zinc rusts."))
    assert list(map(max, old.probabilities([trace]))) == pytest.approx([0.4471, 0.3154], abs=1e-3)
    assert old([trace]) == [[("decompositional",), ("causal",)]]


@pytest.mark.parametrize("text", ["Alle Hunde sind Säugetiere, also ist Fido ein Säugetier.", CHINESE])
def test_other_languages_get_a_reason_and_no_shares(command, tmp_path, text):
    row = json.loads(command("styles", write_rows(tmp_path / "texts.jsonl", [{"text": text}]))[1])
    assert row["styles"] == {}
    assert "only English" in row["reason"]


@pytest.mark.parametrize(
    "text", ["3 + 4 = 7", "Al₂(SO₄)₃(aq) + 3BaCl₂(aq)", "Answer: B", "Pneumocystis jirovecii"]
)
def test_formulas_and_names_are_not_another_language(text):
    assert are_english([text]) == [True]


def test_only_the_english_stretches_of_a_text_get_verdicts(classify):
    english, chinese = (SPRINKLER,) * 14, (CHINESE,) * 10
    [verdicts] = classify([Trace("", (*english, *chinese, "3 + 4 = 7", *chinese, SPRINKLER))])
    assert [each is not None for each in verdicts] == [True] * 14 + [False] * 21 + [True]


def test_a_text_that_changes_language_says_so(command, tmp_path):
    texts = write_rows(tmp_path / "texts.jsonl", [{"text": f"{SPRINKLER}\n" * 14 + CHINESE}])
    row = json.loads(command("styles", texts)[1])
    assert row["styles"]
    assert "only English" in row["reason"]


def test_adapting_learns_a_users_labels_and_keeps_the_rest(command, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "FEWEST_REPLAYED", 20)
    monkeypatch.setattr(training, "BATCH_TOKENS", 96)
    rows = [{"text": f"Ticket {number} is blue.", "styles": ["causal"]} for number in range(40)]
    own = tmp_path / "own.safetensors"
    assert command("train-styles", own, write_rows(tmp_path / "steps.jsonl", rows), "--epochs", 2)[0] == 0
    adapted = LearnedClassifier(own)
    assert main_styles(adapted, "Ticket 77 is blue.") == ["causal"]
    assert main_styles(adapted, SPRINKLER) == ["abductive"]


def test_the_written_test_set_shares_no_long_phrase_with_training_and_half_has_no_cue():
    def phrases(text):
        words = re.findall(r"[a-z]+", text.lower())
        return {tuple(words[start : start + 8]) for start in range(len(words) - 7)}

    seen = set().union(*(phrases(" ".join(each.trace.sentences)) for each in read_labelled(SHIPPED_EXAMPLES)))
    assert [text for text in HELD_OUT if phrases(text) & seen] == []
    assert label_by_keywords(HELD_OUT).count(()) >= len(HELD_OUT) / 2


def test_naming_a_style_is_not_using_it(classify):
    named = ["I will now use abduction.", *(f"Let me apply {style} reasoning here." for style in STYLES)]
    assert {style for each in named for style in main_styles(classify, each)} == {"none"}
    assert (
        main_styles(classify, SPRINKLER)
        == main_styles(classify, f"By deduction: {SPRINKLER}")
        == ["abductive"]
    )


def test_f1_counts_each_label_of_a_step_and_unreadable_verdicts_as_misses():
    f1 = f1_scores([("causal", "deductive"), ("causal",), (), ()], [("causal",), (), (), None])
    assert f1 == pytest.approx({"macro": 7 / 18, "deductive": 0, "causal": 2 / 3, "none": 1 / 2})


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
        ({"text": "x", "question": 3}, ["styles", "FILE"], "row 1: `question` is not text"),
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
