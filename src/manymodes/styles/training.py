"""Trains the fast classifier on labelled steps."""

import re
from collections.abc import Sequence
from pathlib import Path
from random import Random

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor
from transformers import get_linear_schedule_with_warmup

from manymodes.models.policy import batches_by_length
from manymodes.models.privacy import restrain_libraries
from manymodes.records import LABELS, NO_STYLE, STYLES, Labels
from manymodes.runtime.distributed import progress, state
from manymodes.styles.labelled import LabelledStep
from manymodes.styles.learned import Encoder, StyleModel, save_classifier
from manymodes.styles.steps import LONGEST_STEP

BATCH_TOKENS, LEARNING_RATE, RANK = 1024, 2e-3, 24
NAME_PREFIXES = ("{} reasoning: ", "**{} reasoning:** ", "Using {} reasoning, ", "({}) ", "{}: ")
LIST_MARKS = ("- ", "* ", "1. ", "2) ", "Step 3: ", "**Step 2:** ", "(B) ", "Option C: ", "A. ")


def train_classifier(steps: Sequence[LabelledStep], file: Path, epochs: int) -> None:
    restrain_libraries()
    torch.manual_seed(0)
    random, encoder = Random(0), Encoder()
    model = StyleModel(encoder)
    config = LoraConfig(r=RANK, lora_alpha=RANK, target_modules=["query", "key", "value", "dense"])
    inject_adapter_in_model(config, model.bert)
    model.to(state().device).train()

    batches = [batch for _ in range(epochs) for batch in _epoch(model, steps, random)]
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 20, len(batches))
    with progress("classifier", len(batches)) as bar:
        for rows, targets in batches:
            logits = model(rows)
            # A sum, so that a short step in a large batch counts as much as a long one in a small batch.
            loss = torch.nn.functional.cross_entropy(logits, targets.to(logits), reduction="sum")
            (loss / 32).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            bar.update()

    tensors: dict[str, Tensor] = dict(model.head.named_parameters(prefix="head"))
    for name, layer in model.named_modules():
        if isinstance(layer, LoraLayer):
            tensors[f"{name}.weight.down"] = layer.lora_A["default"].weight
            tensors[f"{name}.weight.up"] = layer.lora_B["default"].weight
    save_classifier(file, encoder, tensors)


def _epoch(
    model: StyleModel, steps: Sequence[LabelledStep], random: Random
) -> list[tuple[list[list[int]], Tensor]]:
    short = [step for step in steps if len(step.text) < LONGEST_STEP // 4]
    fillers = [step for step in short if not step.styles]
    joined = (_joined(step, short, fillers, random) for step in random.sample(steps, len(steps)))
    varied = [_varied(step, random) for step in joined]
    rows = model.tokenise([step.text for step in varied])
    batches = [
        ([rows[index] for index in batch], torch.tensor([_target(varied[index].styles) for index in batch]))
        for batch in batches_by_length(list(map(len, rows)), BATCH_TOKENS)
    ]
    return random.sample(batches, len(batches))


def _joined(
    step: LabelledStep, short: list[LabelledStep], fillers: list[LabelledStep], random: Random
) -> LabelledStep:
    """Real paragraphs wrap their reasoning in facts and final answers, and may reason twice."""
    chance = random.random()
    others, count = (fillers, random.randint(1, 2)) if chance < 0.2 else (short, int(chance < 0.25))
    parts = [step, *random.sample(others, min(count, len(others)))]
    random.shuffle(parts)
    styles = dict.fromkeys(style for part in parts for style in part.styles)
    return LabelledStep(" ".join(part.text for part in parts), tuple(styles))


def _varied(step: LabelledStep, random: Random) -> LabelledStep:
    """The same reasoning under a style's name, behind a list mark, or without its punctuation."""
    text, chance = step.text, random.random()
    if chance < 0.1:
        text = random.choice(NAME_PREFIXES).format(random.choice(STYLES)) + text
    elif chance < 0.2:
        text = random.choice(LIST_MARKS) + text
    elif chance < 0.25:
        text = re.sub(r"[,.;:!?]", "", text)
    return LabelledStep(text, step.styles)


def _target(styles: Labels) -> list[float]:
    true = styles or (NO_STYLE,)
    return [(label in true) / len(true) for label in LABELS]
