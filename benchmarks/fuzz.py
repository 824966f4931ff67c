"""Fuzzes what reads model output, and times it on megabytes of hostile text. Exits with 1 on a fault."""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from random import Random
from typing import Any

from manymodes.records import TYPES, Completion, Kind
from manymodes.rewards import check_gold, grade
from manymodes.rewards.extraction import final_answers
from manymodes.rewards.math_process import DEADLINE_SECONDS
from manymodes.rewards.maths import MathReader
from manymodes.rewards.notation import as_latex
from manymodes.rewards.replies import reply_of
from manymodes.styles.sentences import LONGEST_SENTENCE, split_sentences
from manymodes.typedthinker.meta_thinker import read_scores

MEGABYTE = 2**20
GRACE_SECONDS = 2.0
"""For starting a maths worker, which comes on top of a comparison's deadline."""
FAULTS_SHOWN = 3
INPUTS_PER_COMPARISON = 200
"""Math-Verify is far slower than the rest, so it gets only some of the inputs."""

OPTIONS = ("no", "no change", "4", "Both A and B")
GOLDS: dict[Kind, tuple[str, ...]] = {
    "choice": ("A", "B", "C", "D"),
    "number": ("3", "4", "-3", "3/4"),
    "math": (r"2\pi",),
    "text": ("yes", "no", "Paris"),
}
GRAMMAR = {
    "reply": ("«prose»\n«statement»", "<think>«reply»</think>«reply»", "«statement»«joint»«statement»",
              "«value»", "«prose» «scores»", "```json\n«scores»\n```"),
    "prose": ("", "So it is «value».", "«prose» «prose»", "Wait, not «value»!", "1. Then:\n$$«value»$$\r\n",
              "因此。", "Which is it?", "Actually, it's «value».", "If so, the answer would be «value».",
              "If all birds fly, and this is one, it flies. " * 12),
    "statement": ("Answer: «value»", "The answer is **«value»**.", "\\boxed{«value»}", "#### «value»",
                  "<answer>«value»</answer>", '{"answer": "«value»"}', "The correct option is «value»",
                  "答案：«value»", "[THINK]«statement»"),
    "value": ("A", "(B)", "c.", "D) Both A and B", "no change", "yes", "Paris", "«number»", "«number»",
              "«formula»", "«value»«joint»«value»"),
    "number": ("3", "4", "-3", "0", "0.75", "3/4", "1/0", "1,250", "1e999", "2 1/2", "٣", "½", "$4 million",
               "–3", "３", "3万", "3k", "3 × 10^-4", "ln 3"),
    "formula": ("2\\pi", "2pi", "«number»", "\\frac{«number»}{«formula»}", "√«number»", "x = «formula»",
                "(«formula», «formula»]", "«formula»²", "\\text{«value»}"),
    "joint": (" or ", ", ", " and ", "\n", " because ", ". Or maybe ", "-"),
    "scores": ("{«pair»}", "{«pair», «pair», «pair»}", "[«scores»]"),
    "pair": (*(f'"{name}": «score»' for name in TYPES), '"Deductive": «score»', '"other": «score»'),
    "score": ("0", "1", "0.5", "0.25", "1e-3", "-0.0", "2", "NaN", "1e999", "true", '"0.5"', "«scores»"),
}  # fmt: skip
FRAGMENTS = (
    *("Answer: ", "answer ", "answer to ", "\\boxed{", "<answer>", "</answer>", '"answer": "', "#### "),
    *("<think>", "</think>", "\\frac{", "\\text{", "\\(", "\\[", "sqrt(", "A or ", "not ", "1,", "1 ", "a. "),
    *('{"a":', "\r\n", ":\n", "1\n", "**", "<<", "9^", "9!"),
    *"{}[]()$\\*_.,:-=/\"' \t\n\x00\x85\u2028\u00a0\ud83dİßǅ²٣。😀aA09",
)
HOSTILE_FRAMES = ("{0}", "Answer: {0}", "{0}\nAnswer: {1}", "{0}\\boxed{{{1}}}", '{{"deductive": {0}')
RUNAWAY_FORMULAS = ("9^{9^{9^{9}}}", "(10^{10})!", "(" * 400 + "x" + ")" * 400)


def check_grade(kind: Kind, text: str) -> None:
    grades = {gold: grade(text, gold, kind, OPTIONS if kind == "choice" else None) for gold in GOLDS[kind]}
    assert sum(each.correct for each in grades.values()) <= 1, "right for two different golds"
    for gold, each in grades.items():
        assert each.answer is None or each.answer.strip(), "an empty answer"
        assert not each.correct or (each.answer and not each.error), "right without an answer"
        if kind != "math":
            assert each.correct == (each.answer == check_gold(gold, kind)), "the verdict is not the answer's"
        if kind == "choice":
            assert each.answer in (None, *GOLDS[kind]), "a letter that is no option"


