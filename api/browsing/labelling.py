"""Labels go to their file at once. The tables follow when the run is free, and the report in a pause."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ...analysis.groupings import Items
from ...analysis.label.current import Change, Label, apply_changes, given_labels, spread_labels
from ...analysis.label.tables import LABELS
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
        self._options: dict[str, Any] = {}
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
        given = given_labels(run)
        return given | {token: one for token, one in self._spread.items() if token not in given}

    def change(self, changes: Sequence[Change], items: Items | None, undo: bool) -> tuple[list[Change], int]:
        """A run's first labels decide, by their `items`, which occurrences count as one word."""
        run = self._run._stored
        first = given_digest(run.location) is None
        made, unfit = apply_changes(run, changes, undo=undo)
        if made and first and items:
            self._options |= {"unit": items.unit, "key": items.key.name}
        if made:
            self._run._keep_labels()
            self._due.set()
        return made, unfit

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
                self._update(spread=True)
            except BertspaceError as error:
                if BUSY not in str(error):
                    raise
                self._options["no_spread"] = False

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
                    self._update(spread=False)
            if self._report_due < (math.inf if closing else time.monotonic()):
                # A command that holds the run writes the report itself.
                with self._writing, suppress(BertspaceError, OSError):
                    self._report_due = math.inf
                    catch_up_report(self._run._folder)

    def _update(self, *, spread: bool) -> None:
        """Labels that have been spread once are spread again, in the same way."""
        contents = self._run._stored.contents()
        earlier = (contents.stale | contents.results).get(LABELS.name)
        options: dict[str, Any] = {"no_spread": not earlier} | (earlier.options if earlier else {})
        options |= self._options | ({"no_spread": False} if spread else {})
        try:
            self._run.label(**options)
        except (BertspaceError, OSError) as error:
            self.trouble = _WAITING if BUSY in str(error) else f"The tables of labels are behind. {error}"
            if BUSY in str(error):
                self._due.set()
            raise
        self.trouble, self._options = "", {}


def _is_behind(run: StoredRun) -> bool:
    contents = run.contents()
    unread = GIVEN_RESULT not in contents.results and given_digest(run.location) is not None
    return unread or contents.labels_are_behind(run.location)
