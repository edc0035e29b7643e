"""The folder of a run that was given no `out`."""

import shutil
import tempfile
import weakref

from ..store.location import Location


class TemporaryFolder:
    """It is removed when nothing refers to it any more, or when Python ends."""

    def __init__(self) -> None:
        self.location = Location.of(tempfile.mkdtemp(prefix="bertspace-run-"))
        weakref.finalize(self, shutil.rmtree, self.location.url, ignore_errors=True)
