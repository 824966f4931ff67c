"""Reasoning strategies: how a problem is put to the model."""

from manymodes.strategies.prompts import STRATEGIES, Strategy, choose_strategy

__all__ = ["STRATEGIES", "Strategy", "choose_strategy"]
