"""Filters and search, in a real browser."""

from runs import run
from written_runs import answers, named_styles


def count(page):
    return int(page.inner_text("#count").split()[0])


def listed(page):
    return [heading.split()[0] for heading in page.locator("article > .note").all_inner_texts()]


def test_filters_find_what_the_summary_counted(recipe, copy, letter_styles, open_report):
    summary = run(recipe, copy, "styles.track=true")
    page = open_report(copy)
    assert page.locator(".chart svg").count() == page.locator(".chart").count()
    assert (count(page), page.locator("#answers article").count()) == (30, 20)
    page.click("#more")
    assert (page.locator("#answers article").count(), page.is_hidden("#more")) == (30, True)

    for before in ("sft", "base"):
        page.select_option("[name=before]", label=before)
        for change in ("fixed", "broken"):
            page.select_option("[name=change]", change)
            assert count(page) == summary["comparisons"][f"grpo_vs_{before}"][change]
    page.select_option("[name=change]", "")
    page.select_option("[name=after]", label="sft")
    page.select_option("[name=style]", "deductive")
    assert count(page) == summary["styles"]["sft"]["accuracy_by_style"]["deductive"]["n"]
    assert set(page.locator("article .deductive").all_inner_texts()) == {"Answer: A"}


def test_wrong_unparsed_and_cut_off_answers_are_found_and_the_filters_cleared(write_run, open_report):
    page = open_report(write_run("a", "rwuucw", text="So."))
    for outcome, ids in {"right": "0", "wrong": "15", "unparsed": "23", "cut off": "4"}.items():
        page.select_option("[name=outcome]", outcome)
        assert listed(page) == list(ids)
    page.fill("[name=text]", "nothing")
    assert count(page) == 0
    page.click("#clear")
    assert (count(page), page.input_value("[name=outcome]"), page.input_value("[name=text]")) == (6, "", "")


def test_a_search_reads_answers_alone_and_marks_its_hits(write_models, open_report):
    base = answers("rrr", ["A fever (39+).", "None.", "None."])
    sft = answers("rrr", ["None.", "😀 It is causal. FEVER is deductive.", "None."])
    page = open_report(write_models("a", {"base": base, "sft": sft}, question="Fever?", label=named_styles))

    def found(text, scope="answers"):
        page.select_option("[name=scope]", scope)
        page.fill("[name=text]", text)
        return listed(page), page.locator("article mark").all_text_contents()

    assert found("fever") == (["0", "1"], ["fever", "FEVER"])
    assert found("fever", "the answer after") == (["1"], ["FEVER"])
    assert found("fever", "questions") == (["0", "1", "2"], ["Fever"] * 3)
    assert found("(39+") == (["0"], ["(39+"])
    assert found("causal. fever") == (["1"], ["causal.", " ", "FEVER"])
    assert page.locator(".answers .text").last.text_content() == sft[1].text


def test_after_back_the_controls_and_the_list_agree(write_run, open_report, tmp_path):
    page = open_report(write_run("a", "rrr"), write_run("b", "rww", text="Because."))
    page.select_option("[name=run]", label="b")
    page.select_option("[name=outcome]", "wrong")
    page.fill("[name=text]", "cause")

    def state():
        page.wait_for_selector("#count:not(:empty)")
        return [page.input_value(f"[name={name}]") for name in ("run", "outcome", "text")], listed(page)

    (elsewhere := tmp_path / "elsewhere.html").write_text("<p>Elsewhere")
    page.goto(elsewhere.as_uri())
    page.go_back()
    assert state() == (["1", "wrong", "cause"], ["1", "2"])
    page.reload()
    assert state() == (["1", "wrong", "cause"], ["1", "2"])
    page.click("nav >> text=Styles")
    page.click("#clear")
    assert state() == (["1", "", ""], ["0", "1", "2"])
    page.go_back()
    page.wait_for_selector("#count >> text=2 of 3")
    assert state() == (["1", "wrong", "cause"], ["1", "2"])
