"""Trains the shipped style classifier, and writes its measured precision and recall beside it."""

import argparse
from pathlib import Path

from style_checks import precision_and_recall
from style_data import real_traces

from manymodes.runtime.files import write_json
from manymodes.styles.labelled import SHIPPED_EXAMPLES, read_labelled
from manymodes.styles.learned import SHIPPED_CLASSIFIER, SHIPPED_QUALITY, LearnedClassifier
from manymodes.styles.training import train_classifier

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with traces/")
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    traces = [*real_traces(options.data, "train"), *read_labelled(SHIPPED_EXAMPLES)]
    train_classifier(traces, SHIPPED_CLASSIFIER, options.epochs)
    test = list(real_traces(options.data, "test"))
    write_json(SHIPPED_QUALITY, precision_and_recall(test, LearnedClassifier()))
