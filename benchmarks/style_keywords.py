"""The baseline that the learned classifier must beat, which goes by cue words, and how both are scored."""

import re
from collections.abc import Sequence
from statistics import fmean

from manymodes.records import LABELS, NO_STYLE, Labels

CUES = {
    "deductive": r"deduc\w+|therefore|thus|hence|it follows|must|by definition|implies|necessarily",
    "inductive": r"induct\w+|patterns?|in general|generali[sz]\w+|trends?|(every|each) (time|case)|so far",
    "abductive": r"abduc\w+|expla\w+|hypothes\w+|likel\w+|probabl\w+|plausibl\w+|suggest\w*|points? to",
    "analogical": r"analog\w+|similar\w*|just as|like|likewise|resembl\w+|akin|same way|reminds?",
    "causal": r"caus\w+|because|due to|(?:leads?|leading|led) to|result(?:s|ing|ed)? in|effects?|triggers?",
    "comparative": r"compar\w+|whereas|than|unlike|contrast\w*|versus|vs|on the other hand|differ\w*",
    "decompositional": r"decompos\w+|break\w*|split\w*|sub-?(?:problem|question)s?|parts|separately|first",
}
PATTERNS = {style: re.compile(rf"\b(?:{cues})\b", re.IGNORECASE) for style, cues in CUES.items()}


def label_by_keywords(steps: Sequence[str]) -> list[Labels]:
    return [tuple(style for style, cues in PATTERNS.items() if cues.search(step)) for step in steps]


def f1_scores(true: Sequence[Labels], found: Sequence[Labels | None]) -> dict[str, float]:
    """For each label that is ever true, and their mean as `macro`."""
    scores = {}
    for label in LABELS:
        wanted, given = (
            {index for index, each in enumerate(side) if each is not None and label in (each or [NO_STYLE])}
            for side in (true, found)
        )
        if wanted:
            scores[label] = 2 * len(wanted & given) / (len(wanted) + len(given))
    return {"macro": fmean(scores.values())} | scores
