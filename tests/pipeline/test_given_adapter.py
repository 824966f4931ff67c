import json
import shutil

import pytest
import torch
from peft import IA3Config, LoraConfig, PeftModel, get_peft_model
from runs import plan, read_rows, run
from tiny import make_model
from transformers import AutoModelForCausalLM

from manymodes import api
from manymodes.engine.peft_adapter import PeftAdapter
from manymodes.errors import InputError

TOKENS = torch.arange(10, 30)[None]
PATTERNS = {"rank_pattern": {"v_proj": 2, r"layers\.1\..*q_proj": 6}, "alpha_pattern": {"up_proj": 3}}


def lora(**settings):
    usual = {"r": 4, "lora_alpha": 8, "target_modules": ["q_proj", "v_proj", "up_proj"]}
    return LoraConfig(**usual | {"init_lora_weights": False} | settings)


def write_adapter(model, folder, config, **saving):
    torch.manual_seed(0)
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(model), config)
    adapted.save_pretrained(folder, **saving)
    return adapted.eval()


def by_peft(model, folder):
    return PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(model), folder)


def assert_same(first, second):
    torch.testing.assert_close(first(TOKENS).logits, second(TOKENS).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "saving"),
    [
        ({}, {"safe_serialization": False}),
        ({"use_rslora": True}, {}),
        (PATTERNS, {}),
        (PATTERNS | {"use_rslora": True, "layers_to_transform": [1]}, {}),
        ({"target_modules": "all-linear"}, {}),
    ],
)
def test_an_adapter_is_read_and_written_as_peft_applies_it(llama, tmp_path, settings, saving):
    expected = write_adapter(llama.name, tmp_path, lora(**settings), **saving)
    adapter = PeftAdapter(str(tmp_path), llama).read()
    assert_same(llama.instance(adapter), expected)
    adapter.save(tmp_path / "again")
    assert_same(by_peft(llama.name, tmp_path / "again"), expected)


@pytest.mark.parametrize(
    ("config", "shape", "message"),
    [
        (lora(use_dora=True), {}, "use_dora=True"),
        (lora(modules_to_save=["lm_head"]), {}, "modules_to_save"),
        (lora(init_lora_weights="pissa"), {}, "init_lora_weights=pissa"),
        (lora(target_modules=["embed_tokens"]), {}, "holds .*embed_tokens"),
        (IA3Config(), {}, "of the type IA3"),
        (lora(), {"hidden_size": 32}, r"another shape.*\(128, 32\)"),
        (lora(), {"num_hidden_layers": 3}, "another shape.*has no model.layers.2"),
        (lora(), {"num_hidden_layers": 1}, "another shape.*no weights for model.layers.1"),
    ],
)
def test_what_cannot_be_represented_is_refused(llama, tmp_path, config, shape, message):
    made_for = make_model(tmp_path / "other", **shape) if shape else llama
    write_adapter(made_for.name, tmp_path / "adapter", config)
    with pytest.raises(InputError, match=message):
        PeftAdapter(str(tmp_path / "adapter"), llama).read()


def test_an_adapter_is_evaluated_without_training_problems(recipe, finished, tmp_path):
    data = ["data.train=null", "data.test_size=null", f"data.test={recipe.parent / 'problems.jsonl'}"]
    summary = run(recipe, tmp_path, f"adapter={finished[0] / 'sft'}", "stages=eval", *data)
    assert summary["eval"]["sft"]["unparsed"] < 0.2 and summary["eval"]["base"]["accuracy"] == 0


def test_grpo_starts_from_an_adapter_as_from_its_own_sft(recipe, finished, tmp_path):
    given, output = shutil.copytree(finished[0] / "sft/adapter", tmp_path / "given"), tmp_path / "run"
    settings = (f"adapter={given}", "stages=grpo,eval")
    summary = api.run(recipe, f"output={output}", *settings)
    assert summary["grpo"]["weights"] == finished[1]["grpo"]["weights"] and "collect" not in summary
    assert not plan(recipe, output, *settings).work

    config = json.loads((given / "adapter_config.json").read_text())
    (given / "adapter_config.json").write_text(json.dumps(config | {"use_rslora": True}))
    assert plan(recipe, output, *settings).outdated["grpo"] == "adapter changed"
    shutil.rmtree(given)
    assert api.ask(output, "Case 7?", ["x", "y"])["answer"] == "B"


def test_an_adapter_of_mixed_ranks_is_exported(recipe, tmp_path):
    model = recipe.parent / "model"
    expected = write_adapter(model, tmp_path / "given", lora(**PATTERNS))
    run(recipe, tmp_path / "run", f"adapter={tmp_path / 'given'}", "stages=export")
    assert_same(AutoModelForCausalLM.from_pretrained(tmp_path / "run/merged"), expected)


def test_a_kept_checkpoint_is_scored_beside_the_runs_results(recipe, tmp_path, command):
    before = run(recipe, tmp_path, "grpo.keep_checkpoints=true", "grpo.steps=4", "grpo.keep=last")
    code, table = command("eval", tmp_path, f"adapter={tmp_path}/grpo/kept/step-4")
    after = json.loads((tmp_path / "summary.json").read_text())
    [(name, scores)] = after.pop("other_sets").items()
    assert (code, after) == (0, before) and name.startswith("step-4-") and "| adapter " in table
    assert scores["eval"]["sft"]["accuracy"] == before["eval"]["grpo"]["accuracy"]
    assert scores["eval"]["base"] == before["eval"]["base"]
    assert "adapter" in command("compare", tmp_path, tmp_path / "other_sets" / name)[1]

    assert "only on top of that run's sft" in command("eval", tmp_path, f"adapter={tmp_path}/grpo")[0]
    assert "not a folder with" in command("eval", tmp_path, f"adapter={tmp_path}/grpo/kept/step-3")[0]
    assert "would replace" in command("run", tmp_path, f"adapter={tmp_path}/grpo/kept/step-4")[0]
    assert not (tmp_path / "superseded").exists()


def test_grpo_trains_on_an_adapter_of_a_few_layers_and_mixed_ranks(recipe, tmp_path):
    def parity(completion_ids, **_):
        return [ids[0] % 2 for ids in completion_ids]

    model, output = recipe.parent / "model", tmp_path / "run"
    given = write_adapter(model, tmp_path / "given", lora(**PATTERNS))
    settings = ["stages=grpo,export", "export.merge=false", "reward.grade_truncated=true", "grpo.keep=last"]
    api.run(recipe, f"output={output}", f"adapter={tmp_path}/given", *settings, "grpo.steps=2", reward=parity)
    assert read_rows(output / "grpo/metrics.jsonl")[1]["logprob_gap"] < 1e-3
    assert_same(
        by_peft(model, output / "adapter"),
        PeftModel.from_pretrained(given.merge_and_unload(), output / "grpo/adapter"),
    )
