"""A reward that a random model can learn in a few steps."""

TOY_GRPO = [
    "stages=grpo",
    "reward.function=toy.low_token_share",
    "reward.grade_truncated=true",
    "data.validation_size=0",  # Accuracy cannot see this reward, and would keep the untrained start.
    "data.max_train=20",
    "grpo.steps=20",
    "grpo.learning_rate=5e-3",
    "grpo.eval_steps=100",
    "grpo.steps_per_generation=1",
]


def low_token_share(completion_ids, **_):
    return [sum(token < 100 for token in tokens) / len(tokens) for tokens in completion_ids]


def first_group_ties(completion_ids, **_):
    return [0.0] * 8 + low_token_share(completion_ids[8:])


def odd_cases_tie(prompts, completion_ids, **_):
    shares = zip(prompts, low_token_share(completion_ids), strict=True)
    return [
        0.0 if int(prompt[-1]["content"].partition("?")[0][-1]) % 2 else share for prompt, share in shares
    ]
