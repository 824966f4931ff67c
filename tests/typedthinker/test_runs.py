"""Whole runs of a tiny model, on problems whose best type shows in their wording."""

import json
import shutil
from collections import Counter

import pytest
import yaml
from chat_server import reply
from runs import fail_on_call, plan, read_rows, run, write_rows

from manymodes.config.grid import METHODS, grid_cells
from manymodes.config.loading import load_recipe
from manymodes.errors import InputError
from manymodes.models.source import ModelSource
from manymodes.records import TYPES
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.strategies.catalogue import DEFINITIONS

WORDING = {"deductive": "What follows from rule {}!!!!", "abductive": "Why is lamp {} off????"}


@pytest.fixture(scope="module")
def typed(recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    rows = [
        {"id": f"{own}{n}", "question": text.format(n), "choices": ["x", "y"], "answer": "B", "family": own}
        for own, text in WORDING.items()
        for n in range(16)
    ]
    ready = [{"id": row["id"], "text": "Answer: B", "strategy": row["family"]} for row in rows]
    settings = {
        "extends": str(recipe),
        "prompt": None,
        "strategy": "typed",
        "data": {
            "train": str(write_rows(folder / "problems.jsonl", rows)),
            "test_size": 8,
            "validation_size": 0,
        },
        "lora": {"r": 16, "alpha": 32},
        "collect": {"trajectories": str(write_rows(folder / "ready.jsonl", ready))},
        "sft": {"epochs": 6},
        "typed": {
            "shots": 1,
            "held_out": 0.25,
            "meta": {"epochs": 40, "batch_size": 6, "learning_rate": 1e-2},
        },
        "eval": {"temperature": 0.3},
    }
    (folder / "typed.yaml").write_text(yaml.safe_dump(settings))
    return folder / "typed.yaml"


@pytest.fixture(scope="module")
def trained(typed):
    return typed.parent / "run", run(typed, typed.parent / "run")


def teacher(server):
    """Solves by deduction and abduction alone, and finds every solution deductive."""

    def respond(body):
        asked = body["messages"][-1]["content"]
        if asked.startswith("Types of reasoning"):
            return 200, reply("Deductive")
        own = next((name for name in DEFINITIONS if f"by {name} reasoning" in asked), "none")
        return 200, reply(f"{own[:2]}\nAnswer: {'B' if own in WORDING else 'A'}")

    server.respond = respond
    return ["collect.trajectories=null", f"collect.teacher.base_url={server.url}"]


def test_the_meta_thinker_and_the_reasoner_learn(trained):
    folder, summary = trained
    assert (summary["meta"]["unseen"]["best_type_accuracy"], summary["meta"]["unseen"]["n"]) == (1, 6)
    assert summary["meta"]["examples"] == 18
    assert summary["types"]["known_type_accuracy"] == 1
    assert summary["eval"]["sft"]["accuracy"] > 0.7 > summary["eval"]["base"]["accuracy"]
    remembered = {row["question"].splitlines()[0] for row in read_rows(folder / "memory/entries.jsonl")}
    assert len(remembered) == 24
    assert remembered.isdisjoint(row["question"] for row in read_rows(folder / "test_problems.jsonl"))


def test_other_ways_to_answer_repeat_no_training(typed, trained, tmp_path, monkeypatch):
    copy = shutil.copytree(trained[0], tmp_path / "copy")
    loads = fail_on_call(monkeypatch, ModelSource, "load", 0)
    assert (run(typed, copy), loads) == (trained[1], [])
    summary = run(typed, copy, "typed.selection=all", "typed.examples=none", "eval.samples=2", only="eval")
    assert (summary["sft"], len(loads)) == (trained[1]["sft"], 1)
    samples = read_rows(copy / "eval/sft/samples.jsonl")
    assert Counter(row["strategy"] for row in samples) == dict.fromkeys(TYPES, 16)
    assert summary["eval"]["sft"]["mean_tokens"] == sum(row["length"] for row in samples) / 8
    greedy = run(typed, copy, "typed.selection=all", "typed.examples=none", "eval.temperature=0", only="eval")
    assert summary["eval"]["sft"]["k"] == 2 * len(TYPES)
    assert summary["eval"]["sft"]["greedy"] == greedy["eval"]["sft"]["accuracy"]
    [stored] = copy.glob("superseded/eval-sft-*/greedy.jsonl")
    assert read_rows(stored) == read_rows(copy / "eval/sft/samples.jsonl")


def test_evaluating_with_another_encoder_is_refused_and_changes_nothing(typed, trained, tmp_path):
    copy = shutil.copytree(trained[0], tmp_path / "copy")
    with pytest.raises(InputError, match=r"because typed\.encoder changed"):
        run(typed, copy, "typed.encoder=other", only="eval")
    assert not (copy / "superseded").exists()
    with pytest.raises(InputError, match="eval builds on collect"):
        run(typed, tmp_path / "new", "stages=eval", only="eval")


def test_an_endpoint_reasons_with_another_runs_meta_thinker_and_memory(typed, trained, server, tmp_path):
    teacher(server)
    borrowed = [f"typed.memory={trained[0]}", f"typed.meta_thinker={trained[0]}"]
    # Every problem is now a test problem, so the memory has nothing left that it may show.
    everything = ["data.train=null", "data.test_size=null", f"data.test={typed.parent / 'problems.jsonl'}"]
    reasoner = ["typed.reasoner.model=big", f"typed.reasoner.base_url={server.url}"]
    with pytest.raises(InputError, match="was trained on 18 of these test problems"):
        plan(typed, tmp_path / "all", *borrowed, *reasoner, *everything)
    for name, data, turns in (("same", [], 3), ("all", [*everything, "typed.selection=prompt"], 1)):
        server.calls.clear()
        summary = run(typed, tmp_path / name, *borrowed, *reasoner, *data)
        assert {"collect", "meta", "sft"}.isdisjoint(summary)
        assert summary["eval"]["base"]["accuracy"] == (name == "same")
        assert {len(body["messages"]) for *_, body in server.calls} == {turns}


def test_collection_samples_every_type_and_the_reverse_check_drops_mismatches(typed, server, tmp_path):
    settings = [
        *teacher(server),
        "collect.samples=2",
        "typed.shots=3",
        "stages=sft",
        "sft.epochs=1",
        "sft.keep=correct",
        "max_new_tokens=20",
    ]
    summary = run(typed, tmp_path, *settings)
    counts = {
        name: (each["wrong"], each["other type"], each["kept"])
        for name, each in summary["collect"]["strategies"].items()
    }
    assert counts == dict.fromkeys(TYPES, (48, 0, 0)) | {"deductive": (0, 0, 48), "abductive": (0, 48, 0)}
    assert Counter(len(body["messages"]) for *_, body in server.calls) == {7: 24 * 5 * 2, 1: 2}
    assert summary["memory"]["by_type"] == {"deductive": 24}
    assert (summary["sft"]["examples"], summary["sft"]["left_out"]["failed_reverse_check"]) == (24, 48)


def test_types_and_problems_share_their_batches(typed, tmp_path, monkeypatch):
    calls = fail_on_call(monkeypatch, BuiltinSampler, "sample", 0)
    settings = ["collect.trajectories=null", "collect.samples=2", "collect.max_problems=6", "typed.shots=0"]
    summary = run(typed, tmp_path, *settings, "stages=collect")
    assert [len(requests) for _, requests, *_ in calls] == [30]
    assert summary["collect"]["diversity"]["one of each"]["levenshtein"] > 0.5


def test_typed_trajectories_feed_sft_grpo_and_the_export(recipe, server, tmp_path, letter_styles):
    mixed = ["collect.strategies=deductive,inductive,composite", "collect.samples=1", "styles.track=true"]
    summary = run(recipe, tmp_path, *teacher(server), *mixed, "max_new_tokens=16", "sft.epochs=10")
    assert summary["sft"]["examples"] == 20 * 3
    assert summary["eval"]["grpo"]["accuracy"] > summary["eval"]["sft"]["accuracy"]
    assert summary["style_shifts"]["grpo_vs_sft"]["changes"]["abductive"] > 0
    assert summary["export"]["gap_to_policy"] < 1e-3


def test_ask_shows_scores_examples_and_styles(trained, recipe, copy, command, letter_styles):
    run(recipe, copy, "styles.track=true")
    options = ["--choice", "x", "--choice", "y"]
    result = json.loads(command("ask", trained[0], WORDING["abductive"].format(77), *options, "--json")[1])
    assert (result["type"], result["type_scores"]["abductive"]) == ("abductive", 1)
    assert result["examples"]["abductive"][0]["question"].startswith("Why is lamp")
    assert command("ask", copy, "Case 99?", *options)[1] == "[abductive] Answer: B\n\nFinal answer: B\n"
    assert "not a run folder" in command("ask", trained[0] / "meta", "Why?")[0]


def test_the_report_has_the_analyses(trained, command, tmp_path):
    command("report", trained[0], "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(
        part in page for part in ("What each filter removed", "Best type found", "Types chosen", "By family")
    )


def test_the_grid_has_every_baseline_and_ablation_at_the_papers_settings():
    cells = {cell.method: cell.recipe for cell in grid_cells(load_recipe("typed_grid"))}
    assert list(cells) == list(METHODS)[4:]
    assert [name for name, each in cells.items() if not each.collects] == list(cells)[:6]
    assert {name for name, each in cells.items() if each.eval.samples == 5} == {
        n for n in cells if n.endswith("+sc")
    }
    full = cells["typedthinker"]
    assert (full.collect.samples, full.collect.temperature, full.eval.temperature) == (10, 1, 0.7)
    assert (full.typed.shots, full.typed.min_similarity, full.typed.meta.epochs, full.sft.epochs) == (
        3,
        0.5,
        3,
        2,
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["stages=sft,grpo"], "set collect.strategies=typed"),
        (["typed.memory=nowhere"], "nowhere is not a run folder with a finished memory stage"),
        (["eval.samples=5", "eval.temperature=0"], "repeat one greedy answer"),
        (["typed.reasoner.model=m", "stages=sft"], "used untrained"),
        (["typed.shots=3", "max_prompt_tokens=500"], "exceed max_prompt_tokens=500"),
    ],
)
def test_mistakes_are_refused_before_any_work(typed, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        plan(typed, tmp_path, *overrides)


def test_a_meta_thinker_is_refused_on_other_weights(typed, trained, llama, tmp_path):
    with pytest.raises(InputError, match="was not trained on"):
        plan(typed, tmp_path, f"model={llama.name}", f"typed.meta_thinker={trained[0]}")
