model: model
endpoint: null
revision: null
dtype: float32
load_in_4bit: false
output: generated
seed: 0
stages:
- sft
- grpo
strategy: composite
prompt: '{question}'
system_prompt: null
max_prompt_tokens: 2048
max_new_tokens: 160
data:
  train: generated
  test: null
  max_train: 4
  max_test: 2
  test_size: null
  validation_size: 0
  kind: null
  answer_base: null
  seed: 0
reward:
  function: stored_reward.token_sum
  grade_truncated: true
lora:
  r: 1
  alpha: 1
  target_modules:
  - q_proj
  - k_proj
  - v_proj
  - o_proj
  - gate_proj
  - up_proj
  - down_proj
collect:
  trajectories: solutions
  also_sample: false
  strategies: []
  teacher: null
  max_problems: null
  samples: 4
  temperature: 0.7
  top_p: 1.0
sft:
  learning_rate: 0.0001
  weight_decay: 0.001
  warmup_ratio: 0.05
  max_grad_norm: 1.0
  save_steps: 50
  epochs: 1
  batch_size: 8
  keep: correct
  per_problem: 1
  loader: transformers
grpo:
  learning_rate: 0.0001
  weight_decay: 0.001
  warmup_ratio: 0.05
  max_grad_norm: 1.0
  save_steps: 50
  steps: 1
  prompts_per_step: 2
  num_generations: 4
  steps_per_generation: 4
  rest_tied_problems: false
  temperature: 1.0
  loss_type: dapo
  scale_rewards: group
  epsilon: 0.2
  epsilon_high: null
  beta: 0.0
  mask_truncated_completions: false
  eval_steps: 100
  max_tied_groups: 200
  max_logprob_gap: 0.15
eval:
  max_new_tokens: null
  temperature: 0.0
  samples: 1
  base: true
  by: []
typed:
  shots: 3
  check: model
  selection: meta
  weighted_vote: false
  examples: memory
  encoder: sentence-transformers/all-MiniLM-L6-v2
  min_similarity: 0.5
  meta:
    learning_rate: 0.0001
    weight_decay: 0.001
    warmup_ratio: 0.05
    max_grad_norm: 1.0
    save_steps: 50
    epochs: 3
    batch_size: 8
  held_out: 0.1
  memory: null
  meta_thinker: null
  reasoner: null
export:
  merge: true
  dtype: auto
sampler:
  backend: auto
  batch_size: null
  kv_cache_gb: 6.0
memory:
  limit_gb: null
  micro_batch_tokens: null
  gradient_checkpointing: null
  check: true
styles:
  track: false
  classifier: null
  judge: null
wandb:
  project: null
  entity: null
  mode: null
  name: null
  group: null
  upload_completions: false
grid: null
