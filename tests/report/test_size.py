"""The bound on the file's size, in a real browser."""

from random import Random

from written_runs import answers, edit_json

from manymodes.report.packing import LONGEST_TEXT


def test_4000_long_answers_stay_under_15_mb_and_say_what_is_left_out(write_models, open_report, tmp_path):
    random = Random(0)
    texts = [random.randbytes(8000).hex(" ", 4) for _ in range(4000)]
    long = write_models("long", {"base": answers("r" * 2000 + "w" * 2000, texts)})
    page = open_report(long, write_models("short", {"base": answers("rw")}))
    assert 14e6 < (tmp_path / "report.html").stat().st_size < 15e6
    kept = int(page.inner_text("#count").split()[0])
    assert "a random sample of the 4000 tested" in page.inner_text("#count")
    assert f"the answers to {4000 - kept:,} of 4,002 problems were left out" in page.inner_text("#answers")
    page.select_option("[name=outcome]", "wrong")
    assert 0.45 < int(page.inner_text("#count").split()[0]) / kept < 0.55
    page.select_option("[name=run]", label="short")
    assert page.inner_text("#count") == "1 of 2 problems"


def test_an_endless_answer_and_an_endless_breakdown_are_cut_and_say_so(write_run, open_report):
    folder = write_run("a", "r", text="x " * LONGEST_TEXT + "End.")
    by_id = {str(n): {"accuracy": 1, "n": 1, "interval": [0, 1]} for n in range(1005)}
    edit_json(folder / "summary.json", lambda summary: summary["breakdowns"]["base"]["by"].update(id=by_id))
    page = open_report(folder)
    assert "[200,004 characters were left out of this report]" in (
        text := page.text_content(".answers .text")
    )
    assert text.endswith("End.")
    assert "5 more values were left out" in page.inner_text("#accuracy")
