"""Tiny random models of real architectures, with a byte-level tokenizer."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from manymodes.config.schema import Recipe
from manymodes.engine.lora import linear_layers
from manymodes.models.adapter import Adapter, Factors
from manymodes.models.fast_llama import ARCHITECTURES
from manymodes.models.source import ModelSource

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


def make_tokenizer(template=TEMPLATE, bos=True, eos="<|end|>"):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<s>", "<|end|>", "<|endoftext|>", "<|system|>", "<|user|>", "<|assistant|>"])
    if bos:
        backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 256)])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<s>" if bos else None,
        eos_token=eos,
        pad_token=eos,
        chat_template=template,
    )


def make_model(folder, architecture="llama", tokenizer=None, source=None, **settings):
    """Save a seeded random model in `folder`, and return it as a ModelSource with the options in `source`."""
    tokenizer = tokenizer or make_tokenizer()
    tokens = {
        "vocab_size": 264,
        "eos_token_id": tokenizer.eos_token_id,
        "bos_token_id": 256,
        "pad_token_id": None,
    }
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, **(SHAPE | tokens | settings))
    model = AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        # They start as zeros and ones, which would hide it if the lean layers left them out.
        if architecture in ARCHITECTURES and name.endswith(("proj.bias", "norm.weight")):
            parameter.data += torch.randn_like(parameter) * 0.1
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return ModelSource(str(folder), **({"dtype_name": "float32"} | (source or {})))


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
