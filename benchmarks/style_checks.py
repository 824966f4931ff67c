"""The style classifier's accuracy and speed, the error rates of the shift test, and what tracking costs."""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import harness
from harness import Figures
from simulated_styles import simulated_shift
from style_keywords import f1_scores, label_by_keywords

from manymodes.config.loading import load_recipe
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.runner import execute
from manymodes.rl import loop
from manymodes.store.jsonl import read_jsonl
from manymodes.styles.labelled import read_labelled
from manymodes.styles.labeller import Labeller
from manymodes.styles.learned import LearnedClassifier
from manymodes.styles.stage import Styles
from manymodes.styles.steps import label_texts

HELD_OUT = Path(__file__).parent.parent / "tests/styles/held_out.jsonl"
PUBLISHED_STYLES = ("deductive", "inductive", "abductive")


def accuracy(_options: argparse.Namespace, _scratch: Path) -> Figures:
    steps = read_labelled([HELD_OUT])
    subsets = {
        "all": steps,
        "without_cues": [each for each in steps if label_by_keywords([each.text]) == [()]],
    }
    return {
        name: {
            subset: f1_scores([each.styles for each in rows], classify([each.text for each in rows]))
            for subset, rows in subsets.items()
        }
        for name, classify in {"learned": LearnedClassifier(), "keywords": label_by_keywords}.items()
    }


def agreement(options: argparse.Namespace, _scratch: Path) -> Figures:
    """The published labels have three styles and `other`, which here is any other main label."""
    rows = [row for _, row in read_jsonl(options.data / "styles/reasoning_steps.jsonl")]
    figures = {}
    for name, classify in {"learned": LearnedClassifier(), "keywords": label_by_keywords}.items():
        mains = [(labels or ["none"])[0] for labels in classify([row["text"] for row in rows])]
        true, found = (
            [(label,) if label in PUBLISHED_STYLES else () for label in side]
            for side in ([row["label"] for row in rows], mains)
        )
        figures[name] = {
            "agreement": fmean(ours == theirs for ours, theirs in zip(found, true, strict=True)),
            "f1": f1_scores(true, found),
            "main_labels": dict(Counter(mains)),
        }
    return figures


def speed(options: argparse.Namespace, _scratch: Path) -> Figures:
    """Only distinct steps are counted, because repeats cost nothing."""
    texts = [row["completion"] for _, row in read_jsonl(options.data / "completions/completions.jsonl")]
    classify = LearnedClassifier()
    classify(["Load the encoder."])
    started = time.perf_counter()
    labelled = label_texts(texts, classify)
    seconds = time.perf_counter() - started
    steps = {text[start:end] for text, own in zip(texts, labelled, strict=True) for start, end, _ in own}
    return {
        "steps": len(steps),
        "mean_characters": fmean(map(len, steps)),
        "steps_a_second": len(steps) / seconds,
    }


def simulation(options: argparse.Namespace, _scratch: Path) -> Figures:
    def rate(first_seed: int, trials: int, *world: Any) -> float:
        seeds = range(first_seed, first_seed + trials)
        return fmean(bool(simulated_shift(seed, 500, *world)["shifted"]) for seed in seeds)

    return {
        "found": rate(10_000, options.trials // 5, (5, 5), 0.1),
        "found_at_three_times_the_length": rate(20_000, options.trials // 5, (5, 15), 0.1),
        "false_alarms": rate(30_000, options.trials, (5, 5)),
        "false_alarms_at_three_times_the_length": rate(40_000, options.trials, (5, 15)),
    }


def tracking(options: argparse.Namespace, scratch: Path) -> Figures:
    """Timed inside one run, because two runs differ by more than the cost."""
    spent: Counter[str] = Counter()

    def timed(owner: Any, name: str) -> Any:
        function = getattr(owner, name)

        def wrapper(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - started
            return result

        return patch.object(owner, name, wrapper)

    with timed(Labeller, "metrics"), timed(Styles, "run"), timed(loop, "sampled_kl"):
        summary = execute(Plan(load_recipe("demo", [f"output={scratch / 'run'}", *options.overrides])))
    plain = summary["grpo"]["seconds"] - spent["metrics"] - spent["sampled_kl"]
    return {
        "grpo_seconds": plain,
        "styles_during_grpo": spent["metrics"] / plain,
        "kl_during_grpo": spent["sampled_kl"] / plain,
        "labelling_afterwards_seconds": spent["run"],
    }


PARTS: dict[str, Callable[[argparse.Namespace, Path], Figures]] = {
    part.__name__: part for part in (accuracy, agreement, speed, simulation, tracking)
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="for the demo recipe, which `tracking` runs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, help="a folder with styles/ and completions/")
    parser.add_argument("--trials", type=int, default=500)

    def measure(options: argparse.Namespace, scratch: Path) -> Figures:
        parts = [name for name in options.parts if options.data or name not in ("agreement", "speed")]
        return {name: PARTS[name](options, scratch) for name in parts}

    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
