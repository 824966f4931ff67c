"""Text to tokens and back. Every stage goes through here, so all see the same prompt ids."""

from collections.abc import Iterable, Sequence
from typing import Any

from manymodes.errors import InputError
from manymodes.records import THINK_CLOSE, THINK_OPEN, Completion, Prompt


class ChatFormat:
    def __init__(self, tokenizer: Any, extra_stop_ids: Iterable[int] = ()) -> None:
        if not tokenizer.chat_template:
            raise InputError(f"{tokenizer.name_or_path} has no chat template; use an instruction-tuned model")
        self.tokenizer = tokenizer
        self.end_id = self._end_of_turn()
        self.stop_ids = frozenset({self.end_id, tokenizer.eos_token_id, *extra_stop_ids} - {None})
        self._opens_think = self._render([{"role": "user", "content": "?"}]).rstrip().endswith(THINK_OPEN)

    def prompt(self, messages: list[dict[str, str]]) -> Prompt:
        # The template writes its own BOS token.
        token_ids = self.tokenizer.encode(self._render(messages), add_special_tokens=False)
        return Prompt(messages, tuple(token_ids))

    def completion_ids(self, text: str, finished: bool = True) -> tuple[int, ...]:
        """Tokens to train on. They bypass the template, which may strip think blocks."""
        if THINK_CLOSE in text:
            # One model's template opens the block; another model has to write the tag itself.
            thoughts = text.lstrip().removeprefix(THINK_OPEN).lstrip()
            text = thoughts if self._opens_think else f"{THINK_OPEN}\n{thoughts}"
        token_ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return (*token_ids, self.end_id) if finished else tuple(token_ids)

    def completion(self, token_ids: Sequence[int], logprobs: Sequence[float]) -> Completion:
        finished = token_ids[-1] in self.stop_ids
        text = self.tokenizer.decode(token_ids[:-1] if finished else token_ids, skip_special_tokens=True)
        return Completion(text, finished, len(token_ids), tuple(token_ids), tuple(logprobs))

    def _render(self, messages: list[dict[str, str]], reply_follows: bool = True) -> str:
        return self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=reply_follows
        )

    def _end_of_turn(self) -> int:
        """The token with which the template closes a reply, which is not always the tokenizer's EOS."""
        reply = "A reply"
        turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": reply}]
        closing = self._render(turns, reply_follows=False).rpartition(reply)[2]
        control_ids = self.tokenizer.added_tokens_decoder
        closing_ids = self.tokenizer.encode(closing, add_special_tokens=False)
        markers = (id_ for id_ in closing_ids if id_ in control_ids and control_ids[id_].special)
        return next(markers, self.tokenizer.eos_token_id)
