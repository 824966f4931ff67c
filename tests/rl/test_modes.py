"""Mode-aware GRPO: its estimator against the exact gradient, and a whole run."""

from itertools import product
from math import prod

import pytest
import torch
from runs import plan, read_rows, run, write_rows
from tiny import make_family, plain_logprobs, random_adapter, recipe_for

from manymodes.engine.lora import trainable_policy
from manymodes.errors import InputError
from manymodes.records import Completion, Grade, Problem, Prompt, RolloutGroup
from manymodes.rl.objective import compute_gradients

PROMPT = (1, 2, 3)
REWARDS = {(10,): {20: 1.0, 21: -0.25}, (11, 12): {20: -0.5, 21: 0.0}}
"""By a mode's opening and the one token that follows it."""
MODES = ["collect.strategies=[deductive, abductive]", "sft.announce_mode=true", "max_new_tokens=30"]


def flat(gradients):
    return torch.cat([each.flatten() for each in gradients])


def test_the_mean_over_every_possible_group_is_the_gradient_of_the_objective(llama):
    recipe = recipe_for(llama, grpo={"scale_rewards": "none", "loss_type": "dr_grpo"})
    policy = trainable_policy(llama, random_adapter(llama), recipe)
    for parameter in policy.parameters:
        parameter.data.normal_(std=0.08)

    def logprob(given, tokens):
        return plain_logprobs(policy.model, given, tokens).sum()

    # The policy is that of the model among these two tokens. Centred advantages cancel its normaliser.
    logprobs = {o: torch.stack([logprob(PROMPT + o, (t,)) for t in own]) for o, own in REWARDS.items()}
    chances = {o: dict(zip(REWARDS[o], own.softmax(0), strict=True)) for o, own in logprobs.items()}
    values = {o: sum(chances[o][t] * reward for t, reward in own.items()) for o, own in REWARDS.items()}
    mean = sum(values.values()) / len(values)

    estimate = worst = 0
    openings = [opening for opening in REWARDS for _ in range(2)]
    for tokens in product((20, 21), repeat=len(openings)):
        rollouts = list(zip(openings, tokens, strict=True))
        completions = [
            Completion("", True, len(o) + 1, (*o, t), (logprobs[o][t - 20].item(),), o) for o, t in rollouts
        ]
        rewards, grades = [REWARDS[o][t] for o, t in rollouts], [Grade("A", True)] * 4
        group = RolloutGroup(Problem("p", "", "A", "text"), Prompt([], PROMPT), completions, grades, rewards)
        compute_gradients([group], policy, policy, recipe.grpo, max_tokens=1)
        chance = prod(chances[o][t].item() for o, t in rollouts)
        estimate += chance * flat(each.grad for each in policy.parameters)
        worst += chance * min(sum(rewards[:2]), sum(rewards[2:])) / 2

    choice = sum(logprob(PROMPT, o).exp() * (value - worst).detach() for o, value in values.items())
    objective = mean + choice
    # GRPO's own mean baseline shrinks a gradient by as much.
    exact = -(1 - 1 / len(openings)) * flat(
        torch.autograd.grad(objective, policy.parameters, retain_graph=True)
    )
    assert (estimate - exact).norm() < 1e-4 * exact.norm()
    assert flat(torch.autograd.grad(choice, policy.parameters)).norm() > 3e-3 * exact.norm()


@pytest.fixture
def typed(tmp_path):
    """Deduction answers A and abduction B, which is right. Only the choice of mode can be improved."""
    answers = {"deductive": "A", "abductive": "B"}
    rows = [
        {"id": f"p{n}", "text": f"Answer: {letter}", "strategy": mode}
        for n in range(60)
        for mode, letter in answers.items()
    ]
    return [*MODES, f"collect.trajectories={write_rows(tmp_path / 'typed.jsonl', rows)}", "sft.epochs=16"]


@pytest.mark.parametrize("rest", [False, True])
def test_groups_are_spread_over_the_modes_and_the_choice_moves_to_the_one_that_works(
    recipe, typed, tmp_path, rest
):
    settings = ["grpo.spread_modes=true", f"grpo.rest_tied_problems={rest}", "eval.temperature=0"]
    summary = run(recipe, tmp_path / "run", *typed, *settings, "stages=sft,grpo,eval", "eval.base=false")
    assert summary["sft"]["modes"] == {"deductive": 20, "abductive": 20}
    before, after = (summary["breakdowns"][model]["by"]["chosen mode"] for model in ("sft", "grpo"))
    assert before["deductive"]["accuracy"] < 0.3 < 0.7 < before["abductive"]["accuracy"]
    assert before["abductive"]["n"] < after["abductive"]["n"] == 30
    for group in read_rows(tmp_path / "run/grpo/rollouts.jsonl"):
        openings = [each["text"].partition("\n")[0] for each in group["rollouts"]]
        assert openings.count("Mode: deductive") == openings.count("Mode: abductive") == len(openings) / 2
    steps = read_rows(tmp_path / "run/grpo/metrics.jsonl")
    assert steps[1]["logprob_gap"] < 1e-4
    assert steps[1]["mode_reward/abductive"] > steps[1]["mode_reward/deductive"]
    assert steps[-1]["mode_share/abductive"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["sft.announce_mode=true"], "needs modes to announce"),
        (["grpo.spread_modes=true"], "set sft.announce_mode=true"),
        ([*MODES, "grpo.spread_modes=true", "stages=grpo"], "needs sft among the stages"),
        ([*MODES, "grpo.spread_modes=true", "grpo.num_generations=3"], "set grpo.num_generations=4"),
        ([*MODES, "grpo.spread_modes=true", "grpo.num_generations=7"], "a larger multiple of 2"),
    ],
)
def test_settings_that_cannot_work_are_refused(recipe, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        plan(recipe, tmp_path, *settings)


def test_a_reply_that_must_begin_with_a_marker_cannot_announce_a_mode(tmp_path):
    with pytest.raises(InputError, match=r"must begin with <\|channel\|>"):
        make_family(tmp_path, "gpt-oss").chat.mode_ids("deductive")
