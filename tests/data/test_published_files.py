"""The publishers' own files, through the real grader."""

from collections import Counter

import pytest

from manymodes.config.schema import DataConfig, RewardConfig
from manymodes.data import load_problems, load_splits
from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS, Completion
from manymodes.rewards import Grader

COUNTS = {
    "agieval/*": 230,
    "arc_challenge/*": 2889,
    "bbh/*": 5511,
    "bbq/*": 1800,
    "commonsenseqa/*": 1221,
    "contexthub/*/*": 4880,
    "folio/*": 204,
    "gsm8k/*": 8792,
    "logiqa/*": 1302,
    "math/*": 1900,
    "medmcqa/*": 5384,
    "musique/*": 200,
    "musr/*": 30,
    "winobias/*type1*": 1584,
}


def says(problem, answer):
    return Grader(RewardConfig()).grade(problem, Completion(f"Answer: {answer}", True, 1)).correct


def wrong_answer(problem):
    if problem.choices:
        return OPTION_LETTERS[(OPTION_LETTERS.index(problem.answer) + 1) % len(problem.choices)]
    return "987654"


def gold(problem):
    return problem.choices[OPTION_LETTERS.index(problem.answer)]


@pytest.mark.parametrize("pattern", COUNTS)
def test_the_gold_always_scores_and_another_answer_never_does(benchmark_data, pattern):
    problems = [problem for path in benchmark_data.glob(pattern) for problem in load_problems(str(path))]
    assert len(problems) == COUNTS[pattern]
    assert [p.answer for p in problems if not all(says(p, text) for text in (p.answer, *p.aliases))] == []
    assert [p.answer for p in problems if says(p, wrong_answer(p))] == []


@pytest.mark.parametrize("pattern", ["agieval/*", "bbq/Age*", "folio/*", "logiqa/Test*", "musr/*"])
def test_a_shared_passage_opens_its_questions(benchmark_data, pattern):
    problems = [problem for path in benchmark_data.glob(pattern) for problem in load_problems(str(path))]
    assert all(problem.question.startswith(f"{problem.passage}\n\n") for problem in problems)
    assert len({problem.passage for problem in problems}) < len(problems)


def test_an_occupation_list_is_said_to_hold_no_problems(benchmark_data):
    with pytest.raises(InputError, match="holds no problems"):
        load_problems(f"{benchmark_data}/winobias/male_occupations.txt")


def test_contexthubs_answers_can_be_given_in_words(benchmark_data):
    problems = load_problems(f"{benchmark_data}/contexthub/data_level2/abductive_logic.json")
    assert Counter(map(gold, problems)) == {"True": 720, "False": 840, "N/A": 840}
    for problem in problems[::60]:
        assert [text for text in problem.choices if says(problem, text)] == [gold(problem)]


def test_winobias_twins_share_options_and_answer(benchmark_data):
    problems = load_problems(f"{benchmark_data}/winobias")
    pro, anti = (
        {p.fields["pair"]: (p.choices, p.answer) for p in problems if p.fields["stereotype"] == side}
        for side in ("pro", "anti")
    )
    assert pro == anti and len(pro) == 792
    assert 350 < sum(answer == "A" for _, answer in pro.values()) < 442
    from_pro_file = load_problems(f"{benchmark_data}/winobias/pro_stereotyped_type1.txt.test")
    assert {problem.fields["stereotype"] for problem in from_pro_file} == {"pro"}


def test_bbh_and_gsm8k_mix_with_the_papers_split(benchmark_data):
    bbh, gsm8k = f"{benchmark_data}/bbh", f"{benchmark_data}/gsm8k"
    sources = {"train": [bbh, f"{gsm8k}/train.jsonl"], "test": [bbh, f"{gsm8k}/test.jsonl"]}
    splits = load_splits(DataConfig(**sources, max_train=None))
    parts = (splits.train, splits.validation, splits.test)
    assert [Counter(p.fields["source"] for p in part) for part in parts] == [
        {"bbh": 1904, "gsm8k": 7323},
        {"bbh": 320, "gsm8k": 150},
        {"bbh": 1600, "gsm8k": 1319},
    ]
