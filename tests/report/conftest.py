import shutil
from functools import partial

import pytest
import written_runs
from playwright.sync_api import sync_playwright


@pytest.fixture
def write_run(tmp_path):
    """A run that evaluated its base model."""

    def write_run(name, marks, question="Why?", text="", **settings):
        base = written_runs.answers(marks, [text] * len(marks))
        return written_runs.write_run(tmp_path, name, {"base": base}, question=question, **settings)

    return write_run


@pytest.fixture
def write_models(tmp_path):
    return partial(written_runs.write_run, tmp_path)


# Playwright holds an event loop, which other tests must not find running.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, command, tmp_path):
    """Opens the report of some runs. The page may not fail, complain or fetch anything."""
    pages, faults = [], []

    def open_report(*runs, **device):
        assert command("report", *runs, "-o", tmp_path / "report.html")[0] == 0
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(tmp_path.as_uri()) or faults.append(request.url)
        )
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("#count:not(:empty)")
        page.wait_for_selector(".chart svg")
        return page

    yield open_report
    for page in pages:
        page.close()
    assert faults == []
