"""A script that compares expressions with math-verify: one JSON line in, one JSON line out.

It runs in its own process because only ending a process stops a runaway computation.
"""

import faulthandler
import json
import logging
import os
import sys
from typing import Any

RELATIVE_ERROR = 1e-5


def serve(deadline_seconds: float) -> None:
    from math_verify import LatexExtractionConfig, grader, parse, verify

    # Its own test allows an absolute error, under which all tiny values are equal. It has no setting for
    # this, and only this function sees the values inside tuples, intervals, equations and matrices.
    nearly_equal = grader.sympy_numeric_eq
    grader.sympy_numeric_eq = lambda a, b, *digits: nearly_equal(a, b, *digits) and _same_size(a, b)

    def read(expression: str) -> list[object]:
        # Only the LaTeX parser: math-verify's other one passes its input to Python's eval.
        return parse(f"\\boxed{{{expression}}}", [LatexExtractionConfig()], parsing_timeout=None)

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


def _same_size(first: Any, second: Any) -> bool:
    from sympy import Float, UnevaluatedExpr

    if first.is_Matrix or (first - second).has(UnevaluatedExpr):  # The parser's form of a percentage
        return True
    if first.is_zero or second.is_zero or not (first.has(Float) or second.has(Float)):
        return (first - second).equals(0) is not False
    ratio = (first / second).simplify()
    return bool(ratio.is_number and abs(ratio - 1) < RELATIVE_ERROR)


if __name__ == "__main__":
    serve(float(sys.argv[1]))
