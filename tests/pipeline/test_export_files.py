"""The export has the base checkpoint's form, whatever that is, and says nothing private."""

import json
import re
import shutil
from datetime import date
from pathlib import Path

import pytest
import torch
import yaml
from huggingface_hub import constants
from peft import PeftModel
from runs import run
from safetensors.torch import load_file, save_file
from tiny import FAMILIES, MULTIMODAL, make_family, make_model, merged, random_adapter, recipe_for
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, ProcessorMixin

from manymodes.engine.lora import trainable_policy, trained_adapter
from manymodes.errors import TrainingError
from manymodes.export import stage, weights
from manymodes.export.card import model_card
from manymodes.models.adapter import Adapter, Factors
from manymodes.models.source import ModelSource
from manymodes.models.template import TemplateOptions
from manymodes.records import Problem

QUESTION = [{"role": "user", "content": "Why?"}]
TOKENS = torch.arange(30)[None]
WRAPPED = [name for name, (architecture, *_) in FAMILIES.items() if architecture in MULTIMODAL]


def export(source, adapter, folder, **settings):
    probes = [(source.chat.prompt(QUESTION), source.chat.completion_ids("Some words."))]
    return stage.export(recipe_for(source, **settings), source, adapter, probes, "card", folder)


def tensors(folder):
    return {key: each for file in folder.glob("*.safetensors") for key, each in load_file(file).items()}


def assert_is_the_policy(model, source, adapter):
    expected = merged(source, adapter).cpu()(input_ids=TOKENS).logits
    torch.testing.assert_close(model(input_ids=TOKENS).logits, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", [*WRAPPED, "Qwen3-MoE"])
def test_an_exported_adapter_moves_the_checkpoints_own_class(tmp_path, family, recwarn):
    source = make_family(tmp_path / "base", family)
    export(source, adapter := random_adapter(source), tmp_path / "out", export={"merge": False})
    loader = AutoModelForImageTextToText if family in WRAPPED else AutoModelForCausalLM
    model = PeftModel.from_pretrained(loader.from_pretrained(source.name), tmp_path / "out")
    assert_is_the_policy(model, source, adapter)
    assert not [name for name, _ in model.named_parameters() if "lora" in name and "vis" in name]
    assert not [each for each in recwarn if "missing adapter keys" in str(each.message)]


def test_an_adapter_that_was_trained_without_the_wrapper_means_the_same(tmp_path):
    source = make_family(tmp_path / "base", "Qwen3.5")
    recent = random_adapter(source, seed=1)
    factors = random_adapter(source).factors
    earlier = Adapter({name.replace(".language_model", ""): each for name, each in factors.items()})
    expected = AutoModelForCausalLM.from_pretrained(source.name)
    earlier.attach(expected)
    earlier.save(tmp_path / "earlier")
    earlier = source.load_adapter(tmp_path / "earlier")
    torch.testing.assert_close(source.instance(earlier)(TOKENS).logits, expected(TOKENS).logits)

    export(source, Adapter.stack([earlier, recent]), tmp_path / "out")
    model = AutoModelForImageTextToText.from_pretrained(tmp_path / "out")
    assert_is_the_policy(model, source, Adapter.stack([Adapter(factors), recent]))


def test_a_checkpoint_from_without_the_wrapper_is_resumed(tmp_path):
    source = make_family(tmp_path / "base", "Qwen3.5")
    factors = random_adapter(source).factors
    Adapter({name.replace(".language_model", ""): each for name, each in factors.items()}).save(tmp_path)
    model = trainable_policy(source, Adapter(), recipe_for(source, lora={"r": 4, "alpha": 4})).model
    model.load_adapter(tmp_path, "default", is_trainable=True)  # As transformers' Trainer does.
    torch.testing.assert_close(trained_adapter(model).factors, factors)


def test_idle_factors_on_a_tower_are_left_out(tmp_path):
    source = make_family(tmp_path, "Gemma-3")
    adapter, layers = random_adapter(source), dict(source.skeleton.named_modules())
    tower = next(name for name in layers if "vision" in name and name.endswith("q_proj"))
    earlier = Adapter(adapter.factors | {tower: Factors(torch.ones(4, 16), torch.zeros(16, 4))})
    earlier.save(tmp_path / "earlier")
    assert source.load_adapter(tmp_path / "earlier").factors.keys() == adapter.factors.keys()


def test_shards_keep_the_published_keys_and_the_tensors_that_transformers_skips(tmp_path, monkeypatch):
    source = make_family(base := tmp_path / "base", "Gemma-3")
    stored = {
        re.sub(r"^(model\.)?language_model\.(model\.)?", "language_model.model.", key): each.bfloat16()
        for key, each in tensors(base).items()
    } | {"mtp.weight": torch.ones(3).bfloat16(), "mtp.codes": torch.ones(3, dtype=torch.uint8)}
    (base / "model.safetensors").unlink()
    places = {key: f"part-{number % 2}.safetensors" for number, key in enumerate(stored)}
    for file in set(places.values()):
        save_file({key: stored[key] for key in stored if places[key] == file}, base / file)
    (base / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))
    monkeypatch.setattr(weights, "SHARD_BYTES", 100_000)

    export(source, adapter := random_adapter(source), out := tmp_path / "out")
    written = tensors(out)
    assert written.keys() == stored.keys()
    assert len(list(out.glob("*.safetensors"))) > 2
    assert (written["mtp.weight"].dtype, written["mtp.codes"].dtype) == (torch.float32, torch.uint8)
    assert_is_the_policy(AutoModelForImageTextToText.from_pretrained(out), source, adapter)


