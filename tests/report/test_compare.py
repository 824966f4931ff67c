import csv
import io

import pytest
import yaml


def compared(command, *arguments):
    code, output = command("compare", *arguments, "--format", "csv")
    assert code == 0
    return list(csv.DictReader(io.StringIO(output)))


def test_runs_are_tested_against_the_first_with_holms_correction(command, write_run):
    runs = [
        write_run("plain", "w" * 10 + "r" * 10, strategy="direct"),
        write_run("better", "r" * 20, strategy="cot", grpo={"beta": 0.5}, memory={"limit_gb": 3}),
        write_run("alike", "r" * 5 + "w" * 5 + "r" * 10, strategy="composite"),
    ]
    rows = compared(command, *runs)
    assert list(rows[0])[:4] == ["run", "stage", "strategy", "n"]
    assert [float(row["difference"]) for row in rows[1:]] == [0.5, 0.25]
    assert [float(row["p_value"]) for row in rows[1:]] == pytest.approx([2 / 2**10, 2 / 2**5])
    assert [float(row["p_holm"]) for row in rows[1:]] == pytest.approx([4 / 2**10, 2 / 2**5])
    assert "better  base   cot        100.0%" in command("compare", *runs)[1]


def test_seeds_are_pooled_and_their_spread_tempers_the_test(command, write_run, tmp_path):
    for seed, (first, second) in enumerate([(50, 40), (50, 90), (50, 80)]):
        write_run(f"all/a{seed}", "r" * first + "w" * (100 - first), seed=seed)
        write_run(f"all/b{seed}", "r" * second + "w" * (100 - second), seed=seed, strategy="cot")
    rows = compared(command, tmp_path / "all")
    assert [row["run"] for row in rows[4:]] == ["b0", "b1", "b2", "mean of 3 seeds"]
    assert [float(rows[-1][name]) for name in ("accuracy", "sd_over_seeds")] == pytest.approx(
        [0.7, 0.07**0.5]
    )
    assert float(rows[-1]["p_value"]) > 0.2


def test_runs_that_differ_only_in_seed_are_tested_against_each_other(command, write_run):
    rows = compared(command, write_run("a", "ww", seed=0), write_run("b", "rr", seed=1))
    assert [(row["run"], row["p_value"]) for row in rows] == [
        ("a", ""),
        ("b", "0.5"),
        ("mean of 2 seeds", ""),
    ]


def test_a_setting_that_only_one_run_has_differs(command, finished, copy):
    settings = yaml.safe_load((copy / "recipe.yaml").read_text())
    settings["collect"] |= {"trajectories": None, "teacher": {"model": "big"}}
    (copy / "recipe.yaml").write_text(yaml.safe_dump(settings))
    assert [row["collect.teacher.model"] for row in compared(command, finished[0], copy)] == ["", "big"]


def test_one_run_is_compared_model_by_model(command, finished):
    rows = compared(command, finished[0])
    assert [row["stage"] for row in rows] == ["base", "sft", "sft+grpo"]
    assert float(rows[2]["p_value"]) == finished[1]["comparisons"]["grpo_vs_base"]["p_value"]


def test_what_cannot_be_compared_is_refused(command, write_run, tmp_path):
    first = write_run("first", "rrw")
    assert "they have 3 and 2, with 2 in common" in command("compare", first, write_run("short", "rw"))[0]
    assert "3 share only their id" in command("compare", first, write_run("other", "rrw", question="How?"))[0]
    assert "has no evaluation of sft" in command("compare", first, "--stage", "sft")[0]
    assert "no such run folder" in command("compare", first, tmp_path / "gone")[0]
    assert "no run here" in command("compare", first, first / "eval")[0]


def test_text_stays_text_and_addresses_stay_private(command, write_run):
    runs = [
        write_run("=1+1", "rw", system_prompt="@a|<b>\n\x1b[2J"),
        write_run("b", "rw", collect={"teacher": {"base_url": "http://me:secret@localhost"}}),
    ]
    row = compared(command, *runs)[0]
    assert (row["run"], row["system_prompt"]) == ("'=1+1", r"'@a|<b>\n\x1b[2J")
    markdown = command("compare", *runs, "--format", "markdown")[1]
    assert r"@a\|\<b>\\n\\x1b\[2J" in markdown
    assert "secret" not in markdown
