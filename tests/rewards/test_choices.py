import pytest

from manymodes.rewards import grade

GASES = ["oxygen", "carbon dioxide", "nitrogen", "helium"]
TEN = [f"site {number}" for number in range(10)]
SETS = ["A", "C", "A,B", "A,C", "A,C,D"]


@pytest.mark.parametrize("choices", [GASES, None])
@pytest.mark.parametrize(
    "completion",
    [
        "Leaves take it in.\nAnswer: B",
        "answer: b",
        "Answer:B",
        "**Answer:** B",
        "**Answer**: **B**",
        "Answer:\n\nB",
        "Answer: <B>",
        "Answer: [B]",
        "Answer: Option B",
        "Answer: B) carbon dioxide",
        "Answer: B. carbon dioxide\r\n",
        "Answer: B because oxygen (A) is given off.",
        "Answer: B, not A",
        "ANSWER: (b)",
        "## Final Answer\nB",
        "So the answer is (B).",
        "The answer is B. A plant needs it.",
        "The answer is B. Option A is wrong.",
        "The answer is B. It cannot be A or C.",
        "The answer is B. The answer is not A.",
        "The answer is B. This answer is a common one.",
        "Answer: B\n\nA. oxygen is wrong, as leaves give it off.",
        "The correct option is B.",
        "The answer to this question is B",
        r"The final answer is $\boxed{B}$.",
        r"\boxed{\textbf{(B)}}",
        r"\boxed{\boxed{\text{B}}}",
        "<answer>B</answer>",
        "<answer>\nB\n</answer>",
        "Answer: <answer>B</answer>",
        "<think>The answer is A.</think>\nB",
        '{"reasoning": "The answer is not obvious.", "answer": "B"}',
        "{'answer_choice': 'B'}",
        "B",
        "(B)",
        "B. carbon dioxide",
        "B\n\nLeaves take it in through their pores.",
        "Therefore, option B fits best.",
        "So B is correct.",
        "I choose B.",
        "The answer is A. Wait, leaves give that off. The answer is B.",
        "Answer: A\nNo, sorry.\nAnswer: B",
        "First answer: A\nFinal answer: B",
        "You asked for `Answer: <letter>`.\nAnswer: B",
        "İİİİ Answer: B",
    ],
)
def test_one_letter_is_read_however_it_is_dressed(completion, choices):
    result = grade(completion, "B", "choice", choices)
    assert (result.answer, result.correct) == ("B", True)
    assert not grade(completion, "A", "choice", choices).correct


@pytest.mark.parametrize("choices", [GASES, None])
@pytest.mark.parametrize(
    "completion",
    [
        "",
        " \n",
        pytest.param("}" * 2000 + "x", id="markup only at the start"),
        "Answer:",
        r"\boxed{}",
        "<answer></answer>",
        "<think>The answer is B.</think>",
        "Answer: <letter>",
        "Which gas?\nA. oxygen\nB. carbon dioxide\nEnd with a line `Answer: <letter>`.",
        "Which gas?\nA. oxygen\nB. carbon dioxide\nC. nitrogen\nD. helium",
        "Which gas? (A) oxygen (B) carbon dioxide (C) nitrogen (D) helium",
        "Answer: A or B",
        "Answer: a or b",
        "Answer: A/B",
        "Answer: A-D",
        "Answer: A and C",
        "Answer: AB",
        "Answer: A B C D",
        "Answer: A, B, C, D",
        "Answer: (A)(B)",
        "Answer: A (or B)",
        "Answer: **A** or **B**",
        "Answer: either A or B",
        "Answer: A) oxygen or B) carbon dioxide",
        "Answer: A. oxygen B. carbon dioxide C. nitrogen",
        "Answer: A. oxygen\nB. carbon dioxide\nC. nitrogen",
        "Answer: A\nB\nC\nD",
        "Answer: A\nAnswer: B\nAnswer: C\nAnswer: D",
        "Answer: A\nAnswer: B\nAnswer: B",
        "Answer: A Answer: B",
        "The answer is A. Or maybe B.",
        "The answer is A, but it could also be B.",
        "The answer is A, though B is also possible.",
        "The answer is A if it is night, otherwise B.",
        "The answer is A. Alternatively, the answer is B.",
        "The answer is A. Wait, the answer is not A.",
        "The answer is not B.",
        "So it is A or B.",
        r"\boxed{A} \boxed{B}",
        r"\boxed{A} or \boxed{B}",
        r"\boxed{A} or B",
        r"A or \boxed{B}",
        r"\boxed{A, B}",
        "<answer>A</answer><answer>B</answer>",
        "<answer>A\nB</answer>",
        '{"answer": ["A", "B"]}',
        "The answer is a gas.",
        "Answer: A gas that leaves need.",
        "Answer: I do not know.",
        "So the patient lacks vitamin C.",
        "The answer is vitamin D.",
        "Answer: B12",
        "Answer: B-cells",
    ],
)
def test_empty_hedged_and_echoed_replies_have_no_answer(completion, choices):
    for gold in "ABCD":
        result = grade(completion, gold, "choice", choices)
        assert (result.answer, result.correct) == (None, False)


