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


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[
            (each, "-8")
            for each in (
                "–8",
                "—8",
                "－８",
                "minus 8",
                "Negative 8",
                "负8",
                "$-8$",
                "- 8",
                "8 below zero",
                "-€8",
            )
        ],
        *[(each, "8000") for each in ("8k", "$8K", "8 Thousand", "8千", "8 000 kg", "8 тысяч", "8E+3")],
        *[
            (each, "8000000")
            for each in ("$8M", "$8m", "8 MILLION", "8 millones", "8 Mio.", "800万", "80 lakh")
        ],
        *[(each, "0.008") for each in ("8 x 10^-3", "8×10⁻³ m", r"8 \cdot 10^{-3}", "8*10**-3", "8·10^(-3)")],
        *[
            (each, "8")
            for each in ("8 m", "8m", "8 K", "8°C", "8 m/s^2", "8个", "8千克", "8th", "≈ 8", "8 months")
        ],
        ("x = - 8", "-8"),
        (r"x = -\frac{1}{8}", "-0.125"),
        ("8 trillion", "8000000000000"),
        ("8 signatures", "8"),
        ("10^{8}", "100000000"),
        ("8 hundred thousand", "800000"),
        ("8 dozen", "96"),
        ("8 million dollars", "8000000"),
        ("8 pens (5 red and 3 blue)", "8"),
        ("8.25 (to 3 s.f.)", "8.25"),
        ("8.25, rounded to 2 decimal places", "8.25"),
    ],
)
def test_a_number_is_read_with_its_sign_and_scale(written, value):
    assert grade(f"Answer: {written}", "0", "number").answer == value


@pytest.mark.parametrize(
    "written",
    [
        *[
            "log 8",
            r"\ln 8",
            "sin 8°",
            "log_2 8",
            "exp(8)",
            "f(8)",
            "√8",
            "square root of 8",
            "∛8",
            "8 squared",
        ],
        *["8i", "8e", "x - 8", "8 + x", "8/x", "e^8", "2^8", "8!", "-(8)", "half of 8", "8 and a half"],
        *["8M", "8B", "8K", "8 thousandths", "8 mil", "8 quadrillion", "八分之8", "8万5"],
        *["over 8", "up to 8", "8+", "<8", "±8", r"8.\overline{3}", "8:30", "8.000.000", "8 × 10^x", "8 π"],
    ],
)
def test_a_number_that_is_not_understood_whole_is_no_answer(written):
    assert grade(f"Answer: {written}", "8", "number").answer is None


@pytest.mark.parametrize(
    ("written", "right", "wrong"),
    [
        ("40%", ["40", "40%", "0.4", "2/5"], ["0.4%", "4"]),
        ("40 percent", ["40", "0.4"], ["4"]),
        ("0.4", ["40%", "2/5"], ["40"]),
        ("0.4 (40%)", ["0.4", "40%"], ["4"]),
        ("2/3 ≈ 0.67", ["2/3", "0.67"], ["2", "0.7"]),
        (r"\frac{2}{3} \approx 0.67", ["2/3", "0.67"], ["3"]),
        ("√2 ≈ 1.41", ["1.41"], ["2"]),
        ("7.6 ≈ 8", ["8"], ["7.6"]),
        ("0.12 or 0.1", [], ["0.12", "0.1"]),
        ("0.12-0.1", [], ["0.12", "0.1"]),
        ("0.12 to 0.1", [], ["0.12", "0.1"]),
    ],
)
def test_a_restated_number_is_one_answer(written, right, wrong):
    assert [gold for gold in right + wrong if grade(f"Answer: {written}", gold, "number").correct] == right
