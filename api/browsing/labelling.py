"""Labels go to their file at once. The tables follow when the run is free, and the report in a pause."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...analysis.label.current import Label, current_labels, spread_labels
from ...analysis.label.edits import Edit
from ...compute.observer import observer
from ...inputs.errors import BertspaceError
from ...store.errors import BUSY
from ...store.given_labels import GIVEN_RESULT, given_digest
from ...store.header import digest
from ...store.run import StoredRun
from ..run import Run
from ..runner import catch_up_report, report_put_off
from .following import Follower, turn_at

_PAUSE_SECONDS, _RETRY_SECONDS, _QUIET_SECONDS = 0.3, 2, 10
_WAITING = "Your labels are saved. Another command holds the run, so its tables will follow when that ends."


class Labelling:
    """`trouble` says why the tables have not followed."""

    def __init__(self, run: Run) -> None:
        self._run, self.trouble = run, ""
        self._spread: dict[int, Label] = {}
        self._results = ""
        # Held by whatever this process writes into the run, so that it never finds itself in the way.
        self._writing, self._changing = threading.Lock(), False
        self._report_due = math.inf
        self._due, self._closed = threading.Event(), threading.Event()
        self._keeper = threading.Thread(target=self._keep_up, daemon=True)
        if _is_behind(run._stored):
            self._due.set()
        self._keeper.start()

    def version(self) -> str:
        """It changes whenever labels or clusters do, whoever changed them."""
        run = self._run._stored
        if not self._changing:
            results = run.results()
            self._results = digest({name: [part.sha256 for part in results[name].parts] for name in results})
        return digest([given_digest(run.location), self._results, self.trouble, self.updating])

    @property
    def updating(self) -> bool:
        return self._due.is_set() or self._changing

    def labels(self) -> dict[int, Label]:
        """While labels are being spread anew, the earlier ones stand in for them."""
        run = self._run._stored
        before = self._changing
        spread = spread_labels(run)
        if spread or not (before or self._changing):
            self._spread = spread
        return current_labels(run, self._spread)

    def follow(self, edit: Edit) -> None:
        """Have the tables follow an edit that has been saved."""
        if edit.number is not None:
            self._run._keep_labels()
            self._due.set()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """For whatever changes the run's results."""
        with turn_at(self._writing, "waiting for the tables"), report_put_off():
            self._changing = True
            try:
                yield
            finally:
                self._changing, self._report_due = False, time.monotonic() + _QUIET_SECONDS

    def spread(self) -> None:
        """If another command holds the run, they are spread when it ends."""
        with self.turn():
            try:
                self._update()
            except BertspaceError as error:
                if BUSY not in str(error):
                    raise

    def close(self) -> None:
        """Waits for the tables and the report, unless another command holds the run."""
        self._closed.set()
        self._keeper.join()

    def _keep_up(self) -> None:
        observer.set(Follower())
        closing = False
        while not closing:
            closing = self._closed.wait(_RETRY_SECONDS if self.trouble else _PAUSE_SECONDS)
            if self._due.is_set():
                with self.turn(), suppress(BertspaceError, OSError):
                    self._due.clear()
                    self._update()
            if self._report_due < (math.inf if closing else time.monotonic()):
                # A command that holds the run writes the report itself.
                with self._writing, suppress(BertspaceError, OSError):
                    self._report_due = math.inf
                    catch_up_report(self._run._folder)

    def _update(self) -> None:
        try:
            self._run.label(tables_only=True)
        except (BertspaceError, OSError) as error:
            self.trouble = _WAITING if BUSY in str(error) else f"The tables of labels are behind. {error}"
            if BUSY in str(error):
                self._due.set()
            raise
        self.trouble = ""


def _is_behind(run: StoredRun) -> bool:
    contents = run.contents()
    unread = GIVEN_RESULT not in contents.results and given_digest(run.location) is not None
    return unread or contents.labels_are_behind(run.location)
