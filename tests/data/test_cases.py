"""Small files that were once misread. They lie beside the benchmarks' files, outside this repository."""

import pytest

from manymodes.data import load_problems
from manymodes.errors import InputError
from manymodes.rewards import grade

SUMS = ["11", "13", "7", "24", "5"]
ASKS = {
    "body.jsonl": "row 1: .*columns.context=body",
    "unknown_options.csv": "row 2: .*columns.options=responses",
    "label_topic.csv": "row 2: .*columns.answer",
    "answer_final.jsonl": "row 1: .*columns.answer",
    "two_otherheader.xlsx": "'Ch2' .*hide",
    "image.xlsx": "row 2: .*picture",
    "zero_base_typo.csv": "row 5: .*answer_base",
    "unquoted_comma_mc.csv": "row 3: .*double quotes",
    "unquoted_comma_thousands.csv": "row 3: .*double quotes",
    "semicolon_1250.csv": "row 2: .*write 1.25 or 1250",
    "list_answer.csv": "row 2: .*data.kind=text",
    "cp1252.csv": "data.encoding",
    "keyed_by_id.json": "row 1: .*columns.answer",
}
SETTLED_BY = {
    "body.jsonl": {"columns": {"context": "body"}},
    "unknown_options.csv": {"columns": {"options": "responses"}},
    "label_topic.csv": {"columns": {"answer": "solution"}},
    "answer_final.jsonl": {"columns": {"answer": "final_answer"}},
    "list_answer.csv": {"kind": "text"},
    "cp1252.csv": {"encoding": "cp1252"},
    "keyed_by_id.json": {"columns": {"answer": "final_decision"}},
}
FIRST_VALUES = {
    **dict.fromkeys(
        ("alpaca.json", "verl.parquet", "boxed_solution.jsonl", "bracket_unit.jsonl", "body.jsonl"),
        ("answer", SUMS),
    ),
    "unknown_options.csv": ("answer", ["B", "A"]),
    "label_topic.csv": ("answer", ["51", "Lima"]),
    "answer_final.jsonl": ("answer", ["51"]),
    "cp1252.csv": ("answer", ["A"]),
    "keyed_by_id.json": ("answer", ["yes", "no", "maybe"]),
    "one_latex.csv": ("kind", ["text", "text", "text", "math"]),
    "sci.csv": ("kind", ["number", "number"]),
    "rounded.xlsx": ("answer", ["2.5", "0.0025"]),
    "json_310.jsonl": ("choices", [("3.1", "3.9", "3.10", "3.11")]),
    "baumannii.csv": ("choices", [("A. baumannii", "B. cereus", "C. difficile")]),
    "tight_letters.jsonl": ("choices", [("36", "42", "48", "54")]),
    "inline_options.jsonl": ("kind", ["choice", "choice", "choice", "number"]),
    "multi_inline.csv": ("answer", ["A,C", "B"]),
    "list_answer.csv": ("aliases", [("Samuel Clemens",), ()]),
    "footer.csv": ("answer", ["4", "6"]),
    "option2_cols.csv": ("answer", ["B", "A"]),
    "bparen.csv": ("answer", ["B"]),
    "tsv_quote.tsv": ("question", ['"To be or not to be" is from which play?']),
}


@pytest.mark.parametrize("name", ASKS | FIRST_VALUES)
def test_a_case_is_read_rightly_or_asked_about(benchmark_data, name):
    path = benchmark_data.parent / "cases" / "files" / name
    if not path.exists():
        pytest.skip(f"{path} is missing")
    if name in ASKS:
        with pytest.raises(InputError, match=f"{name}.*{ASKS[name]}"):
            load_problems(str(path))
    if name in FIRST_VALUES:
        part, values = FIRST_VALUES[name]
        problems = load_problems(str(path), **SETTLED_BY.get(name, {}))
        assert [getattr(problem, part) for problem in problems][: len(values)] == values
        for problem in problems:
            assert problem.question != "Total"
            assert grade(f"Answer: {problem.answer}", problem.answer, problem.kind, problem.choices).correct
            assert not grade("Answer: 0.0", problem.answer, problem.kind, problem.choices).correct
