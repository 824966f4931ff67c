"""A run's evaluation as a Markdown table, for the terminal and the model card."""

from collections.abc import Sequence
from typing import Any

HEADER = ["Model", "Accuracy", "95% interval", "Change", "Paired p", "Unparsed", "Cut off", "Tokens"]


def results_table(summary: dict[str, Any]) -> str:
    rows, previous = [HEADER], None
    for name, result in summary["eval"].items():
        change = summary["comparisons"].get(f"{name}_vs_{previous}")
        rows.append(
            [
                "sft+grpo" if name == "grpo" and "sft" in summary else name,
                f"{result['accuracy']:.1%}",
                "{:.1%} to {:.1%}".format(*result["interval"]),
                f"{change['difference'] * 100:+.1f}" if change else "",
                f"{change['p_value']:.2g}" if change else "",
                f"{result['unparsed']:.1%}",
                f"{result['truncated']:.1%}",
                f"{result['mean_tokens']:.0f}",
            ]
        )
        previous = name
    note = f"{result['n']} test problems. Change is in points, against the row above."
    for name, result in summary["eval"].items():
        if result["grader_errors"]:
            note += f" The grader failed on {result['grader_errors']:.1%} of {name}'s answers."
    return f"{_aligned(rows)}\n\n{note}"


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)
