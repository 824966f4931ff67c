# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# TypedThinker with its paper's settings. Settings marked "ours" are not the paper's.
model: mistralai/Mistral-7B-Instruct-v0.3  # the version is ours
strategy: typed
max_new_tokens: 1000
max_prompt_tokens: 4096  # ours

data:
  train: [logiqa, bbh, gsm8k, math]
  max_train: 6500  # of each

collect:
  samples: 10
  temperature: 1.0

typed:
  shots: 3
  min_similarity: 0.5
  meta:
    epochs: 3
    batch_size: 64
    learning_rate: 1.0e-4  # ours, for LoRA: the paper trains all weights at 1e-5

sft:
  epochs: 2
  batch_size: 64
  learning_rate: 1.0e-4  # ours, likewise

eval:
  temperature: 0.7
# '''
