"""The runner: it holds the run, keeps what is current, commits each result alone, and writes the report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..analysis.contract import Analysis, AnalysisOptions, Needs, Step
from ..analysis.reuse import current_result, forget_skipped, record_skipped
from ..compute.cluster import computing
from ..compute.options import ComputeOptions
from ..compute.progress import note, stage
from ..errors import BertspaceError, InputError, ModelError
from ..report.blocks import Section, with_distinct_names
from ..report.facts import Facts
from ..report.page import REPORT, report_is_current, write_report
from ..store.lock import writing
from ..store.manifests import Contents, Manifest, Part
from ..store.permissions import made_from
from ..store.results import columns_of, new_draft
from ..store.run import RunFolder, StoredRun
from .analyses import ANALYSES
from .asked import command_line, recorded


@dataclass
class _Call:
    """What the outermost call has to know of those within it, to decide on the report."""

    wants_report: bool = False
    has_computed: bool = False


_call: ContextVar[_Call | None] = ContextVar("call", default=None)
_report_waits = ContextVar("report_waits", default=False)


@contextmanager
def report_put_off() -> Iterator[None]:
    """Leave the report as it is, for a caller that makes many changes and then calls `catch_up_report`."""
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
    """Lock the run and start computing. Inner calls share both, and the outermost renews the report.

    With `report`, one is written even if the run has none yet.
    """
    if outer := _call.get():
        outer.wants_report |= report
        yield
        return
    with writing(folder.location), computing(options):
        call = _Call(report)
        token = _call.set(call)
        try:
            yield
        except Exception:
            # Results may have been replaced before the fault. Ctrl-C and a kill leave this to the next call.
            if call.has_computed:
                with suppress(BertspaceError, OSError):
                    _renew_report(folder, wanted=False)
            raise
        finally:
            _call.reset(token)
        _renew_report(folder, wanted=call.wants_report)


def perform(
    analysis: Analysis[...],
    folder: RunFolder,
    options: AnalysisOptions,
    wanted: Callable[[Step], bool] = bool,
) -> list[Manifest]:
    """Return every result that the options ask for, whether it is computed now or was before.

    A step that is not `wanted` is passed over.
    """
    if not analysis.makes_run:
        folder.open()  # what is no run is refused before a lock is put in it
    results: list[Manifest] = []
    kept: list[str] = []
    with (
        computing(options) if options.only_reads else holding(folder, options, report=analysis.writes_report),
        made_from(folder.location.url),
    ):
        for step in analysis.module("steps").steps(folder if analysis.makes_run else folder.open(), options):
            if isinstance(step, Manifest):  # one that the analysis has saved itself
                result = step
                results.append(result)
            elif wanted(step):
                result, is_new = _result_of(folder.open(), replace(step, asked=step.asked or options))
                if not step.incidental:
                    results.append(result)
                    if not is_new:
                        kept.append(step.title)
            else:
                continue
            for text in result.notes:
                note(text)
        if results:
            folder.open().save_views()
        if kept:
            note(f"Already computed with these options, and kept: {'; '.join(kept)}.")
    return results


def write_page(run: StoredRun) -> list[str]:
    """Write the report. Returns the damage that kept sections out of it."""
    damage = stage(
        "report", partial(write_report, run, [partial(sections_of, analysis) for analysis in ANALYSES])
    )
    note(f"Report: {run.location / REPORT}")
    return damage


def report_sections(facts: Facts) -> list[Section]:
    """Return every analysis's sections, in the report's order."""
    return [section for analysis in ANALYSES for section in sections_of(analysis, facts)]


def sections_of(analysis: Analysis[...], facts: Facts) -> list[Section]:
    return with_distinct_names(analysis.module("section").sections(facts))


def _renew_report(folder: RunFolder, *, wanted: bool) -> None:
    """Write the report again if it is there and shows figures that have been replaced, or is `wanted`."""
    if _report_waits.get() or not (wanted or (folder.location / REPORT).exists()):
        return
    if not report_is_current(run := folder.open()):
        for damage in write_page(run):
            note(f"The report leaves a section out. {damage}")
    elif wanted:
        note(f"Report: {run.location / REPORT}")


def _result_of(run: StoredRun, step: Step) -> tuple[Manifest, bool]:
    """Return the step's result, and whether it had to be computed."""
    sources = _sources(run, step)
    if step.reusable and (current := current_result(run, step.name, step.settings, sources)):
        forget_skipped(run, step.name)
        return current, False
    return _compute(run, step, sources), True


def _sources(run: StoredRun, step: Step) -> list[Manifest]:
    """Return the results that a step rests on. It would replace itself if it were among them."""
    if not step.needs.tables:
        return []
    contents = run.contents()
    sources = {}
    for table in step.needs.tables:
        for holder in contents.holders(table.name):
            if _rests_on(holder, step.name, contents):
                raise InputError(
                    f"The {step.title} cannot be computed from the table {table.name}: it would replace a "
                    "result that this table comes from. Choose the uses or the groups by something else."
                )
            sources[holder.name] = holder
    return list(sources.values())


def _rests_on(result: Manifest, name: str, contents: Contents) -> bool:
    return result.name == name or any(
        _rests_on(contents.results[need], name, contents) for need in result.needs
    )


def _description(run: StoredRun, step: Step, parts: list[Part]) -> dict[str, Any]:
    """Return the fields by which the result's manifest describes it."""
    analysis = next(known for known in ANALYSES if known.options is type(step.asked))
    written = {part.table for part in parts}
    return {
        "analysis": analysis.name,
        "asked": recorded(step.asked, run.location),
        "key": command_line(analysis.name, step.asked),
        "columns": columns_of(table for table in run.tables if table.name in written),
        "survives_append": step.survives_append,
    }


def _compute(run: StoredRun, step: Step, sources: list[Manifest]) -> Manifest:
    """Compute and commit a step's result, or record why it has to be skipped."""

    def work() -> Manifest:
        draft = new_draft(run, step.name)
        parts = list(step.compute(draft))
        return draft.commit(parts, options=step.settings, needs=sources, **_description(run, step, parts))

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
        if not any(table.name in source.tables for source in sources):
            maker = next(analysis.name for analysis in ANALYSES if table in analysis.tables)
            return f"as the run has no {table.name} yet. `bertspace {maker} RUN` computes that table."
    return None
