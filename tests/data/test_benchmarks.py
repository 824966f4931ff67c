import json

import pytest

from manymodes.config.schema import DataConfig
from manymodes.data import load_problems, load_splits
from manymodes.errors import InputError


def arc(number, labels="ABCD", key="B", nested=False):
    row = {"id": f"arc-{number}", "question": f"Which is pile {number}?", "answerKey": key}
    texts = [str(len(labels) - index) for index in range(len(labels))]
    if nested:
        choices = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
        return row | {"question": {"stem": row["question"], "choices": choices}}
    return row | {"choices": {"text": texts, "label": list(labels)}}


def medmcqa(number, cop=0):
    options = {"opa": "4", "opb": "3", "opc": "2", "opd": "1"}
    return {
        "id": f"med-{number}",
        "question": f"Dose {number}?",
        **options,
        "cop": cop,
        "choice_type": "single",
    }


def medxpertqa(number, hub=True):
    options = {letter: f"Remedy {index}" for index, letter in enumerate("ABCDEFGHIJ")}
    listed = " ".join(f"({letter}) {text}" for letter, text in options.items())
    return {
        "id": f"Text-{number}",
        "question": f"What cures dragon {number}?\nAnswer Choices: {listed}",
        "options": options if hub else [{"letter": key, "content": text} for key, text in options.items()],
        "label": "J" if hub else ["J"],
        "medical_task": "Treatment",
    }


def gsm8k(number):
    return {"question": f"What is debt {number}?", "answer": "It is 2*600 = <<2*600=1200>>1200.\n#### -1,200"}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("labels", ["ABC", "ABCD", "ABCDE", "123", "1234", "12345"])
def test_arc_keys_become_letters(write, labels, nested):
    problems = load_problems(write([arc(key, labels, key, nested) for key in labels]))
    assert "".join(problem.answer for problem in problems) == "ABCDE"[: len(labels)]


def test_medmcqa_answers_are_positions_in_the_base_that_the_file_shows(write):
    assert load_problems(write([medmcqa(1, cop=1), medmcqa(2, cop=0)]))[0].answer == "B"
    assert load_problems(write([medmcqa(1, cop=1), medmcqa(2, cop=4)]))[0].answer == "A"
    with pytest.raises(InputError, match="answer_base"):
        load_problems(write([medmcqa(1, cop=1), medmcqa(2, cop=3)]))


@pytest.mark.parametrize("label", [{"cop": -1}, {}])
def test_medmcqas_unlabelled_split_points_to_validation(write, label):
    row = {name: value for name, value in medmcqa(1).items() if name != "cop"}
    with pytest.raises(InputError, match="medmcqa:validation"):
        load_problems(write([row | label]))


@pytest.mark.parametrize("hub", [False, True])
def test_medxpertqa_shows_its_options_once(write, hub):
    [problem] = load_problems(write([medxpertqa(1, hub)]))
    assert (problem.question, problem.answer, problem.choices[9]) == ("What cures dragon 1?", "J", "Remedy 9")
    assert problem.fields == {"medical_task": "Treatment"}


def test_medxpertqa_is_trained_on_only_when_divided_on_purpose(write):
    path = write([medxpertqa(number) for number in range(30)])
    with pytest.raises(InputError, match="not be trained on"):
        load_splits(DataConfig(train=path))
    splits = load_splits(DataConfig(train=path, test_size=10))
    assert (len(splits.train), len(splits.validation), len(splits.test)) == (18, 2, 10)


def test_gsm8k_gives_a_number_and_a_solution_without_calculator_notes(write):
    [problem] = load_problems(write([gsm8k(1)]))
    assert (problem.kind, problem.answer, problem.solution) == ("number", "-1200", "It is 2*600 = 1200.")


