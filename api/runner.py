"""The runner: it holds the run, keeps what is current, commits each result alone, and writes the report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

from ..analysis.contract import Analysis, AnalysisOptions, Needs, Step
from ..analysis.reuse import current_result, forget_skipped, record_skipped
from ..compute.cluster import computing
from ..compute.options import ComputeOptions
from ..compute.progress import note, stage
from ..errors import BertspaceError, ModelError
from ..report.blocks import Section, with_distinct_names
from ..report.facts import Facts
from ..report.page import REPORT, report_is_current, write_report
from ..store.lock import writing
from ..store.manifests import Contents, Manifest
from ..store.permissions import made_from
from ..store.results import new_draft
from ..store.run import RunFolder, StoredRun
from .analyses import ANALYSES


@dataclass
class _Call:
    """What the outermost call has to know of those within it, to decide on the report."""

    wants_report: bool = False
    has_computed: bool = False


_call: ContextVar[_Call | None] = ContextVar("call", default=None)
_report_waits = ContextVar("report_waits", default=False)


@contextmanager
def report_put_off() -> Iterator[None]:
    """For a caller that changes the run many times a minute, and calls `catch_up_report` in a pause."""
    token = _report_waits.set(True)
    try:
        yield
    finally:
        _report_waits.reset(token)


def catch_up_report(folder: RunFolder) -> None:
    with holding(folder, ComputeOptions()):
        pass


@contextmanager
def holding(folder: RunFolder, options: ComputeOptions, *, report: bool = False) -> Iterator[None]:
    """Calls within this share its lock and its cluster. The outermost one brings the report up to date.

    With `report`, one is written even if the run has none yet.
    """
    if outer := _call.get():
        outer.wants_report |= report
        yield
        return
    with writing(folder.location), computing(options):
        token = _call.set(call := _Call(report))
        try:
            yield
        except Exception:
            # Results may have been replaced before the fault. Ctrl-C and a kill leave this to the next call.
            if call.has_computed:
                with suppress(BertspaceError, OSError):
                    _refresh(folder, wanted=False)
            raise
        finally:
            _call.reset(token)
        _refresh(folder, wanted=call.wants_report)


def perform(analysis: Analysis[...], folder: RunFolder, options: AnalysisOptions) -> list[Manifest]:
    """Every result that the options ask for, whether it was computed now or before."""
    if not analysis.makes_run:
        folder.open()  # what is no run is refused before a lock is put in it
    results, kept = [], []
    with (
        computing(options) if options.only_reads else holding(folder, options, report=analysis.writes_report),
        made_from(folder.location.url),
    ):
        for step in analysis.module("steps").steps(folder if analysis.makes_run else folder.open(), options):
            if isinstance(step, Step):
                run = folder.open()
                sources = _sources(run, step.needs)
                if result := _current(run, step, sources):
                    kept += [step.title] * (not step.incidental)
                else:
                    result = _compute(run, step, sources)
            else:
                result = step
            if not (isinstance(step, Step) and step.incidental):
                results.append(result)
            for text in result.notes:
                note(text)
        if results:
            folder.open().save_views()
        if kept:
            note(f"Already computed with these options, and kept: {'; '.join(kept)}.")
    return results


def write_page(run: StoredRun) -> list[str]:
    """Returns the damage that kept sections out of it."""
    damage = stage("report", partial(write_report, run, [partial(sections_of, one) for one in ANALYSES]))
    note(f"Report: {run.location / REPORT}")
    return damage


def sections_of(analysis: Analysis[...], facts: Facts) -> list[Section]:
    return with_distinct_names(analysis.module("section").sections(facts))


def _refresh(folder: RunFolder, *, wanted: bool) -> None:
    """A report that is there must not go on showing figures that have been replaced."""
    if _report_waits.get() or not (wanted or (folder.location / REPORT).exists()):
        return
    if not report_is_current(run := folder.open()):
        for damage in write_page(run):
            note(f"The report leaves a section out. {damage}")
    elif wanted:
        note(f"Report: {run.location / REPORT}")


def _sources(run: StoredRun, needs: Needs) -> list[Manifest]:
    contents = run.contents() if needs.tables else Contents({})
    return [holder for table in needs.tables if (holder := contents.holder(table.name))]


def _current(run: StoredRun, step: Step, sources: list[Manifest]) -> Manifest | None:
    found = step.reusable and current_result(run, step.name, step.settings, sources)
    if found:
        forget_skipped(run, step.name)
    return found or None


def _compute(run: StoredRun, step: Step, sources: list[Manifest]) -> Manifest:
    def work() -> Manifest:
        draft = new_draft(run, step.name)
        return draft.commit(list(step.compute(draft)), options=step.settings, needs=sources)

    if not (lacking := _lacking(run, step.needs, sources)):
        try:
            result = stage(step.title, work)
        except ModelError as error:  # also from a worker that cannot see the model
            if not step.needs.model:
                raise
            # A result holds no path.
            lacking = f"for want of the model. {str(error).replace(run.location.url, 'The run')}"
        else:
            if call := _call.get():
                call.has_computed = True
            forget_skipped(run, step.name)
            run.save_views()
            return result
    return record_skipped(run, step.name, f"Skipped the {step.title}, {lacking}")


def _lacking(run: StoredRun, needs: Needs, sources: list[Manifest]) -> str | None:
    if needs.pairs and not run.provenance["counts"]["pairs"]:
        return "as the run has no pair inputs."
    if absent := sorted(set(needs.layers) - set(run.layers)):
        return f"as the run has no layer {absent[0]}."
    for table in needs.tables:
        if not any(table.name in one.tables for one in sources):
            maker = next(one.name for one in ANALYSES if table in one.tables)
            return f"as the run has no {table.name} yet. `bertspace {maker} RUN` computes that table."
    return None
