import pytest

from manymodes.config.schema import DataConfig
from manymodes.data import load_splits
from manymodes.errors import InputError


def sums(numbers):
    return [{"question": f"What is {n} + 1?", "answer": n + 1} for n in numbers]


def split(**settings):
    return load_splits(DataConfig(**settings))


def sizes(splits):
    return len(splits.train), len(splits.validation), len(splits.test)


def everything(splits):
    return splits.train + splits.validation + splits.test


def test_one_file_gives_a_fifth_for_testing_and_a_tenth_of_the_rest_for_validation(write):
    assert sizes(split(train=write(sums(range(100))))) == (72, 8, 20)


def test_default_sizes_are_capped(write):
    assert sizes(split(train=write(sums(range(2500))))) == (1500, 150, 500)


def test_sizes_can_be_set(write):
    path = write(sums(range(100)))
    assert sizes(split(train=path, test_size=30, validation_size=0)) == (70, 0, 30)
    assert sizes(split(train=path, test_size=30, validation_size=0, max_test=5)) == (70, 0, 5)


def test_the_draw_follows_the_seed_and_not_the_file_order(write):
    forwards, backwards = write(sums(range(50)), "a.jsonl"), write(sums(range(50))[::-1], "b.jsonl")
    assert split(train=forwards) == split(train=backwards) != split(train=forwards, seed=1)
    assert split(test=forwards, max_test=9) == split(test=backwards, max_test=9)


@pytest.mark.parametrize("generated", [False, True])
def test_max_train_only_shortens_the_training_problems(write, generated):
    source = "generated" if generated else write(sums(range(100)))
    small, large = split(train=source, max_train=10), split(train=source, max_train=40)
    assert (small.train, small.validation, small.test) == (large.train[:10], large.validation, large.test)
    assert len(large.train) == 40


def test_generated_problems_fill_three_separate_splits():
    splits = split(train="generated", max_train=20)
    assert sizes(splits) == (20, 150, 300)
    assert len({(problem.question, problem.choices) for problem in everything(splits)}) == 470
    assert split(test="generated").test == splits.test


def test_a_test_source_alone_is_for_evaluation(write):
    assert sizes(split(test=write(sums(range(7))))) == (0, 0, 7)


def test_repeats_in_one_file_never_reach_two_splits(write, caplog):
    shouted = [row | {"question": row["question"].upper()} for row in sums(range(50))]
    splits = split(train=write(sums(range(50)) + shouted))
    assert sorted(int(problem.answer) for problem in everything(splits)) == list(range(1, 51))
    assert "left out 50 problem(s) that repeat" in caplog.text


def test_overlap_is_refused_whatever_the_spelling_and_option_order(write):
    ours = {
        "id": "ours",
        "question": "What's  the sky's colour ?",
        "options": ["Red.", "blue"],
        "answer": "B",
    }
    theirs = {
        "id": "theirs",
        "question": "what’s the sky’s colour",
        "options": ["blue", "red"],
        "answer": "A",
    }
    train, test = write([ours, *sums(range(40))], "a.jsonl"), write([theirs, *sums(range(40, 80))], "b.jsonl")
    with pytest.raises(InputError, match=r"ours\W* = .*theirs"):
        split(train=train, test=test, max_train=1, max_test=1)


def test_the_same_file_twice_is_refused(write):
    path = write(sums(range(20)))
    with pytest.raises(InputError, match="20 test problem"):
        split(train=path, test=path)


def test_other_options_or_symbols_make_another_problem(write):
    def rows(sign, options):
        return [
            {"question": f"3 {sign} 2?", "answer": 1},
            {"question": "Odd?", "options": options, "answer": "A"},
        ]

    train, test = write(rows("+", ["x", "y"]), "a.jsonl"), write(rows("-", ["x", "z"]), "b.jsonl")
    assert sizes(split(train=train, test=test)) == (2, 0, 2)


@pytest.mark.parametrize("numbered", [False, True])
def test_ids_are_unique_across_two_files(write, numbered):
    def file(numbers, name):
        return write([row | ({"id": n} if numbered else {}) for n, row in enumerate(sums(numbers))], name)

    splits = split(train=file(range(20), "a.jsonl"), test=file(range(20, 40), "b.jsonl"))
    assert len({problem.id for problem in everything(splits)}) == 40


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"test_size": 10}, "nothing is left to train on"),
        ({"validation_size": 8}, "nothing is left to train on"),
        ({"test": "gsm8k", "test_size": 2}, "both say what to test on"),
        ({"train": None}, "set data.train, data.test or both"),
    ],
)
def test_impossible_settings_are_refused(write, settings, cause):
    with pytest.raises(InputError, match=cause):
        split(**{"train": write(sums(range(10)))} | settings)


