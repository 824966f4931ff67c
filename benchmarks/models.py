"""Models that need no download: real shapes, random weights, and a tokenizer for the generated problems."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, Qwen2Tokenizer

from manymodes.data.generators.puzzles import generate_problems
from manymodes.runtime.distributed import state
from manymodes.strategies.catalogue import REASONING

TEMPLATE = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


def shape(layers: int, width: int, inner: int, heads: int, key_heads: int, **more: Any) -> dict[str, Any]:
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": inner,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "max_position_embeddings": 32768,
    } | more


SHAPES = {
    "qwen2.5-7b": shape(28, 3584, 18944, 28, 4, vocab_size=152064),
    "qwen2.5-0.5b-4-layers": shape(4, 896, 4864, 14, 2, vocab_size=151936, tie_word_embeddings=True),
    "gemma3-1b-6-layers": shape(
        6, 1152, 6912, 4, 1, model_type="gemma3_text", vocab_size=262144, sliding_window=512
    ),
    "smollm3-3b-4-layers": shape(4, 2048, 11008, 16, 4, model_type="smollm3", vocab_size=128256),
    "qwen3-30b-a3b-1-layer": shape(
        1, 2048, 6144, 32, 4, model_type="qwen3_moe", vocab_size=151936, head_dim=128
    ),
    "qwen3.5-0.8b-4-layers": shape(
        4,
        1024,
        3584,
        8,
        2,
        model_type="qwen3_5_text",
        vocab_size=248320,
        linear_num_value_heads=16,
        tie_word_embeddings=True,
    ),
    "tiny": shape(2, 64, 128, 4, 2, vocab_size=1024),
}


def word_tokenizer(texts: Sequence[str] = ()) -> Any:
    """Qwen2's kind of tokenizer, with a token for each word. By default, of the puzzles and the prompts."""
    texts = texts or [f"{each.question} {each.solution}" for each in generate_problems(2000, seed=0)]
    tokenizer = Qwen2Tokenizer(
        eos_token="<|end|>", pad_token="<|end|>", unk_token="<|end|>"
    ).train_new_from_iterator(
        [texts, list(REASONING.values())],
        vocab_size=1024,
        new_special_tokens=["<|user|>", "<|assistant|>"],
        show_progress=False,
    )
    tokenizer.chat_template = TEMPLATE
    return tokenizer


def random_model(settings: dict[str, Any], dtype: torch.dtype) -> Any:
    torch.manual_seed(0)
    with state().device:
        return AutoModelForCausalLM.from_config(
            AutoConfig.for_model(**{"model_type": "qwen2", "eos_token_id": 0, "pad_token_id": 0} | settings),
            dtype=dtype,
        )


def model_named(name: str, scratch: Path) -> str:
    """What a recipe's `model` should be. A name from SHAPES is written to `scratch` first."""
    if name not in SHAPES:
        return name
    random_model(SHAPES[name], torch.bfloat16).save_pretrained(scratch / name)
    word_tokenizer().save_pretrained(scratch / name)
    torch.cuda.empty_cache()
    return str(scratch / name)
