"""What the page says, in a real browser."""

import shutil
from pathlib import Path

import pytest
from pages import MARKUP, findings, rows
from written_runs import answers, edit_json, named_styles

from manymodes.records import Step
from manymodes.store.answers import validation_file, write_rows, write_trajectories
from manymodes.store.summary import shift_verdict

STORED = Path(__file__).parents[1] / "stored/format-2"


def tips(page, figure):
    found = []
    for bar in page.locator(f"[data-name={figure}] .mark-rect path").all():
        if bar.bounding_box()["width"] > 5:
            bar.hover(position={"x": 2, "y": 2})
            found.append(page.inner_text("#tip").partition(" (")[0])
    return found


def test_each_heading_is_answered(write_models, open_report):
    models = {
        "base": answers("w" * 160),
        "sft": answers("r" * 89 + "w" * 71),
        "grpo": answers("w" * 9 + "r" * 86 + "w" * 62 + "uuc"),
    }
    rewards = [{"step": 1, "reward": 0.25}, {"step": 2, "reward": 0.5}]
    page = open_report(write_models("a", models, metrics={"grpo": rewards}))
    assert page.locator("h2 + .finding").count() == page.locator("h2").count() == 5
    gain, loss = findings(page, "accuracy")
    assert gain.startswith("SFT improved on the base model: +55.6 points")
    assert loss == "GRPO did not improve on SFT: -1.9 points (-6.7 to +3.0); 6 fixed, 9 broken."
    assert findings(page, "training")[0] == "GRPO reward went from 0.25 to 0.5 in 2 steps."
    assert "got 86 of 160 answers right; 2 unparsed, 1 cut off" in findings(page, "answers")[0]


def test_runs_are_called_better_only_beyond_chance(write_run, open_report):
    marks = {"a": "r" * 10 + "w" * 10, "b": "r" * 20, "c": "r" * 11 + "w" * 9, "d": "w" * 20, "e": "w" * 20}
    runs = [write_run(name, own, system_prompt=name) for name, own in marks.items()]
    verdicts = [each.partition(":")[0] for each in findings(open_report(*runs[:4]), "accuracy")]
    assert verdicts == ["b improved on a", "c did not clearly improve on a", "d did worse than a"]
    assert "1 show a gain beyond chance and 2 a loss" in findings(open_report(*runs), "accuracy")[0]


def test_the_recipe_commit_and_checkpoint_are_shown_without_addresses(write_models, open_report):
    teacher = {"teacher": {"model": "big", "base_url": "http://me:secret@localhost"}}
    models = {"base": answers("r"), "grpo": answers("r")}
    folder = write_models("a", models, grpo={"beta": 0.125}, collect=teacher)
    edit_json(folder / "run.json", lambda header: header.update(commits={"m": "a09a35458c"}))
    page = open_report(folder)
    page.click("text=The whole recipe")
    for fact in ("a09a35458c", "step 120 of 300, with a validation accuracy of 62.5%", "grpo.beta: 0.125"):
        assert fact in page.inner_text("#recipe")
    assert "me:secret" not in page.content()


@pytest.mark.parametrize("earlier_release", [False, True])
def test_a_shifts_chart_table_and_printed_line_agree(write_models, open_report, earlier_release):
    # Over all its answers SFT is half causal, but only where the base model does not reason.
    base = answers("r" * 80, ["deductive."] * 40 + ["B."] * 40)
    sft = answers("r" * 80, ["deductive."] * 10 + ["abductive."] * 30 + ["causal."] * 40)
    folder = write_models("a", {"base": base, "sft": sft}, label=named_styles)

    def forget_mixes(summary):
        for side in ("before", "after") if earlier_release else ():
            del summary["style_shifts"]["sft_vs_base"][side]

    printed = shift_verdict(edit_json(folder / "summary.json", forget_mixes)["style_shifts"]["sft_vs_base"])
    page = open_report(folder)
    assert printed == "deductive -75.0 points, abductive +75.0 points (40 problems)"
    assert findings(page, "styles") == [f"From base to sft: {printed}."]
    table = {style: cells[:3] for style, *cells in rows(page, printed)}
    assert (table["abductive"], table["causal"]) == (["0.0%", "75.0%", "+75.0"], ["0.0%", "0.0%", "+0.0"])
    assert tips(page, "a-styles") == [
        "base\ndeductive: 100.0%",
        "sft\ndeductive: 25.0%",
        "sft\nabductive: 75.0%",
    ]
    assert page.locator("[data-name=styles]").count() == 0


