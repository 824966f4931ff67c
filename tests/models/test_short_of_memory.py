"""A pass that runs out of memory is done again in smaller micro-batches."""

from dataclasses import replace

import pytest
import torch
from runs import fail_on_call
from tiny import random_adapter, recipe_for

from manymodes.engine.lora import frozen_policy, trainable_policy
from manymodes.models.policy import ChunkedLogprobs
from manymodes.models.projection import Projection
from manymodes.records import Completion, Example, Grade, Problem, Prompt, RolloutGroup
from manymodes.rl.objective import compute_gradients

FULL = torch.OutOfMemoryError("CUDA out of memory")
EXAMPLES = [Example((1, 2, 3), (n,) * 20) for n in range(8)]


def group_of(prompt):
    completions = [Completion("", True, 10, (n,) * 10, (-5.0 - n / 4,) * 10) for n in range(4)]
    problem, grades = Problem("p", "", "A", "text"), [Grade("A", True)] * 4
    return RolloutGroup(problem, Prompt([], (prompt,) * 5), completions, grades, [0.0, 1.0, 1.0, 0.5])


def test_a_step_that_fails_half_way_through_a_later_backward_pass_has_the_same_gradient_and_metrics(
    llama, monkeypatch
):
    recipe = recipe_for(llama, grpo={"beta": 0.1}, memory={"micro_batch_tokens": 50})
    policy = trainable_policy(llama, random_adapter(llama), recipe)
    reference = frozen_policy(llama, random_adapter(llama, seed=1), recipe)

    def step():
        metrics = compute_gradients([group_of(1), group_of(2)], policy, reference, recipe.grpo, 10)
        return metrics, [each.grad for each in policy.parameters]

    metrics, gradients = step()
    fail_on_call(monkeypatch, Projection, "backward", 8 + 5, FULL)  # A pass has 8.
    metrics_again, gradients_again = step()
    assert policy.micro_batch_tokens == 25
    assert metrics_again == pytest.approx(metrics, rel=1e-4)
    torch.testing.assert_close(gradients_again, gradients, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("form", [{}, {"flat": None}], ids=["tree", "padded"])
def test_real_failed_allocations_halve_the_micro_batch_until_it_fits_or_is_one_sequence(llama, form, caplog):
    policy = replace(frozen_policy(llama, random_adapter(llama), recipe_for(llama)), **form)
    expected, room = policy.logprobs(EXAMPLES), 50

    def allocate(_module, inputs):
        torch.empty(2**60 if inputs[0].numel() > room else 0, dtype=torch.uint8, device=llama.device)

    embedding = (llama.fast_llama.model if policy.flat else policy.model).get_input_embeddings()
    with embedding.register_forward_pre_hook(allocate):
        torch.testing.assert_close(policy.logprobs(EXAMPLES), expected, atol=1e-4, rtol=0)
        assert policy.micro_batch_tokens == 44
        assert "going on with memory.micro_batch_tokens=44" in caplog.text
        room = 10
        with pytest.raises(RuntimeError, match="memory"):
            policy.logprobs(EXAMPLES)


def test_another_error_is_not_tried_again(llama, monkeypatch):
    policy = frozen_policy(llama, random_adapter(llama), recipe_for(llama))
    fail_on_call(monkeypatch, ChunkedLogprobs, "forward", 1, RuntimeError("a device-side assert"))
    with pytest.raises(RuntimeError, match="device-side"):
        policy.logprobs(EXAMPLES)
