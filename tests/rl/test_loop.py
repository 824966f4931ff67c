from collections import Counter
from dataclasses import replace
from math import log
from shutil import copytree
from statistics import fmean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from runs import Killed, fail_on_call, make_recipe, read_rows, run
from tiny import random_adapter, recipe_for
from toy import TOY_GRPO

from manymodes.config.schema import GrpoConfig, SamplerConfig
from manymodes.engine.lora import frozen_policy, trainable_policy, trained_adapter
from manymodes.errors import TrainingError
from manymodes.records import Completion, Grade, Problem, Prompt, RolloutGroup
from manymodes.rl import guards, lookahead, loop
from manymodes.rl.advantages import advantages_of
from manymodes.rl.guards import TieStreak
from manymodes.rl.objective import compute_gradients
from manymodes.sampling.builtin import BuiltinSampler
from manymodes.sampling.interface import Decoding, Request


def group(rewards, finished=True, answer="A"):
    completions = [Completion("", finished, 2, (n, 9), (-5.0, -5.0)) for n in range(len(rewards))]
    grades = [Grade(answer, bool(reward)) for reward in rewards]
    return RolloutGroup(Problem("p", "", "A", "text"), Prompt([], (1, 2, 3)), completions, grades, rewards)


@given(st.floats(-1e6, 1e6, width=32), st.integers(2, 16), st.sampled_from(["group", "batch", "none"]))
def test_a_tied_groups_advantages_are_exactly_zero(reward, size, scale):
    for rollouts, modes in advantages_of([group([reward] * size)] * 2, GrpoConfig(scale_rewards=scale)):
        assert not any([*rollouts, *modes.values()])


@pytest.mark.parametrize(("beta", "tokens"), [(0.0, 4), (0.1, 8)])
def test_tied_groups_skip_the_pass_unless_kl_needs_them(llama, beta, tokens):
    recipe, parent = recipe_for(llama, grpo={"beta": beta}), random_adapter(llama)
    policy, reference = trainable_policy(llama, parent, recipe), frozen_policy(llama, parent, recipe)
    metrics = compute_gradients([group([1.0, 1.0]), group([0.0, 1.0])], policy, reference, recipe.grpo, 8)
    assert metrics["trained_tokens"] == tokens


def test_a_wholly_masked_step_has_a_zero_gradient(llama):
    recipe = recipe_for(llama, grpo={"mask_truncated_completions": True})
    policy = trainable_policy(llama, random_adapter(llama), recipe)
    assert compute_gradients([group([0.0, 1.0], finished=False)], policy, policy, recipe.grpo, 8)["loss"] == 0
    assert not any(each.grad.any() for each in policy.model.parameters() if each.requires_grad)


@pytest.mark.parametrize("ahead", [1, 4])
def test_grpo_alone_raises_a_custom_reward_however_fast_the_policy_moves(recipe, tmp_path, ahead):
    run(
        recipe,
        tmp_path,
        *TOY_GRPO,
        "grpo.steps=30",
        "grpo.prompts_per_step=8",
        f"grpo.steps_per_generation={ahead}",
    )
    rewards = [row["reward"] for row in read_rows(tmp_path / "grpo/metrics.jsonl")[1:]]
    assert min(rewards[-3:]) > max(rewards[:3]) + 0.3


def test_kl_is_to_the_sft_model_and_the_sampler_agrees_at_any_temperature(recipe, copy):
    run(recipe, copy, "grpo.beta=0.1", "grpo.temperature=0.6", only="grpo")
    first, *_, last = steps = read_rows(copy / "grpo/metrics.jsonl")[1:]
    assert first["kl"] < 1e-6 < 1e-3 < last["kl"]
    assert max(step["logprob_gap"] for step in steps if not step["staleness"]) < 1e-4


