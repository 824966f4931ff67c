# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# The paper's recipe, with the GRPO settings that learnt most from a sampled token in docs/performance.md.
extends: cr_grpo

grpo:
  rest_tied_problems: true  # Each step is refilled to 4 groups that give a gradient.
  prompts_per_step: 4
  num_generations: 4
  steps: 300  # A step samples about three times the rollouts of cr_grpo's, and more as groups tie.
  eval_steps: 25
  save_steps: 25
# '''
