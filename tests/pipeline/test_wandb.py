"""The real wandb client, offline, and what it wrote."""

import json
import struct
from dataclasses import dataclass, field

import pytest
import wandb
from runs import Killed, fail_on_call, read_rows, run
from toy import TOY_GRPO
from wandb.proto.wandb_internal_pb2 import Record

from manymodes.rl.loop import GrpoLoop

OFFLINE = ["wandb.project=test", "wandb.mode=offline"]
BLOCK, HEADER = 32768, 7


@dataclass
class Recorded:
    run: object = None
    history: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)
    axes: dict = field(default_factory=dict)


def records(content):
    """A .wandb file is a LevelDB log."""
    place, pieces = HEADER, b""
    while place + HEADER <= len(content):
        if BLOCK - place % BLOCK < HEADER:
            place += BLOCK - place % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, place)
        pieces += content[place + HEADER : place + HEADER + length]
        place += HEADER + length
        if kind in (1, 4):  # A whole record, or the last piece of one.
            yield Record.FromString(pieces)
            pieces = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def recorded(folder):
    sittings = []
    for file in sorted(folder.glob("wandb/offline-run-*/*.wandb*"), key=lambda path: path.stat().st_mtime):
        sittings.append(sitting := Recorded())
        for record in records(file.read_bytes()):
            sitting.run = record.run if record.HasField("run") else sitting.run
            sitting.history += [values(record.history.item)] if record.HasField("history") else []
            sitting.summary |= values(record.summary.update)
            sitting.axes[record.metric.glob_name] = record.metric.step_metric
    return sittings


def column(sitting, name):
    return [row[name] for row in sitting.history if name in row]


def uploaded(folder):
    return b"".join(path.read_bytes() for path in folder.glob("wandb/offline-run-*/**/*") if path.is_file())


def test_a_run_has_flat_settings_step_axes_and_headlines_but_no_text(recipe, tmp_path, letter_styles):
    summary = run(recipe, tmp_path / "trial", *OFFLINE, "styles.track=true")
    [sitting] = recorded(tmp_path / "trial")
    assert (sitting.run.run_group, sitting.run.display_name, sitting.run.job_type) == (
        "trial",
        "trial",
        "sft+grpo",
    )
    config = values(sitting.run.config.update)
    assert (config["grpo/steps"], config["lora/r"], config["strategy"]) == (8, 8, "composite")
    assert [key for key, value in config.items() if isinstance(value, dict) and key != "_wandb"] == []
    assert (sitting.axes["sft/*"], sitting.axes["grpo/*"]) == ("sft/step", "grpo/step")
    assert column(sitting, "grpo/reward") == [
        row["reward"] for row in read_rows(tmp_path / "trial/grpo/metrics.jsonl")[1:]
    ]
    assert len(column(sitting, "grpo/styles/abductive")) == 5
    assert sitting.summary["eval/sft/accuracy"] == summary["eval"]["sft"]["accuracy"]
    assert sitting.summary["final/accuracy"] == summary["eval"]["grpo"]["accuracy"]
    assert sitting.summary["final/styles/abductive"] == summary["styles"]["grpo"]["shares"]["abductive"]
    assert b"Case " not in uploaded(tmp_path / "trial")
    assert b"Answer: " not in uploaded(tmp_path / "trial")


def test_a_resumed_run_continues_the_same_one_and_other_settings_begin_another(recipe, copy, monkeypatch):
    settings = [*OFFLINE, "grpo.steps=6"]
    fail_on_call(monkeypatch, GrpoLoop, "step", 5)
    with pytest.raises(Killed):
        run(recipe, copy, *settings)
    run(recipe, copy, *settings, "memory.micro_batch_tokens=99")
    run(recipe, copy, *OFFLINE)
    first, resumed, other = recorded(copy)
    assert first.run.run_id == resumed.run.run_id != other.run.run_id
    assert [column(each, "grpo/step") for each in (first, resumed)] == [[0, 1, 2, 3, 4], [5, 6]]
    assert "final/accuracy" not in first.summary
    assert [len(column(each, "sft/loss")) for each in (first, resumed, other)] == [40, 0, 40]
    assert column(other, "grpo/step") == list(range(9))


def test_grpo_from_another_start_is_another_run_and_a_new_evaluation_is_not(recipe, copy):
    for settings in ([], ["data.max_test=9"], ["sft.epochs=1", *TOY_GRPO[1:3], "grpo.steps=2"]):
        run(recipe, copy, *OFFLINE, *settings)
    first, evaluated, other = (each.run.run_id for each in recorded(copy))
    assert first == evaluated != other


def test_completions_are_uploaded_when_asked(recipe, copy, monkeypatch):
    monkeypatch.setenv("WANDB_DATA_DIR", str(copy / "staging"))
    run(recipe, copy, *OFFLINE, "wandb.upload_completions=true")
    [table] = copy.glob("wandb/offline-run-*/files/media/table/completions/grpo*")
    rows = json.loads(table.read_text())["data"]
    assert len(rows) == 30
    assert all(question == f"Case {id_[1:]}?" for id_, question, *_ in rows)


@pytest.mark.parametrize("most_rows", [wandb.Table.MAX_ROWS, 70])
def test_rollouts_are_uploaded_when_asked_and_thinned_to_the_row_limit(recipe, copy, monkeypatch, most_rows):
    monkeypatch.setenv("WANDB_DATA_DIR", str(copy / "staging"))
    monkeypatch.setattr(wandb.Table, "MAX_ROWS", most_rows)
    run(recipe, copy, *OFFLINE, "wandb.upload_rollouts=true")
    [file] = copy.glob("wandb/offline-run-*/files/media/table/**/*.json")
    table = json.loads(file.read_text())
    rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
    stored = [
        {"step": group["step"], "id": group["problem_id"], "question": group["question"], "gold": "B"}
        | {"completion" if name == "text" else name: value for name, value in each.items()}
        for group in read_rows(copy / "grpo/rollouts.jsonl")
        for each in group["rollouts"]
    ]
    if most_rows > len(stored):
        assert rows == stored
    else:
        assert [row["step"] for row in rows] == sorted([*range(1, 9)] * 8)
        assert all(row in stored for row in rows)


@pytest.mark.parametrize(("owner", "name", "call"), [(wandb, "init", 1), (wandb.Run, "log", 43)])
def test_a_failure_never_stops_training(recipe, copy, monkeypatch, caplog, owner, name, call):
    fail_on_call(monkeypatch, owner, name, call, ConnectionError("gone"))
    assert run(recipe, copy, *OFFLINE, "grpo.steps=4")["grpo"]["steps"] == 4
    assert "W&B failed" in caplog.text
    assert wandb.run is None
    run(recipe, copy, *OFFLINE, "grpo.steps=4")
    assert [step for each in recorded(copy) for step in column(each, "grpo/step")] == list(range(5))
