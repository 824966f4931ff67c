# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# The Language-of-Thoughts prompts against their baselines on a CPU. Their paper expects little of small models.
model: HuggingFaceTB/SmolLM2-360M-Instruct
max_new_tokens: 96

reward:
  grade_truncated: true  # So small a model often runs on past its answer.

grid:
  methods: [prompt]
  strategies: [cot, direct, rar, rar+cot, ltm, echo+cot, expand+cot, lot+cot, lot2+cot]
  data:
    winocontrol: {test: winocontrol, max_test: 72}
    alice: {test: alice, max_test: 48}
# '''
