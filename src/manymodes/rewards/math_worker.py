"""A script that makes comparisons with math-verify: only ending a process stops a runaway one."""

import faulthandler
import json
import logging
import os
import sys
from dataclasses import replace
from typing import Any

RELATIVE_ERROR = 1e-5


def serve(deadline_seconds: float) -> None:
    from math_verify import LatexExtractionConfig, grader, parse, verify

    # Its own test allows an absolute error, under which all tiny values are equal. It has no setting for
    # this, and only this function sees the values inside tuples, intervals, equations and matrices.
    nearly_equal = grader.sympy_numeric_eq
    grader.sympy_numeric_eq = lambda a, b, *digits: nearly_equal(a, b, *digits) and _close(a.doit(), b.doit())

    # Its rule for units takes the variables off 2ab and 3t. The caller has removed the real units.
    latex = LatexExtractionConfig()
    latex = replace(latex, normalization_config=replace(latex.normalization_config, units=False))

    def read(expression: str) -> list[object]:
        # Only the LaTeX parser: math-verify's other one passes its input to Python's eval.
        return parse(f"\\boxed{{{expression}}}", [latex], parsing_timeout=None)

    logging.disable()
    read("1")  # Builds the parser before any deadline runs.
    print(json.dumps("ready"), flush=True)
    silence = os.open(os.devnull, os.O_WRONLY)
    for line in sys.stdin:
        answer, gold = json.loads(line)
        # This watchdog is a C thread, so it fires even inside one long integer operation.
        faulthandler.dump_traceback_later(deadline_seconds, exit=True, file=silence)
        verdict = verify(read(gold), read(answer), timeout_seconds=None)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(verdict), flush=True)


def _close(first: Any, second: Any) -> bool:
    from sympy import Float

    if first.is_Matrix:  # Its entries have been through here.
        return True
    if first.is_zero or second.is_zero or not (first.has(Float) or second.has(Float)):
        return (first - second).equals(0) is not False
    error = abs((first / second).simplify() - 1)
    return bool(error.is_number and error < RELATIVE_ERROR)


if __name__ == "__main__":
    serve(float(sys.argv[1]))
