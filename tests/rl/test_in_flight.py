"""Rollouts that go on being sampled while the policy is updated."""

from collections import Counter

import pytest
import torch
from runs import plan, read_rows, run
from toy import TOY_GRPO

from manymodes.rl import lookahead
from manymodes.rl.curriculum import Curriculum
from manymodes.rl.lookahead import Lookahead
from manymodes.rl.rollouts import Rollouts
from manymodes.rl.state import TrainingState
from manymodes.sampling.builtin import BuiltinFlight, BuiltinSampler

ROOMY = [*TOY_GRPO, "grpo.save_steps=100", "sampler.batch_size=64"]
STILL = [
    *ROOMY,
    "grpo.steps=24",
    "grpo.learning_rate=1e-12",
    "grpo.num_generations=2",
    "max_new_tokens=200",
]


def uneven_lengths(_sampler, rollout, _decoding):
    first = rollout.token_ids[0]
    return len(rollout.token_ids) < (200 if first % 8 == 0 else 1 + first % 20)


@pytest.fixture(scope="module")
def flown(recipe, tmp_path_factory):
    """By `steps_per_generation`: the steps, the groups, and the rows of each decoding step."""
    runs, extend = {}, BuiltinFlight._extend
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BuiltinSampler, "goes_on", uneven_lengths)
        for ahead in (1, 4):
            folder, rows = tmp_path_factory.mktemp("flown"), []
            patch.setattr(
                BuiltinFlight, "_extend", lambda self, x, rows=rows: rows.append(len(x)) or extend(self, x)
            )
            run(recipe, folder, *STILL, f"grpo.steps_per_generation={ahead}")
            runs[ahead] = (
                read_rows(folder / "grpo/metrics.jsonl")[1:],
                read_rows(folder / "grpo/rollouts.jsonl"),
                rows,
            )
    return runs


def test_long_answers_are_trained_on_exactly_as_often_as_on_policy(flown):
    on_policy, in_flight = ([(g["problem_id"], str(g["rollouts"])) for g in flown[k][1]] for k in (1, 4))
    assert in_flight != on_policy
    assert sorted(in_flight) == sorted(on_policy)
    assert set(Counter(group["step"] for group in flown[4][1]).values()) == {2}


def test_no_step_waits_for_a_long_rollout_until_it_is_due(flown):
    assert max(step["staleness"] for step in flown[1][0]) == 0
    assert max(step["staleness"] for step in flown[4][0]) == 2 * (4 - 1)
    assert len(flown[4][2]) < len(flown[1][2]) / 2


def test_the_ratio_is_to_the_policy_that_sampled(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(lookahead, "MOST_CLIPPED", 1)
    settings = ["grpo.steps=10", "grpo.steps_per_generation=4", "grpo.max_logprob_gap=1e-3"]
    run(recipe, tmp_path, *ROOMY, *settings)
    steps = read_rows(tmp_path / "grpo/metrics.jsonl")[1:]
    assert all((step["logprob_gap"] > 1e-3) == (step["staleness"] > 0) for step in steps)
    assert max(step["clipped"] for step in steps) > 0


def depths(*steps):
    ahead = Lookahead(8)
    for staleness, clipped in steps:
        ahead.observe({"staleness": staleness, "clipped": clipped, "trained_tokens": 100}, 8)
        yield int(ahead.steps)


def test_the_lookahead_gives_way_and_returns_gradually():
    found = list(depths(*[(3, 0.1)] * 7, *[(1, 0.0)] * 80))
    assert found[:7] == [5, 3, 2, 1, 1, 1, 1]
    assert found[7:] == sorted(found[7:])
    assert set(found[7:]) == set(range(1, 9))


def test_what_rounding_clips_does_not_count():
    assert list(depths((0, 0.05), (3, 0.07), (3, 0.09))) == [8, 8, 5]


@pytest.mark.parametrize("rests", [False, True])
def test_a_group_is_whole_when_fewer_modes_were_learnt_than_divide_it(recipe, tmp_path, rests):
    context = plan(recipe, tmp_path, "stages=grpo", f"grpo.rest_tied_problems={rests}").context
    state = TrainingState([torch.zeros(1)], context.recipe.grpo, Curriculum(context.splits.train, 0, 8))
    state.curriculum.is_worth_finishing = lambda _: True
    solver, openings = context.samplers.solver(), [(1,), (2,), (3,)]
    groups, _ = Rollouts(context.recipe, solver, context.reward, state, openings, end=1).deal()
    assert {(len(group.completions), len(set(group.completions))) for group in groups} == {(6, 6)}
