import pytest
import torch
from tiny import merged, plain_logprobs, recipe_for

from manymodes.engine.lora import trainable_policy
from manymodes.errors import InputError
from manymodes.models.adapter import Adapter
from manymodes.records import Example, Problem, Trajectory
from manymodes.sft.examples import select_targets
from manymodes.sft.trainer import CompletionTrainer

PROBLEM = Problem("p", "Why?", "A", "choice", ("x", "y"))
TRAJECTORIES = [
    Trajectory("p", "Answer: B", True, 0, "B", False),
    Trajectory("p", "Hm", True, 0, None, False),
    Trajectory("p", "Well", False, 0, None, False),
    Trajectory("p", "Long " * 9 + "Answer: A", True, 0, "A", True),
    Trajectory("p", "Answer: A", True, 0, "A", True),
    Trajectory("p", "So. Answer: A", True, 0, "A", True),
]


def selected(source, trajectories=TRAJECTORIES, **sft):
    recipe = recipe_for(source, max_new_tokens=20, sft=sft)
    targets, left_out = select_targets(recipe, [PROBLEM], trajectories, source.chat)
    return [source.chat.tokenizer.decode(each.token_ids) for each in targets], left_out


def test_one_correct_whole_trajectory_is_kept_and_the_rest_are_counted(llama):
    left_out = {"wrong": 1, "unparsed": 1, "cut_off": 1, "too_long": 1, "surplus": 1}
    assert selected(llama) == (["Answer: A<|end|>"], left_out)


def test_keeping_all_still_shortens_nothing(llama):
    texts, left_out = selected(llama, keep="all", per_problem=9)
    assert texts == ["Answer: B<|end|>", "Hm<|end|>", "Well", "Answer: A<|end|>", "So. Answer: A<|end|>"]
    assert left_out == {"too_long": 1}


def test_having_nothing_to_train_on_is_an_error(llama):
    with pytest.raises(InputError, match="1 wrong, 1 unparsed"):
        selected(llama, TRAJECTORIES[:2])


@pytest.mark.parametrize("budget", [1, 40, 1000])
def test_the_gradient_is_the_mean_over_completion_and_end_tokens_however_it_is_batched(
    llama, tmp_path, budget
):
    examples = [Example(tuple(range(n, 20)), llama.chat.completion_ids("word " * n)) for n in range(1, 9)]
    recipe = recipe_for(llama, memory={"micro_batch_tokens": budget})
    policy = trainable_policy(llama, Adapter(), recipe)
    trainer = CompletionTrainer(recipe, policy, examples, llama.chat.tokenizer, tmp_path)
    loss = trainer.training_step(policy.model, {"examples": examples})

    plain = merged(llama, Adapter()).requires_grad_()
    expected = -torch.cat([plain_logprobs(plain, e.prompt_ids, e.completion_ids) for e in examples]).mean()
    expected.backward()
    layer = policy.model.get_decoder().layers[0].self_attn.k_proj
    # With B at zero, its gradient is the full weight's, projected by A and scaled by alpha / r.
    projected = 2 * plain.model.layers[0].self_attn.k_proj.weight.grad @ layer.lora_A["default"].weight.T
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(layer.lora_B["default"].weight.grad, projected)
