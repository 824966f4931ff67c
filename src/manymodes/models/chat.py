"""Text to tokens and back. Every stage goes through here, so all see the same prompt ids."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from jinja2 import TemplateError

from manymodes.errors import InputError
from manymodes.models.template import QUESTION, switched
from manymodes.records import THINK_CLOSE, THINK_OPEN, Completion, Messages, Prompt, mode_line

THOUGHTS, REPLY = "\ue000", "\ue001"
"""Stand-ins, by which the template's own frame around them is found."""
# How teachers end their thinking: most families, Mistral, gpt-oss and Gemma 4.
_END_OF_THOUGHT = re.compile(
    r"</think>|\[/THINK\]|<\|end\|><\|start\|>assistant<\|channel\|>final<\|message\|>|<channel\|>"
)
_OPENING = re.compile(r"^\s*(<think>|\[THINK\]|<\|channel\|>\w+<\|message\|>|<\|channel>thought)\s*")


class ChatFormat:
    def __init__(self, tokenizer: Any, extra_stop_ids: Iterable[int] = ()) -> None:
        if not tokenizer.chat_template:
            raise InputError(f"{tokenizer.name_or_path} has no chat template; use an instruction-tuned model")
        self.tokenizer = tokenizer
        self._controls = {
            id_: each.content for id_, each in tokenizer.added_tokens_decoder.items() if each.special
        }
        longest_first = sorted(self._controls.values(), key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        self.end_id = self._end_of_turn()
        self.stop_ids = frozenset({self.end_id, tokenizer.eos_token_id, *extra_stop_ids} - {None})
        ending = self._render([QUESTION]).rstrip()
        self._opens_think = ending.endswith(THINK_OPEN)
        self._thinking_off = self._is_switched_off() or ending.endswith((THINK_CLOSE, "<channel|>"))
        self._thinking_frame, self._plain_frame = self._frame(THOUGHTS), self._frame("")

    def prompt(self, messages: Messages) -> Prompt:
        # The template writes its own BOS token.
        token_ids = self.tokenizer.encode(self._render(messages), add_special_tokens=False)
        return Prompt(messages, tuple(token_ids))

    def completion_ids(self, text: str, finished: bool = True) -> tuple[int, ...]:
        """Tokens to train on, for a text that this model did not sample: framed as its template would."""
        *thinking, reply = _END_OF_THOUGHT.split(text)
        thoughts = _OPENING.sub("", "\n".join(thinking))
        if not thinking and text.lstrip().startswith(THINK_OPEN):  # It was cut off in mid-thought.
            frame, thoughts, reply = (
                "" if self._opens_think else f"{THINK_OPEN}\n",
                _OPENING.sub("", text),
                "",
            )
            frame += THOUGHTS
        elif not thinking:
            frame = self._plain_frame or (f"{THINK_CLOSE}\n\n{REPLY}" if self._opens_think else REPLY)
            reply = _OPENING.sub("", reply)
        elif self._thinking_off:  # The reasoning is part of the reply.
            frame, reply = self._plain_frame or REPLY, f"{thoughts.strip()}\n\n{reply.strip()}".lstrip()
        elif frame := self._thinking_frame:
            thoughts, reply = thoughts.strip(), reply.lstrip()
        elif (
            "<|channel>thought" in self.tokenizer.chat_template
        ):  # Gemma 4 renders thoughts only beside tools.
            frame, thoughts, reply = (
                f"<|channel>thought\n{THOUGHTS}\n<channel|>{REPLY}",
                thoughts.strip(),
                reply.lstrip(),
            )
        else:
            frame = ("" if self._opens_think else f"{THINK_OPEN}\n") + THOUGHTS + THINK_CLOSE + REPLY

        # Tokens merge across all but the frame's control tokens. In the contents, those are plain text.
        contents, token_ids = {ord(THOUGHTS): thoughts, ord(REPLY): reply}, []
        for part in self._control.split(frame):
            is_text = not self._control.fullmatch(part)
            token_ids += self.tokenizer.encode(
                part.translate(contents), add_special_tokens=False, split_special_tokens=is_text
            )
        return (*token_ids, self.end_id) if finished else tuple(token_ids)

    def mode_ids(self, mode: str) -> tuple[int, ...]:
        """The tokens with which a reply announces its mode."""
        if marker := _OPENING.match(self._plain_frame):
            raise InputError(
                f"a reply of {self.tokenizer.name_or_path} must begin with {marker[1]}, so it cannot begin "
                "with its mode; set thinking=false if the model allows it, or sft.announce_mode=false"
            )
        return tuple(self.tokenizer.encode(mode_line(mode), add_special_tokens=False))

    def completion(self, token_ids: Sequence[int], logprobs: Sequence[float]) -> Completion:
        """Its text is the whole turn: with channel markers, and with the tag that the template opened."""
        finished = token_ids[-1] in self.stop_ids
        text = self.tokenizer.decode(token_ids[:-1] if finished else token_ids)
        text = f"{THINK_OPEN}\n{text}" if self._opens_think else text
        return Completion(text, finished, len(token_ids), tuple(token_ids), tuple(logprobs))

    def _render(self, messages: Messages, reply_follows: bool = True, **variables: Any) -> str:
        try:
            return self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=reply_follows, **variables
            )
        except TemplateError as error:
            advice = ". Put system_prompt into prompt instead" if messages[0]["role"] == "system" else ""
            raise InputError(
                f"the chat template of {self.tokenizer.name_or_path} refuses the prompt: {error}{advice}"
            ) from error

    def _is_switched_off(self) -> bool:
        """By the run's options or by the template's own default."""
        off, on = (switched(self.tokenizer.chat_template, each) for each in (False, True))
        own, without, thinking = (self._render([QUESTION], **each) for each in ({}, off, on))
        return bool(on) and own == without != thinking

    def _frame(self, thoughts: str) -> str:
        """What the template writes after its prompt, up to the reply. Empty if it drops or changes a part."""
        names = ("reasoning_content", "reasoning", "thinking") if thoughts else ()
        turn = {"role": "assistant", "content": REPLY} | dict.fromkeys(names, thoughts)
        prompt, whole = self._render([QUESTION]), self._render([QUESTION, turn], reply_follows=False)
        frame = whole.removeprefix(prompt).partition(REPLY)[0] + REPLY
        closes = not self._opens_think or THINK_CLOSE in frame
        return frame if whole.startswith(prompt) and thoughts in frame and closes else ""

    def _end_of_turn(self) -> int:
        """The token with which the template closes a reply, which is not always the tokenizer's EOS."""
        turns = [QUESTION, {"role": "assistant", "content": REPLY}]
        closing = self._render(turns, reply_follows=False).rpartition(REPLY)[2]
        closing_ids = self.tokenizer.encode(closing, add_special_tokens=False)
        return next((id_ for id_ in closing_ids if id_ in self._controls), self.tokenizer.eos_token_id)
