"""Finds results that need not be computed again, and records those that could not be computed."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..query.saved import whole_result
from ..store.header import digest, version
from ..store.manifests import Manifest
from ..store.ownership import remove_result
from ..store.results import new_draft
from ..store.run import StoredRun
from .summary import SUMMARY


def current_result(
    run: StoredRun, name: str, settings: Mapping[str, Any], sources: Iterable[Manifest]
) -> Manifest | None:
    """Return the saved result, if computing it from these settings and sources would give the same."""

    def same(found: Manifest) -> bool:
        return (
            found.version == version("bertspace")  # a later release may have corrected it
            and digest(found.options) == digest(settings)
            and found.needs == {source.name: source.identity for source in sources}
        )

    return whole_result(run, name, same)


def record_skipped(run: StoredRun, name: str, reason: str) -> Manifest:
    """Save why a result was skipped, for the report. The same reason again changes nothing."""
    if earlier := whole_result(run, f"skipped-{name}", lambda found: found.notes == (reason,)):
        return earlier
    draft = new_draft(run, f"skipped-{name}")
    draft.notes.append(reason)
    # By its empty file, a damaged manifest is told from a user's JSON file.
    return draft.commit([draft.write(SUMMARY, [])], options={})


def forget_skipped(run: StoredRun, name: str) -> None:
    remove_result(run.location, f"skipped-{name}")
