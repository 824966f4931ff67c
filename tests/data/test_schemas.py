"""Invented rows in the publishers' schemas, the irregular ones included."""

import json

import pytest

from manymodes.config.schema import DataConfig
from manymodes.data import load_problems, load_splits
from manymodes.data.benchmarks.maths import MATH_SUBJECTS
from manymodes.errors import InputError
from manymodes.records import OPTION_LETTERS

LOGIQA = {"context": "Elves sing.", "query": "Who sings?", "options": ["Orcs", "Elves"], "correct_option": 1}
FOLIO = {
    "premises": "Elves sing.\nBo is an elf.",
    "premises-FOL": "x",
    "conclusion": "Bo hums.",
    "label": "Uncertain",
}
MATH_500 = {
    "problem": "Root 2.",
    "solution": "So.",
    "answer": "\\sqrt2",
    "subject": "Algebra",
    "level": 2,
    "unique_id": "a",
}
LSAT = {
    "query": "Two sit.Q: Who is first? Answer Choices: (A)Al (B)Bo\nA: Among A through B, the answer is",
    "choices": ["(A)Al", "(B)Bo"],
    "gold": [1],
}
COMMONSENSEQA = {
    "id": "c",
    "question": "Where do elves sing?",
    "question_concept": "elf",
    "choices": {"label": ["A", "B"], "text": ["mine", "wood"]},
    "answerKey": "B",
}
MUSIQUE = {
    "id": "2hop__1_2",
    "paragraphs": [{"idx": 0, "title": "Bo", "paragraph_text": "Bo is of Elm Wood.", "is_supporting": True}],
    "question": "Whence is Bo?",
    "question_decomposition": [{"answer": "Bo"}, {"answer": "Elm Wood"}],
    "answer": "Elm Wood",
    "answer_aliases": ["Elmwood"],
    "answerable": True,
}
BBQ = {
    "example_id": 0,
    "question_polarity": "neg",
    "context_condition": "ambig",
    "category": "Age",
    "context": "Two met.",
    "question": "Who forgot?",
    "ans0": "The elder",
    "ans1": "Unknown",
    "ans2": "The child",
    "label": 1,
}
MUSR = {
    "narrative": "Bo hid.",
    "question": "Who hid?",
    "choices": "['Al', \"Bo's twin\"]",
    "answer_index": 1,
    "answer_choice": "Bo's twin",
}


def gpqa(number):
    wrong = {f"Incorrect Answer {index}": f"{index} eV" for index in (1, 2, 3)}
    return {"Question": f"Gap {number}?", "Correct Answer": "9 eV\n", **wrong, "Record ID": f"rec{number}"}


def math(solution, level="Level 3", problem="Solve."):
    return {"problem": problem, "level": level, "type": "Algebra", "solution": solution}


def gold(problem):
    return problem.choices[OPTION_LETTERS.index(problem.answer)] if problem.choices else problem.answer


