import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from manymodes.rewards import grade
from manymodes.rewards.math_process import DEADLINE_SECONDS


@pytest.mark.parametrize(
    ("completion", "gold"),
    [
        (r"So it is \(\boxed{\dfrac{1}{2}}\).", "0.5"),
        (r"\boxed{\frac{1}{\sqrt{2}}}", r"\frac{\sqrt{2}}{2}"),
        (r"Answer: $(x+1)^2$", "x^2+2x+1"),
        (r"Answer: **2\pi**", r"2 \pi"),
        ("Answer: 2pi", r"2\pi"),
        ("Answer: 2*pi", r"2\pi"),
        ("2 pi", r"2\pi"),
        (r"\boxed{2\pi}", "2pi"),
        ("Answer: pi/4", r"\frac{\pi}{4}"),
        ("Answer: 2cos(theta)", r"2\cos\theta"),
        ("Answer: ln(2)", r"\ln 2"),
        ("Answer: √12", r"2\sqrt{3}"),
        ("Answer: √(x+1)", r"\sqrt{x+1}"),
        ("Answer: sqrt 2", r"\sqrt2"),
        ("Answer: sqrt{2}", r"\sqrt2"),
        ("Answer: x**2 + x³", "x^3+x^2"),
        ("Answer: (0, ∞)", r"(0,\infty)"),
        ("Answer: pi", r"\text{pi}"),
        ("Answer: 5 sec", "5"),
        ("Answer: sqrt(sin(x))", r"\sqrt{\sin x}"),
        ("2sqrt(pi)", r"2\sqrt{\pi}"),
        ("Answer: sqrt(8)", r"2\sqrt{2}"),
        (r"The answer is $2\pi$ square units.", r"2\pi"),
        ("The answer is 12 square units.", "12"),
        ("Answer:\n\\[\n\\frac{3}{4}\n\\]", "3/4"),
        (r"\boxed{x = 5}", "5"),
        (r"\boxed{y = 3 + 2x}", "y=2x+3"),
        (r"\boxed{90}", r"90^\circ"),
        (r"\boxed{10,000}", "10{,}000"),
        (r"\boxed{\left( 1, \frac{1}{2} \right]}", "(1,0.5]"),
        (r"\boxed{2, -1}", "-1, 2"),
        (r"The roots are \boxed{-1} and \boxed{2}.", "-1, 2"),
        (r"\boxed{\text{Evelyn}}", r"\text{Evelyn}"),
        ("Answer: Evelyn", r"\text{Evelyn}"),
        (r"\boxed{\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}}", r"\begin{pmatrix} 0.5 \\ 2 \end{pmatrix}"),
        (r'{"answer": "\\frac{3}{4}"}', "3/4"),
        ('{"answer": 18}', "18"),
        ("Answer: 12 apples", "12"),
        (r"The answer is $x = \boxed{5}$.", "5"),
        (r"The answer is roughly \boxed{5}. I hope the answer is correct.", "5"),
        ("The answer is 0.5.\nAnswer: \\frac{1}{2}", "1/2"),
        (r"Therefore the area is $\frac{\pi}{4}$.", r"\pi/4"),
    ],
)
def test_equivalent_expressions_pass(completion, gold):
    assert grade(completion, gold, "math").correct


@pytest.mark.parametrize(
    ("completion", "gold"),
    [
        (r"\boxed{x + 2y = 1}", "2x + y = 1"),
        (r"\boxed{(1, 2)}", "(2, 1)"),
        (r"\boxed{[1, 2)}", "(1, 2)"),
        (r"\boxed{2\sqrt{3}}", "2"),
        ("Answer: 2pi", "2"),
        ("Answer: 3pi", r"2\pi"),
        ("Answer: √12", r"\sqrt{1} \cdot 2"),
        (r"\boxed{3.14}", r"\pi"),
        (r"\boxed{2}", "-1, 2"),
        (r"\boxed{-1, 2, 3}", "-1, 2"),
        (r"\boxed{\pm 2}", "2"),
        (r"\boxed{{2}^3}", "2"),
        ("Answer: 1 1/2", "11/2"),
        (r"\boxed{1} \boxed{2} \boxed{3}", "1, 2"),
    ],
)
def test_a_near_miss_is_wrong_without_being_an_error(completion, gold):
    result = grade(completion, gold, "math")
    assert (result.correct, result.error) == (False, None)


