# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# The paper's recipe, with GRPO spending its rollouts where there is a gradient.
extends: cr_grpo

grpo:
  rest_tied_problems: true  # Each step is refilled to 4 groups that give a gradient.
  prompts_per_step: 4
  num_generations: 4
  steps_per_generation: 4
  steps: 300  # A step samples about three times the rollouts of cr_grpo's, and more as groups tie.
  eval_steps: 25
  save_steps: 25
# '''
