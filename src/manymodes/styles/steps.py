"""An answer's steps, their labels, and the mix of styles that they make."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from manymodes.records import LABELS, NO_STYLE, Labels, Step
from manymodes.styles.sentences import split_sentences


class Trace(NamedTuple):
    """An answer as a classifier reads it, without its layout."""

    question: str
    sentences: tuple[str, ...]


Verdicts = Sequence[Labels | None]
"""The styles of each sentence, the main one first, or None where there is no verdict."""
Classifier = Callable[[Sequence[Trace]], Sequence[Verdicts]]


def label_texts(
    texts: Sequence[str], classify: Classifier, questions: Sequence[str] | None = None
) -> list[list[Step]]:
    spans = list(map(split_sentences, texts))
    traces = [
        Trace(question, tuple(unwrapped(text[start:end]) for start, end in own))
        for question, text, own in zip(questions or [""] * len(texts), texts, spans, strict=True)
    ]
    distinct = list(dict.fromkeys(traces))
    verdicts = dict(zip(distinct, classify(distinct), strict=True))
    return [
        [Step(*span, styles) for span, styles in zip(own, verdicts[trace], strict=True)]
        for own, trace in zip(spans, traces, strict=True)
    ]


def unwrapped(sentence: str) -> str:
    return " ".join(sentence.split())


def reasoning_steps(text: str, steps: Sequence[Step]) -> list[Labels]:
    """The styles of the steps that have any. A step that is said again counts once."""
    distinct: dict[str, Labels | None] = {}
    for step in steps:
        distinct.setdefault(unwrapped(text[step.start : step.end]), step.styles)
    return [styles for styles in distinct.values() if styles]


def shares(reasoning: Sequence[Labels]) -> dict[str, float]:
    """Each step has one vote, divided among its styles. Largest first; `none` is 1 if nothing reasons."""
    votes: dict[str, float] = defaultdict(float)
    for styles in reasoning or [(NO_STYLE,)]:
        for style in styles:
            votes[style] += 1 / len(styles)
    ranked = sorted(dict.fromkeys([*votes, *LABELS]), key=lambda label: -votes[label])
    return {label: votes[label] / max(1, len(reasoning)) for label in ranked}