@pytest.mark.parametrize(
    ("completion", "choices", "answer"),
    [
        ("Answer: Carbon dioxide.", GASES, "B"),
        ("carbon dioxide", GASES, "B"),
        ("The answer is the gas nitrogen.", GASES, "C"),
        ("Therefore leaves take in carbon dioxide.", GASES, "B"),
        ("Answer: oxygen or helium", GASES, None),
        ("Answer: oxygen, carbon dioxide, nitrogen, helium", GASES, None),
        ("Answer: A. helium", GASES, None),
        ("Answer: E", GASES, None),
        ("Answer: I", TEN, "I"),
        ("The answer is (J).", TEN, "J"),
        ("Answer: Vitamin A", ["Vitamin C", "Vitamin A"], "B"),
        ("Answer: A. Vitamin B", ["Vitamin B", "Vitamin A"], "A"),
        ("Answer: E. coli", ["E. coli", "yeast", "mould", "algae", "moss"], "A"),
        ("Answer: A red dwarf", ["A comet", "A red dwarf"], "B"),
        ("Answer: C. Both A and B", ["heat", "light", "Both A and B"], "C"),
        ("Answer: A and B", ["heat", "light", "A and B"], "C"),
        ("Answer: No change", ["No", "No change"], "B"),
        ("Answer: A", ["B", "A", "AB", "O"], "A"),
        ("Answer: O", ["B", "A", "AB", "O"], "D"),
        ("Answer: 4.5", ["4", "4.5", "45"], "B"),
        ("Answer: 4.25", ["4", "4.5", "25"], None),
        ("Answer: 1/2", ["1", "2"], None),
        ("Answer: no idea", ["yes", "no"], None),
        ("The answer is 5 g.", TEN, None),
        ("The pull is \\boxed{12 N}. The answer is (E).", TEN, "E"),
        ("Answer: 1,000", ["1", "1,000"], "B"),
        ("Answer: red", ["red", "red", "blue"], None),
        ("Answer: Co", ["CO", "Co"], "B"),
    ],
)
def test_an_option_can_be_named_by_its_text(completion, choices, answer):
    assert grade(completion, "A", "choice", choices).answer == answer


@pytest.mark.parametrize(
    "completion",
    [
        "Answer: B. Carbon dioxide outweighs oxygen and helium.",
        "Answer: B. Helium is too light.",
        "Answer: B (carbon dioxide), unlike A",
        "Answer: B, but oxygen is given off",
        "Answer: B; A is wrong",
        "Answer: B is correct and A is wrong.",
        "Answer: B - carbon dioxide",
        "Answer: B\nExplanation: B is incorrect, as the question asks.",
        "La respuesta correcta es la opción B.",
        "答案：B，因为A不对。",
        "Answer: Ⓑ",
    ],
)
def test_options_that_are_only_discussed_leave_the_answer_alone(completion):
    assert grade(completion, "B", "choice", GASES).correct


@pytest.mark.parametrize("word", ["o", "ou", "oder", "или", "或者", "か", "또는", "y", "und", "和", "vs"])
def test_a_hedge_in_another_language_has_no_answer(word):
    assert grade(f"Answer: B {word} C", "B", "choice", GASES).answer is None


@pytest.mark.parametrize(
    "reply",
    [
        "A, C",
        "C,A",
        "AC",
        "a, c",
        "A and C",
        "Both A and C are correct.",
        "(A) and (C)",
        "A & C, because both are in air",
        "oxygen and nitrogen",
        "A. oxygen, C. nitrogen",
        "\nA. oxygen\nC. nitrogen",
        "\n- A) oxygen\n- C) nitrogen",
        "Options A and C",
        "A、C",
        r"\boxed{A, C}",
        "[A, C]",
    ],
)
def test_a_question_with_several_answers_needs_them_all(reply):
    verdicts = {gold: grade(f"Answer: {reply}", gold, "choice", GASES).correct for gold in SETS}
    assert [gold for gold in SETS if verdicts[gold]] == ["A,C"]


@pytest.mark.parametrize("reply", ["A or C", "A/C", "A. Or maybe C.", "A, C or D", "A, not C", "A, B, C, D"])
def test_a_hedge_is_no_set_of_answers(reply):
    assert not grade(f"Answer: {reply}", "A,C", "choice", GASES).correct