def check_formulas(text: str) -> None:
    assert all(as_latex(answer).strip() for answer in final_answers(reply_of(text), MathReader())), (
        "an empty answer"
    )


def check_steps(text: str) -> None:
    last_end = 0
    for start, end in split_sentences(text):
        assert last_end <= start < end <= len(text), "steps overlap or leave the text"
        assert end - start <= LONGEST_SENTENCE, "a step is too long"
        assert text[start:end] == text[start:end].strip(), "a step has space at its edge"
        _check_gap(text[last_end:start])
        last_end = end
    _check_gap(text[last_end:])


def _check_gap(gap: str) -> None:
    words = gap.replace("</think>", "").replace("<think>", "")
    assert not any(map(str.isalpha, words)), "words are in no step"


def check_scores(text: str) -> None:
    if (scores := read_scores(Completion(text, True, 1))) is not None:
        assert tuple(scores) == TYPES, "not the five types"
        assert all(type(score) is float and 0 <= score <= 1 for score in scores.values()), "not a score"


TARGETS: dict[str, Callable[[str], None]] = {
    **{f"grade {kind}": partial(check_grade, kind) for kind in GOLDS},
    "extract math": check_formulas,
    "split_sentences": check_steps,
    "read_scores": check_scores,
}


def expand(random: Random, symbol: str = "reply", depth: int = 8) -> str:
    opening, *parts = random.choice(GRAMMAR[symbol]).split("«")
    inner = (part.split("»") for part in parts)
    return opening + "".join(
        (expand(random, name, depth - 1) if depth else "") + rest for name, rest in inner
    )


def mutate(random: Random, text: str) -> str:
    start, end = sorted(random.randint(0, len(text)) for _ in range(2))
    piece, fragment = text[start:end], random.choice(FRAGMENTS)
    changed = (
        *("", piece * 3, piece.swapcase(), fragment + piece, fragment, expand(random)),
        fragment * random.choice((5, 300, 5000)) + piece,
        chr(random.randrange(0x3000)) + piece,
    )
    return text[:start] + random.choice(changed) + text[end:]


def fuzzed_texts(seed: int) -> Iterator[str]:
    for number in count():
        random = Random(f"{seed}/{number}")
        text = expand(random)
        for _ in range(random.choice((0, 1, 1, 2, 4))):
            text = mutate(random, text)
        yield text


def hostile_texts(seed: int) -> Iterator[str]:
    """Each fragment repeated, in a frame drawn by the seed; then formulas that no parser finishes."""
    random = Random(seed)
    for unit in FRAGMENTS:
        yield random.choice(HOSTILE_FRAMES).format(unit * (MEGABYTE // len(unit)), unit * (900 // len(unit)))
    for formula in RUNAWAY_FORMULAS:
        yield "So. " * (MEGABYTE // 4) + f"\\boxed{{{formula}}}"


def run(texts: Iterator[str], seconds: float = float("inf"), compare_every: int = 1) -> dict[str, Any]:
    """A grader's time covers all the golds of its kind."""
    stop = time.perf_counter() + seconds
    inputs: Counter[str] = Counter()
    slowest = dict.fromkeys(TARGETS, 0.0)
    faults: Counter[str] = Counter()
    examples: dict[str, list[str]] = {}
    for number, text in enumerate(texts):
        for name, check in TARGETS.items():
            if name == "grade math" and number % compare_every:
                continue
            inputs[name] += 1
            started = time.perf_counter()
            try:
                check(text)
                assert time.perf_counter() - started < DEADLINE_SECONDS + GRACE_SECONDS, "too slow"
            except Exception as error:
                fault = f"{name}: {error!r:.80}"
                faults[fault] += 1
                examples[fault] = sorted([*examples.get(fault, []), text], key=len)[:FAULTS_SHOWN]
            slowest[name] = max(slowest[name], round(time.perf_counter() - started, 3))
        if time.perf_counter() > stop:
            break
    shown = {fault: [text[:300] for text in examples[fault]] for fault in faults}
    return {"inputs": inputs, "slowest_seconds": slowest, "faults": dict(faults), "examples": shown}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--seconds", type=float, default=60, help="How long to fuzz.")
    budget.add_argument("--inputs", type=int, help="Fuzz this many inputs instead, which is repeatable.")
    parser.add_argument("--hostile", type=int, help="At most this many megabyte outputs. Default: all.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    seconds = float("inf") if options.inputs else options.seconds
    results = {
        "fuzzed": run(islice(fuzzed_texts(options.seed), options.inputs), seconds, INPUTS_PER_COMPARISON),
        "hostile": run(islice(hostile_texts(options.seed), options.hostile)),
    }
    print(json.dumps({"seed": options.seed, **results}, indent=None if options.json else 2))
    raise SystemExit(any(result["faults"] for result in results.values()))


if __name__ == "__main__":
    main()
