"""Takes the reply out of a completion, leaving thinking and special tokens behind."""

import re

from manymodes.rewards.prose import fold_characters

MAX_REPLY_CHARS = 50_000
_THOUGHT = r"(?i:think|thinking|thought|reasoning|scratchpad|seed:think|(?<=[</])analysis)\|?[>\]▷]"
# gpt-oss writes channels, of which only the names are left once special tokens are dropped.
_THOUGHT_START = re.compile(rf"[<\[◁]\|?(?:(?:begin_of_|START_)?{_THOUGHT}|channel\|?>(?!final))")
_THOUGHT_END = re.compile(rf"[<\[◁](?:(?:/|\|(?i:end)_(?:of_)?){_THOUGHT}|\|channel\|>final|channel\|>)")
_SPECIAL_TOKEN = re.compile(r"<(?:[|｜][\w▁]{3,30}[|｜]|/s|eos|EOS_TOKEN|pad|end_of_turn)>")
_NEXT_TURN = re.compile(r"\n(?:Human|User): ")  # A base model may go on to write the next question.


def reply_of(completion: str) -> str:
    """What follows the last finished thought, up to any thought that was left open."""
    if completion.startswith("analysis") and completion[8:9].isalnum():
        completion = completion.partition("assistantfinal")[2]
    if "<" in completion or "[" in completion or "◁" in completion:
        reply = _THOUGHT_START.split(_THOUGHT_END.split(completion)[-1], maxsplit=1)[0]
        reply = reply.replace("<|begin_of_box|>", "\\boxed{").replace("<|end_of_box|>", "}")
        completion = _SPECIAL_TOKEN.sub("", reply)
    if "Human: " in completion or "User: " in completion:
        completion = _NEXT_TURN.split(completion, maxsplit=1)[0]
    return fold_characters(completion[-MAX_REPLY_CHARS:]).strip()
