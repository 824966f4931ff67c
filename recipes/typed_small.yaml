# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# TypedThinker on real BBH and GSM8K problems, cut down for a CPU. So few problems cannot show a gain.
extends: typedthinker
model: HuggingFaceTB/SmolLM2-360M-Instruct
max_new_tokens: 96
max_prompt_tokens: 1024

data:
  train: [bbh, gsm8k]
  max_train: 12
  validation_size: 0
  max_test: 12

collect:
  samples: 2

typed:
  shots: 1
  held_out: 0.25
  meta: {epochs: 4, batch_size: 2, learning_rate: 1.0e-3}

sft: {epochs: 1, batch_size: 4}

grid:
  methods: [few-shot, typedthinker]
# '''
