"""Our GRPO gradient against that of a real GRPOTrainer step, on the same rollouts and weights."""

from dataclasses import replace
from random import Random

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from tiny import make_model, merged, plain_logprobs, random_adapter, recipe_for
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from manymodes.engine.lora import frozen_policy, trainable_policy
from manymodes.records import Grade, Problem, RolloutGroup
from manymodes.rl.objective import compute_gradients

MAX_TOKENS, TEMPERATURE = 40, 0.8
UNTIED = [[1.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 0.0], [1.0, 1.0, 0.5, 0.0]]
WITH_TIES = [[1.0, 1.0, 1.0, 1.0], [0.0, 1.0, 1.0, 0.0], [0.0, 0.0, 0.0, 0.0]]


@pytest.fixture(scope="module", params=["llama", "qwen2"])
def source(request, tmp_path_factory):
    return make_model(tmp_path_factory.mktemp(request.param), request.param)


def make_groups(source, rewards, sampled_from):
    """Uneven rollouts, some cut off and some alike, from a policy far enough away that ratios are clipped."""
    rng, groups = Random(0), []
    for index, group_rewards in enumerate(rewards):
        prompt = source.chat.prompt(
            [{"role": "user", "content": "Question " + str(index) * (20 + 30 * index)}]
        )
        completions = []
        for member in range(len(group_rewards)):
            body = [7] * (member % 2 * 3) + [rng.randrange(256) for _ in range(rng.randrange(1, 30))]
            token_ids = [*body, source.chat.end_id] if member else (body * MAX_TOKENS)[:MAX_TOKENS]
            logprobs = plain_logprobs(sampled_from, prompt.token_ids, token_ids, TEMPERATURE)
            completions.append(source.chat.completion(token_ids, logprobs.tolist()))
        grades = [Grade("A", bool(reward)) for reward in group_rewards]
        groups.append(
            RolloutGroup(Problem(str(index), "", "A", "text"), prompt, completions, grades, group_rewards)
        )
    return groups


def lora_parameters(model):
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def trl_gradient(source, parent, weights, groups, settings, folder):
    rollouts = [(group.prompt.token_ids, each) for group in groups for each in group.completions]
    captured = {}

    class FixedRollouts(GRPOTrainer):
        def _generate_and_score_completions(self, inputs):
            batch = super()._generate_and_score_completions(inputs)
            sampled = [torch.tensor(completion.logprobs) for _, completion in rollouts]
            padded = torch.nn.utils.rnn.pad_sequence(sampled, batch_first=True)
            return batch | {"old_per_token_logps": padded.to(source.device)}

    class Capture(TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, model, **_):
            captured.update(
                {name: parameter.grad.clone() for name, parameter in lora_parameters(model).items()}
            )

    trainer = FixedRollouts(
        merged(source, parent),
        reward_funcs=lambda **_: [reward for group in groups for reward in group.rewards],
        rollout_func=lambda *_: {
            "prompt_ids": [list(prompt_ids) for prompt_ids, _ in rollouts],
            "completion_ids": [list(completion.token_ids) for _, completion in rollouts],
            "logprobs": None,
        },
        args=GRPOConfig(
            str(folder),
            max_steps=1,
            num_generations=4,
            per_device_train_batch_size=4,
            gradient_accumulation_steps=len(groups),
            max_completion_length=MAX_TOKENS,
            max_grad_norm=0,
            bf16=False,
            gradient_checkpointing=False,
            use_cpu=source.device.type == "cpu",
            report_to="none",
            save_strategy="no",
            disable_tqdm=True,
            **settings,
        ),
        train_dataset=Dataset.from_dict({"prompt": ["unused"] * len(groups)}),
        processing_class=source.chat.tokenizer,
        peft_config=LoraConfig(
            r=4, lora_alpha=8, target_modules=list({name.split(".")[-4] for name in weights})
        ),
        callbacks=[Capture()],
    )
    for name, parameter in lora_parameters(trainer.model).items():
        parameter.data.copy_(weights[name])
    trainer.train()
    return captured


def assert_gradients_match(source, rewards, folder, memory=None, **settings):
    settings = {"temperature": TEMPERATURE, "epsilon_high": 0.28, "delta": 3.0} | settings
    recipe = recipe_for(source, grpo=settings, memory=memory or {})
    parent = random_adapter(source, seed=1)
    policy = trainable_policy(source, parent, recipe, TEMPERATURE)
    reference = frozen_policy(source, parent, recipe, TEMPERATURE)
    parameters = lora_parameters(policy.model)
    for parameter in parameters.values():
        parameter.data.normal_(std=0.08)
    groups = make_groups(source, rewards, merged(source, parent))
    expected = trl_gradient(source, parent, parameters, groups, settings, folder)

    for budget in (1, 150, 10_000):
        metrics = compute_gradients(
            groups, replace(policy, micro_batch_tokens=budget), reference, recipe.grpo, MAX_TOKENS
        )
        errors = [(p.grad - expected[name]).norm() / expected[name].norm() for name, p in parameters.items()]
        assert max(errors) <= 1e-4
        assert 0 < metrics["clipped"] < 1


@pytest.mark.parametrize("rewards", [UNTIED, WITH_TIES], ids=["untied", "tied"])
@pytest.mark.parametrize("beta", [0.0, 0.3])
@pytest.mark.parametrize("loss_type", ["grpo", "dr_grpo", "dapo"])
def test_each_normalisation(source, loss_type, beta, rewards, tmp_path):
    assert_gradients_match(source, rewards, tmp_path, loss_type=loss_type, beta=beta)


@pytest.mark.parametrize("scale_rewards", ["batch", "none"])
def test_each_reward_scaling(source, scale_rewards, tmp_path):
    assert_gradients_match(source, WITH_TIES, tmp_path, scale_rewards=scale_rewards)


@pytest.mark.parametrize("loss_type", ["grpo", "dr_grpo", "dapo"])
def test_masking_cut_off_rollouts(source, loss_type, tmp_path):
    assert_gradients_match(source, UNTIED, tmp_path, loss_type=loss_type, mask_truncated_completions=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"loss_type": "cispo", "epsilon_high": 1.1},
        {"importance_sampling_level": "sequence", "loss_type": "grpo", "epsilon": 0.01, "epsilon_high": 0.01},
        {"delta": 1.3},
        {"delta": None},
    ],
    ids=str,
)
def test_each_treatment_of_the_ratio(source, settings, tmp_path):
    assert_gradients_match(source, UNTIED, tmp_path, beta=0.3, **settings)


def test_with_gradient_checkpointing(source, tmp_path):
    assert_gradients_match(source, UNTIED, tmp_path, memory={"gradient_checkpointing": True})


@pytest.mark.parametrize(
    ("architecture", "shape"),
    [
        ("mistral", {"sliding_window": 8}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    ],
)
def test_architectures_that_cannot_share_prompts(architecture, shape, tmp_path):
    source = make_model(tmp_path / "model", architecture, **shape)
    assert_gradients_match(source, WITH_TIES, tmp_path, beta=0.3)
