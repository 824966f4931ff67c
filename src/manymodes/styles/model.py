"""The network of the fast classifier: a text encoder that reads sentences in context, and a linear head."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel
from transformers.utils import logging as transformers_logging

from manymodes.errors import InputError
from manymodes.records import LABELS
from manymodes.styles.steps import Trace

SENTENCE_TOKENS, QUESTION_TOKENS = 158, 48


@dataclass(frozen=True)
class Encoder:
    name: str
    commit: str
    layers: int
    """Only the first ones are kept."""
    window: int = 0
    """How many tokens are read together. With 0, each sentence is read alone, as format 1 has it."""


class Window(NamedTuple):
    token_ids: list[int]
    spans: list[tuple[int, int]]
    """The tokens of each sentence that is judged here. The others are its context."""


class StyleModel(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        verbosity = transformers_logging.get_verbosity()
        transformers_logging.set_verbosity_error()  # It would list the weights that are left out on purpose.
        try:
            self.tokenizer = Tokenizer.from_file(
                hf_hub_download(encoder.name, "tokenizer.json", revision=encoder.commit)
            )
            config = AutoConfig.from_pretrained(encoder.name, revision=encoder.commit)
            config.num_hidden_layers = encoder.layers
            self.bert: Any = AutoModel.from_pretrained(
                encoder.name, revision=encoder.commit, config=config, use_safetensors=True
            )
        except OSError as error:
            raise InputError(f"cannot fetch {encoder.name}, which labels styles: {error}") from error
        finally:
            transformers_logging.set_verbosity(verbosity)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.head = nn.Linear(self.bert.config.hidden_size, len(LABELS))

    def forward(self, windows: Sequence[Window]) -> Tensor:
        """[sentences, labels]: the logits of every judged sentence, in order."""
        device = self.bert.device
        rows = [torch.tensor(window.token_ids) for window in windows]
        token_ids = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)
        places = torch.arange(token_ids.shape[1], device=device)
        lengths = torch.tensor(list(map(len, rows)), device=device)
        logits = self.head(self.bert(token_ids, attention_mask=places < lengths[:, None]).last_hidden_state)
        spans = [(row, *span) for row, window in enumerate(windows) for span in window.spans]
        row, start, end = torch.tensor(spans, device=device).T
        inside = (start[:, None] <= places) & (places < end[:, None])
        return (logits[row] * inside[..., None]).sum(1) / (end - start)[:, None]

    def windows(self, trace: Trace) -> Iterator[Window]:
        """Each holds the question, the sentence before it, and as many further sentences as fit."""
        opening, *question, separator = self._token_ids(trace.question, QUESTION_TOKENS)
        lead = [*question, separator] if question and self.encoder.window else []
        window = Window([opening, *lead], [])
        previous: list[int] = []
        for text in trace.sentences:
            _, *sentence = self._token_ids(text, SENTENCE_TOKENS)
            if window.spans and len(window.token_ids) + len(sentence) > self.encoder.window:
                yield window
                window = Window([opening, *lead, *previous], [])
            start = len(window.token_ids) if self.encoder.window else 0
            window.token_ids.extend(sentence)
            window.spans.append((start, len(window.token_ids)))
            previous = sentence[-QUESTION_TOKENS:] if self.encoder.window else []
        if window.spans:
            yield window

    def _token_ids(self, text: str, most: int) -> list[int]:
        """With the tokens that open and close a text."""
        # JSON can hold half of a surrogate pair, which the tokenizer refuses.
        *token_ids, closing = self.tokenizer.encode(text.encode(errors="replace").decode()).ids
        return [*token_ids[: most + 1], closing]