def test_the_best_checkpoint_is_kept_and_not_the_last(recipe, copy, monkeypatch):
    seen = {}

    def validate(self, *_):
        seen[self.state.global_step] = trained_adapter(self.policy.model)
        return {"validation/accuracy": 0.9 if self.state.global_step == 4 else 0.5}

    monkeypatch.setattr(loop.GrpoLoop, "_validate", validate)
    assert run(recipe, copy, "grpo.steps=6", only="grpo")["grpo"]["best_step"] == 4
    kept = loop.Adapter.load(copy / "grpo/adapter", next(iter(seen[4].factors.values())).lora_B.device)
    torch.testing.assert_close(kept.factors, seen[4].factors)


@pytest.mark.parametrize("limit", [4, 200], ids=["by the streak", "at the end"])
def test_a_run_in_which_every_group_ties_is_no_success(recipe, tmp_path, limit):
    with pytest.raises(
        TrainingError, match=f"{min(limit, 16)} groups in a row tied.*cut off.*raise max_new_tokens"
    ):
        run(recipe, tmp_path, "stages=grpo,export", f"grpo.max_tied_groups={limit}")
    assert not (tmp_path / "merged").exists()


def test_a_run_that_masters_its_problems_ends_early_with_its_adapter(recipe, copy):
    assert run(recipe, copy, "grpo.steps=60", "grpo.max_tied_groups=6", only="grpo")["grpo"]["steps"] < 60


@pytest.mark.parametrize(
    ("tied", "reason"),
    [
        (group([1.0, 1.0]), "100% right: the problems are too easy"),
        (group([0.0, 0.0]), "100% wrong: the problems are too hard"),
        (group([0.0, 0.0], answer=None), "100% unparsed"),
        (group([0.0, 0.0], finished=False, answer=None), "100% cut off"),
    ],
)
def test_the_diagnosis_names_why_groups_tie(tied, reason):
    streak = TieStreak()
    for groups in ([group([0.0, 0.0])], [tied, group([0.0, 1.0])], [tied, tied]):
        streak.observe(groups)
    assert streak.diagnosis().startswith("2 groups")
    assert reason in streak.diagnosis()


def test_a_sampler_that_ignores_the_adapter_stops_the_run(recipe, copy, monkeypatch):
    monkeypatch.setattr(BuiltinSampler, "use", lambda *_: None)
    with pytest.raises(TrainingError, match="stale weights"):
        run(recipe, copy, "grpo.steps=6", "grpo.max_logprob_gap=100", only="grpo")


@pytest.mark.parametrize(
    ("interval", "gap", "message"), [(3, 100, "stale weights"), (100, 0.01, "sampler and trainer disagree")]
)
def test_a_sampler_that_stops_updating_stops_the_run(recipe, tmp_path, monkeypatch, interval, gap, message):
    use, adapters = BuiltinSampler.use, []

    def use_only_the_first_three(self, adapter):
        adapters.append(adapter)
        use(self, adapters[:3][-1])

    monkeypatch.setattr(BuiltinSampler, "use", use_only_the_first_three)
    monkeypatch.setattr(guards, "FRESHNESS_INTERVAL", interval)
    with pytest.raises(TrainingError, match=message):
        run(recipe, tmp_path, *TOY_GRPO, f"grpo.max_logprob_gap={gap}")


def test_rounding_in_bf16_is_not_taken_for_staleness_or_a_bad_export(tmp_path, monkeypatch):
    monkeypatch.setattr(guards, "FRESHNESS_INTERVAL", 1)
    recipe = make_recipe(tmp_path, initializer_range=0.3)  # Large logits round coarsely.
    settings = ["dtype=bfloat16", "stages=grpo,export", "grpo.learning_rate=1e-6", "grpo.steps=40"]
    summary = run(
        recipe, tmp_path / "run", *TOY_GRPO, *settings, "max_new_tokens=3", "grpo.max_logprob_gap=1"
    )
    assert summary["grpo"]["steps"] == 40
    assert summary["export"]["gap_to_policy"] > 0.01


