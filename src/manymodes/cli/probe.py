"""The command that tries a recipe on a few problems."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from manymodes import api
from manymodes.cli.recipes import Overrides, RecipeName
from manymodes.runtime.tables import percent_range


def probe(
    name: RecipeName,
    overrides: Overrides = None,
    problems: Annotated[int, typer.Option(min=2, help="How many problems to sample.")] = api.PROBED_PROBLEMS,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Sample a few problems, and say whether the data suits the model and what the run will cost.

    Where the model collects its own trajectories with one strategy, a run that has not begun reuses these
    samples. The time is projected from this machine's measured rates. It leaves out loading, exporting and
    labelling styles, and takes a teacher to be as fast as the model. A few problems do not fill a large GPU,
    so the real run samples faster there.

    In the JSON, `accuracy`, `truncated` and `unparsed` are shares of the samples, and `mixed` is the share of
    groups with both right and wrong answers. `accuracy_interval` and `mixed_interval` are 95% intervals.
    `max_new_tokens` is a limit that fits the replies. `detectable_gain` is the smallest gain that the paired
    test would find four times in five. `minutes`, `stage_minutes` and `disk_gb` cover the remaining work.
    `advice` and `overrides` say what to change, and `reused` whether the run will use the samples.
    """
    found = api.probe(name, *overrides or (), problems=problems)
    typer.echo(json.dumps(found) if as_json else "\n".join(_in_words(found)))


def _in_words(found: dict[str, Any]) -> Iterator[str]:
    stages = ", ".join(f"{name} {minutes:.1f}" for name, minutes in found["stage_minutes"].items())
    gain = 100 * found["detectable_gain"]
    lines = {
        "sampled": "{problems} problems, {samples} times each" + "; the run reuses them" * found["reused"],
        "accuracy": f"{{accuracy:.1%}} ({percent_range(found['accuracy_interval'])})",
        "mixed": f"{{mixed:.1%}} of groups ({percent_range(found['mixed_interval'])})",
        "replies": "{truncated:.1%} cut off, {unparsed:.1%} unparsed, {mean_tokens:.0f} tokens on average",
        "token limit": "{max_new_tokens} is suggested",
        "test set": f"{{test_problems}} problems can show a gain of {gain:.0f} points",
        "time": f"about {{minutes:.1f}} minutes on this machine ({stages or 'nothing is left to do'})",
        "disk": "about {disk_gb:.2f} GB",
    }
    yield from (f"{name:<12} {text.format(**found)}" for name, text in lines.items())
    yield from ("", *found["advice"])
    if found["overrides"]:
        yield f"Suggested: {' '.join(found['overrides'])}"
