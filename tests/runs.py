"""A recipe small enough to run whole in seconds, and ways to run it."""

import json

import yaml
from tiny import make_model

from manymodes.config.loading import SHIPPED, load_recipe
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.runner import execute


class Killed(BaseException):
    """An end that leaves no time to save, unlike Ctrl-C."""


def make_recipe(folder, **model_settings):
    """SFT teaches the form of an answer with either letter; only GRPO can learn that B is always right."""
    make_model(folder / "model", **{"hidden_size": 128} | model_settings)
    problems = [
        {"id": f"p{n}", "question": f"Case {n}?", "choices": ["x", "y"], "answer": "B"} for n in range(60)
    ]
    write_rows(folder / "problems.jsonl", problems)
    write_rows(
        folder / "ready.jsonl",
        [{"id": each["id"], "text": f"Answer: {c}"} for each in problems for c in "AB"],
    )
    settings = {
        "model": str(folder / "model"),
        "dtype": "float32",
        "prompt": "{question}",
        "max_new_tokens": 12,
        "data": {"train": str(folder / "problems.jsonl"), "test_size": 30, "validation_size": 10},
        "lora": {"r": 8, "alpha": 16},
        "collect": {"trajectories": str(folder / "ready.jsonl")},
        "sft": {"keep": "all", "per_problem": 2, "epochs": 8, "learning_rate": 1e-2, "save_steps": 7},
        "grpo": {
            "steps": 8,
            "learning_rate": 5e-3,
            "eval_steps": 2,
            "save_steps": 3,
            "steps_per_generation": 2,
        },
        "styles": {"track": False},
        "eval": {"temperature": 1.0},
        "sampler": {"backend": "builtin", "batch_size": 16},
    }
    *header, footer = [line for line in (SHIPPED / "cr_grpo.yaml").read_text().splitlines() if "'''" in line]
    path = folder / "recipe.yaml"
    path.write_text("\n".join([*header, yaml.safe_dump(settings), footer]))
    return path


def plan(recipe, output, *overrides, only=None):
    return Plan(load_recipe(recipe, [f"output={output}", *overrides]), only)


def run(recipe, output, *overrides, only=None):
    return execute(plan(recipe, output, *overrides, only=only))


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def fail_on_call(monkeypatch, owner, name, number, error=Killed):
    """Make the `number`th call of a function raise, and return the list of calls."""
    original, calls = getattr(owner, name), []

    def failing(*args, **kwargs):
        calls.append(args)
        if len(calls) == number:
            raise error
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, failing)
    return calls