def test_a_single_step_changes_the_model(recipe, tmp_path):
    summary = run(recipe, tmp_path, *TOY_GRPO, "stages=grpo,export", "grpo.steps=1")
    assert summary["export"]["base_gap_to_policy"] > 0.01


def test_rollouts_go_to_the_problems_that_do_not_tie_and_every_step_is_full(recipe, tmp_path):
    settings = ["reward.function=toy.odd_cases_tie", "grpo.steps=40", "grpo.steps_per_generation=2"]
    run(recipe, tmp_path, *TOY_GRPO, *settings, "grpo.learning_rate=1e-6", "grpo.rest_tied_problems=true")
    steps = read_rows(tmp_path / "grpo/metrics.jsonl")[1:]
    assert fmean(step["tied"] for step in steps[10:]) < 0.25
    groups = read_rows(tmp_path / "grpo/rollouts.jsonl")
    useful = Counter(g["step"] for g in groups if any(each["advantage"] for each in g["rollouts"]))
    assert min(useful[step] for step in range(1, 41)) == 2
    assert {len(group["rollouts"]) for group in groups} == {8}  # A user's function sees whole groups.


def test_groups_that_are_sure_to_tie_stop_early(recipe, copy):
    settings = ["grpo.rest_tied_problems=true", "grpo.steps=16", "grpo.steps_per_generation=1"]
    run(recipe, copy, *settings, only="grpo")
    groups = read_rows(copy / "grpo/rollouts.jsonl")
    stopped = [group["rollouts"] for group in groups if len(group["rollouts"]) < 8]
    assert len(stopped) > len(groups) / 6
    assert all(len(own) == 3 and len({each["reward"] for each in own}) == 1 for own in stopped)


def test_a_step_that_finds_only_ties_gives_up_at_its_limit(recipe, tmp_path):
    settings = ["stages=grpo", "grpo.rest_tied_problems=true", "grpo.steps=2", "grpo.steps_per_generation=1"]
    with pytest.raises(TrainingError, match="groups in a row tied"):
        run(recipe, tmp_path, *settings)
    drawn = Counter(group["step"] for group in read_rows(tmp_path / "grpo/rollouts.jsonl"))
    assert 16 == drawn[2] <= drawn[1] < 32


def test_pass_rates_start_from_the_models_own_collection(recipe, tmp_path, monkeypatch):
    calls = fail_on_call(monkeypatch, loop.Curriculum, "start_from", number=None)
    settings = ["stages=collect,grpo", "collect.also_sample=true", "grpo.rest_tied_problems=true"]
    run(recipe, tmp_path, *TOY_GRPO, *settings, "grpo.steps=1")
    [(_, trajectories)] = calls
    assert len(trajectories) == 20 * 4  # Without the ready-made ones.


def test_every_rollout_is_stored_with_its_reward_and_advantage(finished):
    groups = read_rows(finished[0] / "grpo/rollouts.jsonl")
    for step in read_rows(finished[0] / "grpo/metrics.jsonl")[1:]:
        own = [group["rollouts"] for group in groups if group["step"] == step["step"]]
        assert [len(each) for each in own] == [8, 8]
        assert fmean(each["reward"] for group in own for each in group) == step["reward"]
    first = groups[0]["rollouts"]
    rewards = torch.tensor([each["reward"] for each in first])
    expected = (rewards - rewards.mean()) / (rewards.std() + 1e-4)
    assert [each["advantage"] for each in first] == pytest.approx(expected.tolist())
    assert [each["outcome"] == "right" for each in first] == rewards.bool().tolist()


def test_the_size_limit_thins_the_whole_run(recipe, tmp_path):
    run(recipe, tmp_path, *TOY_GRPO, "grpo.rollouts_mb=0.015")
    steps = [group["step"] for group in read_rows(tmp_path / "grpo/rollouts.jsonl")]
    assert 12_000 < (tmp_path / "grpo/rollouts.jsonl").stat().st_size <= 15_000
    assert steps[0] <= 3 < 18 <= steps[-1]


