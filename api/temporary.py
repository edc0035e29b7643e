"""The folder of a run that was given no `out`, and the lasting copy of the labels that are given in it."""

import shutil
import tempfile
import threading
import time
import weakref
from pathlib import Path

import platformdirs

from ..compute.progress import note
from ..inputs.label_files import GIVEN_FILE, LABEL_FILES
from ..store.header import complete_header
from ..store.location import Location


class TemporaryFolder:
    """A folder that is removed when nothing refers to it, or when Python ends. Its labels are kept."""

    def __init__(self) -> None:
        self.location = Location.of(tempfile.mkdtemp(prefix="bertspace-run-"))
        self.labels = LastingLabels(self.location)
        weakref.finalize(self, _remove, self.location, self.labels)


class LastingLabels:
    """A copy of a temporary run's labels and their history, in a folder that only its user can open.

    Each run has a folder of its own, so that a new run of the same texts never replaces an earlier one's.
    """

    def __init__(self, run: Location) -> None:
        self._run = run
        self._lock = threading.Lock()
        self.file: Path | None = None

    def update(self) -> bool:
        """Copy what has changed, and return whether the copy is up to date.

        This is called after each change, since a notebook's kernel may be killed at any time.
        """
        try:
            with self._lock:
                for name in LABEL_FILES:
                    if (self._run / name).exists():
                        self._copy(name)
        except OSError as error:
            note(
                f"The labels of this temporary run could not be copied to a lasting place ({error}). "
                f"They are only in {self._run / GIVEN_FILE}. `run.save(PATH)` keeps them with the run."
            )
            return False
        return True

    def tell_of_earlier(self) -> None:
        """Say where the labels are that were last given in another temporary run of the same texts."""
        try:
            files = self._corpus_folder().glob(f"*/{GIVEN_FILE}")
            latest = max(files, key=lambda file: file.stat().st_mtime_ns, default=None)
        except OSError:  # a run without labels has no need of that folder
            return
        if latest:
            note(f"You labelled these texts in an earlier temporary run. {_how_to_use(latest)}")

    def _copy(self, name: str) -> None:
        content = (self._run / name).read_bytes()
        if self.file is None:
            _labels_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            corpus_folder = self._corpus_folder()
            corpus_folder.mkdir(mode=0o700, exist_ok=True)
            self.file = Path(
                tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-"), dir=corpus_folder), GIVEN_FILE
            )
            note(f"This run is temporary, so its labels are also kept elsewhere. {_how_to_use(self.file)}")
        copy = Location.of(self.file.with_name(name))
        if not copy.exists() or copy.read_bytes() != content:
            copy.write_bytes(content)

    def _corpus_folder(self) -> Path:
        return _labels_folder() / complete_header(self._run).fingerprints["corpus"][:12]


def _labels_folder() -> Path:
    return platformdirs.user_data_path("bertspace", appauthor=False) / "labels"


def _how_to_use(file: Path) -> str:
    return f"To use them in a new run: `run.label({str(file)!r})`."


def _remove(run: Location, labels: LastingLabels) -> None:
    if labels.update():
        shutil.rmtree(run.url, ignore_errors=True)