def test_a_checkpoint_in_another_format_is_merged_in_memory(tmp_path):
    source = make_model(base := tmp_path / "base")
    torch.save(tensors(base), base / "pytorch_model.bin")
    (base / "model.safetensors").unlink()
    export(source, adapter := random_adapter(source), tmp_path / "out")
    assert_is_the_policy(AutoModelForCausalLM.from_pretrained(tmp_path / "out"), source, adapter)


def test_an_export_that_lacks_a_tensor_is_not_published(llama, tmp_path, monkeypatch):
    def save_without_norm(written, *place, **options):
        save_file(
            {key: each for key, each in written.items() if key != "model.norm.weight"}, *place, **options
        )

    monkeypatch.setattr(weights, "save_file", save_without_norm)
    with pytest.raises(TrainingError, match=r"lacks model\.norm\.weight"):
        export(llama, random_adapter(llama), tmp_path)


def test_qlora_leaves_the_tower_as_it_was_published(tmp_path):
    source = make_family(tmp_path / "base", "Gemma-3", {"load_in_4bit": True})
    export(source, random_adapter(source), tmp_path / "out")
    before, after = tensors(tmp_path / "base"), tensors(tmp_path / "out")
    assert all(after[key].equal(each) for key, each in before.items() if "vision" in key)


@pytest.mark.parametrize(("family", "mark"), [("Qwen3.5", "</think>"), ("Llama-3.2", "03 Feb 2001")])
def test_the_processor_keeps_its_settings_and_gets_the_runs_template(tmp_path, family, mark):
    options = TemplateOptions({"enable_thinking": False}, date(2001, 2, 3))
    source = make_family(base := tmp_path / "base", family, {"template": options})
    stale = {"chat_template": (base / "chat_template.jinja").read_text()}
    (base / "chat_template.json").write_text(json.dumps(stale))
    (base / "processor_config.json").write_text(json.dumps(stale | {"image_seq_length": 4}))
    (base / "preprocessor_config.json").write_text('{"patch_size": 16}')
    export(source, random_adapter(source), out := tmp_path / "out")

    processor, others = ProcessorMixin.get_processor_dict(out)
    template = (processor | others)["chat_template"]
    rendered = source.chat.tokenizer.apply_chat_template(
        QUESTION, chat_template=template, tokenize=False, add_generation_prompt=True
    )
    assert (mark in rendered, processor["image_seq_length"]) == (True, 4)
    assert json.loads((out / "preprocessor_config.json").read_text()) == {"patch_size": 16}


