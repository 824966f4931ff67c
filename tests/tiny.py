"""Tiny random models of real architectures, with a byte-level tokenizer."""

import re
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedTokenizerFast,
)

from manymodes.config.schema import Recipe
from manymodes.engine.lora import linear_layers
from manymodes.models.adapter import Adapter, Factors
from manymodes.models.fast_llama import ARCHITECTURES
from manymodes.models.source import ModelSource
from manymodes.sampling.interface import Decoding, Request

PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
TEMPLATE = (
    "{{ bos_token or '' }}{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "initializer_range": 0.1,
}
_TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_QWEN_TOWER = {"hidden_size": 16, "intermediate_size": 16, "depth": 1, "num_heads": 2, "out_hidden_size": 64}
MULTIMODAL = {
    "gemma3": ("gemma3_text", _TOWER | {"image_size": 32}),
    "gemma4": ("gemma4_text", _TOWER | {"num_key_value_heads": 2, "position_embedding_size": 16}),
    "mistral3": ("ministral3", _TOWER | {"head_dim": 8, "image_size": 28}),
    "qwen3_5": ("qwen3_5_text", _QWEN_TOWER),
    "qwen3_vl": ("qwen3_vl_text", _QWEN_TOWER | {"deepstack_visual_indexes": [0]}),
}
"""Each wrapper's text decoder, and the settings of its vision tower."""
_WINDOWS = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 24, "head_dim": 16}
_GEMMA4 = _WINDOWS | {
    "pad_token_id": 258,
    "global_head_dim": 32,
    "vocab_size_per_layer_input": 320,
    "hidden_size_per_layer_input": 8,
}
_QWEN3_5 = {
    "layer_types": ["linear_attention", "full_attention"],
    "head_dim": 32,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_EXPERTS = {"num_experts_per_tok": 2, "head_dim": 16}
FAMILIES = {
    "Qwen2.5": ("qwen2", "qwen2_5", {}),
    "Qwen3": ("qwen3", "qwen3", {"head_dim": 16}),
    "Qwen3-MoE": ("qwen3_moe", "qwen3", _EXPERTS | {"num_experts": 4, "moe_intermediate_size": 32}),
    "Qwen3-VL": ("qwen3_vl", "qwen3_vl", {"head_dim": 16}),
    "Qwen3.5": ("qwen3_5", "qwen3_5_think", _QWEN3_5),
    "R1-Distill": ("qwen2", "deepseek_r1_distill", {}),
    "Llama-3.2": ("llama", "llama3_2", {"tie_word_embeddings": True}),
    "Mistral": ("mistral", "mistral_7b_v0_3", {"sliding_window": None}),
    "Mistral-window": ("mistral", "mistral", {"sliding_window": 24}),
    "Ministral-3": ("mistral3", "mistral_medium_3_5", {"head_dim": 16}),
    "Gemma-2": ("gemma2", "gemma", _WINDOWS),
    "Gemma-3-text": ("gemma3_text", "gemma3", _WINDOWS),
    "Gemma-3": ("gemma3", "gemma3", _WINDOWS),
    "Gemma-4-text": ("gemma4_text", "gemma4", _GEMMA4),
    "Gemma-4": ("gemma4", "gemma4", _GEMMA4),
    "SmolLM3": ("smollm3", "smollm3", {"no_rope_layer_interval": 2}),
    "Phi-3": ("phi3", "phi3", {}),
    "gpt-oss": ("gpt_oss", "gptoss", _WINDOWS | _EXPERTS | {"num_local_experts": 4, "intermediate_size": 32}),
    "LFM2": ("lfm2", "lfm2", {"layer_types": ["conv", "full_attention"]}),
}
"""Architecture, chat template and settings."""


def make_tokenizer(template=TEMPLATE, bos=True, eos="<|end|>", merges=()):
    """llama.cpp refuses a tokenizer without `merges`."""
    symbols = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    backend = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, list(merges)))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<s>", "<|end|>", "<|endoftext|>", "<|system|>", "<|user|>", "<|assistant|>"])
    if bos:
        backend.post_processor = processors.TemplateProcessing(
            "<s> $A", special_tokens=[("<s>", len(symbols))]
        )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<s>" if bos else None,
        eos_token=eos,
        pad_token=eos,
        chat_template=template,
    )


