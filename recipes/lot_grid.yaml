# Keep the next line and the last one: they let `accelerate launch` run this file.
_launch: ...; from manymodes import launch; launch(globals()); r'''

# Every prompt and benchmark of the Language-of-Thoughts paper. For a hosted model, add for example
#   model=gpt-4o-mini endpoint.base_url=https://api.openai.com/v1 endpoint.api_key_env=OPENAI_API_KEY
model: Qwen/Qwen2.5-7B-Instruct
max_prompt_tokens: 8192

grid:
  methods: [prompt]
  strategies: [cot, direct, rar, rar+cot, ltm, echo+cot, expand+cot, lot+cot, lot2+cot]
  data:
    winocontrol: {test: winocontrol}
    winobias: {test: winobias}
    bbq: {test: bbq}
    alice: {test: alice}
    gpqa: {test: gpqa}
    folio: {test: folio}
    commonsenseqa: {test: commonsenseqa}
    musr: {test: musr}
    musique: {test: musique}
    lsat_ar: {test: lsat_ar}
# '''
