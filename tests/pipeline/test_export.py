import json
import subprocess
import sys

import pytest
import torch
from peft import PeftModel
from runs import make_recipe, run
from tiny import make_model, make_tokenizer, merged, random_adapter, recipe_for
from transformers import AutoModelForCausalLM, AutoTokenizer

from manymodes.errors import TrainingError
from manymodes.export import stage, weights
from manymodes.models.adapter import Adapter

QUESTION = [{"role": "user", "content": "Case 1?\nA. x\nB. y"}]
TOKENS = torch.arange(30)[None]
PLAIN_TRANSFORMERS = """
import json, sys
sys.modules["peft"] = sys.modules["manymodes"] = None
from transformers import AutoModelForCausalLM, AutoTokenizer
folder, messages = sys.argv[1], json.loads(sys.argv[2])
model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
print(tokenizer.decode(model.generate(**prompt, do_sample=False)[0, prompt["input_ids"].shape[1]:]))
"""


def export(source, adapter, folder, **settings):
    probes = [(source.chat.prompt(QUESTION), source.chat.completion_ids("Some words. Answer: B"))]
    return stage.export(recipe_for(source, export=settings), source, adapter, probes, "card", folder)


def without_update(layer, _factors, dtype):
    return layer.weight.to("cpu", dtype)


def test_a_fresh_process_without_peft_gets_both_stages_behaviour_and_stops(finished):
    command = [sys.executable, "-c", PLAIN_TRANSFORMERS, finished[0] / "merged", json.dumps(QUESTION)]
    assert subprocess.check_output(command, text=True).strip() == "Answer: B<|end|>"


def test_the_card_gives_the_prompt_and_results_but_no_local_path(recipe, finished):
    card = (finished[0] / "merged/README.md").read_text()
    assert "    QUESTION\n    A. OPTION" in card
    assert f"{finished[1]['eval']['grpo']['accuracy']:.1%}" in card
    assert str(recipe.parent) not in card


def test_the_exported_adapter_alone_equals_the_merged_model(recipe, copy):
    run(recipe, copy, "export.merge=false")
    adapted = PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(recipe.parent / "model"), copy / "adapter"
    )
    expected = AutoModelForCausalLM.from_pretrained(copy / "merged")(TOKENS).logits
    torch.testing.assert_close(adapted(TOKENS).logits, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("tied", [True, False])
def test_logits_and_stop_tokens_survive_the_round_trip(tmp_path, tied):
    source = make_model(
        tmp_path / "base", tokenizer=make_tokenizer(eos="<|endoftext|>"), tie_word_embeddings=tied
    )
    adapter = random_adapter(source)
    result = export(source, adapter, tmp_path)
    model = AutoModelForCausalLM.from_pretrained(tmp_path)
    torch.testing.assert_close(model(TOKENS).logits, merged(source, adapter).cpu()(TOKENS).logits)
    assert result["gap_to_policy"] < 1e-4 < 0.1 < result["base_gap_to_policy"]
    assert AutoTokenizer.from_pretrained(tmp_path).eos_token == "<|end|>"
    assert model.config.eos_token_id == source.chat.end_id
    assert source.chat.end_id in model.generation_config.eos_token_id


@pytest.mark.parametrize(("size", "dtype"), [(0.1, "bfloat16"), (0.003, "float32")])
def test_an_update_that_bf16_would_round_away_is_stored_in_fp32(tmp_path, size, dtype):
    source = make_model(tmp_path / "base", source={"dtype_name": "bfloat16"})
    result = export(source, random_adapter(source, size=size), tmp_path)
    assert result["dtype"] == dtype
    assert result["surviving_share"] > 0.95


def test_an_export_in_fp32_that_the_disk_cannot_take_is_not_begun(tmp_path, monkeypatch):
    source = make_model(tmp_path / "base", source={"dtype_name": "bfloat16"})
    monkeypatch.setattr(
        "manymodes.runtime.machine.free_bytes", lambda _: 3 * source.skeleton.num_parameters()
    )
    with pytest.raises(TrainingError, match=r"the disk has .* export\.dtype=bfloat16"):
        export(source, random_adapter(source, size=0.003), tmp_path)
    assert export(source, random_adapter(source, size=0.1), tmp_path)["dtype"] == "bfloat16"


def test_rounding_that_the_user_asked_for_is_reported(llama, tmp_path):
    assert (
        export(llama, random_adapter(llama, size=0.003), tmp_path, dtype="bfloat16")["surviving_share"] < 0.5
    )


def test_an_export_that_is_not_the_policy_is_not_published(llama, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "merged_weight", without_update)
    with pytest.raises(TrainingError, match="not published"):
        export(llama, random_adapter(llama), tmp_path)
    assert not (tmp_path / "model.safetensors").exists()


def test_qlora_exports_the_policy_that_was_trained(tmp_path):
    summary = run(make_recipe(tmp_path), tmp_path / "run", "load_in_4bit=true", "grpo.steps=3")
    assert summary["eval"]["sft"]["accuracy"] > 0.2
    assert summary["export"]["gap_to_policy"] < summary["export"]["base_gap_to_policy"] / 100
    assert "quantization_config" not in json.loads((tmp_path / "run/merged/config.json").read_text())


def test_a_lost_update_is_caught_even_when_rounding_noise_is_larger(tmp_path, monkeypatch):
    source = make_model(tmp_path / "base", source={"dtype_name": "bfloat16"})
    monkeypatch.setattr(weights, "merged_weight", without_update)
    with pytest.raises(TrainingError, match="not the base weight plus the trained update"):
        export(source, random_adapter(source, size=0.003), tmp_path)


def test_an_adapter_that_behaves_differently_when_reloaded_is_not_published(llama, tmp_path, monkeypatch):
    save = Adapter.save
    monkeypatch.setattr(Adapter, "save", lambda _, *place: save(random_adapter(llama, seed=9), *place))
    with pytest.raises(TrainingError, match="nats a token from the trained policy"):
        export(llama, random_adapter(llama), tmp_path, merge=False)


def test_an_export_is_refused_if_training_ran_other_layers_than_the_models(recipe, copy, monkeypatch):
    monkeypatch.setattr("manymodes.models.fast_llama.Gate.apply", lambda gate_up: gate_up.chunk(2, dim=1)[0])
    with pytest.raises(TrainingError, match="not published"):
        run(recipe, copy, "export.dtype=float32", only="export")
