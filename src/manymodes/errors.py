"""Failures that the user can act on. The command line prints them without a traceback."""


class ManymodesError(Exception):
    """A failure whose message says what to do about it."""


class InputError(ManymodesError):
    """A recipe, data file or run folder cannot be used as it is."""


class TrainingError(ManymodesError):
    """A run was stopped because going on would waste time or give a wrong result."""
