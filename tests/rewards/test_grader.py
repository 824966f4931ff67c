import sys
import textwrap

import pytest

from manymodes.config.schema import RewardConfig
from manymodes.errors import InputError, TrainingError
from manymodes.records import Completion, Grade, Problem
from manymodes.rewards import Grader

GAS = Problem("gas", "Which gas?", "B", "choice", ("oxygen", "argon"), fields={"topic": "air"})
SUM = Problem("sum", "2 + 2?", "4", "number")


def reply(text, finished=True):
    return Completion(text, finished, length=2, token_ids=(7, 8))


def rewards(grader, problems, completions):
    prompts = [[{"role": "user", "content": problem.question}] for problem in problems]
    return grader.rewards(problems, prompts, completions, list(map(grader.grade, problems, completions)))


@pytest.fixture
def grader_with(tmp_path, monkeypatch):
    """Builds a grader from the source of `mine.py`, written to the current directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def build(source, function="mine.reward", **settings):
        (tmp_path / "mine.py").write_text(textwrap.dedent(source))
        return Grader(RewardConfig(function=function, **settings))

    yield build
    sys.modules.pop("mine", None)


def returning(value):
    return f"def reward(**kwargs): return {value}"


def test_the_default_reward_is_one_for_a_finished_exact_match():
    completions = [reply("Answer: B"), reply("Answer: A"), reply("Hmm"), reply("Answer: B", finished=False)]
    assert rewards(Grader(RewardConfig()), [GAS] * 4, completions) == [1.0, 0.0, 0.0, 0.0]


def test_a_cut_off_completion_is_graded_when_the_recipe_says_so():
    grader = Grader(RewardConfig(grade_truncated=True))
    assert grader.grade(GAS, reply("Answer: B", finished=False)) == Grade("B", True)


def test_grader_errors_are_counted_apart_and_stop_the_run_when_frequent(monkeypatch):
    def fail_on_request(text, *_):
        return Grade("x", correct=False, error="too slow" if text == "fail" else None)

    monkeypatch.setattr("manymodes.rewards.grader.grade", fail_on_request)
    grader = Grader(RewardConfig())
    grades = [grader.grade(SUM, reply(text)) for text in (["wrong"] * 49 + ["fail"]) * 30]
    assert sum(each.error is not None for each in grades) == 30
    with pytest.raises(TrainingError, match=r"20 of the last 200.*problem sum: too slow"):
        for _ in range(20):
            grader.grade(SUM, reply("fail"))


def test_a_custom_reward_gets_the_arguments_that_trl_passes(grader_with):
    grader = grader_with("""
        def reward(log_metric, log_extra, **kwargs):
            log_metric("calls", 1)
            log_extra("note", ["", ""])
            reward.seen = kwargs
            return [0.25, 1]
    """)
    assert rewards(grader, [GAS, SUM], [reply("x"), reply("y")]) == [0.25, 1.0]
    assert sys.modules["mine"].reward.seen == {
        "prompts": [[{"role": "user", "content": "Which gas?"}], [{"role": "user", "content": "2 + 2?"}]],
        "completions": [[{"role": "assistant", "content": "x"}], [{"role": "assistant", "content": "y"}]],
        "completion_ids": [[7, 8], [7, 8]],
        "trainer_state": None,
        "id": ["gas", "sum"],
        "question": ["Which gas?", "2 + 2?"],
        "choices": [["oxygen", "argon"], None],
        "answer": ["B", "4"],
        "solution": [None, None],
        "topic": ["air", None],
    }


def test_one_of_trls_own_rewards_plugs_in():
    grader = Grader(RewardConfig(function="trl.rewards.think_format_reward"))
    assert rewards(grader, [GAS] * 2, [reply("<think>Hm.</think>B"), reply("B")]) == [1.0, 0.0]


def test_an_async_reward_keeps_one_event_loop(grader_with):
    grader = grader_with("""
        import asyncio
        loops = set()
        async def reward(**kwargs):
            loops.add(asyncio.get_running_loop())
            return [len(loops)]
    """)
    assert [rewards(grader, [GAS], [reply("B")]) for _ in range(2)] == [[1.0], [1.0]]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([2, 1, 5], [2, 1, 0]),
        ([-1, -3, 5], [-1, -3, -3]),
        ([1, 0, -2], [1, 0, -2]),
        ([3, None, 9], [3, 1.5, 0]),
    ],
)
def test_being_cut_off_never_beats_finishing(grader_with, scores, expected):
    completions = [reply("a"), reply("b"), reply("c", finished=False)]
    assert rewards(grader_with(returning(scores)), [GAS] * 3, completions) == expected


def test_a_cut_off_completion_keeps_its_custom_score_when_the_recipe_says_so(grader_with):
    grader = grader_with(returning([5]), grade_truncated=True)
    assert rewards(grader, [GAS], [reply("a", finished=False)]) == [5]


def test_an_unscored_completion_gets_the_mean_of_its_own_problem(grader_with):
    grader = grader_with(returning([1, None, 3, None, None]))
    assert rewards(grader, [GAS, SUM, GAS, GAS, SUM], [reply("a")] * 5) == [1, 0, 3, 2, 0]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("[1.0]", "1 rewards for 2 completions"),
        ("[1.0, float('nan')]", "nan for problem sum"),
        ("[float('-inf'), 0]", "-inf for problem gas"),
        ("None", "expected a list of numbers"),
        ("['good', 'bad']", "expected a list of numbers"),
    ],
)
def test_unusable_rewards_stop_the_run(grader_with, value, message):
    with pytest.raises(TrainingError, match=f"mine.reward returned .*{message}"):
        rewards(grader_with(returning(value)), [GAS, SUM], [reply("a"), reply("b")])


def test_an_exception_in_a_custom_reward_names_the_columns_on_offer(grader_with):
    with pytest.raises(TrainingError, match=r"mine\.reward raised TypeError.*label.*given: topic, id"):
        rewards(grader_with("def reward(label, **kwargs): ..."), [GAS], [reply("a")])


@pytest.mark.parametrize(
    ("source", "function", "message"),
    [
        (returning([]), "mine.rewrad", "no attribute 'rewrad'"),
        (returning([]), "absent_module.reward", "No module named 'absent_module'"),
        (returning([]), "mine", "not a function"),
        ("def reward(:", "mine.reward", "SyntaxError"),
        ("def reward(completions): ...", "mine.reward", r"must accept \*\*kwargs"),
    ],
)
def test_a_function_that_cannot_be_used_is_refused_at_once(grader_with, source, function, message):
    with pytest.raises(InputError, match=message):
        grader_with(source, function)


@pytest.mark.parametrize("made", ["score", "functools.partial(score)"])
def test_an_edited_reward_is_loaded_again_and_has_another_fingerprint(grader_with, made):
    source = "import functools\ndef score(**_): return [{}]\nreward = " + made
    first, second = (grader_with(source.format(value)) for value in (1, 20))
    assert rewards(second, [GAS], [reply("a")]) == [20]
    assert first.custom.inputs != second.custom.inputs
