"""The English and the markup that surround answers of every kind."""

import re

REASON = re.compile(r"\b(?:because|since|which|given|as|so|not|rather than|instead of|whereas|while)\b", re.I)
DOUBT = re.compile(r"\b(?:or|either|maybe|perhaps|possibly|alternatively|otherwise|could|might)\b", re.I)
DENIAL = re.compile(r"\b(?:not|cannot|neither|incorrect|wrong|unlikely|except)\b|n't\b", re.I)

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n")
_MARKUP = re.compile(
    r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox|boxed)\b|\\[()\[\],;! ]|</?[a-z_]{2,12}>|\\(?=[$%])"
    r"|\*\*|__|[$`{}]"
)


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, maxsplit=1)[0]


def last_sentence(text: str) -> str:
    return _SENTENCE_END.split(text)[-1]


def before_reason(text: str) -> str:
    """What is claimed, without the justification that follows it."""
    return REASON.split(text, maxsplit=1)[0]


def plain(text: str) -> str:
    """The text without Markdown, tags and LaTeX wrappers."""
    return _MARKUP.sub("", text).strip(" \t\r\n*_\"'“”‘’")
