import re
import runpy
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from manymodes import api
from manymodes.config.schema import Section
from manymodes.data import benchmarks

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/settings.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
MOST_WORDS = 12_000


class Undescribed(Section):
    described: int = 0
    """It has a meaning."""
    bare: int = 0


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = parsed(page)
    headings = [tokens[place + 1].content for place, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def example(page, heading):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8").partition(heading)[2]
    return re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(ROOT / "docs/generate_settings.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    inline = [child for token in parsed(page) for child in token.children or ()]
    links = filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline))
    assert [link for link in links if "://" not in link and not resolves(page, link)] == []


def test_the_manual_is_short():
    texts = [page.read_text(encoding="utf-8") for page in PAGES if page != REFERENCE]
    assert sum(len(text.split()) for text in texts) < MOST_WORDS


def test_the_reference_is_up_to_date(generator):
    is_current = REFERENCE.read_text(encoding="utf-8") == generator["page"]()
    assert is_current, "run `python docs/generate_settings.py`"


def test_the_reference_refuses_a_setting_without_a_docstring(generator):
    with pytest.raises(ValueError, match="bare has no docstring"):
        list(generator["settings"](Undescribed))


def test_the_example_benchmark_reads_its_file(tmp_path, monkeypatch):
    exec(example("extending.md", "## Adding a benchmark"), names := {})
    monkeypatch.setattr(benchmarks, "BENCHMARKS", (*benchmarks.BENCHMARKS, names["RIDDLES"]))
    (file := tmp_path / "riddles.jsonl").write_text(
        '{"riddle": "What has keys but no locks?", "word": "piano"}'
    )
    [problem] = api.data(file)
    assert (problem.question, problem.answer) == ("What has keys but no locks?", "piano")


def test_the_grading_example_gives_what_its_comments_say():
    checks = re.sub(r"(?m)^(grade.*)  # (\w+)$", r"assert \1 is \2", example("grading.md", "# Grading"))
    assert "assert" in checks
    exec(checks, {})
