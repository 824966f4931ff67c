"""The GRPO gradient of a batch of rollout groups. Options have TRL's names and meanings."""

from collections.abc import Sequence

import torch
from torch import Tensor

from manymodes.config.schema import GrpoConfig
from manymodes.models.kernels import upload
from manymodes.models.policy import Policy
from manymodes.records import Example, RolloutGroup
from manymodes.rl.losses import token_kl, token_losses
from manymodes.runtime.distributed import gather, own_share, sum_over_processes

STD_FLOOR = 1e-4
KL_ROLLOUTS = 4


def group_advantages(rewards: Tensor, config: GrpoConfig) -> Tensor:
    """Rewards as (group, rollout), relative to their group. A tied group's are exactly zero."""
    shifted = rewards - rewards[:, :1]
    centred = shifted - shifted.mean(dim=1, keepdim=True)
    match config.scale_rewards:
        case "group":
            return centred / (rewards.std(dim=1, keepdim=True) + STD_FLOOR)
        case "batch":
            return centred / (rewards.std() + STD_FLOOR)
        case "none":
            return centred


def token_weights(lengths: Tensor, counted: Tensor, config: GrpoConfig, max_tokens: int) -> Tensor:
    """The weight of each rollout's tokens in the loss. It spans the step, so batching cannot alter it."""
    match config.loss_type:
        case "grpo":
            return counted / (lengths * len(lengths))
        case "dr_grpo":
            return counted / (max_tokens * len(lengths))
        case "dapo" | "cispo":
            return counted / (lengths * counted).sum().clamp(min=1)


def sampled_kl(group: RolloutGroup, reference: Policy) -> float:
    """For the record, where the loss has no KL term to take it from."""
    rollouts = group.completions[:KL_ROLLOUTS]
    ref_logprobs = torch.cat(
        reference.logprobs([Example(group.prompt.token_ids, c.token_ids) for c in rollouts])
    )
    return (
        token_kl(ref_logprobs.new_tensor([p for each in rollouts for p in each.logprobs]), ref_logprobs)
        .mean()
        .item()
    )


def compute_gradients(
    groups: Sequence[RolloutGroup], policy: Policy, reference: Policy, config: GrpoConfig, max_tokens: int
) -> dict[str, float]:
    """Set the policy's gradients, and return the step's metrics."""
    rollouts = [(group.prompt.token_ids, completion) for group in groups for completion in group.completions]
    advantages = (
        group_advantages(torch.tensor([group.rewards for group in groups]), config).flatten().tolist()
    )
    lengths = torch.tensor([completion.length for _, completion in rollouts])
    counted = torch.tensor([c.finished or not config.mask_truncated_completions for _, c in rollouts])
    weights = token_weights(lengths, counted, config, max_tokens).tolist()

    # Without KL, a rollout of zero advantage adds nothing to the gradient. It still counts in the weights.
    useful = [
        (Example(prompt_ids, completion.token_ids), completion.logprobs, advantage, weight)
        for (prompt_ids, completion), advantage, weight in zip(rollouts, advantages, weights, strict=True)
        if weight and (advantage or config.beta)
    ]
    examples = [example for example, *_ in useful]
    ref_logprobs = (
        gather([each.cpu() for each in reference.logprobs(own_share(examples))]) if config.beta else None
    )
    tallies = torch.zeros(4, device=policy.model.device)

    def loss_of(index: int, logprobs: Tensor) -> Tensor:
        _, old_logprobs, advantage, weight = useful[index]
        ref = ref_logprobs[index].to(logprobs, non_blocking=True) if ref_logprobs else None
        losses, tally = token_losses(logprobs, upload(old_logprobs, logprobs.device), ref, advantage, config)
        tallies.add_(tally)
        return weight * losses.sum()

    loss = policy.backward(examples, loss_of)
    sum_over_processes([tallies])
    tokens, *sums = tallies.tolist()
    gap, clipped, kl = (total / max(tokens, 1) for total in sums)
    metrics = {"loss": loss.item(), "trained_tokens": tokens, "logprob_gap": gap, "clipped": clipped}
    return metrics | ({"kl": kl} if config.beta else {})