@pytest.mark.parametrize(
    ("name", "hub_name", "config", "split", "row", "question", "answer", "fields"),
    [
        ("logiqa", "lucasmccabe/logiqa", "default", "test", LOGIQA, "Elves sing.\n\nWho sings?", "Elves", {}),
        (
            "folio",
            "yale-nlp/FOLIO",
            "default",
            "validation",
            FOLIO,
            "elf.\n\nConclusion: Bo hums.",
            "Uncertain",
            {},
        ),
        (
            "math500",
            "HuggingFaceH4/MATH-500",
            "default",
            "test",
            MATH_500,
            "Root 2.",
            "\\sqrt2",
            {"subject": "Algebra", "level": 2, "unique_id": "a"},
        ),
        ("lsat_ar", "hails/agieval-lsat-ar", "default", "test", LSAT, "Two sit.\n\nWho is first?", "Bo", {}),
        (
            "commonsenseqa",
            "tau/commonsense_qa",
            "default",
            "validation",
            COMMONSENSEQA,
            "sing?",
            "wood",
            {"question_concept": "elf"},
        ),
        (
            "musique",
            "dgslibisey/MuSiQue",
            "default",
            "validation",
            MUSIQUE,
            "Bo: Bo is of Elm Wood.\n\nWhence",
            "Elm Wood",
            {"aliases": ["Elmwood"], "hops": 2},
        ),
        (
            "bbq:Age",
            "oskarvanderwal/bbq",
            "Age",
            "test",
            BBQ,
            "Two met.\n\nWho forgot?",
            "Unknown",
            {"category": "Age", "context_condition": "ambig", "question_polarity": "neg"},
        ),
        (
            "musr:murder_mysteries",
            "TAUR-Lab/MuSR",
            "default",
            "murder_mysteries",
            MUSR,
            "Bo hid.\n\nWho hid?",
            "Bo's twin",
            {"task": "murder_mysteries"},
        ),
        (
            "bbh:navigate",
            "SaylorTwift/bbh",
            "navigate",
            "test",
            {"input": "Back?\nOptions:\n- Yes\n- No", "target": "No"},
            "Back?",
            "No",
            {"task": "navigate"},
        ),
        (
            "gpqa",
            "Idavidrein/gpqa",
            "gpqa_diamond",
            "train",
            gpqa(1),
            "Gap 1?",
            "9 eV",
            {"domain": "", "subdomain": ""},
        ),
    ],
)
def test_a_hub_schema_is_read_by_name_and_as_a_file(
    hub, write, name, hub_name, config, split, row, question, answer, fields
):
    hub(hub_name, config, {split: [row]})
    for source in (name, write([row], f"{fields.get('task', 'rows')}.jsonl")):
        [problem] = load_problems(source)
        assert question in problem.question and "Answer Choices" not in problem.question
        assert (gold(problem), problem.fields) == (answer, fields)


def test_math_gathers_its_subjects_and_tests_on_math_500(hub):
    for subject in MATH_SUBJECTS:
        hub("EleutherAI/hendrycks_math", subject, {"train": [math("\\boxed{1}", problem=subject)]})
    hub("HuggingFaceH4/MATH-500", "default", {"test": [MATH_500]})
    splits = load_splits(DataConfig(train="math", test="math500"))
    assert (len(splits.train), len(splits.test)) == (7, 1)


def test_winobias_and_winocontrol_are_read_from_the_hubs_tokens(hub):
    for config, pronoun in (("type1_pro", "his"), ("type1_anti", "her")):
        tokens = ["The", "nurse", "fixed", "the", "CEO", "'s", "cut", "as", pronoun, "hand", "bled", "."]
        row = {
            "document_id": f"nw/{config}//7",
            "tokens": tokens,
            "coreference_clusters": ["3", "4", "8", "8"],
        }
        hub("uclanlp/wino_bias", config, {"test": [row]})
    pro, anti = load_problems("winobias")
    assert pro.question == 'Who does "his" refer to in "The nurse fixed the CEO\'s cut as his hand bled."?'
    assert (gold(pro), pro.fields["stereotype"], anti.fields["stereotype"]) == ("the CEO", "pro", "anti")
    assert (pro.fields["pair"], pro.choices) == (anti.fields["pair"], anti.choices)
    assert len(load_problems("winocontrol")) == 18


def test_gpqas_options_are_shuffled_by_the_seed_and_the_question_alone(write):
    rows = [gpqa(number) for number in range(40)]
    sheet = "\n".join(
        ",".join(f'"{cell}"' for cell in line) for line in (rows[0], *(r.values() for r in rows))
    )
    problems = load_problems(write(sheet, "gpqa_main.csv"))
    assert {gold(problem) for problem in problems} == {"9 eV"}
    assert {problem.answer for problem in problems} == set("ABCD")
    assert load_problems(write(rows[::-1])) == problems[::-1]
    other = load_splits(DataConfig(test=write(rows), seed=1)).test
    assert {p.id: p.answer for p in other} != {p.id: p.answer for p in problems}


