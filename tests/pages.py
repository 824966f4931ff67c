"""Reading a report in a browser."""

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- {{ 7 * 7 }} $\\frac$"
RIGHTMOST = """() => Math.max(...[...document.querySelectorAll("td, svg, select, article, p")]
    .filter((each) => each.checkVisibility())
    .map((each) => each.getBoundingClientRect().right))"""


def findings(page, section):
    return page.locator(f"#{section} .finding").all_inner_texts()


def rows(page, title):
    table = page.locator(".table", has=page.locator("h3", has_text=title))
    return [row.locator("td").all_inner_texts() for row in table.locator("tbody tr").all()]
