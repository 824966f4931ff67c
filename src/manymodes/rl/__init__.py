"""GRPO: group-relative policy optimisation of a second LoRA adapter."""
