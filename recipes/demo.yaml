# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# The whole pipeline in a few minutes on a CPU. The problems and their worked solutions are generated from
# templates, because a model this small cannot write useful trajectories itself.
model: HuggingFaceTB/SmolLM2-135M-Instruct
prompt: "Reason briefly. {answer_format}\n\n{question}"
max_new_tokens: 48

data:
  train: [generated, generated_sums]
  test_size: 160
  max_train: 400
  validation_size: 48
  max_test: 160

collect:
  trajectories: solutions
  max_problems: 192

sft:
  learning_rate: 5.0e-4
  epochs: 1

grpo:
  steps: 16
  prompts_per_step: 4
  eval_steps: 8
# '''
