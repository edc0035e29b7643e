"""Results that need not be computed again, and results that could not be computed."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

from ..store.database import save_views
from ..store.errors import DamageError
from ..store.manifests import Manifest, check_part, read_manifest
from ..store.ownership import remove_result
from ..store.results import new_draft
from ..store.run import Run
from ..store.schema.analysis import SUMMARY
from .progress import note


def reusable(
    run: Run, name: str, options: Mapping[str, Any] | None = None, needs: Iterable[Manifest] = ()
) -> Manifest | None:
    """The result of this name, if it is whole and was made from these vectors, options and other results."""
    try:
        found = read_manifest(run.location, name)
        if (
            found is None
            or found.fingerprint != run.header.fingerprints["vectors"]
            or found.version != version("bertspace")  # a later release may have corrected it
            or options not in (None, found.options)
            or found.needs != {need.name: need.identity for need in needs}
        ):
            return None
        for part in found.parts:
            check_part(run.location, part)
    except DamageError:
        return None
    return found


def record_skipped(run: Run, what: str, reason: str) -> None:
    """A result that holds only the reason, for the report."""
    note(reason)
    draft = new_draft(run, f"skipped-{what}")
    # The empty file marks the result as bertspace's own, to be removed with the run.
    draft.commit([draft.write(SUMMARY, [])], options={}, notes=[reason])


def forget_skipped(run: Run, what: str) -> None:
    if (run.location / f"tables/skipped-{what}.json").exists():
        forget(run, f"skipped-{what}")


def forget(run: Run, name: str) -> None:
    remove_result(run.location, name)
    save_views(run.location, run.header)
