"""The report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from runs import run

from manymodes.report import document

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- {{ 7 * 7 }} $\\frac$"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, command, tmp_path):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.endswith("report.html") or faults.append(request.url))

    def open_report(*arguments):
        assert command("report", *arguments, "-o", tmp_path / "report.html")[0] == 0
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def count(page):
    return int(page.inner_text("#count").split()[0])


def test_filters_find_what_the_summary_counted(recipe, copy, letter_styles, open_report):
    summary = run(recipe, copy, "styles.track=true")
    page = open_report(copy)
    assert page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth > 0)") == [True] * 4
    assert (count(page), page.locator("article").count()) == (30, 20)
    page.click("#more")
    assert (page.locator("article").count(), page.is_hidden("#more")) == (30, True)

    for before in ("sft", "base"):
        page.select_option("[name=before]", label=before)
        for change in ("fixed", "broken"):
            page.select_option("[name=change]", change)
            assert count(page) == summary["comparisons"][f"grpo_vs_{before}"][change]
    page.select_option("[name=change]", "")
    page.select_option("[name=after]", label="sft")
    page.select_option("[name=style]", "deductive")
    assert count(page) == summary["styles"]["sft"]["accuracy_by_style"]["deductive"]["n"]
    assert set(page.locator("article mark.deductive").all_inner_texts()) == {"Answer: A"}
    page.fill("[name=text]", page.inner_text("article .text").split("\n")[0].upper())
    assert count(page) == 1


def test_text_from_models_data_and_names_stays_text(write_run, open_report):
    runs = [write_run("<b>$\\x$", "rw", MARKUP, MARKUP + "\ud83d", system_prompt="<i>"), write_run("b", "ww")]
    page = open_report(*runs)
    assert [text[: len(MARKUP)] for text in page.locator("article .text").all_inner_texts()] == [MARKUP] * 4
    assert (page.title(), page.locator("b, i, article img").count()) == ("2 runs · manymodes", 0)
    page.select_option("[name=run]", label="b")
    page.select_option("[name=change]", "still wrong")
    assert count(page) == 2


def test_large_or_unlike_runs_say_what_is_left_out(write_run, open_report, monkeypatch):
    monkeypatch.setattr(document, "MOST_PROBLEMS", 4)
    page = open_report(write_run("a", "rwr"), write_run("b", "rw"))
    assert page.inner_text("#count") == "2 of 2 problems, a random sample of the 3 tested"
    assert "were tested on different problems" in page.inner_text("#accuracy")


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml")])
def test_figures_are_saved(command, copy, tmp_path, kind, start):
    _, output = command("report", copy, "--figures", tmp_path / "figures", "--figure-format", kind)
    assert output.strip() == str(copy / "report.html")
    saved = {path.name: path.read_bytes()[: len(start)] for path in (tmp_path / "figures").iterdir()}
    assert saved == {f"accuracy.{kind}": start, f"curves.{kind}": start}
