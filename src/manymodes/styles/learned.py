"""The fast classifier, and its file: a low-rank update to a published encoder, and a head."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import compress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from manymodes.errors import InputError
from manymodes.models.policy import batches_by_length
from manymodes.records import LABELS, NO_STYLE, Labels
from manymodes.runtime.files import write_bytes
from manymodes.styles.language import are_english
from manymodes.styles.model import Encoder, StyleModel
from manymodes.styles.steps import Trace, Verdicts

SHIPPED_CLASSIFIER = Path(__file__).with_name("classifier.safetensors")
SHIPPED_QUALITY = Path(__file__).with_name("quality.json")
FORMAT_VERSION = 2
SECOND_STYLE = 0.3
"""A style that is not the likeliest label counts from this probability."""
BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}


class LearnedClassifier:
    """Loads its encoder when it is first needed. Text that is not English gets no verdicts."""

    def __init__(self, file: Path = SHIPPED_CLASSIFIER) -> None:
        self.file = file
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        try:
            with safe_open(file, "pt") as stored:
                header = json.loads(stored.metadata()["manymodes"])
            if header["format"] > FORMAT_VERSION:
                raise InputError(f"{file} has classifier format {header['format']}; upgrade manymodes")
            self.encoder = Encoder(**header["encoder"])
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file}: not a classifier that train-styles wrote ({error})") from error

    def __call__(self, traces: Sequence[Trace]) -> list[Verdicts]:
        readable = [are_english(trace.sentences) for trace in traces]
        english = [
            trace._replace(sentences=tuple(compress(trace.sentences, own)))
            for trace, own in zip(traces, readable, strict=True)
            if any(own)
        ]
        labels = map(_labels, self.probabilities(english))
        return [[next(labels) if is_read else None for is_read in own] for own in readable]

    @torch.inference_mode()
    def probabilities(self, traces: Sequence[Trace]) -> list[list[float]]:
        """Of each of LABELS, for every sentence in order."""
        windows = [window for trace in traces for window in self.model.windows(trace)]
        found: dict[int, list[list[float]]] = {}
        lengths = [len(window.token_ids) for window in windows]
        for batch in batches_by_length(lengths, BATCH_TOKENS[self._device.type]):
            rows = iter(self.model([windows[place] for place in batch]).softmax(-1).tolist())
            found |= {place: [next(rows) for _ in windows[place].spans] for place in batch}
        return [row for place in range(len(windows)) for row in found[place]]

    @cached_property
    def model(self) -> StyleModel:
        model = StyleModel(self.encoder).requires_grad_(False).eval()
        stored = {name: tensor.float() for name, tensor in load_file(self.file).items()}
        for name, parameter in model.named_parameters():
            if f"{name}.up" in stored:
                parameter.addmm_(stored[f"{name}.up"], stored[f"{name}.down"])
            elif name in stored:
                parameter.copy_(stored[name])
        return model.to(self._device)


def save_classifier(file: Path, encoder: Encoder, tensors: dict[str, Tensor]) -> None:
    """`tensors` holds parameters by name, or a weight's update as `<name>.up` and `<name>.down`."""
    header = json.dumps({"format": FORMAT_VERSION, "encoder": asdict(encoder)})
    halved = {name: tensor.detach().cpu().half().contiguous() for name, tensor in tensors.items()}
    write_bytes(file, save(halved, {"manymodes": header}))


def _labels(chances: list[float]) -> Labels:
    (_, main), *others = sorted(zip(chances, LABELS, strict=True), reverse=True)
    if main == NO_STYLE:
        return ()
    return main, *(label for chance, label in others if chance >= SECOND_STYLE and label != NO_STYLE)
