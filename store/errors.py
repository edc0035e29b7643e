"""The errors that a run can raise."""

from ..inputs.errors import InputError

REPAIR = "Run the same `bertspace embed` again to repair it."
BUSY = "is being written by another bertspace command. Wait for it to end"
# The waits before the second and the third try, after a fault that may pass, such as a lost connection.
RETRY_SECONDS = [2.0, 15.0]


class StoreError(InputError):
    """A run is missing, unfinished, in use or made with other options. The message says what to do."""


class DamageError(StoreError):
    """A file of a run is not what was written."""
