"""GRPO's groups, in a real browser."""

import json
import re
import tracemalloc
from random import Random

import pytest
from pages import MARKUP, RIGHTMOST, findings
from runs import read_rows
from written_runs import answers, group

from manymodes.report import document
from manymodes.store.rollouts import RankedRollouts


@pytest.fixture
def write_groups(write_models):
    def write_groups(name, groups, texts=("",)):
        return write_models(name, {"base": answers("r" * len(texts), texts)}, groups=groups)

    return write_groups


def shown(page):
    page.wait_for_selector("#group-count:not(:empty)")
    return page.inner_text("#group-count"), page.locator("#groups article > .note").all_inner_texts()


def test_a_trained_run_shows_what_it_stored(copy, open_report):
    page = open_report(copy)
    shown(page)
    page.fill("[name=step]", "3")
    stored = [each for each in read_rows(copy / "grpo/rollouts.jsonl") if each["step"] == 3]
    texts = page.locator("#groups .answers .text").all_text_contents()
    assert sorted(texts) == sorted(each["text"] for own in stored for each in own["rollouts"]) != []
    assert page.locator(".chart", has_text="Entropy").count() == 1


def test_steps_are_picked_and_tied_groups_are_marked_and_hidden(write_groups, open_report):
    groups = [group(1, [0, 1]), group(1, [1, 1]), group(2, [0, 0]), group(5, [1, 0.25])]
    page = open_report(write_groups("a", groups))
    assert findings(page, "rollouts") == [
        "Of 4 stored groups from 3 steps, 2 rewarded some rollouts above others, and 2 were tied."
    ]
    assert shown(page) == ("Step 1: 2 of 2 stored groups.", ["p1 · gold: A", "p1 · tied · gold: A"])
    assert page.locator("#groups article").first.inner_text().splitlines()[1:] == [
        "Why?",
        *("right (A)", "reward 1 · advantage +0.5", "So."),
        *("wrong (B)", "reward 0 · advantage -0.5", "So."),
    ]
    assert page.is_disabled("[name=previous]")
    page.click("[name=next]")
    assert (page.input_value("[name=step]"), shown(page)[1]) == ("2", ["p2 · tied · gold: A"])
    page.fill("[name=step]", "4")
    assert shown(page)[0].startswith("Step 4 has no groups to show, so this is the nearest. Step 5:")
    assert page.is_disabled("[name=next]")
    page.check("[name=hideTied]")
    page.click("[name=previous]")
    assert shown(page) == ("Step 1: 1 of 2 stored groups, 1 hidden as tied.", ["p1 · gold: A"])


def test_only_runs_with_rollouts_are_offered(write_groups, open_report):
    old = write_groups("old", [])
    assert open_report(old).locator("#rollouts").count() == 0
    page = open_report(old, write_groups("a", [group(1, [0, 1])]), write_groups("b", [group(1, [0, 0])]))
    shown(page)
    assert page.locator("[name=trained] option").all_inner_texts() == ["a", "b"]
    page.select_option("[name=trained]", label="b")
    assert shown(page)[1] == ["p1 · tied · gold: A"]
    page.check("[name=hideTied]")
    assert shown(page) == ("There are no groups to show.", [])


def test_text_stays_text_and_fits_a_dark_phone(write_groups, open_report):
    text = MARKUP + "x" * 300
    folder = write_groups("a", [group(1, [0, 1], text, question=text) | {"gold": text}])
    page = open_report(folder, viewport={"width": 360, "height": 740}, is_mobile=True, color_scheme="dark")
    assert shown(page)[1] == [f"p1 · gold: {text}"]
    assert page.locator("#groups .text").all_text_contents() == [text] * 3
    assert page.locator("img").count() == 0
    assert page.evaluate(RIGHTMOST) <= 360 == page.evaluate("document.documentElement.scrollWidth")
    ink = page.locator("#groups .text").last.evaluate("each => getComputedStyle(each).color")
    assert min(map(int, re.findall(r"\d+", ink))) > 200


def test_rollouts_share_the_bound_with_the_answers_and_say_what_is_left_out(
    write_groups, open_report, tmp_path, monkeypatch
):
    monkeypatch.setattr(document, "LARGEST_FILE", 3_000_000)
    random = Random(0)
    groups = [
        group(step, rewards, random.randbytes(3000).hex())
        for step in range(1, 101)
        for rewards in ([0, 0], [0, 1], [1, 0], [1, 0])
    ]
    page = open_report(write_groups("a", groups, [random.randbytes(3000).hex() for _ in range(400)]))
    assert 2.7e6 < (tmp_path / "report.html").stat().st_size < 3e6
    left_out = re.search(
        r"(\d+) groups were left out.* 100 of them tied; 100 steps", findings(page, "rollouts")[1]
    )
    assert 100 < int(left_out[1]) < 300
    assert 100 < int(page.inner_text("#count").split()[0]) < 300
    assert shown(page)[0].endswith("left out of this file.")


def test_the_first_groups_are_spread_over_the_steps_and_the_file_is_not_held(tmp_path):
    with (tmp_path / "rollouts.jsonl").open("w") as file:
        for step in range(1, 101):
            for rewards in ([0, 0], [0, step <= 50], [step <= 50, 0]):
                print(json.dumps(group(step, rewards, "x" * 20_000)), file=file)
    tracemalloc.start()
    places = [place for place, _ in RankedRollouts(tmp_path)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "rollouts.jsonl").stat().st_size / 10
    assert {(place.step - 1) // 20 for place in places[:8]} == set(range(5))
    assert sorted((step, tied) for step, tied, _ in places[:100]) == [(n, n > 50) for n in range(1, 101)]
    assert [place.tied for place in places[100:]] == [False] * 50 + [True] * 150
