"""Parts of a problem that would be lost or changed without a word."""

import pytest

from manymodes.cli.proposal import propose_columns
from manymodes.data import load_problems
from manymodes.errors import InputError


@pytest.mark.parametrize(
    ("sheet", "advice"),
    [
        ("question,term,answer\nWhat is it worth?,7*8,56", "context=term"),
        ("question,body,answer\nWhat is printed?,len(xs),3", "context=body"),
        ("question,sum,answer\nWhat is it worth?,9-4,5", "context=sum"),
        ("question,answer,unit\nRevenue?,5,million", "context=unit"),
        ("question,n,answer\nHalve:,12,6", "context=n"),
        ("question,verb,answer\nGive the past of the verb.,go,went", "context=verb"),
        ("question,I,II,III,answer\nSky?,red,blue,pink,II", "options=I,II,III"),
        ("question,pick one,pick two,answer\nEven?,7,8,8", "options=pick one,pick two"),
        ("question,warm,cold,answer\nSky?,red,blue,2", "options=warm,cold"),
        ("question,warm,cold,answer\nSky?,red,blue,cold", "options=warm,cold"),
        ("question,figure,answer\nHow many?,a/b.PNG,3", "unused=pictures"),
        ("question,answer\n<image 1> How many?,3", "unused=pictures"),
        ("question,answer\nHalf?,02-Jan", "kind=text"),
        ("question,A,B,answer\nSign?,x,#NAME?,A", "kind=text"),
        ("question,answer\nBig?,####", "kind=text"),
        ("question,answer\nBig?,3.51844E+13", "kind=text"),
        ("question,answer\nRemainder?,025", "data.kind to number, or to text"),
        ("question\tanswer\nShare?\t2,500", "write 2.5 or 2500"),
        ("question;answer\nShare?;1,125", "write 1.1250 or 1125"),
    ],
)
def test_a_loss_is_asked_about(write, sheet, advice):
    with pytest.raises(InputError, match=f"row 2: .*{advice}"):
        load_problems(write(sheet, "a.csv"))


@pytest.mark.parametrize(
    ("sheet", "answer"),
    [
        ("question,answer\nCode?,00501", "00501"),
        ("question,answer\nFever?,39 °C", "39 °C"),
        ("question,answer\nMany?,6.02E+23", "602000000000000000000000"),
        ("question\tanswer\nMany?\t2,500\nFew?\t2.5", "2500"),
        ("question,added,topic,answer\nMany?,2024-05-01T10:00+02:00,Sums (easy),12", "12"),
        ('question,Answer 1,Answer 2,Answer 3,Correct answer(s)\nOdd?,one,two,three,"1,3"', "A,C"),
        ('question,answer\n"Who was older, A. Lincoln or B. Franklin?",B. Franklin', "B. Franklin"),
        ('question\tanswer\n"Cheers\tthanks\nHow long is 12"\t1 ft', "thanks"),
        ('question\tanswer\n"Cheers\tthanks\nBye\tfarewell', "thanks"),
        ('question\tanswer\n"Two\nlines"\tyes', "yes"),
    ],
)
def test_an_answer_is_kept_as_it_was_meant(write, sheet, answer):
    assert load_problems(write(sheet, "a.csv"))[0].answer == answer


def test_an_answer_may_name_a_column_of_one_letter(write):
    path = write("question,I,II,answer\nSky?,red,blue,II\nRose?,red,blue,I", "a.csv")
    assert [p.answer for p in load_problems(path, columns={"options": ["I", "II"]})] == ["B", "A"]


def test_an_initial_stands_for_its_word_whatever_the_other_rows(write):
    assert load_problems(write("question,answer\nWet?,T\nHow many?,3", "a.csv"))[0].aliases == ("true",)


@pytest.mark.parametrize(
    "cells", [{"answer": ["Mark Twain", "Twain"]}, {"answers": {"text": ["Twain", "Clemens"]}}]
)
def test_evident_aliases_need_no_setting(write, cells):
    assert load_problems(write([{"question": "Who?"} | cells]))[0].aliases


@pytest.mark.parametrize(
    ("column", "text", "role"),
    [
        ("Explanation", "Three fours make twelve.", "solution"),
        ("remarks", "Count them, and the answer is 12.", "solution"),
        ("original_question", "What are three fours?", "unused"),
        ("expression", "3*4", "context"),
    ],
)
def test_the_advice_is_what_init_proposes(write, column, text, role):
    path = write([{"question": "How many?", column: text, "answer": 12}])
    with pytest.raises(InputError, match=rf"model\. [^;]*data\.columns\.{role}={column}") as refusal:
        load_problems(path)
    assert role == "context" or "context=" not in str(refusal.value)
    assert propose_columns(path, {})[1][role] == (column,)


def test_init_takes_the_answer_from_a_solution(write):
    [problem], _ = propose_columns(write([{"ask": "3 x 4?", "response": "So the answer is 12."}]), {})
    assert problem.answer == "12"
