# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# The puzzles alone, on which a gain takes more GRPO and more test problems.
extends: demo

data:
  train: generated
  max_train: 1500
  validation_size: 128
  max_test: 500

collect:
  max_problems: 192

sft:
  batch_size: 8

grpo:
  steps: 100
  prompts_per_step: 8
  steps_per_generation: 1  # One step already has 64 rollouts.
  eval_steps: 25
  save_steps: 10
# '''
