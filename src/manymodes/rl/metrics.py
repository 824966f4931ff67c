"""What a step's rollouts and a validation's answers show."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from manymodes.records import RolloutGroup, Trajectory, announced_mode
from manymodes.stats import outcome_rates


def rollout_metrics(groups: Sequence[RolloutGroup]) -> dict[str, float]:
    completions = [each for group in groups for each in group.completions]
    rewards = [reward for group in groups for reward in group.rewards]
    logprobs = [value for each in completions for value in each.logprobs]
    by_mode = defaultdict(list)
    for completion, reward in zip(completions, rewards, strict=True):
        by_mode[completion.opening and announced_mode(completion.text)].append(reward)
    return {
        "reward": fmean(rewards),
        "tied": fmean(group.tied for group in groups),
        **outcome_rates([trajectory for group in groups for trajectory in group.trajectories]),
        "sampled_tokens": len(logprobs),
        "entropy": -fmean(logprobs),  # Tokens were drawn from the very distribution, so this is unbiased.
        **{f"mode_reward/{mode}": fmean(own) for mode, own in by_mode.items() if mode},
    }


def validation_metrics(answers: Sequence[Trajectory], modes: Sequence[str]) -> dict[str, float]:
    chosen = Counter(announced_mode(each.text) for each in answers)
    rates = {f"validation/{name}": rate for name, rate in outcome_rates(answers).items()}
    return rates | {f"mode_share/{mode}": chosen[mode] / len(answers) for mode in modes}