def family_tokenizer(name, merges=()):
    """With a family's real chat template, as TRL ships it, and that template's control tokens."""
    template = Path(find_spec("trl").origin).with_name("chat_templates").joinpath(f"{name}.jinja").read_text()
    tokenizer = make_tokenizer(template, eos="<|endoftext|>", merges=merges)
    controls = re.findall(r"<[|｜][\w▁]+[|｜]?>|<\w+\|>|<\w+_of_turn>|\[/?INST\]", template)
    tokenizer.add_tokens(sorted(set(controls)), special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def make_model(folder, architecture="llama", tokenizer=None, source=None, **settings):
    """Save a seeded random model in `folder`, and return it as a ModelSource with the options in `source`."""
    tokenizer = tokenizer or make_tokenizer()
    tokens = {
        "vocab_size": max(264, len(tokenizer)),
        "eos_token_id": tokenizer.eos_token_id,
        "bos_token_id": 256,
        "pad_token_id": None,
    }
    torch.manual_seed(0)
    settings = SHAPE | tokens | settings
    if architecture in MULTIMODAL:
        decoder, tower = MULTIMODAL[architecture]
        text = settings | {"model_type": decoder}
        config = AutoConfig.for_model(architecture, text_config=text, vision_config=dict(tower))
        model = AutoModelForImageTextToText.from_config(config)
    else:
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **settings))
    for name, parameter in model.named_parameters():
        # They start as zeros and ones, which would hide it if the lean layers left them out.
        if architecture in ARCHITECTURES and name.endswith(("proj.bias", "norm.weight")):
            parameter.data += torch.randn_like(parameter) * 0.1
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return ModelSource(str(folder), **({"dtype_name": "float32"} | (source or {})))


def make_family(folder, name, source=None):
    """One of FAMILIES, with its real chat template."""
    architecture, template, settings = FAMILIES[name]
    return make_model(folder, architecture, family_tokenizer(template), source, **settings)


def random_adapter(source, seed=0, rank=4, size=0.1):
    generator = torch.Generator().manual_seed(seed)

    def draw(*shape):
        return (torch.randn(shape, generator=generator) * size).to(source.device)

    return Adapter(
        {
            name: Factors(draw(rank, module.in_features), draw(module.out_features, rank))
            for name, module in linear_layers(source).items()
        }
    )


def merged(source, adapter):
    """The reference for every fast path: plain transformers, with the adapter added to the weights."""
    model = source.load(dtype=torch.float32).to(source.device).requires_grad_(False)
    for name, (down, up) in adapter.factors.items():
        model.get_submodule(name).weight += up @ down
    return model


def plain_logprobs(model, prompt_ids, completion_ids, temperature=1.0):
    token_ids = torch.tensor([[*prompt_ids, *completion_ids]], device=model.device)
    logits = model(token_ids).logits[0, len(prompt_ids) - 1 : -1].float() / temperature
    return logits.log_softmax(-1).gather(1, token_ids[0, len(prompt_ids) :, None])[:, 0]


def recipe_for(source, **settings):
    return Recipe(**{"model": source.name, "output": "unused", "lora": {"r": 4, "alpha": 8}} | settings)


def check_update_in_flight(sampler, source, tolerance):
    """Each token has the log-probability of its own adapter, on the keys and values of those before it."""
    request = Request(source.chat.prompt([{"role": "user", "content": "Why? " * 30}]), tuple(range(6)))
    old, new = (random_adapter(source, seed) for seed in (1, 2))
    sampler.use(old)
    with closing(sampler.start(Decoding(12, 1.0))) as flight:
        [early] = flight.add([request])
        for _ in range(5):
            flight.tick()
        sampler.use(new)
        [late] = flight.add([request])
        while not all(each.done() for each in early + late):
            flight.tick()

    models, prompt = [merged(source, each) for each in (old, new)], request.prompt.token_ids
    for each in (each.result() for each in late):
        expected = plain_logprobs(models[1], prompt, each.token_ids)
        assert each.logprobs == pytest.approx(expected.tolist(), abs=tolerance)
    spanning = [each.result() for each in early if each.result().length > 5]
    assert spanning
    for each in spanning:
        tokens, device = prompt + each.token_ids[:-1], models[0].device
        with torch.no_grad():
            output = models[0](torch.tensor([tokens[: len(prompt) + 4]], device=device), use_cache=True)
            logits = [output.logits[0, -5:]]
            for token in tokens[len(prompt) + 4 :]:
                output = models[1](
                    torch.tensor([[token]], device=device), past_key_values=output.past_key_values
                )
                logits.append(output.logits[0])
        expected = torch.cat(logits).log_softmax(-1)[range(each.length), list(each.token_ids)]
        assert each.logprobs == pytest.approx(expected.tolist(), abs=tolerance)
