"""Trains the fast classifier on labelled sentences."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from random import Random

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file
from torch import Tensor
from transformers import get_linear_schedule_with_warmup

from manymodes.models.policy import batches_by_length
from manymodes.models.privacy import restrain_libraries
from manymodes.records import LABELS, NO_STYLE, STYLES, Labels
from manymodes.runtime.distributed import progress, state
from manymodes.styles.labelled import SHIPPED_EXAMPLES, LabelledTrace, read_labelled
from manymodes.styles.learned import SHIPPED_CLASSIFIER, save_classifier
from manymodes.styles.model import Encoder, StyleModel, Window
from manymodes.styles.steps import Trace

ENCODER = Encoder("answerdotai/ModernBERT-base", "8949b909ec900327062f0ebf497f51aef5e6f0c8", 11, window=224)
BATCH_TOKENS, RANK = 1024, 16
LEARNING_RATE, ADAPTING_RATE = 1e-3, 3e-4
FEWEST_REPLAYED = 300
COMMON_SHARE = 0.6
"""Most traces only recall and deduce. An epoch takes this share of those, and all the others."""
NAME_PREFIXES = ("{} reasoning: ", "**{} reasoning:** ", "Using {} reasoning, ", "({}) ", "{}: ")

Batch = tuple[list[Window], Tensor]


def adapt_classifier(own: Sequence[LabelledTrace], file: Path, epochs: int) -> None:
    """Starts from the shipped weights, and replays shipped examples so that rare styles are not forgotten."""
    shipped = read_labelled(SHIPPED_EXAMPLES)
    count = max(FEWEST_REPLAYED, sum(len(each.verdicts) for each in own) // 2)
    replayed = Random(0).sample(shipped, min(count, len(shipped)))
    train_classifier([*own, *replayed], file, epochs, SHIPPED_CLASSIFIER)


def train_classifier(
    traces: Sequence[LabelledTrace], file: Path, epochs: int, start: Path | None = None
) -> None:
    restrain_libraries()
    torch.manual_seed(0)
    random, model = Random(0), StyleModel(ENCODER)
    config = LoraConfig(r=RANK, lora_alpha=RANK, target_modules=["Wqkv", "Wo", "Wi"])
    inject_adapter_in_model(config, model.bert)
    trained = _trained_parameters(model)
    for name, tensor in load_file(start).items() if start else ():
        trained[name].data.copy_(tensor)
    model.to(state().device).eval()  # Without dropout, which is slow on a CPU.

    batches = [batch for _ in range(epochs) for batch in _epoch(model, traces, random)]
    optimizer = torch.optim.AdamW(trained.values(), ADAPTING_RATE if start else LEARNING_RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 20, len(batches))
    with progress("classifier", len(batches)) as bar:
        for windows, targets in batches:
            logits = model(windows)
            # A sum, so that a short sentence in a large batch counts as much as a long one in a small batch.
            loss = torch.nn.functional.cross_entropy(logits, targets.to(logits), reduction="sum")
            (loss / 32).backward()
            torch.nn.utils.clip_grad_norm_(trained.values(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            bar.update()
    save_classifier(file, ENCODER, trained)


def _trained_parameters(model: StyleModel) -> dict[str, Tensor]:
    """By their names in a classifier's file."""
    tensors: dict[str, Tensor] = dict(model.head.named_parameters(prefix="head"))
    for name, layer in model.named_modules():
        if isinstance(layer, LoraLayer):
            tensors[f"{name}.weight.down"] = layer.lora_A["default"].weight
            tensors[f"{name}.weight.up"] = layer.lora_B["default"].weight
    return tensors


def _epoch(model: StyleModel, traces: Sequence[LabelledTrace], random: Random) -> list[Batch]:
    windows, targets = [], []
    for trace, verdicts in traces:
        is_common = all(styles in ((), ("deductive",)) for styles in verdicts)
        if is_common and random.random() > COMMON_SHARE:
            continue
        remaining = map(_target, verdicts)
        for window in chain.from_iterable(map(model.windows, _varied(trace, random))):
            windows.append(window)
            targets.append([next(remaining) for _ in window.spans])
    batches = [
        (
            [windows[place] for place in batch],
            torch.tensor([row for place in batch for row in targets[place]]),
        )
        for batch in batches_by_length([len(window.token_ids) for window in windows], BATCH_TOKENS)
    ]
    return random.sample(batches, len(batches))


def _varied(trace: Trace, random: Random) -> list[Trace]:
    """The same reasoning under the name of any style, without its question, or without any context."""
    sentences = tuple(
        random.choice(NAME_PREFIXES).format(random.choice(STYLES)) + text if random.random() < 0.04 else text
        for text in trace.sentences
    )
    if (chance := random.random()) < 0.15:
        return [Trace("", (sentence,)) for sentence in sentences]
    return [Trace(trace.question if chance > 0.45 else "", sentences)]


def _target(styles: Labels | None) -> list[float]:
    """A sentence without a verdict is only context, and adds nothing to the loss."""
    true = () if styles is None else styles or (NO_STYLE,)
    return [1 / len(true) if label in true else 0.0 for label in LABELS]
