import pytest
from chat_server import reply
from runs import read_rows, run

from manymodes.errors import InputError
from manymodes.models.source import ModelSource
from manymodes.styles import learned, model
from manymodes.styles.shift import Answer
from manymodes.styles.shift import drift as style_drift

TRACK = "styles.track=true"


def test_styles_are_followed_through_grpo_without_changing_it(recipe, finished, tmp_path, letter_styles):
    summary = run(recipe, tmp_path, TRACK)
    assert summary["grpo"]["weights"] == finished[1]["grpo"]["weights"]
    assert summary["style_shifts"]["grpo_vs_sft"]["shifted"] == ["deductive", "abductive"]
    assert summary["style_shifts"]["sft_vs_base"] is None
    logged = {row["step"]: row.get("styles/abductive") for row in read_rows(tmp_path / "grpo/metrics.jsonl")}
    drift = {point["step"]: point["shares"]["abductive"] for point in summary["style_drift"]["points"]}
    assert list(drift) == [0, 2, 4, 6, 8]
    assert summary["style_drift"]["reasoned"] == 10
    assert drift == {step: share for step, share in logged.items() if share is not None}


def test_a_finished_run_gains_its_styles_without_its_model_and_keeps_them(recipe, copy, monkeypatch):
    monkeypatch.delattr(ModelSource, "load")
    summary = run(recipe, copy, TRACK)
    assert summary["styles"]["grpo"]["steps"] >= 30
    monkeypatch.delattr(learned, "StyleModel")
    assert run(recipe, copy, TRACK) == run(recipe, copy, TRACK, only="export") == summary


def test_an_encoder_that_cannot_be_fetched_stops_nothing(recipe, finished, tmp_path, monkeypatch, caplog):
    def offline(*_, **__):
        raise OSError("no connection")

    monkeypatch.setattr(model, "hf_hub_download", offline)
    summary = run(recipe, tmp_path, TRACK)
    assert (summary["export"].keys(), summary["styles"]) == (finished[1]["export"].keys(), {})
    assert caplog.text.count("is left out until") == 1


def test_a_judge_that_fails_stops_nothing_and_a_later_command_adds_the_styles(recipe, copy, server, caplog):
    judge = [TRACK, "styles.judge.model=m", f"styles.judge.base_url={server.url}"]
    server.respond = lambda _: (400, {})
    assert run(recipe, copy, *judge)["styles"] == {}
    assert caplog.text.count("is left out until") == 1
    server.respond = lambda _: (200, reply("Styles: causal"))
    assert run(recipe, copy, *judge)["styles"]["grpo"]["shares"]["causal"] == 1


def test_drift_is_measured_on_the_problems_that_reason_throughout():
    styles = {"rule": [("deductive",)], "guess": [("abductive",)], "nothing": []}
    drift = style_drift(
        {
            step: {str(n): Answer(styles[text], 1, 0, False) for n, text in enumerate(texts)}
            for step, texts in {0: ["rule", "nothing"], 5: ["rule", "guess"]}.items()
        }
    )
    assert (drift["reasoned"], [point["shares"]["deductive"] for point in drift["points"]]) == (1, [1, 1])
    assert drift["points"][0]["intervals"]["deductive"] == [0, 1]


def test_a_bad_judge_is_refused_before_training(recipe, tmp_path):
    with pytest.raises(InputError, match=r"styles\.judge\.base_url must be"):
        run(recipe, tmp_path / "run", TRACK, "styles.judge.model=m", "styles.judge.base_url=nowhere")
    assert not (tmp_path / "run").exists()


def test_kl_is_recorded_without_a_kl_penalty(finished):
    kl = {row["step"]: row["kl"] for row in read_rows(finished[0] / "grpo/metrics.jsonl") if "kl" in row}
    assert list(kl) == [4, 8]
    assert kl[8] > 1e-3
