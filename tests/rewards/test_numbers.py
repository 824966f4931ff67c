import pytest

from manymodes.rewards import grade


@pytest.mark.parametrize(
    ("completion", "gold"),
    [
        ("Answer: 18", "18"),
        ("Answer: 18.00", "18"),
        ("Answer: **$1,250.50**", "1250.5"),
        ("Answer: 1250", "1,250"),
        ("Answer: -$5", "-5"),
        ("Answer: −5", "-5"),
        ("Answer: .5", "1/2"),
        ("Answer: 2 1/2", "2.5"),
        ("Answer: 25%", "25"),
        ("Answer: 1.5 million", "1500000"),
        ("Answer: 3e-2", "0.03"),
        ("Answer: seven", "7"),
        ("Answer: 18 eggs", "18"),
        ("Answer: 18kg", "18"),
        ("Answer: 18 cm^2", "18"),
        ("Answer: 18 dollars for 9 eggs", "18"),
        ("Answer: 18 (9 * 2 = 18)", "18"),
        ("Answer: 18, because 9 and 2 multiply", "18"),
        ("Answer: 9 * 2 = 18", "18"),
        ("Answer: x = 18", "18"),
        ("Answer: So she has 18 eggs.", "18"),
        ("The answer is 18. Check: 18 / 2 = 9.", "18"),
        ("The answer is 17. Oops, 9 * 2 is more. The answer is 18.", "18"),
        (r"\boxed{-\dfrac{1}{3}}", "-1/3"),
        (r"\boxed{10{,}000}", "10000"),
        (r"\boxed{10\,000}", "10000"),
        (r"\boxed{\$18 \text{ dollars}}", "18"),
        (r"\boxed{90^\circ}", "90"),
        (r"\boxed{2 \times 10^{3}}", "2000"),
        ('{"answer": 18}', "18"),
        ('{"answer": 18, "confidence": 0.9}', "18"),
        ("9 * 2 = <<9*2=18>>18\n#### 18", "18"),
        ("She has 9 * 2\nA: 18", "18"),
        ("She sells 9 eggs at $2.\nSo after 3 days she has $54.", "54"),
        ("So 18 eggs remain after lunch.", "18"),
        ("18", "18"),
    ],
)
def test_the_same_number_passes_in_any_notation(completion, gold):
    assert grade(completion, gold, "number").correct


@pytest.mark.parametrize(
    ("completion", "gold"),
    [
        ("Answer: 180", "18"),
        ("Answer: -18", "18"),
        ("Answer: 18.01", "18"),
        ("Answer: 0.333", "1/3"),
        ("Answer: 18 million", "18"),
        ("Answer: 100000000000000000001", "100000000000000000000"),
        ("There are 18 at first.\nAnswer: 17", "18"),
    ],
)
def test_a_near_miss_is_read_and_wrong(completion, gold):
    result = grade(completion, gold, "number")
    assert result.answer is not None
    assert not result.correct


@pytest.mark.parametrize(
    "completion",
    [
        "Answer: <number>",
        "Tom has 3 pears and eats 4.\nEnd with a line `Answer: <number>`.",
        "Tom has 3 pears. How many are left if he eats 4?",
        "Answer: 3 or 4",
        "Answer: three or 4",
        "Answer: 3, 4",
        "Answer: 3,4",
        "Answer: 3 4",
        "Answer: 3-4",
        "Answer: 3 to 4",
        "Answer: 3 (4)",
        "Answer: 3 (or 4)",
        "Answer: between 3 and 4",
        "Answer: x = 3, x = 4",
        "Answer: at least 3",
        "Answer: not 3",
        "Answer: 3 + 4",
        "Answer: 3 + 3",
        "Answer: 3^4",
        "Answer: 3/0",
        "Answer: 3\n4",
        "Answer: 3\nAnswer: 4",
        "Answer: 3. Or maybe 4.",
        "Answer: 3 pears. Or perhaps 4 pears.",
        "There are 3 pears at first.\nAnswer: unknown, sorry",
        r"\boxed{\sqrt{3}}",
        r"\boxed{3\pi}",
        r"\boxed{3} and \boxed{4}",
        "It might be 3, but it could be 4.",
        "1 2 3 4",
        "1\n2\n3\n4",
        "Answer: " + "3" * 5000,
    ],
    ids=lambda completion: completion[:60],
)
def test_hedges_bounds_and_unfinished_sums_have_no_answer(completion):
    assert grade(completion, "3", "number").answer is None


@pytest.mark.parametrize("formula", ["2pi", "2 * pi", "pi/2", "sqrt(2)", "ln(2)", "2³"])
def test_a_formula_in_plain_text_is_not_the_number_in_it(formula):
    assert not grade(f"Answer: {formula}", "2", "number").correct
