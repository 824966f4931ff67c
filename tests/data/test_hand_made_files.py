"""What people type into sheets is read as they meant it, or asked about."""

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from manymodes.data import load_problems
from manymodes.errors import InputError

PLANETS = ("Mars", "Jupiter", "Venus")


@pytest.fixture
def one(write):
    def read(question="Which?", **cells):
        [problem] = load_problems(write([{"question": question} | cells]))
        return problem

    return read


@pytest.mark.parametrize("mark", ["({})", "{})", "{}.", "{}. ", "{}: ", "{}、"])
@pytest.mark.parametrize("letters", ["ABC", "abc"])
def test_options_lose_their_own_letters(one, mark, letters):
    options = [mark.format(letter) + text for letter, text in zip(letters, ("36", "42", "4.8"), strict=True)]
    assert one(options=options, answer="B").choices == ("36", "42", "4.8")


@pytest.mark.parametrize(
    "options",
    [
        ["A. fumigatus", "B. subtilis", "C. elegans"],
        ["A.D. 50", "B.C. 50"],
        ["(a) and (b)", "(b) and (c)"],
        ["(A) only", "(B) only"],
        ["A:B", "B:A"],
    ],
)
def test_letters_that_are_part_of_an_option_stay(one, options):
    assert one(options=options, answer="(B)").choices == tuple(options)


def test_initials_stay_where_other_rows_have_no_letters(write):
    listed = [("A. Lincoln", "B. Franklin"), PLANETS, ("red", "blue")]
    path = write([{"question": "Which?", "options": options, "answer": "A"} for options in listed])
    assert [problem.choices for problem in load_problems(path)] == listed


@pytest.mark.parametrize(
    "cell",
    [
        "Mars|Jupiter|Venus",
        "Mars; Jupiter; Venus",
        "Mars\nJupiter\nVenus",
        "a ) Mars , b ) Jupiter , c ) Venus",
    ],
)
def test_options_may_share_a_cell(one, cell):
    assert one(options=cell, answer="B").choices == PLANETS


@pytest.mark.parametrize(
    "question",
    [
        "Largest?\nA. Mars\nB. Jupiter\nC. Venus",
        "Largest?\n(a) Mars\n(b) Jupiter\n(c) Venus",
        "Largest?\nA. Mars\nB. Jupiter\nC. Venus\nAnswer:",
        "Largest? A) Mars, B) Jupiter, C) Venus",
        "Largest?\n(A) Mars (B) Jupiter\n(C) Venus",
    ],
)
@pytest.mark.parametrize("answer", ["B", "(b)", "B. Jupiter"])
def test_a_letter_points_to_options_in_the_question(one, question, answer):
    problem = one(question, answer=answer)
    assert (problem.question.split()[0], problem.choices, problem.answer) == ("Largest?", PLANETS, "B")


@pytest.mark.parametrize(
    "answer", ["A,C", "C, A", "a;c", "A and C", "AC", ["A", "C"], ["Venus", "Mars"], [0, 2]]
)
def test_several_options_may_be_right(one, answer):
    assert one(options=PLANETS, answer=answer).answer == "A,C"


@pytest.mark.parametrize("answer", ["B (Jupiter)", "Option 2", "option_2"])
def test_an_answer_may_name_its_options_column(write, answer):
    path = write(f"question,Option 1,Option 2,answer\nLargest?,Mars,Jupiter,{answer}\n", "a.csv")
    assert load_problems(path)[0].answer == "B"


def test_json_numbers_are_options_as_written(write):
    [problem] = load_problems(write('{"question":"Which?","options":[2.5,2.50,1e3],"answer":2.50,"x":1.10}'))
    assert (problem.choices, problem.answer, problem.fields) == (("2.5", "2.50", "1e3"), "B", {"x": 1.1})


@pytest.mark.parametrize(
    "answer", [["Twain", "Clemens"], "['Twain', 'Clemens']", "['Twain','Clemens']", '["Twain","Clemens"]']
)
def test_a_list_of_answers_gives_aliases_once_that_is_declared(write, answer):
    path = write([{"question": "Who?", "answer": answer}])
    with pytest.raises(InputError, match=r"If all are required.*data\.kind=text"):
        load_problems(path)
    [problem] = load_problems(path, kind="text")
    assert (problem.answer, problem.aliases) == ("Twain", ("Clemens",))


@pytest.mark.parametrize(
    ("answer", "gold", "kind"),
    [
        ("7 (ducks)", "7", "number"),
        ("2.50 (square feet)", "2.5", "number"),
        ("7 (million)", "7000000", "number"),
        ("6.02e23", "602000000000000000000000", "number"),
        ("[1, 2]", "[1, 2]", "math"),
        ("5 m", "5 m", "text"),
        (r"10^\circ", "10", "number"),
        ("10^{-9}", "10^{-9}", "math"),
        (r"64\%", r"64\%", "math"),
    ],
)
def test_an_answers_look_gives_its_kind(one, answer, gold, kind):
    problem = one(answer=answer)
    assert (problem.answer, problem.kind) == (gold, kind)


