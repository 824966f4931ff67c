"""What the text after an answer does to it."""

import pytest

from manymodes.rewards import grade

METALS = ["iron", "silver", "mercury", "gold"]


def letter(completion):
    return grade(completion, "A", "choice", METALS).answer


def number(completion):
    return grade(completion, "0", "number").answer


@pytest.mark.parametrize(
    "after",
    [
        "\nA) iron - this is wrong, it is solid.\nB) silver - this is wrong too.",
        "\n\n**Option A**: That's incorrect. Iron melts at 1538 °C.",
        "\nYou might expect gold. But that is not correct.",
        "\nSome say silver. No, that is wrong.",
        "\nSome pick A. However, this is incorrect, so beware.",
        "\n\n- iron: No, it is solid.\n- gold: No, that is wrong.",
        "\nA is iron, which is actually solid. This is incorrect.",
        "\nApologies for the long reply.",
        "\nI forgot to mention that it is toxic.",
        "\nHowever, gold is denser.",
        "\nHowever, if it were hot enough, the correct answer would be A.",
        "\nHowever, for solids the answer is A.",
        "\nLet me double-check. Iron is solid, so the correct answer is C.",
        "\nWait, let me check the others. Iron? This is incorrect.",
        "\nLet us recall that iron is solid, so the densest is gold.",
        "\nThis is incorrect because mercury is no solid.",
        "\nA is correct. B is correct. D is correct.",
        "\nIs it silver? No, silver is solid.",
        "\n\nHuman: Which one rusts?\nAnswer: A",
    ],
)
def test_talk_of_other_options_keeps_the_answer(after):
    assert letter(f"Answer: C{after}") == "C"


@pytest.mark.parametrize(
    "after",
    [
        "\nThis is false because 15 = 3 × 5.",
        "\nThat is incorrect, as 15 has four divisors.",
        "\n\nThe claim is that 15 is prime. This is not correct.",
    ],
)
def test_a_verdict_on_the_statement_keeps_the_answer(after):
    assert grade(f"Answer: False{after}", "False", "text").correct
    assert grade(f"Answer: B. False{after}", "B", "choice", ["True", "False"]).correct


@pytest.mark.parametrize(
    "after",
    [
        "\nHang on, it says liquid. The answer is {}.",
        "\nMy apologies. The right answer is {}.",
        "\nI apologise, the answer should be {}.",
        "\nBut the question says liquid, so the correct answer is {}.",
        "\nLooking at it again, the answer is {}.",
        "\nAfter rereading the question, the answer is {}.",
        "\nOn closer inspection, it is {}.",
        "\nThe table says otherwise. Therefore, the correct answer is {}.",
        "\nMy previous answer was wrong. It should be {}.",
        "\nI overlooked a condition, so it is {}.",
        "\nLet me look at this again. The table differs, so it's {}.",
        "\nWhoops, {}.",
        "\nNever mind, it's {}.",
        "\nThat was hasty. {} is correct.",
        "\nThat can't be right. The answer is {}.",
        "\nScrap that, the correct answer is {}.",
        "\nNo, the answer is {}.",
        "\nI stand corrected: the correct answer is {}.",
    ],
)
def test_a_correction_needs_no_fixed_wording(after):
    assert letter("Answer: A" + after.format("C")) == "C"
    assert number("Answer: 7" + after.format(12)) == "12"


@pytest.mark.parametrize(
    ("after", "answer"),
    [
        ("Hmm, I missed the deposit: 30 + 5 = 35.", "35"),
        ("Let me recount. There are 7 rows of 5, so there are 35 seats.", "35"),
        ("Wait, let me verify: 30 / 5 = 6. So each row has 6, as stated.", "30"),
        ("Check: 30 / 5 = 6. So each row has 6.", "30"),
        ("A common slip gives 25. That is wrong.", "30"),
        ("But the deposit adds 5, so the total is 35.", None),
        ("The deposit is extra.\n\nWe add it to the rent.\n\nSo the answer is 35.", None),
        ("I miscounted.", None),
        ("That ignores the deposit. The correct total is 35.", "35"),
        ("30 / 5 = 6, which is correct.", "30"),
    ],
)
def test_further_working_confirms_replaces_or_withdraws(after, answer):
    assert number(f"Answer: 30\n\n{after}") == answer


