"""The calls that have both a command and a deployment, in the form that those two doors need.

Importing this is cheap. What a call needs is imported when it is made.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import cleandoc
from typing import Any

from ..analysis.contract import Analysis
from ..errors import InputError
from ..options import Options
from ..pipeline.options import EmbedOptions, RepairOptions
from ..report.blocks import Block, Listing
from .analyses import ANALYSES
from .options import RefreshOptions, RunOptions

RUN_HELP = "An embedded run: a folder or an fsspec URL."


@dataclass(frozen=True)
class Outcome:
    """What a call leaves: its `run`'s folder or URL, what its flow has `returned`, and `blocks` to show.

    `findings` gives the same in sentences. That takes drawing the figures, so it waits to be asked.
    `notes` say what was skipped, left out or doubtful.
    """

    run: str
    returned: str
    blocks: Sequence[Block]
    findings: Callable[[], list[str]] = list
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Command:
    """A command. `call` gets its options, and before them the run, if the command `takes_run`."""

    name: str
    options: Any
    call: Callable[..., Outcome]
    takes_run: bool


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    """Write report.html and its figures from the results that a run has."""


def description(options: Any) -> str:
    """Return an options class's docstring, without its Python example."""
    return cleandoc(options.__doc__).partition(">>>")[0].strip()


def store_listing(run: str) -> Listing:
    from ..store.description import describe, warning_rows
    from ..store.header import complete_header
    from ..store.layout import Store
    from ..store.location import Location

    location = Location.of(run)
    store = Store(location, complete_header(location))
    rows = [("run", location.url), *describe(store).items(), *warning_rows(store)]
    return Listing("What the store holds", (), rows)


def _run(options: RunOptions) -> Outcome:
    from .whole_job import run_whole_job

    return _shown(*run_whole_job(options))


def _embed(options: EmbedOptions) -> Outcome:
    from .embedding import embed_with

    run = str(embed_with(options).path)
    return Outcome(run, run, [store_listing(run)])


def _repair(options: RepairOptions) -> Outcome:
    from .embedding import repair_with

    run = str(repair_with(options).path)
    return Outcome(run, run, [store_listing(run)])


def _report(run: str, options: ReportOptions) -> Outcome:
    from .run import open_run

    opened = open_run(run)
    page = str(opened.report())
    return Outcome(str(opened.path), page, [page])


def _refresh(run: str, options: RefreshOptions) -> Outcome:
    from .refresh import refresh
    from .run import open_run

    opened = open_run(run)
    done = refresh(opened._folder, options)
    if done.failed:  # a script or a flow must not go on as if every result were current
        raise InputError("\n".join(done.lines))
    return Outcome(str(opened.path), str(opened.path), done.lines)


def _on_run(analysis: Analysis[...], run: str, options: Any) -> Outcome:
    from .run import open_run

    return _shown(open_run(run)._perform(analysis, options))


def _making_run(analysis: Analysis[...], options: Any) -> Outcome:
    from .embedding import perform_into

    return _shown(perform_into(analysis, options.out, options))


def _shown(*results: Any) -> Outcome:
    from .result import brief_of

    blocks: list[Block] = []
    for result in results:  # two analyses may both show the headline figures
        blocks += [block for block in brief_of(result) if block not in blocks]
    run = str(results[0].run.path)
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    return Outcome(run, run, blocks, lambda: [line for result in results for line in result.findings], notes)


def _command_of(analysis: Analysis[...]) -> Command:
    call = _making_run if analysis.makes_run else _on_run
    return Command(analysis.name, analysis.options, partial(call, analysis), takes_run=not analysis.makes_run)


COMMANDS = {
    command.name: command
    for command in (
        Command("run", RunOptions, _run, takes_run=False),
        Command("embed", EmbedOptions, _embed, takes_run=False),
        *map(_command_of, ANALYSES),
        Command("repair", RepairOptions, _repair, takes_run=False),
        Command("refresh", RefreshOptions, _refresh, takes_run=True),
        Command("report", ReportOptions, _report, takes_run=True),
    )
}
