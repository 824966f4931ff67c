# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# TypedThinker's Tables 1 to 3: its baselines, its three ways to answer, and its ablations.
extends: typedthinker

grid:
  methods:
    - few-shot
    - few-shot+sc
    - cot-selection
    - cot-selection+sc
    - zero-shot-mor
    - few-shot-mor
    - typedthinker
    - typedthinker+sc
    - typedthinker+weighted
    - no-trained-reasoner
    - no-meta-thinker
    - no-memory
# '''
