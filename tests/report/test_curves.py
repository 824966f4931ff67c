"""Training curves, in a real browser."""

import io

import pytest
from PIL import Image
from written_runs import answers

from manymodes.report.charts import colours_for
from manymodes.report.sections import training

# A mean over 20 steps draws this as 0.75 or more.
COLLAPSE = [{"step": n, "reward": float(n < 596), "loss": -0.0123456 * n} for n in range(1, 601)]


@pytest.fixture
def write_grpo(write_models):
    def write_grpo(name, rows):
        return write_models(name, {"base": answers("r"), "grpo": answers("r")}, metrics={"grpo": rows})

    return write_grpo


def chart(page, title):
    return page.locator(".chart > div", has_text=title)


def last_value(page, title):
    box = chart(page, title).bounding_box()
    chart(page, title).click(position={"x": box["width"] - 1, "y": 80})
    return page.inner_text("#tip")


def test_long_curves_show_the_logged_values_and_say_what_is_smoothed(write_grpo, open_report):
    page = open_report(write_grpo("a", COLLAPSE))
    assert last_value(page, "GRPO reward") == "Step 600\na: 0"
    logged = chart(page, "GRPO reward").locator(".mark-line path").first
    assert logged.evaluate("path => path.getBBox().height") == 170
    assert "Bold lines are smoothed" in page.inner_text("#training")
    assert last_value(page, "GRPO loss") == "Step 600\na: -7.40736"
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#tip") == "Step 599\na: -7.39501"


def test_a_tap_shows_a_value(write_grpo, open_report):
    page = open_report(write_grpo("a", [{"step": 1, "reward": 0.25}]), has_touch=True)
    chart(page, "GRPO reward").scroll_into_view_if_needed()
    chart(page, "GRPO reward").tap()
    assert page.inner_text("#tip") == "Step 1\na: 0.25"


def test_thinned_curves_keep_their_spikes_and_say_so(write_grpo, open_report, monkeypatch):
    monkeypatch.setattr(training, "MOST_POINTS", 20)
    rows = [{"step": n, "reward": {77: 0, 78: float("nan")}.get(n, 1)} for n in range(1, 601)]
    page = open_report(write_grpo("a", rows))
    assert page.locator(".mark-line path").first.evaluate("path => path.getBBox().height") == 170
    assert "The other steps were left out" in page.inner_text("#training")
    assert "not finite numbers are not drawn: 1 in all" in page.inner_text("#training")


def test_identical_curves_do_not_hide_each_other(write_grpo, open_report):
    rows = [{"step": n, "reward": n / 50} for n in range(1, 51)]
    page = open_report(*(write_grpo(name, rows) for name in "abc"), device_scale_factor=2)
    picture = Image.open(io.BytesIO(chart(page, "GRPO reward").screenshot())).convert("RGB")
    pixels = {f"#{bytes(colour).hex()}": count for count, colour in picture.getcolors(2**24)}
    assert min(pixels.get(colour, 0) for colour in colours_for("abc").values()) > 200
    page.click("#training .legend >> text=b")
    assert page.locator(".mark-line path:not(.dimmed)").count() == 1


def test_entropy_reward_terms_and_modes_are_drawn_where_they_were_logged(write_grpo, open_report):
    logged = {"entropy": 1.5, "reward/length": -0.25, "mode_reward/causal": 0.75, "mode_reward/deductive": 0}
    shares = {"mode_share/causal": 0.2, "mode_share/deductive": 0.8}
    old = write_grpo("old", [{"step": 1, "reward": 0.5}])
    assert open_report(old).locator("#training .chart").count() == 1
    page = open_report(old, write_grpo("new", [{"step": 0} | shares, {"step": 1, "reward": 0.5} | logged]))
    assert page.locator("#training .chart").count() == 5
    assert last_value(page, "Entropy") == "Step 1\nnew: 1.5"
    assert last_value(page, "Reward term: length") == "Step 1\nnew: -0.25"
    assert last_value(page, "Reward by mode: new") == "Step 1\ncausal: 0.75\ndeductive: 0"
    assert last_value(page, "Chosen in validation: new") == "Step 0\ncausal: 20%\ndeductive: 80%"


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<svg")])
def test_figures_are_saved(command, write_grpo, tmp_path, kind, start):
    folder = write_grpo("a", COLLAPSE)
    _, output = command("report", folder, "--figures", tmp_path / "figures", "--figure-format", kind)
    assert output.strip() == str(folder / "report.html")
    saved = {path.name: path.read_bytes()[: len(start)] for path in (tmp_path / "figures").iterdir()}
    assert saved == {f"accuracy.{kind}": start, f"curves.{kind}": start}
