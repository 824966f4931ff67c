import json
from concurrent.futures import ThreadPoolExecutor, wait

import psutil
import pytest

from manymodes.data import load_problems
from manymodes.errors import InputError
from manymodes.records import Trajectory
from manymodes.rewards import grade
from manymodes.rewards.math_process import DEADLINE_SECONDS
from manymodes.stats import compare


@pytest.mark.parametrize(("kind", "gold"), [("math", r"\frac{1}{2"), ("number", "several"), ("text", "?!")])
def test_gold_that_no_answer_could_match_is_refused_with_its_row(tmp_path, kind, gold):
    path = tmp_path / "problems.json"
    path.write_text(
        json.dumps([{"question": "1 + 1?", "answer": "2"}, {"question": "Half?", "answer": gold}])
    )
    with pytest.raises(InputError, match="row 2"):
        load_problems(str(path), kind=kind)


def test_an_endless_comparison_is_given_up():
    """Without a deadline this fails, where simply waiting for the grade would hang."""
    assert grade(r"\boxed{\sqrt{4}}", "2", "math").correct
    with ThreadPoolExecutor(1) as pool:
        grading = pool.submit(grade, r"\boxed{9^{9^{9^{9^9}}}}", "2", "math")
        _, unfinished = wait([grading], timeout=DEADLINE_SECONDS + 3)
        for child in psutil.Process().children() if unfinished else ():
            if "math_worker" in " ".join(child.cmdline()):
                child.kill()
    assert not unfinished
    assert grading.result().error


def test_the_order_of_results_does_not_change_a_comparison():
    results = [Trajectory(str(n), "", True, 1, "A", n < 3) for n in range(6)]
    change = compare(results, results[::-1])
    assert (change["fixed"], change["broken"]) == (0, 0)
