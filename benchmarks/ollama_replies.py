"""Serves a run's export through Ollama, and counts the evaluation's replies that it repeats to the letter.

The run must have a greedy evaluation and a merged export. `ollama` must be on the PATH.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import harness
from harness import Figures
from transformers import AutoTokenizer

from manymodes import api
from manymodes.export.gguf import GGUF_FOLDER, MODELFILE
from manymodes.export.ollama import Ollama, private_ollama
from manymodes.models.chat import ChatFormat
from manymodes.records import Messages
from manymodes.store.answers import read_trajectories
from manymodes.store.run_folder import RunFolder
from manymodes.strategies import choose_strategy


def reply(ollama: Ollama, messages: Messages, **fields: object) -> Figures:
    """The request has no options, so the Modelfile alone decides how it is decoded."""
    request = json.dumps({"model": "export", "messages": messages, "stream": False} | fields).encode()
    with build_opener(ProxyHandler({})).open(f"http://{ollama.address}/api/chat", request) as response:
        return json.load(response)


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    if not options.run:
        api.run("demo", f"output={scratch / 'demo'}")
    run = RunFolder(options.run or scratch / "demo")
    export, strategy = run.path / "merged", choose_strategy(run.recipe)
    chat = ChatFormat(AutoTokenizer.from_pretrained(export))
    problems = {problem.id: problem for problem in run.problems}
    evaluated = read_trajectories(run.answers_file(run.summary["export"]["model"]))[: options.replies]
    differences, prompts_of_same_length = [], 0
    with private_ollama(scratch) as ollama:
        ollama.command(
            "create", "export", "-f", (export / GGUF_FOLDER if options.gguf else export) / MODELFILE
        )
        for expected in evaluated:
            messages = strategy.messages(problems[expected.problem_id])
            served = reply(ollama, messages)
            prompts_of_same_length += served["prompt_eval_count"] == len(chat.prompt(messages).token_ids)
            if (text := served["message"]["content"]) != expected.text:
                differences.append({"evaluation": expected.text, "ollama": text})
        version = ollama.command("--version").split()[-1]
    return {
        "replies": len(evaluated),
        "repeated": len(evaluated) - len(differences),
        "prompts_of_same_length": prompts_of_same_length,
        "differences": differences,
        "ollama": version,
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", help="a finished run's folder; by default the demo is run first")
    parser.add_argument("--replies", type=int, default=20)
    parser.add_argument("--gguf", action="store_true", help="serve the file that `manymodes gguf` wrote")
    result = harness.run(parser, measure, arguments)
    if result["repeated"] < 0.9 * result["replies"]:
        raise SystemExit("Ollama repeated fewer than nine replies in ten")


if __name__ == "__main__":
    main()
