# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# The whole pipeline in a few minutes on a CPU. The problems and their worked solutions are generated from
# templates, because a model this small cannot write useful trajectories itself. Most solutions of the sums
# skip the working. SFT copies that habit, and GRPO finds that the working pays.
model: HuggingFaceTB/SmolLM2-135M-Instruct
prompt: "Reason briefly. {answer_format}\n\n{question}"
max_new_tokens: 48

data:
  train: [generated, generated_sums]  # The sizes below are for each.
  max_train: 200
  validation_size: 16
  max_test: 80

collect:
  trajectories: solutions
  max_problems: 256

sft:
  learning_rate: 5.0e-4
  epochs: 1
  batch_size: 4

grpo:
  learning_rate: 1.5e-4
  steps: 24
  prompts_per_step: 4
  eval_steps: 24
# '''
