"""Which part of a completion decides its answer."""

import pytest

from manymodes.rewards import grade

METALS = ["iron", "silver", "mercury", "gold"]
THOUGHTS = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<analysis>", "</analysis>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
]


def letter(completion):
    return grade(completion, "A", "choice", METALS).answer


def number(completion):
    return grade(completion, "0", "number").answer


@pytest.mark.parametrize(("opening", "closing"), THOUGHTS)
def test_only_what_follows_finished_thinking_counts(opening, closing):
    assert letter(f"{opening}Hm.\nAnswer: A\n{closing}C") == "C"
    assert letter(f"{opening}Hm.\nAnswer: A\n{closing}") is None
    assert letter(f"{opening}Hm.\nAnswer: A") is None


def test_thinking_stays_open_however_long_it_runs():
    assert letter("<think>" + "Hm. " * 50_000 + "\nAnswer: A") is None
    assert letter("<think>Hm.</think>So.<think>Answer: A") is None


@pytest.mark.parametrize("line", ["Answer: {}", "**Final answer:** {}", r"\boxed{{{}}}", "The answer is {}."])
@pytest.mark.parametrize(
    "aside",
    [
        "If we meant solids, the answer would be {}.",
        "Had it been colder, the answer would be {}.",
        r"If we meant solids, it would be \boxed{{{}}}.",
        "A common answer is {}.",
        "Common wrong answer: {}",
        "Some might say the answer is {}.",
        "It is tempting to think the answer is {}.",
        "Note that for solids the answer is {}.",
        "Let me know whether the answer is {} in your book.",
        "Many pupils write {} here.",
        "The answer is based on table {}.",
    ],
)
def test_an_aside_does_not_replace_an_answer(line, aside):
    assert letter(f"{line.format('C')}\n\n{aside.format('A')}") == "C"
    assert number(f"{line.format(12)}\n\n{aside.format(7)}") == "12"


def test_an_answer_line_outranks_later_prose():
    assert letter("Answer: C\n\nFor solids, the answer is A.") == "C"
    assert number("Answer: First we add 3 pears.\nThat leaves more, and the answer is 12.") == "12"
    assert number("Answer:\n1. Add the pears.\n2. Count them.\nShe has 12 pears.") == "12"
    assert number("The answer is 2 at first.\nAnswer: ln 2") is None


@pytest.mark.parametrize(
    "correction",
    [
        "\nWait, I misread. The answer is {}.",
        "\n\nActually, the answer is {}.",
        "\nActually, it's {}.",
        ", no wait, {}",
        ". Sorry, I meant {}.",
        "\nCorrection: {}",
        "\nWait, no. {}.",
        "\n\nRevised answer: {}",
        "\n\nI change my answer to {}.",
        "\n\nHowever, I now realize that {} is correct.",
        "\n\nUpon further review, the correct answer is {}.",
        "\nOn second thought, {} is correct.",
        "\nThat is wrong. The correct answer is {}.",
        "\nI made a mistake: it should be {}.",
        "\n不对，答案是{}。",
        "\nOne more look at the table.\nAnswer: {}",
    ],
)
def test_a_model_may_correct_itself(correction):
    assert letter("Answer: A" + correction.format("C")) == "C"
    assert number("Answer: 7" + correction.format(12)) == "12"


@pytest.mark.parametrize(
    "completion",
    [
        "Answer: {0}\nNo, that is wrong.",
        "Answer: {0}\nScratch that.",
        "Answer: {0}\nActually, {0} is incorrect.",
        "Answer: {0}\nWait, it is not {0}.",
        "Answer: {0} is wrong",
        "Answer: {0} cannot be right.",
        "Answer: {0} ❌",
        "Answer: not {0}",
        "Answer: {0} (incorrect)",
        "I don't think the answer is {0}.",
        "Suppose the answer is {0}.",
        "If the answer is {0}, the sum is off.",
        "The answer is {0}. The answer is not {0}.",
        "La respuesta no es {0}.",
        "答案不是{0}。",
    ],
)
def test_an_answer_that_is_rejected_or_only_supposed_is_none(completion):
    assert letter(completion.format("A")) is None
    assert number(completion.format(7)) is None


@pytest.mark.parametrize(
    "after",
    ["Wait, let me check: 12 / 2 = 6.", "Actually, this is a well-known puzzle.", "No, there is no trick."],
)
def test_a_second_look_that_changes_nothing_keeps_the_answer(after):
    assert number(f"Answer: 12\n{after}") == "12"


@pytest.mark.parametrize(
    "completion",
    [
        "So we can rule out option A.",
        "Thus option A is eliminated.",
        "So we drop option A.",
        "So we cross off iron.",
        "Therefore option A is too hard to be correct.",
        "Answer: anything other than (A)",
        "Therefore, (A) is a solid.",
        "So option A is a distractor.",
        "Hence it is lighter than gold.",
        "Therefore iron rusts in water.",
        "Let's see if option A is correct.",
        "The least likely answer is A.",
        "Answer: C\n\nTherefore, the answer is A.",
    ],
)
def test_an_option_that_is_only_mentioned_is_not_guessed(completion):
    assert letter(completion) is None


@pytest.mark.parametrize(
    ("completion", "answer"),
    [
        ("So the mill grinds **90** sacks in 3 days.", "90"),
        ("So the mill grinds 90 sacks in 3 days.", None),
        ("The total for 3 days is 90 sacks.", "90"),
        ("So there are 3 mills and 90 sacks.", None),
        ("Together they walked for 79 miles.", "79"),
        ("We go back to step 3.", None),
        ("Let me try 3 next.", None),
        ("That rules out 3.", None),
        ("So it is the square root of 3.", None),
        ("Answer: 7\nActually, she has 12 pears.", None),
    ],
)
def test_a_stray_number_is_not_guessed(completion, answer):
    assert number(completion) == answer


@pytest.mark.parametrize(
    "form",
    [
        "Respuesta: {}",
        "La respuesta correcta es {}.",
        "**Resposta final:** {}",
        "Réponse : {}",
        "La réponse est {}.",
        "Die Antwort lautet {}.",
        "La risposta corretta è {}.",
        "Ответ: {}",
        "Cevap: {}",
        "Jawabannya adalah {}",
        "Đáp án: {}",
        "最终答案：{}",
        "所以答案为{}。",
        "【答案】{}",
        "答えは{}です。",
        "정답은 {}입니다.",
        "उत्तर: {}",
        "الإجابة: {}",
        "Ａｎｓｗｅｒ：{}",
        "✅ **Answer:** 👉 {} 🎉",
        "Final Answer — {}",
        "Answer → {}",
        "Answer:\u00a0\u200b{}<|im_end|>",
        "It is <|begin_of_box|>{}<|end_of_box|>",
    ],
)
def test_no_language_or_decoration_hides_an_answer(form):
    for written in ("C", "Ｃ"):
        assert letter("Step 5 gives A and 8.\n" + form.format(written)) == "C"
    for written in ("12", "１２"):
        assert number("Step 5 gives A and 8.\n" + form.format(written)) == "12"
    assert grade(form.format("Oslo"), "Oslo", "text").correct
