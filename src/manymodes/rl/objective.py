"""The GRPO gradient of a batch of rollout groups. Options have TRL's names and meanings."""

from collections.abc import Sequence

import torch
from torch import Tensor

from manymodes.config.schema import GrpoConfig
from manymodes.models.kernels import upload
from manymodes.models.policy import Policy
from manymodes.records import Example, RolloutGroup
from manymodes.rl.advantages import advantages_of
from manymodes.rl.losses import choice_loss, token_kl, token_losses
from manymodes.runtime.distributed import gather, own_share, sum_over_processes

KL_ROLLOUTS = 4


def token_weights(groups: Sequence[RolloutGroup], config: GrpoConfig, max_tokens: int) -> list[list[float]]:
    """The weight of each rollout's tokens in the loss. It spans the step, so batching cannot alter it."""
    completions = [each for group in groups for each in group.completions]
    lengths = torch.tensor([each.length for each in completions])
    counted = torch.tensor([each.finished or not config.mask_truncated_completions for each in completions])
    match config.loss_type:
        case "grpo":
            weights = counted / (lengths * len(lengths))
        case "dr_grpo":
            weights = counted / (max_tokens * len(lengths))
        case "dapo" | "cispo":
            weights = counted / (lengths * counted).sum().clamp(min=1)
    return [own.tolist() for own in weights.split([len(group.completions) for group in groups])]


def sampled_kl(group: RolloutGroup, reference: Policy) -> float:
    """For the record, where the loss has no KL term to take it from."""
    ref_logprobs = torch.cat(reference.logprobs(group.examples[:KL_ROLLOUTS]))
    sampled = [value for each in group.completions[:KL_ROLLOUTS] for value in each.logprobs]
    return token_kl(ref_logprobs.new_tensor(sampled), ref_logprobs).mean().item()


def compute_gradients(
    groups: Sequence[RolloutGroup], policy: Policy, reference: Policy, config: GrpoConfig, max_tokens: int
) -> dict[str, float]:
    """Set the policy's gradients, and return the step's metrics."""
    rollouts, choices = [], []
    weighted = zip(
        groups, advantages_of(groups, config), token_weights(groups, config, max_tokens), strict=True
    )
    for group, advantages, weights in weighted:
        own = zip(group.examples, group.completions, advantages.rollouts, weights, strict=True)
        # Without KL, a rollout of zero advantage adds no gradient. It still counts in the weights.
        rollouts += [
            (example, completion.logprobs, advantage, weight)
            for example, completion, advantage, weight in own
            if weight and (advantage or config.beta)
        ]
        choices += [
            (Example(group.prompt.token_ids, opening), advantage, sum(weights))
            for opening, advantage in advantages.modes.items()
            if advantage
        ]

    examples = [example for example, *_ in rollouts]
    ref_logprobs = (
        gather([each.cpu() for each in reference.logprobs(own_share(examples))]) if config.beta else None
    )
    # A row for each rollout, so that one that is scored again counts once.
    tallies = torch.zeros(len(rollouts), 4, device=policy.model.device)

    def loss_of(index: int, logprobs: Tensor) -> Tensor:
        if index >= len(rollouts):
            _, advantage, weight = choices[index - len(rollouts)]
            return weight * choice_loss(logprobs, advantage)
        _, old_logprobs, advantage, weight = rollouts[index]
        ref = ref_logprobs[index].to(logprobs, non_blocking=True) if ref_logprobs else None
        losses, tally = token_losses(logprobs, upload(old_logprobs, logprobs.device), ref, advantage, config)
        tallies[index] = tally
        return weight * losses.sum()

    loss = policy.backward([*examples, *(example for example, *_ in choices)], loss_of)
    totals = tallies.sum(dim=0)
    sum_over_processes([totals])
    tokens, *sums = totals.tolist()
    gap, clipped, kl = (total / max(tokens, 1) for total in sums)
    metrics = {"loss": loss.item(), "trained_tokens": tokens, "logprob_gap": gap, "clipped": clipped}
    return metrics | ({"kl": kl} if config.beta else {})
