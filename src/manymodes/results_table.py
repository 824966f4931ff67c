"""A run's evaluation as a table, for the terminal, the report and the model card."""

from typing import Any

from manymodes.tables import Rows, as_markdown, percent_range, points

HEADER = ["Model", "Accuracy", "95% interval", "Change", "Paired p", "Unparsed", "Cut off", "Tokens"]


def results_table(summary: dict[str, Any]) -> str:
    return f"{as_markdown(results_rows(summary))}\n\n{results_note(summary)}"


def results_rows(summary: dict[str, Any]) -> Rows:
    rows, previous = [HEADER], None
    for name, result in summary["eval"].items():
        change = summary["comparisons"].get(f"{name}_vs_{previous}")
        rows.append(
            [
                model_label(summary, name),
                f"{result['accuracy']:.1%}",
                percent_range(result["interval"]),
                points(change["difference"]) if change else "",
                f"{change['p_value']:.2g}" if change else "",
                f"{result['unparsed']:.1%}",
                f"{result['truncated']:.1%}",
                f"{result['mean_tokens']:.0f}",
            ]
        )
        previous = name
    return rows


def results_note(summary: dict[str, Any]) -> str:
    tested = describe_tested(next(iter(summary["eval"].values())))
    note = f"{tested}. Change is in points, against the row above."
    for name, result in summary["eval"].items():
        if result["grader_errors"]:
            note += f" The grader failed on {result['grader_errors']:.1%} of {name}'s answers."
    return note


def describe_tested(result: dict[str, Any]) -> str:
    variants = f", which are wordings of {result['distinct']}" if "distinct" in result else ""
    return f"{result['n']} test problems{variants}"


def model_label(summary: dict[str, Any], model: str) -> str:
    return "sft+grpo" if model == "grpo" and "sft" in summary else model


def shift_verdict(shift: dict[str, Any] | None) -> str:
    if shift is None:
        return "no problem has reasoning steps in both answers"
    moved = ", ".join(f"{style} {points(shift['changes'][style])} points" for style in shift["shifted"])
    aside = (
        f"; length may explain the change in {', '.join(shift['with_length'])}"
        if shift["with_length"]
        else ""
    )
    return f"{moved or 'no shift beyond chance'}{aside} ({shift['n']} problems)"
