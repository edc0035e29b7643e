"""The errors that bertspace raises on purpose."""

from .wording import printable


class BertspaceError(Exception):
    """Something cannot be done as it was asked. The message names the cause, and usually the remedy.

    `InputError`, `StoreError` and `ModelError` all derive from this.

    >>> try:
    ...     bs.open_run("nowhere")
    ... except bs.BertspaceError as error:
    ...     print(type(error).__name__)
    StoreError
    """

    def __str__(self) -> str:
        """A message quotes names of files and fields, which must not steer the terminal."""
        return "\n".join(map(printable, super().__str__().split("\n")))


class InputError(BertspaceError, ValueError):
    """A file, a text or an option cannot be used. The message names it, and the cause."""


class ModelError(BertspaceError, ValueError):
    """The model, layer or device that a user named is unsuitable. The message says why."""


REPAIR = "Run the same `bertspace embed` again to repair it."
BUSY = "is being written by another bertspace command. Wait for it to end"
# The waits before the second and the third try, after a fault that may pass, such as a lost connection.
RETRY_SECONDS = [2.0, 15.0]


class StoreError(InputError):
    """A run is missing, unfinished, in use or made with other options. The message says what to do."""


class DamageError(StoreError):
    """A file of a run is not what was written."""
