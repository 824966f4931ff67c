import json

import numpy as np
import pytest
from runs import fail_on_call, plan, read_rows, run
from scipy.stats import binomtest

from manymodes import api
from manymodes.config.loading import load_recipe
from manymodes.engine.solver import Solver
from manymodes.probe.findings import advice, detectable_gain


def test_the_run_reuses_the_probes_samples(recipe, finished, tmp_path, command, monkeypatch):
    settings = ("collect.trajectories=null", f"model={finished[0] / 'merged'}", "collect.temperature=1.5")
    probed, plain = tmp_path / "probed", tmp_path / "plain"
    assert "the run reuses them" in command("probe", recipe, f"output={probed}", *settings, "seed=1")[1]
    found = json.loads(command("probe", recipe, f"output={probed}", *settings, "--problems", 12, "--json")[1])
    assert list(found["stage_minutes"]) == ["collect", "eval/base", "sft", "eval/sft", "grpo", "eval/grpo"]
    assert min(found["stage_minutes"].values()) > 0 and found["disk_gb"] > 0

    run(recipe, plain, *settings, only="collect")
    calls = fail_on_call(monkeypatch, Solver, "solve", 0)
    run(recipe, probed, *settings, only="collect")
    assert sum(len(tasks) for _, tasks, *_ in calls) == 20 - 12
    rows = read_rows(probed / "collect/trajectories.jsonl")
    assert rows == read_rows(plain / "collect/trajectories.jsonl")
    marks = np.array([row["correct"] for row in rows]).reshape(-1, 4)[:12]
    assert (found["accuracy"], found["mixed"]) == pytest.approx((marks.mean(), (marks.std(1) > 0).mean()))
    assert found["mixed"] > 0 and found["truncated"] == np.mean([not row["finished"] for row in rows[:48]])

    assert not api.probe(recipe, f"output={probed}", *settings, "seed=1", problems=2)["reused"]
    assert plan(recipe, probed, *settings).lines["collect"] == "reused"


def test_a_probe_of_a_random_model_warns_and_one_of_an_adapter_does_not(recipe, finished, tmp_path):
    found = api.probe(recipe, f"output={tmp_path}", problems=4)
    assert (found["accuracy"], found["reused"], found["overrides"]) == (0, False, ["max_new_tokens=24"])
    assert not any(tmp_path.iterdir())
    found = api.probe(recipe, f"output={tmp_path}", f"adapter={finished[0] / 'sft'}", problems=4)
    assert "suits" in found["advice"][0]


@pytest.mark.parametrize(
    ("accuracy", "verdict"),
    [(0.97, "too easy"), (0.5, "always right or always wrong"), (0.02, "seldom solves")],
)
def test_few_mixed_groups_are_explained(accuracy, verdict):
    found = {"accuracy": accuracy, "mixed": 0.1, "unparsed": 0, "max_new_tokens": 1024, "detectable_gain": 0}
    assert verdict in next(advice(found, load_recipe("cr_grpo")))[0]


def test_the_detectable_gain_is_found_four_times_in_five():
    gain = detectable_gain([[True, False], *[[True, True]] * 4], 1000)
    draws = np.random.default_rng(0).multinomial(1000, [0.1 + gain, 0.1, 0.8 - gain], 300)
    power = np.mean([binomtest(int(fixed), int(fixed + broken)).pvalue < 0.05 for fixed, broken, _ in draws])
    assert 0.7 < power < 0.9
