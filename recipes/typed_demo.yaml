# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# TypedThinker, its baselines and its ablations on a CPU. A model this small solves the puzzles only by luck, so
# each puzzle's generated solution joins the samples under its own type. That makes the best type known.
extends: typed_grid
model: HuggingFaceTB/SmolLM2-135M-Instruct
max_new_tokens: 40
max_prompt_tokens: 1024

data:
  train: generated
  max_train: 120
  validation_size: 0
  max_test: 32

collect:
  trajectories: solutions
  also_sample: true
  samples: 1

typed:
  shots: 1
  check: classifier
  held_out: 0.2
  meta: {epochs: 3, batch_size: 4, learning_rate: 1.0e-3}

sft: {epochs: 1, batch_size: 8, learning_rate: 5.0e-4}
# '''