golds = st.sampled_from(
    [
        "120/80",
        "1914-1918",
        "5 m",
        "12 cm^2",
        r"\frac{1}{2}",
        "3,5",
        "1,250",
        "7 (ducks)",
        "x + 1",
        "T",
        "F",
        "Rome",
    ]
) | st.text("0123456789 ,./-^mxAB", min_size=1, max_size=6)


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(golds, min_size=2, max_size=4))
def test_a_rows_kind_does_not_depend_on_other_rows(write, answers):
    def read(some):
        try:
            return [
                (p.kind, p.answer)
                for p in load_problems(write([{"question": "?", "answer": a} for a in some]))
            ]
        except InputError:
            return None

    assume(together := read(answers))
    for answer, among_others in zip(answers, together, strict=True):
        assert read([answer]) in ([among_others], None)


def test_a_last_row_is_checked_against_percentages_too(write):
    assert (
        len(load_problems(write("question,answer\nShare?,12.5%\nRest?,30%\nSum of all,42.5%\n", "a.csv")))
        == 2
    )


@pytest.mark.parametrize("footer", ["Total,9", "AVERAGE:,5", "Gesamt,10", "Number of questions,2"])
def test_a_total_is_left_out_and_named(write, caplog, footer):
    assert len(load_problems(write(f"question,answer\n2 + 2?,4\n3 + 3?,6\n{footer}\n", "a.csv"))) == 2
    assert "row 4: left out" in caplog.text


def test_a_short_question_is_no_total(write):
    assert len(load_problems(write("question,answer\none,1\ntwo,2\nthree,3\n", "a.csv"))) == 3


@pytest.mark.parametrize(
    ("question", "answer", "cause"),
    [
        ("Who?", "['Twain' 'Clemens']", "several answers"),
        ("Who?", "[Mark Twain, Samuel Clemens]", "several answers"),
        ("Who?", "Twain|Clemens", "several answers"),
        ("How many?", "17*3=51", "worked solution"),
        ("How many?", "Multiply 17 by 3 to get 51 apples", "worked solution"),
        ("Which two?", "A,C", "has no options"),
        ("Vitamin C. is in? A. lemons B. rice", "A", "has no options"),
    ],
)
def test_an_answer_that_no_reply_would_match_is_asked_about(write, question, answer, cause):
    with pytest.raises(InputError, match=f"row 2: .*{cause}"):
        load_problems(write([{"question": "One?", "answer": 1}, {"question": question, "answer": answer}]))


def test_a_rare_zero_does_not_set_the_base(write):
    path = write([{"question": f"Case {n}?", "options": PLANETS, "answer": n} for n in (2, 1, 2, 1, 0)])
    with pytest.raises(InputError, match=r"row 5: .*data\.answer_base"):
        load_problems(path)
    with pytest.raises(InputError, match="row 5"):
        load_problems(path, answer_base=1)
    assert "".join(problem.answer for problem in load_problems(path, answer_base=0)) == "CBCBA"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("question,answer,A,B,C\nCapital?,A,Paris, Texas,Rome", "row 2: 'Paris, Texas' may be one cell"),
        ("question,answer,notes\nIf x is 2, what is 2x?,4", "row 2: .* may be one cell"),
        ("question,answer,notes\nOne?,1,\nMany?,12,500", "row 3: '12,500' may be one cell"),
        ("question,answer,notes\nMany?,12,500,", "row 2: '12,500' may be one cell"),
        ("question,answer,notes\nMany?,12,500", "row 2: '12,500' may be one cell"),
        ("question,answer,A,B,C\nMany?,A,1,000,20", "row 2: '1,000' may be one cell"),
        ("question;answer\nViel?;12,500", r"row 2: .*decimals or thousands.*data\.kind"),
        ("question;answer\nViel?;12.500", r"row 2: .*decimals or thousands.*data\.kind"),
        ("question;answer\nViel?;1.250,50", "row 2: .*decimal or a list"),
        ("question,answer\nDebt?,(7)", "row 2: .*negative number"),
        ("question,answer\nDebt?,7-", "row 2: .*negative number"),
        ('question,answer\nRoots?,"[""2"", ""3""]"', "row 2: .*is listed with"),
    ],
)
def test_a_doubtful_comma_or_sign_is_asked_about(write, text, cause):
    with pytest.raises(InputError, match=cause):
        load_problems(write(text, "a.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "question,answer,A,B,C\nSky?,A,red,blue,grey\nMany?,B,50,100,150",
        "question,answer,page\nOne?,1,99\nMany?,12,500",
        'question,answer,notes\nOne?,1,\nMany?,12,"500"',
        "question,answer,notes\nOne?,1, easy \nMany?,12, hard ",
        "question,answer,notes\nOne?, 1, easy\nMany?, 12, hard",
    ],
)
def test_a_plain_comma_is_not(write, text):
    assert len(load_problems(write(text, "a.csv"))) == 2


def test_quotation_marks_in_plain_tsv_are_text(write):
    path = write('question\tanswer\n"Veni" is whose?\tCaesar\n"Two\nlines?"\tyes\n', "a.tsv")
    assert [problem.question for problem in load_problems(path)] == ['"Veni" is whose?', "Two\nlines?"]
