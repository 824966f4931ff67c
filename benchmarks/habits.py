"""Tasks on which GRPO's progress is smooth, with a small model that was trained from scratch for each.

A question names a topic and four kinds of thing, and the topic decides which is right. The model has learnt
each topic's rule and a wrong habit, in a proportion of that topic's own. GRPO mends the topics one by one, so
accuracy is a sum of many small gains and seeds differ little.
"""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from random import Random

import torch
from models import random_model, shape, word_tokenizer
from scratch import learn

from manymodes.config.schema import Recipe
from manymodes.data.generators.puzzles import COLOURS, PARTS, PLACES, SIGNS
from manymodes.models.chat import ChatFormat
from manymodes.store.jsonl import to_jsonl
from manymodes.strategies import asking

TOPICS = ["".join(letters) for letters in product("bdfgklmn", "aeio", "xz")]
KINDS = {"colour": COLOURS, "part": PARTS, "place": PLACES, "sign": SIGNS}
MODES = ("deductive", "abductive")
LESSONS, BATCH = 20_000, 48
"""The lessons are for each mode."""

TASKS: dict[str, Callable[[Random], dict[str, float]]] = {
    "half-right": lambda rng: {"": rng.betavariate(0.5, 0.5)},
    "mostly-right": lambda rng: {"": rng.betavariate(1.2, 0.25)},
    "modes-differ": lambda rng: dict(zip(MODES, rng.sample([0.9, 0.1], 2), strict=True)),
    "modes-alike": lambda rng: dict.fromkeys(MODES, rng.betavariate(0.5, 0.5)),
}
"""Each draws how often a topic's lessons follow its rule, by the mode that they announce."""


def modes_of(task: str) -> list[str]:
    return [mode for mode in TASKS[task](Random(0)) if mode]


def habits_recipe(task: str, folder: Path, seed: int) -> Recipe:
    """`seed` draws the rules, the habits and the problems."""
    rng = Random(seed)
    rules = {topic: rng.sample(list(KINDS), 2) for topic in TOPICS}
    rates = {topic: TASKS[task](rng) for topic in TOPICS}

    def draw() -> tuple[str, dict[str, str], str]:
        topic, items = rng.choice(TOPICS), {kind: rng.choice(words) for kind, words in KINDS.items()}
        return topic, items, f"On {topic}: {' '.join(items.values())}"

    lessons = []
    for topic, items, question in (draw() for _ in range(LESSONS * len(rates[TOPICS[0]]))):
        mode, rate = rng.choice([*rates[topic].items()])
        kind = rules[topic][rng.random() >= rate]
        lessons.append((question, mode, f"The {kind}\nAnswer: {items[kind]}"))
    _pretrain(folder / "model", lessons)

    problems = {question: items[rules[topic][0]] for topic, items, question in (draw() for _ in range(1700))}
    (folder / "problems.jsonl").write_text(
        to_jsonl({"question": q, "answer": a} for q, a in problems.items())
    )
    data = {"max_train": 400, "validation_size": 1000, "test_size": 1, "overlap": "exact"}
    return Recipe(
        model=str(folder / "model"),
        output=str(folder / "run"),
        stages=["grpo"],
        dtype="float32",
        prompt="{question}",
        max_new_tokens=16,
        data=data | {"train": str(folder / "problems.jsonl")},
        lora={"r": 32, "alpha": 32},
        grpo={"learning_rate": 1e-3, "steps": 600, "max_tied_groups": 1200},
        sampler={"backend": "builtin"},
        styles={"track": False},
    )


def _pretrain(folder: Path, lessons: list[tuple[str, str, str]]) -> None:
    chat = ChatFormat(word_tokenizer([f"{q}\nMode: {mode}\n{reply}" for q, mode, reply in lessons[:5000]]))
    settings = shape(2, 192, 192, 4, 4, vocab_size=len(chat.tokenizer), initializer_range=0.05)
    model = random_model(settings, torch.float32)
    pairs = [
        (chat.prompt(asking(q)).token_ids, (chat.mode_ids(mode) if mode else ()) + chat.completion_ids(reply))
        for q, mode, reply in lessons
    ]
    learn(model, pairs, BATCH)
    model.save_pretrained(folder)
    chat.tokenizer.save_pretrained(folder)
