"""The mix of styles in one answer."""

from collections import defaultdict
from collections.abc import Sequence

from manymodes.records import LABELS, NO_STYLE, Labels, Step


def reasoning_steps(text: str, steps: Sequence[Step]) -> list[Labels]:
    """The styles of the steps that have any. A step that is said again counts once."""
    distinct = {text[step.start : step.end]: step.styles for step in steps}
    return [styles for styles in distinct.values() if styles]


def shares(reasoning: Sequence[Labels]) -> dict[str, float]:
    """Each step has one vote, divided among its styles. Largest first; `none` is 1 if nothing reasons."""
    votes: dict[str, float] = defaultdict(float)
    for styles in reasoning or [(NO_STYLE,)]:
        for style in styles:
            votes[style] += 1 / len(styles)
    ranked = sorted(dict.fromkeys([*votes, *LABELS]), key=lambda label: -votes[label])
    return {label: votes[label] / max(1, len(reasoning)) for label in ranked}