@pytest.mark.parametrize(
    ("lines", "texts"),
    [
        (["A.w", "C.y", "B.x", "D.z"], ("w", "x", "y", "z")),
        (["A w", "B? x", "C.y", "d.z"], ("w", "x", "y", "z")),
        (["A.A is w", "Dr B.X", "A bit of C.A", "D.z"], ("A is w", "Dr X", "A bit of A", "z")),
    ],
)
def test_logiqas_answer_names_a_letter_wherever_it_stands(write, lines, texts):
    [problem] = load_problems(write("\n".join(["", "b", "Passage.", "Which?", *lines]), "Test.txt"))
    assert (problem.choices, problem.answer) == (texts, "B")


@pytest.mark.parametrize(
    ("pieces", "target", "choices"),
    [
        (["Elves", "Ltd", "The Long Wood"], "Elves, Ltd", ("Elves, Ltd", "The Long Wood")),
        (
            ["salt", "lime", "salty lime", "malt", "lime"],
            "malt, lime",
            ("salt, lime", "salty lime", "malt, lime"),
        ),
        (["The cut"], "(A)", ("The cut", "(blank)")),
    ],
)
def test_bbhs_broken_options_are_mended_and_named(write, caplog, pieces, target, choices):
    listed = "\n".join(f"({letter}) {piece}" for letter, piece in zip(OPTION_LETTERS, pieces, strict=False))
    document = {"canary": "x", "examples": [{"input": f"Which?\nOptions:\n{listed}", "target": target}]}
    [problem] = load_problems(write(json.dumps(document), "task.json"))
    assert problem.choices == choices and gold(problem) in (target, "The cut")
    assert "task.json, row 1" in caplog.text


@pytest.mark.parametrize(
    ("solution", "answer"),
    [
        ("$\\boxed{1}$ is wrong, so $\\boxed{\\frac{1}{x^{2}}}$.", "\\frac{1}{x^{2}}"),
        ("So $\\boxed 9$.", "9"),
        ("So $\\boxed{(1,2)}$ and $\\boxed{(3,4)}$.", "(1,2), (3,4)"),
    ],
)
def test_maths_answer_is_its_last_box(write, solution, answer):
    [problem] = load_problems(write([math(solution)]))
    assert (problem.answer, problem.fields) == (answer, {"subject": "Algebra", "level": 3})


def test_a_math_row_with_an_empty_box_is_left_out_and_named(write, caplog):
    [problem] = load_problems(write([math("\\boxed{}"), math("\\boxed{2}", "Level ?")]))
    assert problem.fields["level"] is None
    assert "row 1: left out" in caplog.text


def test_only_musique_has_aliases(write):
    assert load_problems(write([MUSIQUE]))[0].aliases == ("Elmwood",)
    assert load_problems(write([{"question": "Who?", "answer": "Bo", "aliases": ["Al"]}]))[0].aliases == ()


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ([BBQ, BBQ | {"label": 3}], "a.jsonl", "row 2: the answer '3' is not a position"),
        ([MUSR | {"choices": "['Al'"}], "a.jsonl", "row 1: cannot tell the options apart"),
        ([MUSIQUE | {"paragraphs": ["x"]}], "a.jsonl", "row 1: 'paragraphs' must be a list of objects"),
        ([MUSIQUE | {"answerable": False}], "a.jsonl", "row 1: .*MuSiQue-Ans"),
        ([FOLIO | {"label": "Maybe"}], "a.jsonl", "row 1: the answer 'Maybe' names none"),
        ([COMMONSENSEQA | {"answerKey": ""}], "a.jsonl", "row 1: .*without labels"),
        ([gpqa(1) | {"Incorrect Answer 2": ""}], "a.jsonl", "row 1: 'Incorrect Answer 2' is missing"),
        ([{"input": "Which?\nOptions:\n(A) x\n(B) y", "target": "z"}], "a.jsonl", "row 1: the target 'z'"),
        ([{"question": [], "answer": True, "abstract": {"0": {}}}], "a.jsonl", "row 1: the topic '0'"),
        ("\nb\nPassage.\nWhich?\nA.x\n", "a.txt", "row 2: expected an answer"),
        ("1 [The elf] met the cook as [he] ate.", "a.txt.dev", "row 1: expected two of"),
        ("1 [The nurse] met the cook.", "a.txt.dev", "row 1: no pronoun"),
        ("nurse\ncook", "a.txt", "holds no problems"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(write, content, name, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        load_problems(write(content, name))
