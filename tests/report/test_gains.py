import json

from manymodes.evaluation.breakdown import IMPLICITNESS
from manymodes.report.runs import open_runs
from manymodes.report.sections.gains import gain_against_cost, implicitness_maps


def with_levels(folder, accuracy, tokens):
    summary = json.loads((folder / "summary.json").read_text())
    table = {f"{row}, {q}": {"accuracy": accuracy(row, q)} for row in range(3) for q in range(3)}
    summary["breakdowns"] = {"base": {"by": {IMPLICITNESS: table}}}
    summary["eval"]["base"]["mean_tokens"] = tokens
    (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def test_gains_are_over_the_cot_run_with_the_same_other_settings(write_run):
    runs = open_runs(
        [
            with_levels(write_run("other", "rrrr", strategy="cot", max_new_tokens=9), lambda *_: 1, 9),
            with_levels(write_run("cot", "rwww", strategy="cot"), lambda *_: 0.5, 100),
            with_levels(write_run("lot", "rrrw", strategy="lot+cot"), lambda row, q: 0.5 + row / 10, 130),
        ]
    )
    _, costs = gain_against_cost(runs).charts
    assert [(row["tokens"], row["gain"]) for row in costs["data"]["values"]] == [(30, 50)]
    _, cot, lot = (
        [cell["text"] for cell in each["data"]["values"]] for each in implicitness_maps(runs).charts
    )
    assert (cot, lot) == (["50"] * 9, ["+0"] * 3 + ["+10"] * 3 + ["+20"] * 3)
    assert gain_against_cost(runs[::2]) is None
