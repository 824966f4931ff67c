model: model
dtype: float32
max_new_tokens: 24
data: {train: problems.jsonl, test_size: 2, validation_size: 2}
reward: {function: stored_reward.token_sum, grade_truncated: true}
lora: {r: 2, alpha: 4, target_modules: [v_proj]}
collect: {trajectories: solutions}
sft: {epochs: 2}
grpo: {steps: 4, eval_steps: 2, save_steps: 2, steps_per_generation: 2, rest_tied_problems: true}
sampler: {backend: builtin}
