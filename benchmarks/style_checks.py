"""The style classifier's accuracy and speed, the error rates of the shift test, and what tracking costs."""

import argparse
import re
import textwrap
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any
from unittest.mock import patch

import harness
from harness import Figures
from simulated_styles import simulated_shift
from style_data import labelled_rows, real_traces
from style_keywords import f1_scores, label_by_keywords

from manymodes.config.loading import load_recipe
from manymodes.pipeline.plan import Plan
from manymodes.pipeline.runner import execute
from manymodes.records import NO_STYLE, STYLES
from manymodes.rl import loop
from manymodes.store.jsonl import read_jsonl
from manymodes.styles.labelled import LabelledTrace, read_labelled
from manymodes.styles.labeller import Labeller
from manymodes.styles.learned import SHIPPED_CLASSIFIER, LearnedClassifier
from manymodes.styles.shift import Answer, mean_shares, shift
from manymodes.styles.stage import Styles
from manymodes.styles.steps import Classifier, Trace, label_texts, reasoning_steps, shares

WRITTEN_TEST_SET = Path(__file__).parent.parent / "tests/styles/held_out.jsonl"
FEWEST_EXAMPLES = 30
"""With fewer, a style's figures say little."""


def _judged(test: Sequence[LabelledTrace], classify: Classifier) -> tuple[list[Any], list[Any]]:
    """The true styles of every sentence, and those that were found."""
    found = classify([each.trace for each in test])
    return [styles for each in test for styles in each.verdicts], list(chain(*found))


def scores(test: Sequence[LabelledTrace], classify: Classifier) -> dict[str, float]:
    true, found = _judged(test, classify)
    f1, counts = f1_scores(true, found), Counter(label for styles in true for label in styles or [NO_STYLE])
    return f1 | {"macro_of_common": fmean(f1[label] for label, n in counts.items() if n >= FEWEST_EXAMPLES)}


def precision_and_recall(test: Sequence[LabelledTrace], classify: Classifier) -> Figures:
    pairs, figures = list(zip(*_judged(test, classify), strict=True)), {}
    for style in STYLES:
        marks = [(style in true, style in (found or ())) for true, found in pairs]
        hits, (wanted, given) = marks.count((True, True)), map(sum, zip(*marks, strict=True))
        rates = {"precision": round(hits / max(1, given), 3), "recall": round(hits / max(1, wanted), 3)}
        figures[style] = (rates if wanted >= FEWEST_EXAMPLES else dict.fromkeys(rates)) | {"n": wanted}
    return figures


def accuracy(options: argparse.Namespace, _scratch: Path) -> Figures:
    test, classify = list(real_traces(options.data, "test")), LearnedClassifier(options.classifier)
    second = [each.verdicts for each in real_traces(options.data, "test", "second")]
    return {
        "classifier": scores(test, classify),
        "keywords": scores(test, lambda traces: [label_by_keywords(each.sentences) for each in traces]),
        "second_labelling": scores(test, lambda _: second),
        "classifier_on_written_sentences": scores(read_labelled([WRITTEN_TEST_SET]), classify),
    }


def people(options: argparse.Namespace, _scratch: Path) -> Figures:
    """Balanced accuracy on whether a sentence reasons, against people's labels."""
    figures, classify = {}, LearnedClassifier(options.classifier)
    for name in ("reasoningflow", "schoenfeld"):
        rows = [row for _, row in read_jsonl(options.data / f"traces/people_{name}.jsonl")]
        traces = [Trace("", tuple(row["text"] for row in own)) for _, own in groupby(rows, itemgetter("doc"))]
        found = zip(rows, chain(*classify(traces)), strict=True)
        marks = [(row["label"] != NO_STYLE, bool(styles)) for row, styles in found if row["label"]]
        figures[name] = fmean(fmean(ours == side for true, ours in marks if true == side) for side in (0, 1))
    return figures


def _answers(texts: Sequence[str], classify: Classifier) -> list[Answer]:
    labelled = zip(texts, label_texts(texts, classify), strict=True)
    return [Answer(reasoning_steps(text, steps), len(steps), 0, True) for text, steps in labelled]


def layouts(options: argparse.Namespace, _scratch: Path) -> Figures:
    """The largest move of any share, in points, when the test traces are set in another way."""
    classify = LearnedClassifier(options.classifier)
    texts = [row["text"] for row, _ in labelled_rows(options.data, "test")]
    rewrites: dict[str, Callable[[str], str]] = {
        "bullets": lambda text: "- " + re.sub(r"(?<=[a-z][.!?]) +(?=[A-Z])", "\n- ", text),
        "one_paragraph": lambda text: " ".join(re.sub(r"(?m)^\s*[-*] ", "", text).split()),
        "wrapped": lambda text: "\n".join(textwrap.fill(line, 72) for line in text.splitlines()),
    }
    before = mean_shares(_answers(texts, classify))
    after = {name: mean_shares(_answers([*map(each, texts)], classify)) for name, each in rewrites.items()}
    return {
        name: max(100 * abs(mix[style] - before[style]) for style in STYLES) for name, mix in after.items()
    }


def planted(options: argparse.Namespace, _scratch: Path) -> Figures:
    """Two mixes of real test traces, of which the second has 10 points more abduction by the true labels."""
    test = [each for each in real_traces(options.data, "test") if any(each.verdicts)]
    found = LearnedClassifier(options.classifier)([each.trace for each in test])
    true = [shares([styles for styles in each.verdicts if styles])["abductive"] for each in test]
    answers = [Answer([styles for styles in own if styles], len(own), 0, True) for own in found]

    def trial(seed: int, points: float) -> dict[str, Any]:
        random = Random(seed)
        before, after = (random.choices(range(len(test)), k=500) for _ in range(2))
        while points and fmean(true[b] - true[a] for a, b in zip(before, after, strict=True)) < points:
            after[random.randrange(len(after))] = random.choices(range(len(test)), true)[0]
        return shift(*({str(n): answers[place] for n, place in enumerate(mix)} for mix in (before, after)))

    shifted, unchanged = (
        [trial(seed, points) for seed in range(options.trials // 10)] for points in (0.1, 0)
    )
    return {
        "found": fmean("abductive" in each["shifted"] for each in shifted),
        "measured_points": fmean(100 * each["changes"]["abductive"] for each in shifted),
        "false_alarms": fmean(bool(each["shifted"]) for each in unchanged),
    }


def speed(options: argparse.Namespace, _scratch: Path) -> Figures:
    rows = [row for row, _ in labelled_rows(options.data, "test")]
    classify = LearnedClassifier(options.classifier)
    label_texts(["Load the encoder."], classify)
    started = time.perf_counter()
    labelled = label_texts([row["text"] for row in rows], classify, [row.get("question", "") for row in rows])
    return {"sentences_a_second": sum(map(len, labelled)) / (time.perf_counter() - started)}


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
    part.__name__: part for part in (accuracy, people, layouts, planted, speed, simulation, tracking)
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="for the demo recipe, which `tracking` runs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, help="a folder with traces/")
    parser.add_argument("--classifier", type=Path, default=SHIPPED_CLASSIFIER)
    parser.add_argument("--trials", type=int, default=500)

    def measure(options: argparse.Namespace, scratch: Path) -> Figures:
        parts = [name for name in options.parts if options.data or name in ("simulation", "tracking")]
        return {name: PARTS[name](options, scratch) for name in parts}

    harness.run(parser, measure, arguments)


if __name__ == "__main__":
    main()
