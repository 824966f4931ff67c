"""Trains the shipped style classifier, and writes its measured precision and recall beside it."""

import argparse
from pathlib import Path
from random import Random

from style_checks import precision_and_recall
from style_data import real_traces

from manymodes.runtime.files import write_json
from manymodes.styles.labelled import SHIPPED_EXAMPLES, read_labelled
from manymodes.styles.learned import SHIPPED_CLASSIFIER, SHIPPED_QUALITY, LearnedClassifier
from manymodes.styles.training import train_classifier

LAST_LESSON, EPOCHS, REPLAYED_TRACES = "traces_composite.jsonl", 2, 130

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with traces/")
    parser.add_argument("--last-round-only", action="store_true", help="the classifier has had the first")
    options = parser.parse_args()
    real = list(real_traces(options.data, "train"))
    written = read_labelled(file for file in SHIPPED_EXAMPLES if file.name != LAST_LESSON)
    if not options.last_round_only:
        train_classifier([*real, *written], SHIPPED_CLASSIFIER, EPOCHS)
    # Answers to our own prompts matter most, and the published traces have none.
    last = read_labelled(file for file in SHIPPED_EXAMPLES if file.name == LAST_LESSON)
    replayed = [each for part in (real, written) for each in Random(0).sample(part, REPLAYED_TRACES)]
    train_classifier([*last, *replayed], SHIPPED_CLASSIFIER, EPOCHS, SHIPPED_CLASSIFIER)
    test = list(real_traces(options.data, "test"))
    write_json(SHIPPED_QUALITY, precision_and_recall(test, LearnedClassifier()))