def capitals(wording, numbers=range(30)):
    return [{"question": wording.format(n=n, place=n + 7), "answer": f"Town{n}"} for n in numbers]


CAPITAL = "What is the capital of the province numbered {n}?"


@pytest.mark.parametrize(
    "wording",
    [
        "{place}. " + CAPITAL,
        "Q{place}) " + CAPITAL,
        "Question {place}: " + CAPITAL,
        CAPITAL.replace("capital", "captial"),
        CAPITAL.replace("What is", "Name"),
        CAPITAL + " Be brief.",
    ],
)
def test_renumbered_or_lightly_edited_questions_never_reach_two_splits(write, wording):
    ours, theirs = capitals(CAPITAL), capitals(wording)
    files = {"train": write(ours, "a.jsonl"), "test": write(theirs, "b.jsonl")}
    with pytest.raises(InputError, match=r"30 test problem.*near copies"):
        split(**files)
    assert sizes(split(**files, overlap="exact"))[2] == 30
    answers = [{each.answer for each in part} for part in split(train=write(ours + theirs, "c.jsonl"))]
    assert sum(map(len, answers)) == 30
    assert all(answers)


def test_a_few_near_copies_leave_the_training_set_by_name(write, caplog):
    test = capitals(CAPITAL, range(29, 60))
    splits = split(train=write(capitals("1. " + CAPITAL), "a.jsonl"), test=write(test, "b.jsonl"))
    assert "Town29" not in {each.answer for each in splits.train + splits.validation}
    assert "left out 1 problem(s) that repeat a test question: row 30" in caplog.text


def test_a_changed_wrong_option_makes_no_new_problem(write):
    def rows(last):
        return [
            {"question": f"{n} squared?", "options": [n * n, -1, last], "answer": "A"} for n in range(2, 20)
        ]

    with pytest.raises(InputError, match="18 test problem"):
        split(train=write(rows(-2), "a.jsonl"), test=write(rows(-3), "b.jsonl"))


@pytest.mark.parametrize(("passages", "apart"), [(20, True), (1, False)])
def test_a_passage_stays_on_one_side_unless_all_have_it(write, passages, apart):
    rows = [row | {"context": f"Story {'x' * (n % passages)}."} for n, row in enumerate(sums(range(100)))]
    seen = [{each.passage for each in part} for part in split(train=write(rows))]
    assert all(seen)
    assert (sum(map(len, seen)) == passages) == apart


def test_a_split_column_is_honoured(write):
    names = ["test"] * 10 + ["validation"] * 3 + ["train"] * 17
    path = write([row | {"split": name} for row, name in zip(sums(range(30)), names, strict=True)])
    splits = split(train=path)
    assert [{each.split for each in part} for part in splits] == [{"train"}, {"validation"}, {"test"}]
    assert sizes(splits) == (17, 3, 10)
    assert split(test=path).test == splits.test
    assert split(train=path, test=write(sums(range(50, 60)), "b.jsonl")).train == splits.train
    with pytest.raises(InputError, match="split column says what to test on"):
        split(train=path, test_size=5)


def test_questions_that_differ_by_case_or_a_prime_are_all_kept(write):
    pairs = {
        "Is Tt dominant?": "yes",
        "Is tt dominant?": "no",
        "g'(0)?": 0,
        "g(0)?": 0,
        "Charge of NO?": 0,
        "Charge of No?": 0,
    }
    rows = [{"question": question, "answer": answer} for question, answer in pairs.items()]
    assert sum(sizes(split(train=write(rows + sums(range(20)))))) == 26


def test_one_question_with_two_answers_is_refused_with_both_rows(write):
    rows = [*sums(range(20)), {"question": "What is 3 + 1", "answer": 5}]
    with pytest.raises(InputError, match=r"(row 4 .* row 21|row 21 .* row 4) .*correct or remove one"):
        split(train=write(rows))


def test_the_cases_of_leaking_splits(benchmark_data):
    cases = benchmark_data.parent / "cases/splits"
    for name in ("numbered", "distractor"):
        with pytest.raises(InputError, match="also in the training data"):
            split(train=str(cases / f"{name}_train.csv"), test=str(cases / f"{name}_test.csv"))
    assert sizes(split(train=str(cases / "split_col.csv"))) == (36, 4, 10)
    assert sum(sizes(split(train=str(cases / "case_dups.csv")))) == 14
    with pytest.raises(InputError, match="correct or remove one"):
        split(train=str(cases / "conflict_dup.csv"))
    train, validation, test = split(train=str(benchmark_data / "agieval/lsat-ar.jsonl"))
    openings = [{each.question[:120] for each in part} for part in (train + validation, test)]
    assert openings[0].isdisjoint(openings[1])
