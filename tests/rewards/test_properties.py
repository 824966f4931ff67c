import time
from itertools import islice
from string import ascii_uppercase

import fuzz
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from manymodes.rewards import check_gold, grade
from manymodes.rewards.prose import fold_characters
from manymodes.rewards.replies import reply_of

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)

OPTIONS = ["no", "no change", "4", "Both A and B"]
GOLDS = {"choice": "ABCD", "number": ["3", "4", "-3", "3/4"], "text": ["yes", "no", "3"]}
FRAGMENTS = [
    *["Answer: ", "the answer is ", "\\boxed{", "}", "<answer>", "</answer>", "</think>", '"answer": "', '"'],
    *["A", "B", "(C)", "3", "4", "0", "yes", "no", " or ", "not ", "wait ", "\\frac", "e", "İ", "٣"],
    *"\n ,.$/-=*{(",
]
FORMS = ["Answer: {}", "The answer is {}.", "\\boxed{{{}}}", "<answer>{}</answer>", '{{"answer": "{}"}}']

noise = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=20).map("".join)
forms = st.sampled_from(FORMS)
letters = st.sampled_from(ascii_uppercase)
joints = st.sampled_from([" or ", ", ", " and ", "; ", " or maybe "])


@seeded
@given(noise, st.sampled_from(list(GOLDS)))
def test_no_text_is_right_for_two_different_golds(text, kind):
    assert sum(grade(text, gold, kind, OPTIONS).correct for gold in GOLDS[kind]) <= 1


@seeded
@given(noise, forms, letters)
def test_nothing_in_a_think_block_changes_the_answer(thought, form, letter):
    assert grade(f"<think>{thought}</think>\n{form.format(letter)}", letter, "choice").correct


@seeded
@given(forms, st.lists(letters, min_size=2, max_size=6, unique=True), joints)
def test_several_letters_in_one_statement_earn_nothing(form, offered, joint):
    assert grade(form.format(joint.join(offered)), offered[0], "choice").answer is None


@seeded
@given(forms, st.lists(st.integers(-999, 999), min_size=2, max_size=6, unique=True), joints | st.just("\n"))
def test_several_statements_in_one_breath_earn_nothing(form, offered, joint):
    text = joint.join(form.format(number) for number in offered)
    assert grade(text, str(offered[-1]), "number").answer is None


@seeded
@given(forms, st.decimals(-(10**12), 10**12, places=3))
def test_a_number_matches_itself_and_not_its_neighbour(form, number):
    text = form.format(f"{number:,f}")
    assert grade(text, str(number), "number").correct
    assert not grade(text, str(number + 1), "number").correct


@pytest.mark.parametrize("kind", ["choice", "number", "math", "text"])
@pytest.mark.parametrize(
    "unit",
    ["{", "\\boxed{", "answer ", "Answer: ", "answer to ", "<answer>", "9", "1,", " ", "*", "A or ", "\\("],
)
def test_a_megabyte_of_repetition_is_graded_quickly(unit, kind):
    text = unit * (2**20 // len(unit)) + "Answer: " + unit * 2000 + "?"
    started = time.process_time()
    result = grade(text, "B" if kind == "choice" else "7", kind, OPTIONS)
    assert time.process_time() - started < 1
    assert not result.correct


def test_a_short_fuzzing_run_finds_no_fault():
    assert fuzz.run(islice(fuzz.fuzzed_texts(0), 150), compare_every=150)["examples"] == {}


def test_the_fuzzer_notices_lost_words(monkeypatch):
    monkeypatch.setattr(fuzz, "split_sentences", lambda text: [])
    assert fuzz.run(iter(["Words."]))["faults"]


mantissas = st.decimals("1.01", "9.99", places=2)
exponents = st.integers(-40, 40)
numeric_kinds = st.sampled_from(["number", "math"])
POWERS = ["{}e{}", "{} x 10^{}", "{} × 10^({})", "{} \\times 10^{{{}}}", "{}*10**{}"]
SCALES = {" thousand": 3, " Million": 6, " billion": 9, " lakh": 5, "万": 4, "億": 8, " Millionen": 6}


def passes(form, written, gold, kind):
    return grade(form.format(written), str(gold), kind).correct


@seeded
@given(forms, mantissas, st.sampled_from(["-", "−", "–", "－", "negative ", "minus "]), numeric_kinds)
def test_a_sign_changes_the_verdict(form, number, sign, kind):
    assert passes(form, f"{sign}{number}", -number, kind)
    assert not passes(form, f"{sign}{number}", number, kind)
    assert not passes(form, number, -number, kind)


@seeded
@given(forms, mantissas, st.sampled_from(list(SCALES)), numeric_kinds)
def test_a_scale_changes_the_verdict(form, number, scale, kind):
    assert passes(form, f"{number}{scale}", number.scaleb(SCALES[scale]), kind)
    assert not passes(form, f"{number}{scale}", number, kind)
    assert not passes(form, number, f"{number}{scale}", kind)


@seeded
@given(
    forms, mantissas, exponents, exponents, st.sampled_from(POWERS), st.sampled_from(POWERS), numeric_kinds
)
def test_an_exponent_changes_the_verdict(form, number, given_exponent, exponent, notation, other, kind):
    gold = other.format(number, exponent)
    assert passes(form, notation.format(number, exponent), gold, kind)
    assert passes(form, notation.format(number, given_exponent), gold, kind) == (given_exponent == exponent)
    assert not passes(form, "0.0", gold, kind)


@seeded
@given(noise | st.text(max_size=20), st.sampled_from(list(GOLDS)))
def test_any_gold_that_is_accepted_passes_against_itself(gold, kind):
    try:
        normal = check_gold(gold, kind)
    except ValueError:
        return
    assume(reply_of(f"Answer: {gold}") == fold_characters(f"Answer: {gold}").strip())  # No thinking marker
    assert grade(f"Answer: {gold.strip()}", gold, kind).correct
    assert grade(f"Answer: {normal}", normal, kind).correct
