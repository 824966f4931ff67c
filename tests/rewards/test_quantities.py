"""Numbers with units, variables, scales and words."""

import pytest

from manymodes.rewards import check_gold, grade


def passes(written, gold, kind):
    return grade(f"Answer: {written}", gold, kind).correct


@pytest.mark.parametrize("kind", ["text", "number", "math"])
@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        ("9 pears", ["9", "9 pears", "She has 9 pears."], ["9 plums", "8 pears", "9 kg"]),
        ("45 min", ["45", "45 minutes", "45 mins"], ["45 hours", "45 s", "45 m"]),
        ("18 m²", ["18 m^2", "18 square metres", r"$18\,\mathrm{m}^2$"], ["18 m", "18 cm²", "18 m³"]),
        ("60 km/h", ["60 kph", "60 kilometres per hour", "60 km h^-1"], ["60 mph", "60 km", "60 m/s"]),
        ("2 x 10^5 Pa", ["2 × 10⁵ Pa", "200000 pascals", "2e5"], ["2 × 10⁵ kPa", "2 Pa"]),
        ("21 °C", ["21", "21°C", "21 degrees Celsius", r"$21^\circ C$"], ["21 °F", "21 K", "-21 °C"]),
        ("8 kΩ", ["8 kiloohms", "8kΩ"], ["8 Ω", "8 ohms"]),
        ("6 inches", ["6 in", "6 inches long"], ["6 ft", "6 feet"]),
    ],
)
def test_a_unit_may_be_left_out_or_respelled_but_not_changed(gold, right, wrong, kind):
    assert [written for written in right + wrong if passes(written, gold, kind)] == right


@pytest.mark.parametrize(
    "gold",
    ["7 Samurai", "7 pm", "7 BC", "7 May", "7 million", "7 tenths", "7K", "7s", "7 years ago", "7 or less"],
)
def test_a_word_that_is_no_unit_cannot_be_left_out(gold):
    assert not passes("7", gold, "text")


def test_a_temperature_keeps_its_scale_in_normal_form():
    assert check_gold("21.0°C", "number") == check_gold("21 °C", "number") == "21 °C"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *[
            ("6", f"6{letters}")
            for letters in ("ab", "h", "m", "s", "t", "c", "g", "l", "mg", "bc", "am", "rs")
        ],
        ("6t", "6h"),
        ("6", r"6\mathrm{i}"),
        (r"\sqrt{6}", r"half of $\sqrt{6}$"),
        ("6m", "6s"),
        ("x + 6", "x + 6 m"),
        (r"\frac{1}{3}", r"\frac{1}{3} h"),
        (r"\pi r^2", r"\pi r^2 h"),
        (r"2\pi", r"2\pi m"),
        ("6", "6m^2"),
        (r"\sqrt{6}", r"minus $\sqrt{6}$"),
    ],
)
def test_a_variable_or_a_sign_is_no_unit(first, second):
    assert not passes(first, second, "math")
    assert not passes(second, first, "math")


@pytest.mark.parametrize(
    ("written", "gold"),
    [
        ("6ba", "6ab"),
        (r"\frac{m}{2}", r"\frac{1}{2} m"),
        ("m + m", "2 m"),
        (r"$3\sqrt{2}$ m", r"3\sqrt{2}"),
        (r"\(9\pi\) square inches", r"9\pi"),
        (r"\frac{\pi}{3} \text{ rad}", r"\frac{\pi}{3}"),
        ("9π m²", r"9\pi"),
        (r"h = 5 \text{ cm}", "5"),
        ("3 cm, 4 cm", "4, 3"),
        (r"negative \(\frac{\pi}{2}\)", r"-\frac{\pi}{2}"),
        (r"$\sqrt{5}$ (approximately 2.24)", r"\sqrt{5}"),
    ],
)
def test_maths_is_read_with_its_variables_and_without_its_units(written, gold):
    assert passes(written, gold, "math")


@pytest.mark.parametrize("kind", ["number", "math"])
@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        (str(2 / 3), "2/3", "0.67"),
        ("0.142857142857143", "1/7", "0.1428"),
        (str(0.1 + 0.7), "0.8", "0.7999"),
        (str(1.1 * 3), "3.3", "3.31"),
        (str(4.35 * 100), "435", "434"),
        ("1234567890123.45", "1234567890123.45", "1234567890123.46"),
        ("1/5", "20%", "0.2%"),
    ],
)
def test_only_float_noise_in_a_gold_is_forgiven(gold, right, wrong, kind):
    assert passes(right, gold, kind)
    assert not passes(wrong, gold, kind)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[(each, "2400") for each in ("A$2,400", "HK$2,400", "Rs. 2,400", "USD2400", "ca. 2400", "2千4百")],
        ("CAD$2,400", "2400"),
        ("two thousand four hundred", "2400"),
        ("one hundred and six", "106"),
        ("Forty-two marbles", "42"),
        ("negative seven", "-7"),
        ("12,34,567", "1234567"),
        ("1亿2000万", "120000000"),
        ("6 (in thousands of dollars)", "6000"),
        ("6, in millions", "6000000"),
        ("6 °C below zero", "-6"),
        ("6kΩ", "6"),
        ("0.6 M", "0.6"),
        ("6 logs", "6"),
        *[(each, None) for each in ("6 B", "log₁₀ 6", "6 (minus)", "two thirds", "one of them", "6ab")],
        ("6 dollars (in millions)", None),
        ("six point five", None),
    ],
)
def test_a_number_is_read_whole_or_not_at_all(written, value):
    assert grade(f"Answer: {written}", "0", "number").answer == value


@pytest.mark.parametrize(
    ("written", "right", "wrong"),
    [
        (r"$\mathrm{CO}_2$", "CO2", "CO"),
        ("Sn", "Sn", "SN"),
        ("NO", "No", "N"),
        ("Oslo (Norway)", "Oslo", "Norway"),
    ],
)
def test_a_formula_or_a_name_is_compared_as_written(written, right, wrong):
    assert passes(written, right, "text")
    assert not passes(written, wrong, "text")
