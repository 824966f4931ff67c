"""Reasoning strategies: how a problem is put to the model."""

from manymodes.strategies.catalogue import by_name, choose_strategy, collection_strategies
from manymodes.strategies.prompts import Strategy, Task, asking, posed
from manymodes.strategies.worked import with_written_examples

__all__ = [
    "Strategy",
    "Task",
    "asking",
    "by_name",
    "choose_strategy",
    "collection_strategies",
    "posed",
    "with_written_examples",
]
