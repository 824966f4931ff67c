"""What each kind of answer supplies to the rules that all kinds share."""

from typing import Protocol


class Reader(Protocol):
    """Reads answers of one kind. Each method returns every answer on offer, normalised."""

    def stated(self, text: str) -> list[str]:
        """From text that was announced as the answer."""

    def alone(self, line: str) -> list[str]:
        """From a line, if it holds an answer and nothing else."""

    def concluded(self, sentence: str) -> list[str]:
        """From the last sentence of a reply that announces nothing."""