def test_a_stored_drift_that_tested_other_problems_than_it_drew_is_redone(write_models, open_report):
    folder = write_models("a", {"base": answers("r"), "grpo": answers("r")}, label=named_styles)
    (folder / "grpo").mkdir()
    for step, texts in {0: ["causal."] * 2, 2: ["causal.", "B."], 4: ["causal.", "deductive."]}.items():
        write_trajectories(file := validation_file(folder / "grpo", step), own := answers("rr", texts))
        steps = [{"problem_id": each.problem_id, "steps": named_styles(each.text)} for each in own]
        write_rows(folder / "styles/drift" / file.name, steps)
    edit_json(folder / "summary.json", lambda s: s.update(style_drift={"reasoned": 1, "shift": {"n": 2}}))
    table = rows(open_report(folder), "From step 0 to step 4: no shift beyond chance (1 problems)")
    assert table[4][:4] == ["causal", "100.0%", "100.0%", "+0.0"]


def test_the_mixes_of_several_runs_are_side_by_side(write_models, open_report):
    texts = {"a": ["deductive.", "causal."], "b": ["abductive.", "abductive."]}
    runs = [
        write_models(name, {"base": answers("rr", own)}, label=named_styles) for name, own in texts.items()
    ]
    assert tips(open_report(*runs), "styles") == [
        "a: base\ndeductive: 50.0%",
        "a: base\ncausal: 50.0%",
        "b: base\nabductive: 100.0%",
    ]


def test_the_limits_of_the_labels_are_shown_where_known(write_models, open_report):
    folder = write_models("a", {"base": answers("rrr", ["causal."] * 3)}, label=named_styles)
    assert "Text labelled" not in open_report(folder).inner_text("#styles")

    def report_with(**keys):
        edit_json(folder / "summary.json", lambda summary: summary["styles"]["base"].update(keys))
        return open_report(folder)

    quality = {
        "causal": {"precision": 0.8, "recall": 0, "n": 90},
        "inductive": {"precision": None, "recall": None, "n": 2},
    }
    page = report_with(labelled_share=0.625, not_english=1, classifier_quality=quality)
    assert "the classifier reads only English: 1 of 3 from base" in findings(page, "styles")[1]
    assert rows(page, "How much was labelled") == [["base", "62.5%", "1 of 3"]]
    assert rows(page, "classifier is right") == [
        ["causal", "80%", "0%", "90"],
        ["inductive", "too few", "too few", "2"],
    ]
    assert "precision and recall are unknown" in report_with(classifier_quality=None).inner_text("#styles")


def test_text_from_models_data_and_names_stays_text(write_models, open_report):
    name, own = "<b>'\"$\\x$ <img src=x>", answers("rw", [MARKUP + "\ud83d"] * 2)
    common = {"label": lambda _: [Step(0, 5, ("causal",))], "metrics": {"sft": [{"step": 1, "loss": 2}]}}
    page = open_report(
        write_models(name, {"base": own, "sft": own}, question=MARKUP, system_prompt="<i>", **common),
        write_models("__proto__", {"base": own, "sft": own}, model=MARKUP, **common),
    )
    page.fill("[name=text]", "<img")
    page.hover("[data-name=curves] .chart")
    assert page.inner_text("#tip") == f"Step 1\n{name}: 2\n__proto__: 2"
    assert f"{name}: base" in page.locator("[data-name=accuracy] svg").text_content()
    assert [text[: len(MARKUP)] for text in page.locator("article .text").all_text_contents()] == [MARKUP] * 6
    assert (page.title(), page.locator("b, i, img").count()) == ("2 runs · manymodes", 0)
    assert "were tested on different problems" in findings(page, "accuracy")[0]


@pytest.mark.parametrize("name", ["finished", "killed", "typed"])
def test_runs_of_the_earlier_release_give_a_report(open_report, tmp_path, name):
    page = open_report(shutil.copytree(STORED / name, tmp_path / name))
    assert page.locator("h2 + .finding").count() == page.locator("h2").count()
    assert page.locator(".chart svg").count() == page.locator(".chart").count()
    assert "a local model with the digest" in page.inner_text("#recipe")
    assert "University of Washington" in page.text_content("footer")
