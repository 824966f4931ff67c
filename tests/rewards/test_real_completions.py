import pytest

from manymodes.evaluation.completions import grade_file
from manymodes.rewards import grade
from manymodes.store.jsonl import read_jsonl


def test_verdicts_agree_with_the_publishers(benchmark_data):
    path = benchmark_data / "completions" / "completions.jsonl"
    agreements = [
        result.correct == row["publisher_correct"]
        for (_, row), result in zip(read_jsonl(path), grade_file(path), strict=True)
        if row["kind"] != "text" and row["publisher_correct"] is not None
    ]
    assert sum(agreements) / len(agreements) >= 0.99


def test_published_solutions_match_their_own_answers(benchmark_data):
    for _, row in read_jsonl(benchmark_data / "math" / "math500_test.jsonl"):
        assert grade(row["solution"], row["answer"], "math").correct, row["unique_id"]
    for _, row in read_jsonl(benchmark_data / "gsm8k" / "test.jsonl"):
        assert grade(row["answer"], row["answer"].rpartition("####")[2], "number").correct, row["question"]


def test_inputs_that_once_went_wrong_get_their_verdicts(benchmark_data):
    path = benchmark_data.parent / "cases" / "grading.jsonl"
    if not path.exists():
        pytest.skip("there is no cases folder beside the data")
    graded = zip(read_jsonl(path), grade_file(path), strict=True)
    assert [row for (_, row), result in graded if result.correct != row["expected"]] == []
