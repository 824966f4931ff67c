import json
import time
from functools import partial

import grpo_step
import harness
import paper_parts
import pytest
from time_to_accuracy import cost_of

from manymodes.config.loading import load_recipe


def napping(seconds, clock):
    while True:
        with clock.lap(units=2) as figures:
            figures["began"] = time.time()
            time.sleep(seconds)


def broken(_clock):
    raise MemoryError("too large")


def test_contestants_take_turns_and_a_lap_is_timed_for_each_unit():
    laps = harness.take_turns({"a": partial(napping, 0.2), "b": partial(napping, 0.4)}, turns=2)
    in_order = [lap for pair in zip(laps["a"], laps["b"], strict=True) for lap in pair]
    assert [lap["seconds"] for lap in in_order] == pytest.approx([0.1, 0.2] * 2, abs=0.09)
    assert in_order == sorted(in_order, key=lambda lap: lap["began"])


def test_a_peer_setting_that_fails_is_reported_and_cannot_win():
    best, trials = harness.fastest({"broken": broken, "sound": partial(napping, 0)})
    assert (best, trials["broken"]) == ("sound", {"failed": "MemoryError: too large"})


def test_the_step_benchmark_reports_a_ratio_of_its_timings(capsys):
    grpo_step.main(["--model=tiny", "--tokens=4", "--repeats=1", "--peers=micro-batch-4", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["speedup"] == result["peer"]["laps"][0] / result["manymodes"]["laps"][0]


@pytest.mark.parametrize(("target", "seconds"), [(0.5, 15.0), (0.7, 35.0), (0.9, None), (0.1, None)])
def test_time_to_accuracy_is_that_of_the_first_crossing(target, seconds):
    assert cost_of(target, [0, 10, 20, 30, 40], [0.2, 0.4, 0.6, 0.6, 0.8]) == pytest.approx(seconds)


def test_the_projection_counts_all_the_work_of_the_paper_recipe():
    a_minute_each = dict.fromkeys(["collected_problem", "sft_step", "grpo_step", "evaluated_problem"], 60)
    minutes = paper_parts.projected_minutes(load_recipe("cr_grpo", []), a_minute_each)
    assert minutes == {"collect": 1500, "sft": 2256, "grpo": 1500, "eval": 5916, "total": 11172}