@pytest.mark.parametrize(
    "completion",
    [
        r"\boxed{}",
        r"\boxed{2",
        "Answer: <answer>",
        "Answer: I do not know.",
        r"\boxed{1, 2}",
        r"\boxed{1 \text{ or } 2}",
        r"\boxed{2 \text{ or 1}}",
        r"\boxed{1} or \boxed{2}",
        r"\boxed{2} (or maybe 1)",
        "Answer: $x = 1$ or $x = 2$",
        "The answer is either $1$ or $2$.",
        "Find the remainder of $7$ divided by $2$.",
    ],
)
def test_a_hedge_has_no_answer(completion):
    assert grade(completion, "2", "math").answer is None


def test_threads_get_their_own_verdicts():
    def verdict(number):
        return grade(rf"\boxed{{\sqrt{{{number * number}}}}}", str(number + number % 2), "math").correct

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(verdict, range(12))) == [True, False] * 6


def test_a_power_tower_hits_the_deadline_off_the_main_thread_and_the_next_answer_is_graded():
    assert grade(r"\boxed{\sqrt{4}}", "2", "math").correct
    started = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        tower = pool.submit(grade, r"\boxed{9^{9^{9^{9^9}}}}", "2", "math").result()
    assert time.monotonic() - started < DEADLINE_SECONDS + 2
    assert not tower.correct
    assert "no verdict" in tower.error
    assert grade(r"\boxed{\sqrt{9}}", "3", "math").correct


def test_an_unguarded_script_runs_once_and_imports_no_heavy_library(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import sys\n"
        "from manymodes.rewards import grade\n"
        "print(grade('Answer: x + x', '2x', 'math').correct, {'torch', 'sympy'} & set(sys.modules))\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (run.stdout, run.stderr) == ("True set()\n", "")


def test_python_in_an_answer_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    code = f"open('{marker}','w')"
    for answer in (code, rf"\text{{{code}}}", rf"\begin{{pmatrix}}\text{{{code}}}\end{{pmatrix}}"):
        assert not grade(rf"\boxed{{{answer}}}", "x", "math").correct
    assert not marker.exists()


@pytest.mark.parametrize(
    ("written", "right", "wrong"),
    [
        ("3e-12", r"3 \times 10^{-12}", "0"),
        ("0", "0.0", "2^{-80}"),
        ("0.0000002", r"\frac{1}{5000000}", r"\frac{1}{4000000}"),
        (r"\frac{3}{7^{30}}", r"3 \cdot 7^{-30}", r"\frac{2}{7^{30}}"),
        (r"(1, 2 \times 10^{-20})", r"(1, 0.2 \times 10^{-19})", r"(1, 3 \times 10^{-20})"),
        (r"1 + 2^{-90}", r"2^{-90} + 1", r"1 + 2^{-91}"),
        (r"10^{-20} x", r"\frac{x}{10^{20}}", r"10^{-21} x"),
        (r"\pi e^{-50}", r"\frac{\pi}{e^{50}}", r"e^{-50}"),
        ("0.333333", "1/3", "0.3333"),
        (r"2\sqrt(7)", r"\sqrt{28}", r"\sqrt{14}"),
        ("–4", "-4", "4"),
        ("negative 4", "-4", "4"),
        (r"4 \text{ million}", "4000000", "4"),
        (r"4 \text{ million people}", None, "4"),
        ("4万", "40000", "4"),
        ("4k", "4k", "4"),
        (r"4 \text{ cm}^2", "4 cm^2", "4 m^2"),
        (r"4 \text{ km}", "4", r"4 \text{ m}"),
        (r"2.5 × 10^-8 C", r"2.5 \times 10^{-8} C", r"2.5 \times 10^{-9} C"),
        (r"\frac{1}{3} \approx 0.33", "1/3", "3"),
        (r"40\%", "0.4", r"0.4\%"),
    ],
)
def test_values_differ_however_small_and_whatever_follows_them(written, right, wrong):
    assert right is None or grade(f"Answer: {written}", right, "math").correct
    assert not grade(f"Answer: {written}", wrong, "math").correct
