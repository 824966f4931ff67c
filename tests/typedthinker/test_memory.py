"""With the real sentence encoder."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import recipe_for

from manymodes.config.schema import TypedConfig
from manymodes.errors import InputError
from manymodes.records import Problem, Trajectory
from manymodes.typedthinker.memory import Entry, Memory
from manymodes.typedthinker.prompts import retrieved_tasks

QUESTIONS = [
    "A train travels 60 km in 2 hours. What is its speed?",
    "A train travels 90 km in 3 hours. What is its speed?",
    "A car drives 100 km in 4 hours. How fast does it go?",
    "How many legs do three spiders have?",
]
PROBLEMS = [Problem(str(number), question, "1", "number") for number, question in enumerate(QUESTIONS)]


def solved(problem, text, strategy="deductive", correct=True, found=None):
    return Trajectory(problem, text, True, len(text), "1", correct, None, strategy, found)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    trajectories = [
        *(solved(each.id, f"long way {each.id}") for each in PROBLEMS),
        solved("1", "short"),
        solved("1", "the longest, but wrong", correct=False),
        solved("1", "the longest, but of another type", found="inductive"),
        solved("1", "by analogy", "lot+analogical"),
    ]
    folder = tmp_path_factory.mktemp("memory")
    Memory.of(PROBLEMS, trajectories, TypedConfig().encoder).save(folder)
    return folder


def examples(memory, llama, problem, own="deductive", **settings):
    [task] = retrieved_tasks(
        recipe_for(llama, strategy="typed", **settings), [(problem, own)], memory, llama.chat
    )
    assert problem.question in task.messages[-1]["content"]
    return [message["content"] for message in task.messages if message["role"] == "assistant"]


def test_the_longest_kept_solutions_of_similar_problems_come_nearest_last(folder, llama):
    memory = Memory.load(folder)
    assert examples(memory, llama, PROBLEMS[0]) == ["long way 2", "long way 1"]
    assert examples(memory, llama, PROBLEMS[0], "analogical") == ["by analogy"]
    assert examples(memory, llama, PROBLEMS[0], "inductive") == examples(memory, llama, PROBLEMS[3]) == []


def test_a_problem_never_finds_itself_under_any_id_nor_a_test_problem(folder, llama):
    again = replace(PROBLEMS[0], id="1", question=QUESTIONS[0].upper())
    assert examples(Memory.load(folder), llama, again) == ["long way 2", "long way 1"]
    tested = replace(PROBLEMS[1], id="other")
    assert examples(Memory.load(folder, without=[tested]), llama, again) == ["long way 2"]


def test_the_least_similar_example_gives_way_to_the_prompt_limit(folder, llama):
    assert examples(Memory.load(folder), llama, PROBLEMS[0], max_prompt_tokens=320) == ["long way 1"]


def test_an_empty_memory_is_stored_and_finds_nothing(tmp_path, llama):
    Memory.of(PROBLEMS, [], TypedConfig().encoder).save(tmp_path)
    assert examples(Memory.load(tmp_path), llama, PROBLEMS[0]) == []
    (tmp_path / "memory.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="memory format 2"):
        Memory.load(tmp_path)


@given(st.integers(1, 12), st.integers(0, 5), st.integers(0, 99))
def test_retrieval_equals_a_full_sort(size, count, seed):
    vectors = np.random.default_rng(seed).normal(size=(size, 3)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    memory = Memory("", [Entry(str(row), "untyped", "", "") for row in range(size)], vectors)
    similarity = vectors @ vectors[0]
    expected = [str(row) for row in np.argsort(-similarity) if row and similarity[row] > 0.5][:count]
    assert [entry.key for entry, _ in memory.nearest(vectors[0], "0", "untyped", count, 0.5)] == expected
