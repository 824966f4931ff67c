"""Phones, paper and the dark theme, in a real browser."""

import re

import pytest
from pages import RIGHTMOST
from written_runs import answers, named_styles

A4_WITHIN_MARGINS = 186 / 25.4 * 96


@pytest.fixture
def wide_runs(write_models):
    """They differ in many settings, and with p = 2.5e-29."""

    def write(name, mark, number):
        own = answers(mark * 96, ["It is causal. So deductive."] * 96)
        settings = {"seed": number, "max_new_tokens": 100 * number, "system_prompt": name * 3}
        grpo = {"beta": number / 8, "steps": 100 * number, "learning_rate": number * 1e-5}
        metrics = {"grpo": [{"step": 1, "reward": 0.5, "loss": 0.1}]}
        models = {"base": own, "grpo": own}
        return write_models(name, models, label=named_styles, metrics=metrics, grpo=grpo, **settings)

    return write("a_long_name_for_the_first_run", "w", 1), write("a_long_name_for_the_second_run", "r", 2)


def test_a_phone_shows_every_number_whole(wide_runs, open_report):
    page = open_report(*wide_runs, viewport={"width": 360, "height": 740}, is_mobile=True)
    page.click("#styles summary")
    page.wait_for_selector("#styles details .chart svg")
    assert page.evaluate(RIGHTMOST) <= 360
    cell = page.locator("td[data-label='Holm p']").last
    assert cell.inner_text() == "2.5e-29"
    assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth")


def test_a4_keeps_every_column_and_opens_what_is_folded(wide_runs, open_report):
    page = open_report(*wide_runs)
    # Listeners run in order, so this one sees the page as it goes to the printer.
    page.evaluate(f"""() => addEventListener("beforeprint", () => window.printed = {{
        width: ({RIGHTMOST})() - document.body.getBoundingClientRect().left,
        undrawn: document.querySelectorAll(".chart:not(:has(svg .role-mark path))").length,
        folded: document.querySelectorAll("section details:not([open])").length,
    }})""")
    sizes = re.findall(rb"/MediaBox \[0 0 (\d+)\S* (\d+)", page.pdf(prefer_css_page_size=True))
    assert [int(side) for side in sizes[0]] == pytest.approx([595, 842], abs=1)
    printed = page.evaluate("window.printed")
    assert printed["width"] <= A4_WITHIN_MARGINS + 1
    assert (printed["undrawn"], printed["folded"]) == (0, 0)
    assert page.locator("details[open]").count() == 0


def test_the_dark_theme_reaches_the_charts_but_not_the_paper(write_run, open_report):
    page = open_report(write_run("a", "rw"), color_scheme="dark")

    def brightness(selector, part):
        colour = page.locator(selector).first.evaluate(f"each => getComputedStyle(each).{part}")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    assert brightness("body", "backgroundColor") < 50 < 200 < brightness("svg text", "fill")
    page.emulate_media(media="print")
    assert brightness("svg text", "fill") < 50 < 200 < brightness("body", "backgroundColor")
