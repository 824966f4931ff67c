"""Builds regular expressions from parts that can be named and read one at a time."""


def either(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def phrases(*lists: str) -> str:
    """Any of the comma-separated phrases, as whole words. A phrase may be a pattern."""
    return rf"\b{either(*(phrase for each in lists for phrase in each.split(', ')))}\b"
