"""Errors whose text is written for the user. Every interface shows it as it is."""


class ReplaylogError(Exception):
    """What was wrong, where, and what to do."""


class UnreadableError(ReplaylogError):
    """A file or a record that is not a log we can read."""


class NotFoundError(ReplaylogError):
    """An eval, test, conversation or turn that does not exist."""
