import pytest

from manymodes.data import load_problems
from manymodes.errors import InputError

COLOURS = ["red", "green", "blue"]
NUMBERS = ["2", "3", "1"]
BLOOD_GROUPS = ["O", "A", "B"]


@pytest.fixture
def letters(write):
    def read(*rows, **settings):
        path = write(
            [
                {"question": f"Case {n}?", "options": options, "answer": answer}
                for n, (options, answer) in enumerate(rows)
            ]
        )
        return "".join(problem.answer for problem in load_problems(path, **settings))

    return read


@pytest.mark.parametrize("answer", ["B", "b", "(B)", "b)", "B.", "Option B", "B. green", "green", " Green. "])
def test_an_answer_is_a_letter_or_the_options_text(letters, answer):
    assert letters((COLOURS, answer)) == "B"


def test_a_letter_beside_another_options_text_is_refused(letters):
    with pytest.raises(InputError, match="none of the options"):
        letters((COLOURS, "B. blue"))


def test_case_counts_when_it_sets_options_apart(letters):
    assert letters((["TT", "Tt", "tt"], "tt")) == "C"
    with pytest.raises(InputError, match="single out one option"):
        letters((["TT", "Tt", "tt"], "tT"))


def test_the_first_or_last_position_shows_the_base(letters):
    assert letters((COLOURS, 1), (COLOURS, 0)) == "BA"
    assert letters((COLOURS, 1), (COLOURS, 3.0)) == "AC"


def test_an_open_base_must_be_declared(letters):
    with pytest.raises(InputError, match=r"row 1: .*data\.answer_base.*--answer-base"):
        letters((COLOURS, 1), (COLOURS, 2))
    assert letters((COLOURS, 1), (COLOURS, 2), answer_base=0) == "BC"
    assert letters((COLOURS, 1), (COLOURS, 2), answer_base=1) == "AB"


def test_evidence_overrules_the_declared_base_and_says_so(letters, caplog):
    assert letters((COLOURS, 1), (COLOURS, 3), answer_base=0) == "AC"
    assert "counts options from 1" in caplog.text


@pytest.mark.parametrize("other", [3, "blue"])
def test_notations_that_contradict_each_other_are_refused(letters, other):
    with pytest.raises(InputError, match=r"row \d .* and row \d "):
        letters((COLOURS, 0), (COLOURS, other))


def test_other_rows_decide_between_text_and_position(letters):
    assert letters((NUMBERS, 1), (COLOURS, "red")) == "CA"
    assert letters((NUMBERS, 1), (COLOURS, 0)) == "BA"
    with pytest.raises(InputError, match="or is the option's text"):
        letters((NUMBERS, 1))


def test_other_rows_decide_between_text_and_letter(letters):
    assert letters((BLOOD_GROUPS, "A"), (COLOURS, "red")) == "BA"
    assert letters((BLOOD_GROUPS, "A"), (COLOURS, "C")) == "AC"
    with pytest.raises(InputError, match="letter in brackets"):
        letters((BLOOD_GROUPS, "A"))
    assert letters((BLOOD_GROUPS, "(A)")) == "A"


def test_options_with_digit_labels_need_no_base(letters):
    labelled = {"1": "red", "2": "green", "3": "blue"}
    assert letters((labelled, 2), (labelled, "C")) == "BC"
