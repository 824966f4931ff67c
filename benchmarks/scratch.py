"""A model of 0.7M parameters trained from scratch on generated problems, and a recipe to go on with."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from random import Random
from typing import Any

import torch
from models import random_model, shape, word_tokenizer
from torch.nn.utils.rnn import pad_sequence

from manymodes.config.schema import Recipe
from manymodes.data.generators.puzzles import generate_problems
from manymodes.models.chat import ChatFormat

COPYING_STEPS, PUZZLE_STEPS, BATCH = 300, 450, 16
PUZZLE_SEED = 1000  # Runs draw their problems from other seeds.
IGNORED = -100


def scratch_recipe(folder: Path) -> Recipe:
    pretrain(folder / "from-scratch")
    return Recipe(
        model=str(folder / "from-scratch"),
        output=str(folder / "run"),
        prompt="{question}",
        max_new_tokens=48,
        data={"train": "generated", "max_train": 600, "validation_size": 1000, "max_test": 1000},
        lora={"r": 16, "alpha": 32},
        collect={"trajectories": "solutions", "max_problems": 360},
        sft={"learning_rate": 2e-3, "epochs": 1},
        # Like the paper's run, it makes just over two passes over its problems.
        grpo={"learning_rate": 5e-4, "steps": 640, "eval_steps": 64, "save_steps": 640},
        sampler={"backend": "builtin"},
        styles={"track": False},  # It must run without a network.
    )


def pretrain(folder: Path) -> None:
    """It learns to continue repeating strings, since the puzzles need copying, and then their reasoning.

    It never sees an answer line, which is left for SFT to begin and GRPO to improve.
    """
    chat, rng = ChatFormat(word_tokenizer()), Random(0)
    words = len(chat.tokenizer)
    settings = shape(4, 128, 256, 4, 4, vocab_size=words, tie_word_embeddings=True, initializer_range=0.03)
    model = random_model(settings, torch.float32)
    torch.nn.init.normal_(model.get_input_embeddings().weight, std=0.1)
    # Equal biases make the first layer attend to nearby tokens. Copying takes far longer to appear without.
    first = model.model.layers[0].self_attn
    for projection in (first.q_proj, first.k_proj):
        torch.nn.init.constant_(projection.bias, 1.5)

    puzzles = [
        (
            chat.prompt([{"role": "user", "content": p.question}]).token_ids,
            chat.completion_ids(p.solution.partition("\n")[0]),
        )
        for p in generate_problems(PUZZLE_STEPS * BATCH, PUZZLE_SEED)
    ]
    used = sorted({token for question, _ in puzzles for token in question})
    strings = (rng.sample(used, rng.randint(3, 12)) * 12 for _ in range(COPYING_STEPS * BATCH))
    pairs = [(string[:12], string[12:32]) for string in strings] + puzzles
    learn(model, pairs, BATCH)
    model.save_pretrained(folder)
    chat.tokenizer.save_pretrained(folder)


def learn(model: Any, pairs: Sequence[tuple[Sequence[int], Sequence[int]]], batch_size: int) -> None:
    """One pass over the tokens that are given and those that should follow."""
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3, betas=(0.9, 0.95), weight_decay=0, fused=True)
    for batch in batched(pairs, batch_size):
        tokens = _padded([[*given, *wanted] for given, wanted in batch], 0)
        labels = _padded([[IGNORED] * len(given) + list(wanted) for given, wanted in batch], IGNORED)
        model(tokens.to(model.device), labels=labels.to(model.device)).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


def _padded(rows: list[list[int]], filler: int) -> Any:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=filler)
