"""The fast classifier: a sentence encoder with a small trained update, and a linear head."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import BertModel
from transformers.utils import logging as transformers_logging

from manymodes.errors import InputError
from manymodes.models.policy import batches_by_length
from manymodes.records import LABELS, NO_STYLE, Labels
from manymodes.runtime.files import write_bytes

SHIPPED_CLASSIFIER = Path(__file__).with_name("classifier.safetensors")
FORMAT_VERSION = 1
MOST_TOKENS = 160
SECOND_STYLE = 0.3
"""A style that is not the likeliest label counts from this probability."""
BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}


@dataclass(frozen=True)
class Encoder:
    name: str = "sentence-transformers/all-MiniLM-L6-v2"
    commit: str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    layers: int = 4
    """Only the first ones are kept."""


class StyleModel(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        verbosity = transformers_logging.get_verbosity()
        transformers_logging.set_verbosity_error()  # It would list the weights that are left out on purpose.
        try:
            self.tokenizer = Tokenizer.from_file(
                hf_hub_download(encoder.name, "tokenizer.json", revision=encoder.commit)
            )
            self.bert: Any = BertModel.from_pretrained(
                encoder.name,
                revision=encoder.commit,
                num_hidden_layers=encoder.layers,
                add_pooling_layer=False,
                use_safetensors=True,
            )
        except OSError as error:
            raise InputError(f"cannot fetch {encoder.name}, which labels styles: {error}") from error
        finally:
            transformers_logging.set_verbosity(verbosity)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)
        self.head = nn.Linear(self.bert.config.hidden_size, len(LABELS))

    def forward(self, rows: Sequence[list[int]]) -> Tensor:
        """A logit for each of LABELS."""
        token_ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        token_ids = token_ids.to(self.bert.device)
        mask = token_ids != 0
        hidden = self.bert(token_ids, attention_mask=mask).last_hidden_state
        return self.head((hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))

    def tokenise(self, steps: Sequence[str]) -> list[list[int]]:
        # JSON can hold half of a surrogate pair, which the tokenizer refuses.
        texts = [step.encode(errors="replace").decode() for step in steps]
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]


class LearnedClassifier:
    """Loads its encoder when it is first needed, and remembers the steps that it has seen."""

    def __init__(self, file: Path = SHIPPED_CLASSIFIER) -> None:
        self.file = file
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._known: dict[str, Labels] = {}
        try:
            with safe_open(file, "pt") as stored:
                header = json.loads(stored.metadata()["manymodes"])
            if header["format"] > FORMAT_VERSION:
                raise InputError(f"{file} has classifier format {header['format']}; upgrade manymodes")
            self._encoder = Encoder(**header["encoder"])
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file}: not a classifier that train-styles wrote ({error})") from error

    @torch.inference_mode()
    def __call__(self, steps: Sequence[str]) -> list[Labels]:
        if fresh := [step for step in steps if step not in self._known]:
            rows = self.model.tokenise(fresh)
            for batch in batches_by_length(list(map(len, rows)), BATCH_TOKENS[self._device.type]):
                chances = self.model([rows[index] for index in batch]).softmax(-1).tolist()
                self._known.update(zip((fresh[index] for index in batch), map(_labels, chances), strict=True))
        return [self._known[step] for step in steps]

    @cached_property
    def model(self) -> StyleModel:
        model = StyleModel(self._encoder).requires_grad_(False).eval()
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