def test_the_entropy_of_a_nearly_uniform_model_is_that_of_its_vocabulary(tmp_path):
    run(make_recipe(tmp_path, initializer_range=1e-3), tmp_path / "run", *TOY_GRPO, "grpo.steps=1")
    assert read_rows(tmp_path / "run/grpo/metrics.jsonl")[1]["entropy"] == pytest.approx(log(264), abs=0.01)


def test_kept_checkpoints_hold_both_adapters(recipe, copy):
    run(recipe, copy, "grpo.steps=4", "grpo.keep_checkpoints=true", "grpo.keep=last", only="grpo")
    assert sorted(path.name for path in (copy / "grpo/kept").iterdir()) == ["step-2", "step-4"]
    places = ("grpo/kept/step-4", "sft", "grpo")
    kept, *parts = (loop.Adapter.load(copy / place / "adapter", torch.device("cpu")) for place in places)
    torch.testing.assert_close(kept.factors, loop.Adapter.stack(parts).factors)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU sums gradients in no fixed order")
def test_a_run_that_stops_groups_early_resumes_to_the_same_weights_and_rollouts(
    recipe, copy, tmp_path, monkeypatch
):
    settings, broken = ["grpo.rest_tied_problems=true", "grpo.steps=12"], copytree(copy, tmp_path / "broken")
    unbroken = run(recipe, copy, *settings, only="grpo")["grpo"]["weights"]
    fail_on_call(monkeypatch, loop.GrpoLoop, "step", 9)
    with pytest.raises(Killed):
        run(recipe, broken, *settings, only="grpo")
    with (broken / "grpo/rollouts.jsonl").open("a") as file:
        file.write('{"step": 9, "prob')
    assert run(recipe, broken, *settings, only="grpo")["grpo"]["weights"] == unbroken
    assert read_rows(broken / "grpo/rollouts.jsonl") == read_rows(copy / "grpo/rollouts.jsonl")


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU sums gradients in no fixed order")
@pytest.mark.parametrize("most_clipped", [1, 0], ids=["far ahead", "retreating"])
def test_a_run_with_rollouts_in_flight_resumes_to_the_same_weights(
    recipe, tmp_path, monkeypatch, most_clipped
):
    monkeypatch.setattr(lookahead, "MOST_CLIPPED", most_clipped)
    settings = [*TOY_GRPO, "reward.function=toy.odd_cases_tie", "grpo.steps_per_generation=4"]
    settings += ["grpo.rest_tied_problems=true", "grpo.save_steps=6", "max_new_tokens=60"]
    unbroken = run(recipe, tmp_path / "unbroken", *settings)["grpo"]["weights"]
    calls = fail_on_call(monkeypatch, loop.GrpoLoop, "step", 15)
    with pytest.raises(Killed):
        run(recipe, tmp_path / "broken", *settings)
    assert run(recipe, tmp_path / "broken", *settings)["grpo"]["weights"] == unbroken
    assert len(calls) == 15 + (20 - 12)


def test_one_stale_sampler_among_several_processes_is_caught(llama, monkeypatch):
    elsewhere = [0.2, 0.0]  # Its rollouts fit the earlier policy exactly.
    monkeypatch.setattr(guards, "gather", lambda mine: [*mine, elsewhere])
    adapter, sampler = random_adapter(llama), BuiltinSampler(llama, SamplerConfig())
    sampler.use(adapter)
    (completions,) = sampler.sample([Request(Prompt([], (1, 2, 3)), (0, 1))], Decoding(8, 1.0))
    fresh = replace(group([0.0, 1.0]), completions=completions)
    guard = guards.FreshnessGuard(lambda each: frozen_policy(llama, each, recipe_for(llama)), lambda _: fresh)
    with pytest.raises(TrainingError, match="stale weights"):
        guard.observe(0, adapter)