@pytest.mark.parametrize(
    ("temperature", "expected"),
    [(0, {"do_sample": False, "temperature": 0}), (0.6, {"do_sample": True, "temperature": 0.6, "top_k": 0})],
)
def test_decoding_is_the_evaluations_and_not_the_base_models(tmp_path, temperature, expected):
    source = make_model(base := tmp_path / "base")
    (base / "generation_config.json").write_text(
        '{"do_sample": true, "top_p": 0.8, "repetition_penalty": 1.1}'
    )
    export(source, random_adapter(source), tmp_path / "out", eval={"temperature": temperature})
    written = json.loads((tmp_path / "out/generation_config.json").read_text())
    assert written == expected | {"eos_token_id": [257], "pad_token_id": 257, "max_new_tokens": 1024}


def test_rotary_settings_are_also_given_under_their_earlier_keys(tmp_path):
    rope = {"rope_type": "linear", "rope_theta": 500.0, "factor": 2.0}
    source = make_model(tmp_path / "base", rope_parameters=rope)
    export(source, random_adapter(source), tmp_path / "out")
    config = json.loads((tmp_path / "out/config.json").read_text())
    assert (config["rope_theta"], config["rope_scaling"]) == (500, rope)
    assert ModelSource(str(tmp_path / "out")).config.rope_parameters == rope


def test_no_file_of_the_export_is_internal_or_names_a_private_one(recipe, finished):
    files = list((finished[0] / "merged").iterdir())
    assert {file.name for file in files} == set(finished[1]["export"]["files"])
    for private in (recipe.parent.name, "problems.jsonl", "ready.jsonl"):
        assert not [file.name for file in files if private.encode() in file.read_bytes()]


def test_the_exports_record_goes_to_the_shelf_with_it_and_comes_back(recipe, finished, copy, monkeypatch):
    run(recipe, copy, "export.model=sft")
    assert (copy / "superseded/merged-1/stage.json").is_file()
    monkeypatch.delattr(ModelSource, "load")
    assert run(recipe, copy) == finished[1]
    assert not (copy / "merged/stage.json").exists()


@pytest.mark.parametrize("folder", ["merged", "adapter"])
def test_the_cards_example_runs(recipe, copy, folder, monkeypatch, capsys):
    run(recipe, copy, f"export.merge={folder == 'merged'}", "eval.temperature=0", only="export")
    monkeypatch.chdir(copy / folder)
    [example] = re.findall(r"(?s)```python\n(.*?)```", Path("README.md").read_text())
    capsys.readouterr()
    example = example.replace(r"QUESTION\nA. OPTION\nB. OPTION", r"Case 1?\nA. x\nB. y")
    exec(example.replace("BASE_MODEL_FOLDER", str(recipe.parent / "model")))
    assert capsys.readouterr().out.startswith("Answer: ")


@pytest.mark.parametrize(
    ("base_card", "licence"),
    [("---\nlicense: gemma\n---\nText", "gemma"), ("Text", None), ("---\n[: broken\n---\n", None)],
)
def test_a_hub_model_is_named_with_its_licence(llama, tmp_path, monkeypatch, base_card, licence):
    commit = "c0ffee" * 6 + "0000"
    snapshot = shutil.copytree(llama.name, tmp_path / "models--some--model/snapshots" / commit)
    (snapshot / "README.md").write_text(base_card)
    (snapshot / "LICENSE").write_text("Terms.")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    source = ModelSource("some/model", commit)
    recipe = recipe_for(source, data={"train": ["gsm8k", "secret/sums.csv", "winocontrol:secret.txt"]})

    card = model_card(recipe, source, ["sft"], Problem("1", "?", "2", "number"), {"eval": {}})
    header = yaml.safe_load(card.split("---")[1])
    assert (header["base_model"], header.get("license")) == ("some/model", licence)
    assert "from gsm8k + the author's own data + winocontrol." in card
    assert "LICENSE" in export(source, random_adapter(source), tmp_path / "out")["files"]
