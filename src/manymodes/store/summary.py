"""What each stage reports, the summary that holds it all, and its table of results."""

from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

from manymodes.runtime.tables import Rows, as_markdown, markdown_text, percent_range, points

TRAINING_STAGES = ("meta", "sft", "grpo")


class Rates(TypedDict):
    accuracy: float
    unparsed: float
    truncated: float
    grader_errors: float
    mean_tokens: float


class CollectResult(Rates):
    problems: int
    trajectories: int
    coverage: float
    strategies: NotRequired[dict[str, Any]]
    diversity: NotRequired[dict[str, dict[str, float]]]


class SftResult(TypedDict):
    weights: str
    examples: int
    steps: int
    last_epoch_loss: float
    left_out: NotRequired[dict[str, int]]
    modes: NotRequired[dict[str, int]]
    unseen: NotRequired[dict[str, Any]]


class GivenResult(TypedDict):
    """Where the user's own adapter takes the place of SFT."""

    weights: str
    given: bool


class GrpoResult(TypedDict):
    weights: str
    steps: int
    best_step: int
    validation_accuracy: float | None
    stopped: NotRequired[str]


class SampleRates(TypedDict, total=False):
    """Where `eval.samples` is above 1."""

    sample_accuracy: float
    pass_at_k: float
    k: int
    least_k: int
    """Below `k` where TypedThinker answers some problems in fewer types."""
    greedy: float


class EvalResult(Rates, SampleRates):
    n: int
    interval: list[float]
    distinct: NotRequired[int]
    collapse: NotRequired[str]


class ExportResult(TypedDict, total=False):
    model: str
    files: list[str]
    dtype: str
    surviving_share: float
    gap_to_policy: float
    base_gap_to_policy: float
    rounding_noise: float


class Summary(TypedDict, total=False):
    """Entries that are by model have `base`, `sft` and `grpo`; those by pair, such as `grpo_vs_sft`."""

    model: str
    collect: CollectResult
    sft: SftResult
    grpo: GrpoResult
    export: ExportResult
    eval: dict[str, EvalResult]
    comparisons: dict[str, Any]
    breakdowns: dict[str, Any]
    styles: dict[str, Any]
    style_shifts: dict[str, Any]
    style_drift: dict[str, Any] | None
    memory: dict[str, Any]
    meta: SftResult
    types: dict[str, Any]
    other_sets: dict[str, "Summary"]


HEADER = ["Model", "Accuracy", "95% interval", "Change", "Paired p", "Unparsed", "Cut off", "Tokens"]


def results_table(summary: Summary) -> str:
    # A note on a collapse quotes the model, and the model card shows this as Markdown.
    notes = map(markdown_text, [results_note(summary), *_sample_notes(summary)])
    return "\n".join([as_markdown(results_rows(summary)), "", *notes])


def results_rows(summary: Summary) -> Rows:
    rows, previous = [HEADER], None
    for name, result in summary["eval"].items():
        change = summary["comparisons"].get(pair_name(previous, name)) if previous else None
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


def results_note(summary: Summary) -> str:
    tested = describe_tested(next(iter(summary["eval"].values())))
    note = f"{tested}. Change is in points, against the row above."
    for name, result in summary["eval"].items():
        if result["grader_errors"]:
            note += f" The grader failed on {result['grader_errors']:.1%} of {name}'s answers."
        if "collapse" in result:
            note += f" The {model_label(summary, name)} model has collapsed: {result['collapse']}."
    return " ".join([note, *grpo_notes(summary)])


def sample_figures(summary: Summary) -> dict[str, dict[str, str]]:
    """The vote beside other ways to score several samples, by model label. A missing figure is empty."""
    figures = {}
    for name, result in summary["eval"].items():
        if "k" in result:
            k = str(result["k"]) if result["least_k"] == result["k"] else f"{result['least_k']}–{result['k']}"
            figures[model_label(summary, name)] = {
                "voted": f"{result['accuracy']:.1%}",
                "single sample": f"{result['sample_accuracy']:.1%}",
                "greedy": f"{result['greedy']:.1%}" if "greedy" in result else "",
                f"pass@{k}": f"{result['pass_at_k']:.1%}",
            }
    return figures


def _sample_notes(summary: Summary) -> Iterator[str]:
    for label, figures in sample_figures(summary).items():
        yield f"{label}: {', '.join(f'{name} {text}' for name, text in figures.items() if text)}."


def grpo_notes(summary: Summary) -> Iterator[str]:
    if "grpo" in summary and "stopped" in summary["grpo"]:
        yield f"A guard stopped GRPO after step {summary['grpo']['steps']}."
    if "grpo" in summary and not summary["grpo"]["best_step"]:
        start = "base" if "sft" not in summary else "given" if "given" in summary["sft"] else "SFT"
        yield f"No GRPO checkpoint beat its start on the validation problems, so the {start} model is kept."


def describe_tested(result: EvalResult) -> str:
    variants = f", which are wordings of {result['distinct']}" if "distinct" in result else ""
    return f"{result['n']} test problems{variants}"


def model_label(summary: Summary, model: str) -> str:
    if model == "base" or "sft" not in summary:
        return model
    first = "adapter" if "given" in summary["sft"] else "sft"
    return first if model == "sft" else f"{first}+{model}"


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


def pair_name(before: str, after: str) -> str:
    return f"{after}_vs_{before}"
