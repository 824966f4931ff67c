# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# Table 1 of "Thinking in Many Modes". The paper has one seed; `grid.seeds=0,1,2` shows their spread.
extends: cr_grpo

data:
  train: null

grid:
  strategies: [direct, cot, standard, composite]
  methods: [prompt, sft, grpo, sft+grpo]
  data:
    arc_challenge: {train: arc_challenge}
    medmcqa: {train: medmcqa}
    # Its authors ask that it not be trained on. The paper does; `grid.data.medxpertqa=null` does not.
    medxpertqa: {train: medxpertqa, test_size: 950}
  settings:
    # The paper does not train on direct answers.
    "*/direct/*sft*": null
    "*/direct/grpo": null
    "*/standard/*": {max_new_tokens: 4096}  # ours
    # The rows that the paper marks with a dagger.
    "*/standard/prompt": {model: deepseek-ai/DeepSeek-R1-Distill-Qwen-7B}
    "*/standard/grpo": {model: deepseek-ai/DeepSeek-R1-Distill-Qwen-7B}
# '''
