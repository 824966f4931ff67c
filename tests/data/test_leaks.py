"""What would leak from one split into another, and what only looks as if it did."""

from random import Random
from string import ascii_lowercase

import pytest

from manymodes.config.schema import DataConfig
from manymodes.data import load_splits
from manymodes.errors import InputError


def words(seed, count):
    rng = Random(seed)
    return " ".join("".join(rng.choices(ascii_lowercase, k=6)) for _ in range(count))


def asked(form, start=1):
    return [{"question": form.format(n=n + start, text=f"{words(n, 8)} 7?"), "answer": n} for n in range(10)]


@pytest.mark.parametrize(
    "form",
    [
        *("#{n} {text}", "[{n}] {text}", "2.{n} {text}", "{n} - {text}", "{n} {text}", "{n}.{text}"),
        *("{n}、{text}", "Aufgabe {n}: {text}", "{text} (2 marks)", "{text} [Paper {n}]"),
    ],
)
def test_numbering_and_marks_do_not_hide_a_copy(write, form):
    test = write(asked(form), "test.jsonl")
    for rows in (asked("{text}"), asked(form, start=30)):
        with pytest.raises(InputError, match="10 test problem"):
            load_splits(DataConfig(train=write(rows), test=test))


@pytest.mark.parametrize("form", ["{passage} {ask}", "{ask}\n{passage}", "{rules}\n{n}. {passage} {ask}"])
def test_a_passage_within_the_questions_stays_in_one_split(write, form):
    rules, passages = f"{words('rules', 40)}.", [f"{words(n, 20)}. {words(-n - 99, 20)}." for n in range(15)]
    passages = [f"Read this. {passage}" for passage in passages]
    rows = [
        {"question": form.format(n=n, rules=rules, passage=passages[n % 15], ask=f"{words(n + 200, 5)}?")}
        | {"answer": n}
        for n in range(60)
    ]
    splits = load_splits(DataConfig(train=write(rows)))
    assert [len({int(p.answer) % 15 for p in part}) for part in splits] == [11, 1, 3]


@pytest.mark.parametrize(
    "form", ["By the classification that is taught in schools, is the {word} a mammal?", "{n} is even?"]
)
def test_questions_from_one_template_are_different_questions(write, form):
    rows = [
        {"question": form.format(n=n, word=words(n, 1)), "answer": "no" if n % 2 else "yes"}
        for n in range(25)
    ]
    assert list(map(len, load_splits(DataConfig(train=write(rows))))) == [18, 2, 5]


@pytest.mark.parametrize(
    "pair",
    [("CO is what?", "Co is what?"), ('Give "2" * 3.', "Give 2 * 3."), ("Give 6' in cm.", 'Give 6" in cm.')],
)
def test_case_and_quotes_may_explain_another_answer(write, pair):
    rows = [{"question": question, "answer": n} for n, question in enumerate(pair)]
    assert len(load_splits(DataConfig(train=write(rows), test=write(asked("{text}"), "b.jsonl"))).train) == 2
    assert load_splits(DataConfig(train=write(rows[:1]), test=write(rows[1:], "b.jsonl"))).train


@pytest.mark.parametrize(
    ("column", "train", "test"),
    [
        ("Set", "Train", "Test"),
        ("meta_fold", "training set", "test set"),
        ("use", "", "test"),
        ("is_test", False, True),
    ],
)
def test_a_split_column_is_known_by_its_values(write, column, train, test):
    rows = [row | {column: test if row["answer"] < 4 else train} for row in asked("{text}")]
    assert {p.answer for p in load_splits(DataConfig(train=write(rows))).test} == set("0123")
    assert len(load_splits(DataConfig(train=write(rows), columns={"unused": column})).test) == 2
