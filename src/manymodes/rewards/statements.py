"""Finds the places where a completion announces an answer, whatever its kind."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from manymodes.rewards.prose import first_sentence

MAX_ANSWER_CHARS = 1000
MAX_STATEMENTS = 32

_VERB = r"(?:is|(?:would|should|must|will|has to|seems to|appears to) be)\b"
_PRAISE = r" (?:indeed )?(?:correct|consistent|reasonable|verified|helpful)\b"
_LEAD_IN = rf"[*_ ]{{0,4}}(?:[:=：]|{_VERB}(?!{_PRAISE})[*_ ]{{0,3}}:?)"

# Each pattern starts with a literal, which `re` finds much faster than it finds alternatives.
_MARKERS = (
    re.compile(
        rf"""answer(?:
            (?P<tag>>)
          | (?P<json>(?:[_ ]\w{{1,10}})?["']\ ?:\s{{0,9}})
          | (?:[_ ](?:choice|option|letter|here)|[ ](?:to|for)[ ][^\n.:]{{1,60}}?)?(?-x:{_LEAD_IN})
          | (?:(?<=[#l][ ]answer)|(?<=\*answer))\*{{0,2}}(?=\r?\n)  # a heading
        )""",
        re.VERBOSE,
    ),
    re.compile(r"\\(?P<box>boxed|fbox) ?"),
    re.compile(rf"correct (?:option|choice|letter){_LEAD_IN}"),
    re.compile(r"####(?= ?[-$\d.,]{1,40}$)"),  # GSM8K's last line
)
# What precedes a marker that announces nothing: "this answer is", "</answer>", "incorrect option".
_DISOWNING = ("this ", "that ", "wrong ", "incorrect ", "your ", "/", "/final_", " in")
_CHECKING = ("check our ", "check the ", "verify our ", "verify the ")
_OPENING = re.compile(r"(?:\s|\*\*|:|\\\[|\$\$){0,40}")
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_JSON_FIELD_END = re.compile(r"""\n|["']?, ?["']\w+["'] ?:|",\s*$""")
_BRACE = re.compile(r"\\.|[{}]")


class Statement(NamedTuple):
    text: str
    """What was announced: the inside of a box, tag or JSON string, or else the rest of the line."""
    start: int
    """Where the marker starts."""
    marker_end: int
    end: int
    """Where the closing delimiter, or else the first sentence, ends."""


def statements_from_last(text: str) -> Iterator[Statement]:
    # U+0130 is the one character that grows when lowered, which would shift every position.
    lowered = text.replace("İ", "I").lower()
    markers = [marker for pattern in _MARKERS for marker in pattern.finditer(lowered)]
    markers.sort(key=re.Match.start, reverse=True)
    for marker in markers[:MAX_STATEMENTS]:
        if marker.lastgroup != "box" and lowered.endswith(_DISOWNING + _CHECKING, 0, marker.start()):
            continue
        following = text[marker.end() : marker.end() + MAX_ANSWER_CHARS]
        if body := _BODY_READERS[marker.lastgroup](following):
            announced, length = body
            yield Statement(announced.strip(), marker.start(), marker.end(), marker.end() + length)


def box_contents(following: str) -> tuple[str, int] | None:
    """What a box holds and how far it reaches, given the text after its command."""
    if not following.startswith("{"):
        return _line(following.partition("$")[0])
    depth = 0
    for brace in _BRACE.finditer(following):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return following[1 : brace.start()], brace.end()
    return None


def _tag(following: str) -> tuple[str, int] | None:
    closing = re.search(r"</(?:final_)?answer>", following, re.I)
    return (following[: closing.start()], closing.end()) if closing else None


def _json_value(following: str) -> tuple[str, int]:
    if string := _JSON_STRING.match(following):
        return string[1].replace("\\\\", "\\"), string.end()
    value = _JSON_FIELD_END.split(following, maxsplit=1)[0]
    return value.removesuffix("}").strip("', "), len(value)


def _line(following: str) -> tuple[str, int]:
    opening = _OPENING.match(following)
    start = opening.end() if opening else 0
    line = _JSON_FIELD_END.split(following[start:], maxsplit=1)[0]
    return line, start + len(first_sentence(line))


_BODY_READERS = {"box": box_contents, "tag": _tag, "json": _json_value, None: _line}
