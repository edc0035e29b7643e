"""The error for a model or device that cannot be used."""

from ..inputs.errors import BertspaceError


class ModelError(BertspaceError, ValueError):
    """The model, layer or device that a user named is unsuitable. The message says why."""
