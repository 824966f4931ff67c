"""Lists of sources, folders, and BIG-Bench Hard's own split."""

from collections import Counter

import pytest

from manymodes.config.loading import load_recipe
from manymodes.config.schema import DataConfig
from manymodes.data import load_problems, load_splits
from manymodes.data.benchmarks.bbh import PAPER_TASKS
from manymodes.errors import InputError


def sums(numbers):
    return [{"id": n % 1000, "question": f"What is {n} + 1?", "answer": n + 1} for n in numbers]


def parts(**settings):
    splits = load_splits(DataConfig(**settings))
    return splits.train, splits.validation, splits.test


def task_rows(task):
    return [{"input": f"Which?\nOptions:\n(A) {task}\n(B) {n}", "target": "(B)"} for n in [*range(124), 0]]


@pytest.fixture
def bbh(write, tmp_path):
    for task in (*PAPER_TASKS, "navigate"):
        write(task_rows(task), f"tasks/{task}.jsonl")
    return str(tmp_path / "tasks")


@pytest.fixture
def files(write):
    return [write(sums(range(300)), "big.jsonl"), write(sums(range(1000, 1100)), "small.jsonl")]


def test_bbh_is_split_by_task_and_its_repeats_stay_in_training(bbh):
    train, validation, test = parts(train=bbh)
    for part, size in ((train, 5), (validation, 20), (test, 100), (test[:32], 2)):
        assert Counter(p.fields["task"] for p in part) == dict.fromkeys(PAPER_TASKS, size)
    assert sum(p.choices[1] == "0" for p in train) == 32
    assert parts(test=bbh)[2] == test == parts(train=bbh, test=bbh)[2] != parts(train=bbh, seed=1)[2]


def test_limits_shorten_bbhs_splits(bbh):
    train, validation, test = parts(train=bbh)
    limited = parts(train=bbh, max_train=7, validation_size=8, max_test=9)
    assert limited == (train[:7], validation[:8], test[:9])


def test_bbh_on_the_hub_is_split_like_the_folder(hub, bbh):
    for task in PAPER_TASKS:
        hub("SaylorTwift/bbh", task, {"test": task_rows(task)})
    assert parts(train="bbh") == parts(train=bbh)


def test_one_bbh_task_is_split_like_any_file(bbh):
    assert list(map(len, parts(train=f"{bbh}/snarks.jsonl"))) == [90, 10, 24]


def test_a_folder_must_be_one_benchmarks(write, tmp_path):
    write(task_rows("a"), "a.jsonl")
    write("Notes", "README.md")
    assert len(load_problems(str(tmp_path))) == 125
    write(sums(range(3)), "mine.jsonl")
    with pytest.raises(InputError, match=r"mine\.jsonl"):
        load_problems(str(tmp_path))


def test_each_source_is_split_and_limited_as_it_would_be_alone(files):
    limits = {"max_train": 100, "max_test": 30, "validation_size": 5}
    mixture = parts(train=files, **limits)
    for path, name in zip(files, ("big", "small"), strict=True):
        for together, alone in zip(mixture, parts(train=path, **limits), strict=True):
            assert [p.id for p in together if p.fields["source"] == name] == [f"{name}/{p.id}" for p in alone]


def test_a_prefix_is_a_fair_sample_whatever_the_order_of_the_list(files):
    train = parts(train=files)[0]
    assert Counter(p.fields["source"] for p in train[:40]) == {"big": 30, "small": 10}
    assert parts(train=files[::-1])[0] == train


def test_a_problem_of_two_sources_is_in_one_split_only(write, caplog):
    sources = [write(sums(range(100)), "a.jsonl"), write(sums(range(50, 200)), "b.jsonl")]
    train, validation, test = ({p.question for p in part} for part in parts(train=sources))
    assert not (train & test or validation & test or train & validation)
    assert "repeat another source's" in caplog.text


def test_a_listed_test_source_may_not_overlap_any_training_source(files, write):
    with pytest.raises(InputError, match="also in the training data"):
        parts(train=files, test=["alice", write(sums([1050]), "leak.jsonl")])


def test_sources_with_one_file_name_are_told_apart(write):
    sources = [write(sums(range(5)), "a/test.jsonl"), write(sums(range(1000, 1005)), "b/test.jsonl")]
    assert {p.fields["source"] for p in parts(test=sources)[2]} == {"a-test", "b-test"}


def test_an_override_lists_sources_unless_it_names_a_file(write):
    recipe, odd = write("model: m\n", "recipe.yaml"), write(sums([1]), "a,b.jsonl")
    cases = {"a, b": ("a", "b"), "[a, 'b,c']": ("a", "b,c"), "[a]": "a", "null": None, odd: odd}
    for text, expected in cases.items():
        assert load_recipe(recipe, [f"data.test={text}"]).data.test == expected
    for text, cause in {"a,a": "listed twice", "a,": "list of names", "[]": "list of names"}.items():
        with pytest.raises(InputError, match=cause):
            load_recipe(recipe, [f"data.test={text}"])


def test_printable_names_hold_no_paths():
    config = DataConfig(train=["/x/bbh/", "/x/gsm8k/train.jsonl"], test="winocontrol:/x/winobias")
    assert config.test_name == "winocontrol"
    assert config.model_copy(update={"test": None}).test_name == "bbh + gsm8k/train.jsonl"
    assert DataConfig(train="/x/mine.csv").test_name == "mine.csv"
