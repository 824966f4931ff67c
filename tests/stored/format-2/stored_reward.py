def token_sum(completion_ids, **_):
    return [sum(tokens) for tokens in completion_ids]
