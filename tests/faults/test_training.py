import pytest
from runs import fail_on_call, plan, read_rows, run, write_rows
from toy import TOY_GRPO

from manymodes.errors import InputError
from manymodes.sampling.builtin import BuiltinFlight

BRIEF = [*TOY_GRPO, "grpo.steps=2", "data.validation_size=0", "max_new_tokens=4"]


def test_trainer_and_sampler_score_fresh_rollouts_alike(recipe, tmp_path):
    run(recipe, tmp_path, *BRIEF, "grpo.temperature=0.6", "grpo.max_logprob_gap=100")
    steps = read_rows(tmp_path / "grpo/metrics.jsonl")[1:]
    assert all(step["trained_tokens"] for step in steps)
    assert max(step["logprob_gap"] for step in steps) < 1e-4


def test_no_two_rollouts_share_their_randomness(recipe, tmp_path, monkeypatch):
    calls = fail_on_call(monkeypatch, BuiltinFlight, "add", number=None)
    for seed in (0, 1):
        run(recipe, tmp_path / str(seed), *BRIEF, "data.max_train=2", f"seed={seed}")
    requests = [request for _, batch, *_ in calls for request in batch]
    assert len({request.prompt.token_ids for request in requests}) == 2
    seeds = [seed for request in requests for seed in request.seeds]
    assert len(set(seeds)) == len(seeds) == 64 + 2 * 4  # With the check for stale weights.


def test_a_problem_that_is_drawn_twice_in_a_step_gets_new_rollouts(recipe, tmp_path):
    run(recipe, tmp_path, *BRIEF, "data.max_train=2", "grpo.prompts_per_step=6")
    groups = read_rows(tmp_path / "grpo/rollouts.jsonl")
    assert len({str(group["rollouts"]) for group in groups}) == 12


def test_one_long_prompt_at_the_end_of_the_file_is_named_by_the_plan(recipe, tmp_path):
    rows = read_rows(recipe.parent / "problems.jsonl")
    rows[-1] |= {"id": "wordy", "question": "Why? " * 30}
    file = write_rows(tmp_path / "problems.jsonl", rows)
    with pytest.raises(InputError, match=r"1 prompt.*problem wordy"):
        plan(recipe, tmp_path / "run", f"data.train={file}", "max_prompt_tokens=100")
