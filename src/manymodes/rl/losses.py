"""The loss of one rollout's tokens, under TRL's names. Tensors have the shape (token,)."""

import torch
from torch import Tensor

from manymodes.config.schema import GrpoConfig


def importance_ratio(log_ratio: Tensor, config: GrpoConfig) -> Tensor:
    """How much likelier each token is now than when it was sampled. A sequence shares one geometric mean."""
    if config.importance_sampling_level == "sequence":
        log_ratio = log_ratio.mean().expand_as(log_ratio)
    return log_ratio.exp()


def clipped_surrogate(ratio: Tensor, advantage: float, config: GrpoConfig) -> tuple[Tensor, Tensor]:
    """PPO's loss, and where it was clipped. Only `delta` bounds the ratio of a negative advantage."""
    ceiling = config.epsilon if config.epsilon_high is None else config.epsilon_high
    bounded = ratio if config.delta is None else ratio.clamp(max=config.delta)
    clipped = ratio.clamp(1 - config.epsilon, 1 + ceiling)
    objective = torch.minimum(bounded * advantage, clipped * advantage)
    return -objective, objective != ratio * advantage


def cispo(ratio: Tensor, logprobs: Tensor, advantage: float, config: GrpoConfig) -> tuple[Tensor, Tensor]:
    """The ratio is only a capped weight, so every token keeps a gradient. Also where the cap applied."""
    weight = ratio.detach().clamp(max=config.epsilon_high)
    return -weight * advantage * logprobs, weight < ratio


def choice_loss(logprobs: Tensor, advantage: float) -> Tensor:
    """The tokens announce a mode. Every mode was tried, so its chance is used and nothing is sampled."""
    return -advantage * logprobs.sum().exp()


def token_kl(logprobs: Tensor, ref_logprobs: Tensor) -> Tensor:
    """Schulman's estimate of the KL to the reference, at tokens drawn with these log-probabilities."""
    drift = ref_logprobs - logprobs
    return drift.exp() - drift - 1


def token_losses(
    logprobs: Tensor, old_logprobs: Tensor, ref_logprobs: Tensor | None, advantage: float, config: GrpoConfig
) -> tuple[Tensor, Tensor]:
    """Each token's loss, and the sums of (1, sampler gap, clipped, KL)."""
    log_ratio = logprobs - old_logprobs
    ratio = importance_ratio(log_ratio, config)
    if config.loss_type == "cispo":
        losses, clipped = cispo(ratio, logprobs, advantage, config)
    else:
        losses, clipped = clipped_surrogate(ratio, advantage, config)
    kl = torch.zeros_like(losses)
    if ref_logprobs is not None:
        kl = log_ratio.exp() * token_kl(logprobs, ref_logprobs)
    tallies = torch.stack([torch.ones_like(kl), log_ratio.abs(), clipped, kl])
    return losses + config.beta * kl, tallies.detach().sum(dim=1)
