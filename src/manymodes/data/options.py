"""A question's options, in the layouts that people use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from manymodes.data.rows import as_text
from manymodes.records import OPTION_LETTERS
from manymodes.runtime.parsing import is_missing, parse_collection

_OWN_LETTER = re.compile(
    r"\(?([A-Za-z])(?:\)|[.:]\s|[.、．](?![A-Za-z]\.))\s*(?!(?:and|or) \(?\w\b)(\S.*)", re.S
)
_SPECIES = re.compile(r"[A-Z]\. [a-z]{3,}(?:ae?|i|is|us|um|[ae]ns|ile|er)")
_LETTER_ON_A_LINE = re.compile(r"^ *\(?([A-Za-z])(?:\)|\.(?![A-Za-z]\.)|:(?= +\S))", re.M)
_LETTER_IN_A_LINE = re.compile(r"[,;]?(?:^|\s)\(?([A-Za-z])(?: ?\)|\. )")


@dataclass(frozen=True, slots=True)
class Options:
    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()
    """The file's own names for the options, if it has any. ARC has both letters and digits."""

    def __post_init__(self) -> None:
        if not 2 <= len(self.texts) <= len(OPTION_LETTERS):
            raise ValueError(f"a question takes 2 to {len(OPTION_LETTERS)} options, not {len(self.texts)}")


def read_options(value: Any) -> Options | None:
    """A list of texts, or any of the usual labelled forms."""
    if is_missing(value) or value in ("", []):
        return None
    match value:
        case str():
            return read_options(_parse_cell(as_text(value, "options")))
        case {"label": list(labels), "text": list(texts)} if len(labels) == len(texts):
            return _labelled(list(zip(labels, texts, strict=True)))
        case dict():
            return _labelled(list(value.items()))
        case [dict(), *_]:
            return _labelled([_label_and_text(option) for option in value])
        case list():
            return _without_blanks(value)
    raise ValueError(f"the options must be a list, not {value!r:.60}")


def shuffled(right: str, wrong: Sequence[str], seed: str) -> tuple[str, Options]:
    """The right option's letter and all the options, in an order that depends on the seed alone."""
    texts = [right, *wrong]
    order = Random(seed).sample(range(len(texts)), len(texts))
    return OPTION_LETTERS[order.index(0)], Options(tuple(texts[index] for index in order))


def unlettered(options: Options) -> Options:
    """Options that carry their own letters would be lettered twice in the prompt."""
    marked = [match for text in options.texts if (match := _OWN_LETTER.fullmatch(text))]
    letters, texts = "".join(match[1] for match in marked).upper(), tuple(match[2] for match in marked)
    is_lettered = letters == OPTION_LETTERS[: len(options.texts)] and len(set(texts)) > 1
    is_species = all(map(_SPECIES.fullmatch, options.texts))  # A. baumannii, B. cereus, C. difficile
    return Options(texts, options.labels) if is_lettered and not is_species else options


def split_off_options(text: str) -> tuple[str, list[str]]:
    """The text without the options that it lists as A, B, C..., and those options."""
    splits = (mark.split(text) for mark in (_LETTER_ON_A_LINE, _LETTER_IN_A_LINE))
    in_order = [parts for parts in splits if OPTION_LETTERS.startswith("".join(parts[1::2]).upper())]
    stem, *parts = max(in_order, key=len, default=[text])
    if len(parts) < 4:
        return text, []
    last, _, closing = parts[-1].strip().partition("\n")
    return f"{stem.strip()}\n\n{closing.strip().removesuffix('Answer:')}".strip(), [*parts[1:-1:2], last]


def _parse_cell(cell: str) -> Any:
    if (value := parse_collection(cell)) is not None:
        return value
    stem, lettered = split_off_options(cell)
    if lettered and not stem:
        return lettered
    if not cell.startswith(("[", "{")) and (separator := next((s for s in "\n|;" if s in cell), None)):
        return cell.split(separator)
    raise ValueError(
        f'cannot tell the options apart in {cell!r:.60}; write a JSON list such as ["red", "blue"], '
        "put | between them, or use columns A, B, C..."
    )


def _label_and_text(option: Any) -> tuple[Any, Any]:
    match option:
        case {"label": label, "text": text} | {"letter": label, "content": text}:
            return label, text
    raise ValueError(f"an option needs a 'label' and a 'text', unlike {option!r:.60}")


def _labelled(pairs: list[tuple[Any, Any]]) -> Options | None:
    by_label = {as_text(label, "option's label").upper(): text for label, text in pairs}
    if len(by_label) < len(pairs):
        raise ValueError("two options have the same label")
    labels = sorted(by_label, key=lambda label: (len(label), label))  # 10 comes after 9.
    return _without_blanks([by_label[label] for label in labels], tuple(labels))


def _without_blanks(values: list[Any], labels: tuple[str, ...] = ()) -> Options | None:
    """A question may have fewer options than the sheet has columns, but a gap would shift its letters."""
    texts = [as_text(value, "option") for value in values]
    while texts and not texts[-1]:
        texts.pop()
    options = Options(tuple(texts), labels[: len(texts)]) if texts else None
    if "" in texts:
        raise ValueError(f"option {OPTION_LETTERS[texts.index('')]} is empty, but a later one is not")
    return options
