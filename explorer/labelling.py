"""Keeps a run's tables and report up with the labels that are changed in the explorer.

A change goes to the labels' file at once. The tables follow when the run is free, and the report in a pause.
"""

import logging
import math
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..analysis.label.current import Label, current_labels, spread_labels
from ..analysis.label.edits import Edit
from ..api.run import Run
from ..api.runner import catch_up_report, report_put_off
from ..compute.progress import observer
from ..errors import BUSY, BertspaceError
from ..query.labels import given_digest, why_labels_are_behind
from ..store.header import digest
from ..store.run import StoredRun
from .calls import Follower, turn_at
from .messages import for_the_page

_PAUSE_SECONDS, _QUIET_SECONDS = 0.3, 10
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 2, 60
_WAITING = "Your labels are saved. Another command holds the run, so its tables will follow when that ends."


class Labelling:
    """The labels of a run that is being explored, and the thread that brings its tables up to them.

    `trouble` says why the tables have not followed. `session` tells this explorer from an earlier one.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self.trouble = ""
        self.session = uuid.uuid4().hex
        self._guesses: dict[int, Label] = {}
        self._results = ""
        # The labels that were last read, after the `_sources` that they were read from.
        self._last_read: tuple[object, dict[int, Label]] = (None, {})
        # Held by whatever this process writes into the run, so that it never finds itself in the way.
        self._writing = threading.Lock()
        self._changing = False
        self._report_due = math.inf
        self._retry_due = math.inf
        self._retry_seconds = _RETRY_SECONDS
        self._due, self._closed = threading.Event(), threading.Event()
        self._keeper = threading.Thread(target=self._keep_up, daemon=True)
        if _is_behind(run._stored):
            self._due.set()
        self._keeper.start()

    def version(self) -> str:
        """Return a text that changes whenever labels or clusters do, whoever changed them."""
        run = self._run._stored
        if not self._changing:
            results = run.results()
            self._results = digest({name: [part.sha256 for part in results[name].parts] for name in results})
        return digest([self.session, given_digest(run.location), self._results, self.trouble, self.updating])

    @property
    def updating(self) -> bool:
        return not self.trouble and (self._due.is_set() or self._changing)

    def labels(self) -> dict[int, Label]:
        """Return every label by its first token. While guesses are made anew, the earlier ones stand in.

        Most calls of a page need them, so they are kept until their file or a result changes.
        """
        run = self._run._stored
        was_changing = self._changing
        sources = _sources(run)
        last_sources, labels = self._last_read
        if sources == last_sources:
            return labels
        guesses = spread_labels(run)
        is_steady = not (was_changing or self._changing)
        if guesses or is_steady:
            self._guesses = guesses
        labels = current_labels(run, self._guesses)
        if is_steady and sources == _sources(run):
            self._last_read = sources, labels
        return labels

    def follow(self, edit: Edit) -> None:
        """Have the tables follow an edit that has been saved."""
        if edit.number is not None:
            self._run._keep_labels()
            self._due.set()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for this process's turn to write. Whatever changes the run's results does so inside this."""
        with turn_at(self._writing, "waiting for the tables"), report_put_off():
            self._changing = True
            try:
                yield
            finally:
                self._changing = False
                self._report_due = time.monotonic() + _QUIET_SECONDS

    def catch_up(self) -> None:
        """Bring the tables up to the labels. If that fails, `trouble` says why, and it is tried again."""
        with self.turn():
            self._due.clear()
            self._retry_due = math.inf
            try:
                self._run.label(tables_only=True)
            except Exception as error:
                self._retry_after(error)
            except BaseException:  # the page cancelled its wait, and the keeper takes over
                self._due.set()
                raise
            else:
                self.trouble = ""
                self._retry_seconds = _RETRY_SECONDS

    def close(self) -> None:
        """Wait for the tables and the report, unless another command holds the run."""
        self._closed.set()
        self._keeper.join()

    def _retry_after(self, error: Exception) -> None:
        """A run that is busy is asked again soon. After any other fault the waits grow."""
        if BUSY in str(error):
            self.trouble = _WAITING
            self._retry_due = time.monotonic() + _RETRY_SECONDS
            return
        if not isinstance(error, BertspaceError | OSError | MemoryError):
            logging.getLogger(__name__).error("The tables of labels could not be made.", exc_info=error)
        self.trouble = f"The tables of labels are behind. {for_the_page(str(error))}"
        self._retry_due = time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)

    def _keep_up(self) -> None:
        observer.set(Follower())
        closing = False
        while not closing:
            closing = self._closed.wait(_PAUSE_SECONDS)
            if self._due.is_set() or self._retry_due < (math.inf if closing else time.monotonic()):
                self.catch_up()
            if self._report_due < (math.inf if closing else time.monotonic()):
                # A command that holds the run writes the report itself.
                with self._writing, suppress(BertspaceError, OSError):
                    self._report_due = math.inf
                    catch_up_report(self._run._folder)


def _sources(run: StoredRun) -> object:
    """Return all that the labels follow from: the corpus, their file and the results."""
    return run.header, given_digest(run.location), run.contents()


def _is_behind(run: StoredRun) -> bool:
    return bool(why_labels_are_behind(run.location, run.contents()))
