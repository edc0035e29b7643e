"""The runner: it holds the run, keeps what is current, commits each result alone, and writes the report.

It also records in each manifest the options that the result was asked with, and its command line.
"""

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Any

from ..analysis.contract import Analysis, AnalysisOptions, Needs, Step
from ..analysis.reuse import current_result, forget_skipped, record_skipped
from ..compute.cluster import computing
from ..compute.options import ComputeOptions
from ..compute.progress import note, stage
from ..errors import BertspaceError, InputError, ModelError
from ..options import Declared, declared, is_frame
from ..query.marked import only_targets
from ..report.blocks import Section, with_distinct_names
from ..report.facts import Facts
from ..report.page import REPORT, report_is_current, write_report
from ..store.description import padding_warning
from ..store.location import Location
from ..store.lock import writing
from ..store.manifests import Manifest, Part, rests_on
from ..store.permissions import made_from
from ..store.results import columns_of, new_draft
from ..store.run import RunFolder, StoredRun
from ..wording import storable
from .analyses import ANALYSES

# The options with these placeholders may name a file or a folder.
_PLACES = {"FILE", "SET", "SOURCE", "OTHER", "NAME_OR_DIR", "PROBES"}
_SHOWN_VALUES = 5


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
        run = folder.open()  # what is no run is refused before a lock is put in it
        if analysis.needs_tokens and run.pools_targets:
            raise InputError(f"{analysis.name} studies all words and pieces. {only_targets(run)}")
        if warning := padding_warning(run):
            note(warning)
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
                maker = _analysis_for(step.asked) if step.asked else analysis
                result, is_new = _result_of(folder.open(), maker, replace(step, asked=step.asked or options))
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


def _analysis_for(options: AnalysisOptions) -> Analysis[...]:
    return next(analysis for analysis in ANALYSES if analysis.options is type(options))


def _result_of(run: StoredRun, analysis: Analysis[...], step: Step) -> tuple[Manifest, bool]:
    """Return the step's result, and whether it had to be computed."""
    sources = _sources(run, step)
    if step.reusable and (current := current_result(run, step.name, step.settings, sources)):
        forget_skipped(run, step.name)
        return current, False
    return _compute(run, analysis, step, sources), True


def _sources(run: StoredRun, step: Step) -> list[Manifest]:
    """Return the results that a step rests on. It would replace itself if it were among them."""
    if not step.needs.tables:
        return []
    contents = run.contents()
    sources = {}
    for table in step.needs.tables:
        for holder in contents.holders(table.name):
            if rests_on(holder, step.name, contents.results):
                raise InputError(
                    f"The {step.title} cannot be computed from the table {table.name}: it would replace a "
                    "result that this table comes from. Choose the uses or the groups by something else."
                )
            sources[holder.name] = holder
    return list(sources.values())


def _description(run: StoredRun, analysis: Analysis[...], step: Step, parts: list[Part]) -> dict[str, Any]:
    """Return the fields by which the result's manifest describes it."""
    written = {part.table for part in parts}
    return {
        "analysis": analysis.name,
        "asked": recorded(step.asked, run.location),
        "key": command_line(analysis.name, step.asked),
        "columns": columns_of(table for table in run.tables if table.name in written),
        "survives_append": step.survives_append,
        "tables_read": tuple(table.name for table in step.needs.tables if table.offers),
    }


def _compute(run: StoredRun, analysis: Analysis[...], step: Step, sources: list[Manifest]) -> Manifest:
    """Compute and commit a step's result, or record why it has to be skipped."""

    def work() -> Manifest:
        draft = new_draft(run, step.name)
        parts = list(step.compute(draft))
        return draft.commit(
            parts, options=step.settings, needs=sources, **_description(run, analysis, step, parts)
        )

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


def recorded(options: Any, run: Location) -> dict[str, Any]:
    """Return the options in JSON's types. A file is kept as its way from the run, so both can be moved."""
    asked: dict[str, Any] = {}
    for option, value in _deciding(options):
        if isinstance(value, tuple):
            asked[option.name] = [_recorded_value(option, item, run) for item in value]
        else:
            asked[option.name] = _recorded_value(option, value, run)
    return asked


def restored(asked: Mapping[str, Any], run: Location) -> dict[str, Any]:
    """Turn recorded options into keywords again. A file that is gone is refused."""

    def restore(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(restore, value))
        if not isinstance(value, dict):
            return value
        if stem := value.get("stem"):  # all that a result from before 1.2 knows of its benchmark's file
            files = glob.glob(f"{glob.escape(stem)}.*")
            if len(files) != 1:
                raise InputError(f"It needs the one file {stem}.* in the current folder.")
            return files[0]
        path = os.path.normpath(os.path.join(run.url, value["path"])) if run.local else value["path"]
        if not os.path.exists(path):
            raise InputError(f"{path} is not there any more.")
        return path

    return {name: restore(value) for name, value in asked.items()}


def command_line(name: str, options: Any) -> str:
    """Write a call as a user would type it, without the run and the options that have their defaults."""
    words = [name]
    for option, value in _deciding(options):
        if value in (option.default, None, ()):
            continue
        values = value if isinstance(value, tuple) else (value,)
        for item in values[:_SHOWN_VALUES]:
            if not option.argument:
                words.append(option.flag)
            if item is not True:
                is_place = _is_file(option, item) or _is_url(option, item)
                words.append(_quoted(PurePath(item).name if is_place else str(item)))
        if len(values) > _SHOWN_VALUES:
            words.append("…")
    return storable(" ".join(words))


def _deciding(options: Any) -> Iterator[tuple[Declared, Any]]:
    """Yield the options and their values, except those that only say where to compute and to write."""
    elsewhere = {"out", *(option.name for option in declared(ComputeOptions))}
    kind: Any = type(options)
    for option in declared(kind):
        value = getattr(options, option.name)
        if option.name not in elsewhere and option.option.in_command and not is_frame(value):
            yield option, value


def _recorded_value(option: Declared, value: Any, run: Location) -> Any:
    if _is_url(option, value):
        return re.sub(r"://[^/]*@", "://", value)  # a run may be shared, and must hold no password
    if not _is_file(option, value):
        return value
    path = os.path.abspath(os.path.expanduser(value))
    if run.local and PurePath(path).drive == PurePath(run.url).drive:
        path = os.path.relpath(path, run.url)
    return {"path": path}


def _names_a_place(option: Declared, value: Any) -> bool:
    return isinstance(value, str) and (option.option.metavar or option.flag) in _PLACES


def _is_file(option: Declared, value: Any) -> bool:
    """Whether the value names something on this machine. A bare name such as `men` is a public set's."""
    if not _names_a_place(option, value):
        return False
    path = os.path.expanduser(value)
    if value.isalnum() and option.option.metavar in ("SET", "SOURCE"):
        return False
    return os.path.exists(path)


def _is_url(option: Declared, value: Any) -> bool:
    return _names_a_place(option, value) and "://" in value


def _quoted(text: str) -> str:
    """Quote a value for the shell as a person would, so that party = 'Whig' stays readable."""
    if re.fullmatch(r"[\w.,:/=-]+", text):
        return text
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)
