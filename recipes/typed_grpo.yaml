# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# Typed and composite trajectories feed SFT and then GRPO, all under the composite prompt. The report shows
# which styles GRPO keeps.
extends: cr_grpo

collect:
  strategies: [deductive, inductive, abductive, analogical, composite]
  samples: 4
  temperature: 1.0

sft:
  epochs: 3  # There are up to five times as many trajectories as in cr_grpo.
# '''
