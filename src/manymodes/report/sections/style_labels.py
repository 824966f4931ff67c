"""How far a run's style labels can be trusted. Runs of earlier releases did not record it."""

from collections.abc import Iterator
from typing import Any

from manymodes.report.parts import note
from manymodes.report.runs import ReportedRun
from manymodes.runtime.tables import Table


def english_only(run: ReportedRun) -> Iterator[str]:
    counts = [
        f"{profile['not_english']} of {profile['n']} from {run.label(model)}"
        for model, profile in run.summary["styles"].items()
        if profile.get("not_english")
    ]
    if counts:
        yield f"Some text got no shares, because the classifier reads only English: {', '.join(counts)}."


def label_tables(profiles: dict[str, Any]) -> Iterator[Table]:
    """`profiles` are by the model's label."""
    rows = [
        [label, f"{each['labelled_share']:.1%}", f"{each.get('not_english', 0)} of {each['n']}"]
        for label, each in profiles.items()
        if each.get("labelled_share") is not None
    ]
    if rows:
        meaning = (
            "Text labelled is the share of the answers' characters that lie in sentences with a style. "
            "Sentences in other languages get no style, because the classifier reads only English."
        )
        header = ["Model", "Text labelled", "Answers not in English"]
        yield Table("How much was labelled", [header, *rows], meaning)
    # One classifier labels every model of a run.
    last = list(profiles.values())[-1]
    if quality := last.get("classifier_quality"):
        yield _quality(quality)
    elif "classifier_quality" in last:
        yield note(
            "These labels are from a judge or your own classifier, whose precision and recall are unknown."
        )


def _quality(quality: dict[str, Any]) -> Table:
    def rate(value: float | None) -> str:
        return "too few" if value is None else f"{value:.0%}"

    rows = [
        [style, rate(each["precision"]), rate(each["recall"]), str(each["n"])]
        for style, each in quality.items()
    ]
    meaning = (
        "Measured on real held-out traces, not on this run. Precision is how often a label is right. "
        "Recall is how much of a style is found."
    )
    header = ["Style", "Precision", "Recall", "Examples"]
    return Table("How often the classifier is right", [header, *rows], meaning)
