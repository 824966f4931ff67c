"""Loading models and adapters, rendering prompts, and scoring tokens."""
