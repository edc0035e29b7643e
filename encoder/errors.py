"""The error for a model or device that cannot be used."""


class ModelError(ValueError):
    """The model, layer or device that a user named is unsuitable. The message says why."""