def test_a_publishers_repeat_is_left_out_of_training_and_named(write, caplog):
    test = write([arc(number) for number in range(40)], "test.jsonl")
    train = write([arc(100), arc(0) | {"id": "twin"}, arc(1, "ABC") | {"id": "reworded"}], "train.jsonl")
    splits = load_splits(DataConfig(train=train, test=test))
    assert [problem.id for problem in splits.train] == ["arc-100"]
    assert len(splits.test) == 40
    assert "twin" in caplog.text and "reworded" in caplog.text


@pytest.mark.parametrize("leak", [[arc(0)], [arc(number) | {"id": number} for number in range(10)]])
def test_test_rows_copied_into_a_benchmarks_training_file_are_refused(write, leak):
    test = write([arc(number) for number in range(40)], "test.jsonl")
    with pytest.raises(InputError, match="also in the training data"):
        load_splits(DataConfig(train=write([arc(100), *leak], "train.jsonl"), test=test))


@pytest.mark.parametrize(
    ("name", "hub_name", "config", "make_row", "tested"),
    [
        ("arc_challenge", "allenai/ai2_arc", "ARC-Challenge", arc, 4),
        ("medmcqa", "openlifescienceai/medmcqa", "default", medmcqa, 3),
        ("gsm8k", "openai/gsm8k", "main", gsm8k, 4),
    ],
)
def test_a_benchmarks_name_brings_its_own_splits(hub, name, hub_name, config, make_row, tested):
    numbers = {"train": range(5), "validation": range(5, 8), "test": range(8, 12)}
    hub(hub_name, config, {split: list(map(make_row, rows)) for split, rows in numbers.items()})
    splits = load_splits(DataConfig(train=name))
    assert (len(splits.train), len(splits.test)) == (5, tested)
    assert len(load_problems(f"{hub_name}:validation")) == 3
    with pytest.raises(InputError, match="also in the training data"):
        load_splits(DataConfig(train=f"{name}:train", test=f"{hub_name}:train"))


def test_medxpertqas_name_stands_for_its_test_split(hub):
    hub("TsinghuaC3I/MedXpertQA", "Text", {"dev": [medxpertqa(9)], "test": [medxpertqa(n) for n in range(5)]})
    assert len(load_splits(DataConfig(test="medxpertqa")).test) == 5
    assert len(load_splits(DataConfig(train="medxpertqa", test_size=2)).train) == 3
    with pytest.raises(InputError, match="Cannot load the 'train' split"):
        load_problems("medxpertqa:train")


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("arc_challenge/ARC-Challenge-Train.jsonl", 1119),
        ("arc_challenge/ARC-Challenge-Test.jsonl", 1172),
        ("medmcqa/dev.json", 4183),
        ("medmcqa/train_rebuilt.jsonl", 1101),
        ("medmcqa/hf_train_sample.csv", 100),
        ("gsm8k/train.jsonl", 7473),
        ("gsm8k/test.jsonl", 1319),
    ],
)
def test_every_published_row_loads(benchmark_data, name, count):
    assert len({problem.id for problem in load_problems(str(benchmark_data / name))}) == count


def test_arcs_two_published_schemas_agree(benchmark_data):
    folder = benchmark_data / "arc_challenge"
    assert load_problems(f"{folder}/ARC-Challenge-Dev.jsonl") == load_problems(
        f"{folder}/hf_validation.jsonl"
    )


@pytest.mark.parametrize(("name", "base"), [("dev.json", 1), ("train_rebuilt.jsonl", 0)])
def test_published_medmcqa_answers_keep_their_option(benchmark_data, name, base):
    path = benchmark_data / "medmcqa" / name
    expected = ["ABCD"[json.loads(line)["cop"] - base] for line in path.read_bytes().splitlines()]
    assert [problem.answer for problem in load_problems(str(path))] == expected


def test_arcs_official_splits_work_by_default(benchmark_data):
    files = f"{benchmark_data}/arc_challenge/ARC-Challenge"
    splits = load_splits(DataConfig(train=f"{files}-Train.jsonl", test=f"{files}-Test.jsonl"))
    assert len(splits.test) == 1172
    assert 1100 < len(splits.train) + len(splits.validation) < 1119
