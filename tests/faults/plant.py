"""Plants each catalogued fault in a copy of the package, and checks that its test then fails.

    python tests/faults/plant.py [NAME ...] [--json]

It assumes that the tests pass on the package as it is. Faults that need vLLM are skipped without it; for
those, use the interpreter and the variables of tests/vllm_env.sh.
"""

import argparse
import gc
import json
import os
import pkgutil
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import psutil
import pytest
from catalogue import FAULTS

ROOT = Path(__file__).resolve().parents[2]
DEADLINE_SECONDS = 300
SLOW_IMPORTS = (
    "torch",
    "transformers:AutoTokenizer",
    "transformers:LlamaForCausalLM",
    "transformers:Qwen2ForCausalLM",
    "peft",
    "trl:SFTTrainer",
    "trl:GRPOTrainer",
    "scipy.stats",
)


class Verdict:
    """A pytest plugin. Only a failed check, or a refusal by the package's own guards, is a catch."""

    def __init__(self):
        self.catches, self.crashes, self.skips, self.passes = [], [], [], 0

    def pytest_collectreport(self, report):
        if report.failed:
            self.crashes.append(f"collection: {report.longreprtext.splitlines()[-1]}")
        elif report.skipped:
            self.skips.append(report.longrepr[-1])

    def pytest_runtest_makereport(self, call):
        from manymodes.errors import ManymodesError

        checks = (AssertionError, pytest.fail.Exception, ManymodesError)
        if not call.excinfo:
            self.passes += call.when == "call"
            return
        message = " ".join(call.excinfo.exconly().split())[:200]
        if call.excinfo.errisinstance(pytest.skip.Exception):
            self.skips.append(message)
        elif call.when == "call" and call.excinfo.errisinstance(checks):
            self.catches.append(message)
        else:
            self.crashes.append(f"{call.when}: {message}")

    def outcome(self):
        if self.crashes:
            return "missed", f"crashed in {self.crashes[0]}"
        if self.catches:
            return "caught", self.catches[0]
        if self.passes:
            return "missed", "the test passed"
        return ("skipped", self.skips[0]) if self.skips else ("missed", "no such test")


def run_test(test, folder):
    """In a forked child, which has not yet imported the package."""
    with (folder / "output").open("w") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    os.chdir(ROOT)
    sys.path.insert(0, str(folder / "src"))
    os.environ["PYTHONPATH"] = str(folder / "src")
    import manymodes

    assert Path(manymodes.__file__).is_relative_to(folder), "the package was not imported from the copy"
    verdict = Verdict()
    options = ["-x", "--tb=no", "-p", "no:cacheprovider", f"--basetemp={folder / 'tmp'}"]
    pytest.main([f"tests/{test}", *options], plugins=[verdict])
    (folder / "verdict").write_text(json.dumps(verdict.outcome()))


def try_fault(fault, folder):
    if fault.needs == "vllm" and not find_spec("vllm"):
        return "skipped", "needs vllm"
    file = shutil.copytree(ROOT / "src/manymodes", folder / "src/manymodes") / fault.file
    if not file.is_file() or file.read_text().count(fault.old) != 1:
        return "missed", f"the text to replace is not in {fault.file} exactly once"
    file.write_text(file.read_text().replace(fault.old, fault.new))

    child = get_context("fork").Process(target=run_test, args=(fault.test, folder))
    child.start()
    try:
        child.join(DEADLINE_SECONDS)
    finally:
        if stalled := child.is_alive():
            for process in psutil.Process(child.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            child.kill()
            child.join()
    if stalled:
        return "missed", f"no verdict within {DEADLINE_SECONDS} s"
    if not (folder / "verdict").exists():
        return "missed", f"the test's process ended early: {(folder / 'output').read_text()[-200:]}"
    return json.loads((folder / "verdict").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every fault")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    by_name = {fault.name: fault for fault in FAULTS}
    if unknown := [name for name in arguments.names if name not in by_name]:
        parser.error(f"not in the catalogue: {', '.join(unknown)}")

    for name in SLOW_IMPORTS:
        pkgutil.resolve_name(name)
    gc.freeze()  # Or each child's collections would walk, and so copy, all that was imported.

    counts = dict.fromkeys(("caught", "missed", "skipped"), 0)
    for name in arguments.names or by_name:
        started = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="fault-") as folder:
            outcome, detail = try_fault(by_name[name], Path(folder))
        counts[outcome] += 1
        seconds = round(time.perf_counter() - started, 1)
        row = {"name": name, "outcome": outcome, "detail": detail, "seconds": seconds}
        print(json.dumps(row) if arguments.json else f"{outcome:8}{name}: {detail}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()), file=sys.stderr)
    gc.unfreeze()  # Extension modules report frozen objects as leaks.
    return 1 if counts["missed"] else 0


if __name__ == "__main__":
    sys.exit(main())