@pytest.mark.parametrize(
    ("completion", "answer"),
    [
        ("C\n\nIt is liquid, so it flows unlike iron.", "C"),
        ("**C. mercury**\n\nIt melts early, so it differs from gold.", "C"),
        ("C\nWait, it is A.", "A"),
        ("A. iron\nToo hard.\nC. mercury\nLiquid.\nSo C is correct.", "C"),
        ("The only liquid metal is mercury.", "C"),
        ("Hence, mercury is the only liquid.", "C"),
        ("A, B and D are solids. This leaves C.", "C"),
        ("So the worst choice is A.", None),
        ("Thus the first option to go is A.", None),
        ("So the least plausible one is gold.", None),
        ("Therefore, iron is the least likely.", None),
        ("So the most obviously false one is A.", None),
        ("Answer: A is untrue", None),
        ("So the option I would avoid is A.", None),
        ("因此C是正确答案。", "C"),
        ("Answer: C, however A is also possible", None),
        ("Vậy chọn C.", "C"),
        ("A alternativa correta é a C.", "C"),
        ("A resposta certa é a letra C.", "C"),
        ("इसलिए सही विकल्प C है।", "C"),
        ("सही उत्तर है: C", "C"),
        ("उत्तर A नहीं है।", None),
        ("الجواب الصحيح هو C", "C"),
        ("因此，本题选择C。", "C"),
        ("正确答案是：C", "C"),
        ("答案为选项C。", "C"),
        ("所以不选A。", None),
        ("Đáp án: A hoặc C", None),
        ("Answer: C<end_of_turn>", "C"),
    ],
)
def test_an_option_counts_only_if_it_is_chosen(completion, answer):
    assert letter(completion) == answer


@pytest.mark.parametrize(
    ("completion", "answer"),
    [
        ("Could you give me the size of the 4 tanks.", None),
        ("I need the weight of 4 crates to go on.", None),
        ("That took 4 steps", None),
        ("We are done. This needed 4 attempts.", None),
        ("I am sorry, 4 details are missing.", None),
        ("So nothing is left after 4 weeks.", None),
        ("So all 4 pupils get nine pens.", None),
        ("This is shown in Figure 4.", None),
        ("So the job is done in 4 days.", "4"),
        ("So the staircase has 14 steps.", "14"),
        ("So he pays $28 for 4 pens.", "28"),
        ("So he has 28 pens. Let me know if you need more!", "28"),
        ("28\n\nEach box holds 7, so he needs 4 boxes.", "28"),
        ("Answer: After 4 weeks she has saved $280.", "280"),
        ("Answer: The 4 pens cost $28.", "28"),
        ("Answer: If she works 4 days, she earns $280.", "280"),
        ("The problem mentions 4 crates.", None),
        ("Answer: from 3 to 4", None),
    ],
)
def test_a_number_counts_only_if_it_is_the_result(completion, answer):
    assert number(completion) == answer


@pytest.mark.parametrize(
    ("completion", "answer"),
    [
        ("No. A square has four sides.", "no"),
        ("**Yes.** It divides evenly.", "yes"),
        ("True\n\nBoth sides agree.", "true"),
        ("Yes! It does.\nSo it holds.", "yes"),
        ("No. 15 is 3 times 5.", "no"),
        ("Yes. Wait, no.", "no"),
        ("Yes. Or no.", None),
        ("Answer: No, but yes if it is heated", None),
    ],
)
def test_a_verdict_may_come_before_its_reason(completion, answer):
    assert grade(completion, "Yes", "text").answer == answer


@pytest.mark.parametrize(
    "completion",
    [
        "Therefore, A and C are correct.",
        "The right answers are A and C.",
        "The correct choices are (A) and (C).",
        r"$\boxed{A}$, $\boxed{C}$",
        "**Answers:**\n* A\n* C",
    ],
)
def test_several_options_may_be_announced_together(completion):
    verdicts = [grade(completion, gold, "choice", METALS).correct for gold in ("A,C", "A", "C")]
    assert verdicts == [True, False, False]


@pytest.mark.parametrize(
    "completion",
    [
        r"So $x_1 = \boxed{4}$, $x_2 = \boxed{7}$.",
        r"One root is $\boxed{4}$ and the other one is $\boxed{7}$.",
        "\\[ t = \\boxed{4} \\]\nand\n\\[ t = \\boxed{7} \\]",
        r"\[ x = \boxed{4} \quad \text{or} \quad x = \boxed{7} \]",
    ],
)
def test_boxes_in_one_sentence_are_one_list(completion):
    assert [grade(completion, gold, "math").correct for gold in ("4, 7", "4", "7")] == [True, False, False]
