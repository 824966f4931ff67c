# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# Every strategy and method on real questions, cut down for a CPU. It shows the grid at work: a model this small
# answers these questions at chance, and so few test problems could not show a gain.
model: HuggingFaceTB/SmolLM2-135M-Instruct
max_new_tokens: 48

data:
  max_train: 16
  validation_size: 0
  max_test: 24

# So small a model often runs on past its answer, or gives none.
reward:
  grade_truncated: true

collect:
  samples: 2

sft:
  learning_rate: 5.0e-4
  epochs: 1
  keep: all

grpo:
  steps: 2
  prompts_per_step: 4
  num_generations: 4

grid:
  strategies: [direct, cot, standard, composite]
  data:
    arc_challenge: {train: arc_challenge}
    medmcqa: {train: medmcqa}
  settings:
    "*/standard/*": {collect: {teacher: {model: HuggingFaceTB/SmolLM2-360M-Instruct}}}
# '''
