"""The error that every reader raises."""


class InputError(ValueError):
    """Something a user gave cannot be used. The message names the file or option, and the cause."""
