import sys
import textwrap
from itertools import chain, groupby
from operator import itemgetter

import pytest

from manymodes.config.schema import RewardConfig
from manymodes.errors import InputError, TrainingError
from manymodes.records import Completion, Grade, Problem, Prompt, RolloutGroup
from manymodes.rewards import Grader
from manymodes.rewards.terms import Reward

GAS = Problem("gas", "Which gas?", "B", "choice", ("oxygen", "argon"), fields={"topic": "air"})
SUM = Problem("sum", "2 + 2?", "4", "number")


def reply(text, finished=True):
    return Completion(text, finished, length=2, token_ids=(7, 8))


def groups_of(problems, completions, config):
    """Neighbours with one problem are a group."""
    grader = Grader(config)
    for problem, pairs in groupby(zip(problems, completions, strict=True), itemgetter(0)):
        own = [completion for _, completion in pairs]
        prompt = Prompt([{"role": "user", "content": problem.question}], ())
        yield RolloutGroup(problem, prompt, own, [grader.grade(problem, each) for each in own])


def rewards(reward, problems, completions):
    by_group, _ = reward(list(groups_of(problems, completions, RewardConfig())))
    return list(chain(*by_group))


@pytest.fixture
def reward_from(tmp_path, monkeypatch):
    """Builds a reward from the source of `mine.py`, written to the current directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def build(source, function="mine.reward", **settings):
        (tmp_path / "mine.py").write_text(textwrap.dedent(source))
        return Reward(RewardConfig(function=function, **settings), max_tokens=10)

    yield build
    sys.modules.pop("mine", None)


def returning(value):
    return f"def reward(**kwargs): return {value}"


def test_the_default_reward_is_one_for_a_finished_exact_match():
    completions = [reply("Answer: B"), reply("Answer: A"), reply("Hmm"), reply("Answer: B", finished=False)]
    assert rewards(Reward(RewardConfig(), 10), [GAS] * 4, completions) == [1.0, 0.0, 0.0, 0.0]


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


def test_a_custom_reward_gets_the_arguments_that_trl_passes(reward_from):
    reward = reward_from("""
        def reward(log_metric, log_extra, **kwargs):
            log_metric("calls", 1)
            log_extra("note", ["", ""])
            reward.seen = kwargs
            return [0.25, 1]
    """)
    assert rewards(reward, [GAS, SUM], [reply("x"), reply("y")]) == [0.25, 1.0]
    assert sys.modules["mine"].reward.seen == {
        "prompts": [[{"role": "user", "content": "Which gas?"}], [{"role": "user", "content": "2 + 2?"}]],
        "completions": [[{"role": "assistant", "content": "x"}], [{"role": "assistant", "content": "y"}]],
        "completion_ids": [[7, 8], [7, 8]],
        "trainer_state": None,
        "grade": [Grade(None, False)] * 2,
        "kind": ["choice", "number"],
        "id": ["gas", "sum"],
        "question": ["Which gas?", "2 + 2?"],
        "choices": [["oxygen", "argon"], None],
        "answer": ["B", "4"],
        "solution": [None, None],
        "topic": ["air", None],
    }


def test_one_of_trls_own_rewards_plugs_in():
    reward = Reward(RewardConfig(function="trl.rewards.think_format_reward"), 10)
    assert rewards(reward, [GAS] * 2, [reply("<think>Hm.</think>B"), reply("B")]) == [1.0, 0.0]


def test_an_async_reward_keeps_one_event_loop(reward_from):
    reward = reward_from("""
        import asyncio
        loops = set()
        async def reward(**kwargs):
            loops.add(asyncio.get_running_loop())
            return [len(loops)]
    """)
    assert [rewards(reward, [GAS], [reply("B")]) for _ in range(2)] == [[1.0], [1.0]]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([2, 1, 5], [2, 1, 0]),
        ([-1, -3, 5], [-1, -3, -3]),
        ([1, 0, -2], [1, 0, -2]),
        ([3, None, 9], [3, 1.5, 0]),
    ],
)
def test_being_cut_off_never_beats_finishing(reward_from, scores, expected):
    completions = [reply("a"), reply("b"), reply("c", finished=False)]
    assert rewards(reward_from(returning(scores)), [GAS] * 3, completions) == expected


def test_a_cut_off_completion_keeps_its_custom_score_when_the_recipe_says_so(reward_from):
    reward = reward_from(returning([5]), grade_truncated=True)
    assert rewards(reward, [GAS], [reply("a", finished=False)]) == [5]


def test_an_unscored_completion_gets_the_mean_of_its_own_problem(reward_from):
    reward = reward_from(returning([1, 3, None, None, None]))
    assert rewards(reward, [GAS] * 3 + [SUM] * 2, [reply("a")] * 5) == [1, 3, 2, 0, 0]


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
def test_unusable_rewards_stop_the_run(reward_from, value, message):
    with pytest.raises(TrainingError, match=f"mine.reward returned .*{message}"):
        rewards(reward_from(returning(value)), [GAS, SUM], [reply("a"), reply("b")])


def test_an_exception_in_a_custom_reward_names_the_columns_on_offer(reward_from):
    with pytest.raises(
        TrainingError, match=r"mine\.reward raised TypeError.*label.*given: grade, kind, topic, id"
    ):
        rewards(reward_from("def reward(label, **kwargs): ..."), [GAS], [reply("a")])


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
def test_a_function_that_cannot_be_used_is_refused_at_once(reward_from, source, function, message):
    with pytest.raises(InputError, match=message):
        reward_from(source, function)


@pytest.mark.parametrize("made", ["score", "functools.partial(score)"])
def test_an_edited_reward_is_loaded_again_and_has_another_fingerprint(reward_from, made):
    source = "import functools\ndef score(**_): return [{}]\nreward = " + made
    first, second = (reward_from(source.format(value)) for value in (1, 20))
    assert rewards(second, [GAS], [reply("a")]) == [20]
    assert first.inputs != second.inputs


def test_terms_are_weighted_and_each_has_its_own_mean(reward_from):
    source = "def reward(log_metric, **_):\n log_metric('calls', 3)\n return [4, None, 2]"
    terms = {"exact_match": 2, "format": 0.5, "length": 1, "mine.reward": 0.25}
    reward = reward_from(source, function=None, terms=terms)
    completions = [reply("Answer: B"), reply("Answer: A"), reply("Hmm")]
    [found], means = reward(list(groups_of([GAS] * 3, completions, RewardConfig())))
    assert found == pytest.approx([2 + 0.5 - 0.2 + 1, 0.5 - 0.2, -0.2 + 0.5])
    expected = {"exact_match": 1 / 3, "format": 2 / 3, "length": -0.2, "mine.reward": 3, "calls": 3}
    assert means == pytest.approx({f"reward/{name}": value for name, value in expected.items()})


def test_a_users_column_named_grade_is_still_passed(reward_from):
    problem = Problem("sum", "2 + 2?", "4", "number", fields={"grade": 7})
    assert rewards(reward_from("def reward(grade, **_): return grade"), [problem], [reply("4")]) == [7]


def test_an_unknown_term_is_refused():
    with pytest.raises(InputError, match="'lenght' is not exact_match, format, length or module"):
        Reward(RewardConfig(terms={"lenght": 1}), 10)
