model: model
dtype: float32
strategy: typed
max_new_tokens: 24
data: {train: problems.jsonl, test_size: 2, validation_size: 0}
lora: {r: 2, alpha: 4, target_modules: [v_proj]}
collect: {trajectories: solutions}
sft: {epochs: 1}
typed: {shots: 1, meta: {epochs: 1}}
sampler: {backend: builtin}
