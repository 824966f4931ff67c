"""A script that compares expressions with math-verify: one JSON line in, one JSON line out.

It runs in its own process because only ending a process stops a runaway computation.
"""

import faulthandler
import json
import logging
import os
import sys


def serve(deadline_seconds: float) -> None:
    from math_verify import LatexExtractionConfig, parse, verify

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


if __name__ == "__main__":
    serve(float(sys.argv[1]))
