import json
from dataclasses import asdict

import pytest
import yaml
from runs import write_rows

from manymodes.records import Trajectory
from manymodes.stats import accuracy_interval, outcome_rates


@pytest.fixture
def write_run(tmp_path):
    """A run that evaluated its base model. In `marks`, r is right and w is wrong."""

    def write_run(name, marks, question="Why?", text="", **settings):
        folder = tmp_path / name
        (folder / "eval/base").mkdir(parents=True)
        rows = [Trajectory(str(n), text, True, 5, "A", mark == "r") for n, mark in enumerate(marks)]
        write_rows(folder / "eval/base/trajectories.jsonl", map(asdict, rows))
        problems = [
            {"id": each.problem_id, "question": question, "choices": None, "answer": "A", "kind": "text"}
            for each in rows
        ]
        write_rows(folder / "test_problems.jsonl", problems)
        interval = accuracy_interval(marks.count("r"), len(marks))
        result = {"n": len(rows), **outcome_rates(rows), "interval": interval}
        (folder / "summary.json").write_text(json.dumps({"eval": {"base": result}, "comparisons": {}}))
        (folder / "recipe.yaml").write_text(yaml.safe_dump({"model": "m", "output": str(folder)} | settings))
        (folder / "run.json").write_text('{"format": 3}')
        return folder

    return write_run
