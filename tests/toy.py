"""A reward that a random model can learn in a few steps."""

TOY_GRPO = [
    "stages=grpo",
    "reward.function=toy.low_token_share",
    "reward.grade_truncated=true",
    "grpo.steps=20",
    "grpo.learning_rate=5e-3",
    "grpo.eval_steps=100",
]


def low_token_share(completion_ids, **_):
    return [sum(token < 100 for token in tokens) / len(tokens) for tokens in completion_ids]
