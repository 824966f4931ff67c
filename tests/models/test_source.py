import copy
import shutil
import subprocess
import sys

import pytest
import torch
from bitsandbytes.functional import has_avx512bf16
from bitsandbytes.nn import modules as quantised
from huggingface_hub import constants
from tiny import make_model

from manymodes.errors import InputError
from manymodes.models.fast_llama import is_supported
from manymodes.models.source import ModelSource


def test_a_hub_model_is_known_by_its_commit(llama, tmp_path, monkeypatch):
    commit, repository = "c0ffee" * 6 + "0000", tmp_path / "models--some--model"
    shutil.copytree(llama.name, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    source = ModelSource("some/model")
    assert (source.identity["weights"], source.config.model_type) == (commit, "llama")
    with pytest.raises(InputError, match="some/other"):
        _ = ModelSource("some/other").config


def test_instances_share_4bit_weights_that_inference_leaves_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(quantised, "has_avx512bf16", lambda: True)
    source = make_model(tmp_path, source={"load_in_4bit": True})
    first, second = (source.instance().model.layers[0].mlp.up_proj for _ in range(2))
    before = first.weight.data.clone()
    with torch.inference_mode():
        first(torch.ones(2, 64, device=source.device))
    assert first.weight is second.weight
    assert first.quant_state is second.quant_state
    assert torch.equal(second.weight.data, before)


def test_a_checkpoint_published_in_another_quantisation_keeps_its_own_layers(llama):
    config = copy.deepcopy(llama.config)
    assert is_supported(config)
    config.quantization_config = {"quant_method": "fp8"}
    assert not is_supported(config)


def test_no_kernel_is_fetched_from_the_hub(tmp_path):
    if not has_avx512bf16():
        pytest.skip("bitsandbytes fetches a kernel only on CPUs with bf16")
    (tmp_path / "kernels.py").write_text("def get_kernel(name, **_): print('fetched')")

    def output(script):
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)

    assert output("import bitsandbytes") == "fetched\n"
    first = "from manymodes.models.privacy import restrain_libraries; restrain_libraries()"
    assert output(f"{first}; import bitsandbytes, kernels") == ""
