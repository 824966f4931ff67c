"""Run folders with chosen answers, styles and curves, written without a model."""

import json
import re
from dataclasses import asdict
from itertools import combinations

import yaml

from manymodes.evaluation.results import eval_result, side_by_side
from manymodes.records import STYLES, Problem, Step, Trajectory
from manymodes.store.answers import write_rows, write_trajectories
from manymodes.styles.shift import profile, shift, styled_answers


def answers(marks, texts=None):
    """In `marks`, r is right, w is wrong, u is unparsed and c is cut off."""
    return [
        Trajectory(str(n), text, mark != "c", 5, None if mark in "uc" else "A", mark == "r")
        for n, (mark, text) in enumerate(zip(marks, texts or [""] * len(marks), strict=True))
    ]


def named_styles(text):
    """Each sentence has the styles that it names."""
    return [
        Step(*each.span(), tuple(style for style in STYLES if style in each[0]))
        for each in re.finditer(r"\S[^.]*\.?", text)
    ]


def group(step, rewards, text="So.", question="Why?"):
    """As GRPO stores it. A reward of 1 is a right answer."""
    rollouts = [
        {
            "text": text,
            "outcome": "right" if reward == 1 else "wrong",
            "answer": "A" if reward == 1 else "B",
            "reward": reward,
            "advantage": reward - sum(rewards) / len(rewards),
        }
        for reward in rewards
    ]
    return {"step": step, "problem_id": f"p{step}", "question": question, "gold": "A", "rollouts": rollouts}


def write_run(parent, name, models, *, question="Why?", label=None, metrics=None, groups=(), **settings):
    """`label` gives a text's steps, `metrics` each training stage's rows, and `groups` GRPO's rollouts."""
    folder = parent / name
    (folder / "eval").mkdir(parents=True)
    problems = [Problem(each.problem_id, question, "A", "text") for each in models["base"]]
    write_rows(folder / "test_problems.jsonl", map(asdict, problems))
    summary = {"eval": {model: eval_result(problems, own) for model, own in models.items()}}
    summary |= side_by_side(models, problems, [])
    for model, own in models.items():
        write_trajectories(folder / f"eval/{model}/trajectories.jsonl", own)
    if "sft" in models:
        summary["sft"] = {"steps": 2, "examples": 4}
    if "grpo" in models:
        summary["grpo"] = {"steps": 300, "best_step": 120, "validation_accuracy": 0.625}
    for stage, rows in (metrics or {}).items():
        write_rows(folder / stage / "metrics.jsonl", rows)
    if groups:
        write_rows(folder / "grpo/rollouts.jsonl", groups)
    if label:
        summary |= _write_styles(folder, models, label)
    (folder / "summary.json").write_text(json.dumps(summary))
    (folder / "recipe.yaml").write_text(yaml.safe_dump({"model": "m", "output": str(folder)} | settings))
    (folder / "run.json").write_text('{"format": 3}')
    return folder


def _write_styles(folder, models, label):
    (folder / "styles").mkdir()
    styled = {}
    for model, own in models.items():
        file = folder / f"styles/{model}/steps.jsonl"
        write_rows(file, ({"problem_id": each.problem_id, "steps": label(each.text)} for each in own))
        styled[model] = styled_answers(own, file)
    return {
        "styles": {model: profile(list(own.values())) for model, own in styled.items()},
        "style_shifts": {f"{b}_vs_{a}": shift(styled[a], styled[b]) for a, b in combinations(styled, 2)},
    }


def edit_json(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))
    return content
