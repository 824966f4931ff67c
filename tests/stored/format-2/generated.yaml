model: model
dtype: float32
prompt: "{question}"
max_new_tokens: 160
stages: [sft, grpo]
styles: {track: false}
reward: {function: stored_reward.token_sum, grade_truncated: true}
data: {train: generated, max_train: 4, validation_size: 0, max_test: 2}
lora: {r: 1, alpha: 1}
collect: {trajectories: solutions}
sft: {epochs: 1}
grpo: {steps: 1, num_generations: 4}
