"""Real traces with their model-labelled sentences. Of other people's text, only digests are kept here."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

from manymodes.records import NO_STYLE
from manymodes.store.jsonl import read_jsonl
from manymodes.styles.labelled import LabelledTrace
from manymodes.styles.steps import Trace, unwrapped

LABELS = Path(__file__).with_name("style_labels")
SOURCES = ("mirage", "mmlu_pro", "reasoning_gym", "thoughtsource")


def labelled_rows(data: Path, split: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each trace's row, with its labels. Those that we sampled ourselves hold their own text."""
    rows = (row for name in SOURCES for _, row in read_jsonl(data / f"traces/{name}.jsonl"))
    published = {sha256(row["text"].encode()).hexdigest()[:16]: row for row in rows}
    for file in sorted(LABELS.glob("*.jsonl")):
        for _, labels in read_jsonl(file):
            if labels["split"] == split:
                yield published[labels["digest"]] if "digest" in labels else labels, labels


def real_traces(data: Path, split: str, labelling: str = "styles") -> Iterator[LabelledTrace]:
    """The test split also has an independent labelling, `second`."""
    for row, labels in labelled_rows(data, split):
        sentences = tuple(unwrapped(row["text"][start:end]) for start, end in labels["spans"])
        verdicts = [tuple(each.replace(NO_STYLE, "").split()) for each in labels[labelling]]
        yield LabelledTrace(Trace(row.get("question", ""), sentences), verdicts)
