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
    assert sum(agreements) / len(agreements) >= 0.96


def test_published_solutions_match_their_own_answers(benchmark_data):
    for _, row in read_jsonl(benchmark_data / "math" / "math500_test.jsonl"):
        assert grade(row["solution"], row["answer"], "math").correct, row["unique_id"]
    for _, row in read_jsonl(benchmark_data / "gsm8k" / "test.jsonl"):
        assert grade(row["answer"], row["answer"].rpartition("####")[2], "number").correct, row["question"]
