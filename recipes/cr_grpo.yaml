# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# Composite reasoning with the settings of "Thinking in Many Modes", sized for one A100 80 GB.
# Settings marked "ours" are not given in the paper.
model: Qwen/Qwen2.5-7B-Instruct
strategy: composite
max_new_tokens: 1024  # ours

data:
  train: arc_challenge  # or medmcqa, gsm8k, or your own file
  max_train: 1500

lora:
  r: 32
  alpha: 64

collect:
  samples: 4  # ours
  temperature: 0.7  # ours

# Both stages use AdamW, with linear warm-up and decay.
sft:
  learning_rate: 1.0e-4
  weight_decay: 0.001
  warmup_ratio: 0.05  # ours
  batch_size: 8
  epochs: 12
  keep: correct  # ours

grpo:
  learning_rate: 1.0e-4
  weight_decay: 0.001
  warmup_ratio: 0.05  # ours
  steps: 1500
  prompts_per_step: 2
  num_generations: 8  # ours
  beta: 0.0  # ours
  steps_per_generation: 8  # ours; 128 rollouts in flight keep the GPU busy
  save_steps: 100  # ours; rollouts land for each checkpoint
# '''
