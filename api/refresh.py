"""`refresh`: computes every stale result of a run again, with the options that it was asked with."""

from dataclasses import dataclass, field
from typing import Any

from ..analysis.contract import Step
from ..analysis.summary import SUMMARY
from ..compute.options import ComputeOptions
from ..compute.progress import note
from ..errors import BertspaceError, InputError
from ..options import declared
from ..store.header import digest
from ..store.manifests import MAP, SKIPPED, Contents, Manifest
from ..store.ownership import remove_result
from ..store.run import RunFolder
from .analyses import ANALYSES
from .runner import holding, perform, restored


@dataclass(frozen=True)
class Refreshed:
    """What `refresh` did: the commands that were `computed` again, and why each that `failed` did so."""

    computed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def lines(self) -> list[str]:
        lines = [f"Computed again: {'; '.join(self.computed)}."] if self.computed else []
        lines += [f"Still stale: {command}. {reason}" for command, reason in self.failed.items()]
        return lines or ["No result is stale."]

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def refresh(folder: RunFolder, compute: ComputeOptions) -> Refreshed:
    """Compute the stale results, each after those that it rests on. One that fails does not stop the rest."""
    if not folder.open().contents().stale:
        return Refreshed()
    reasons: dict[str, str] = {}
    with holding(folder, compute):
        stale = folder.open().contents().stale
        for result in _in_order(stale):
            contents = folder.open().contents()
            if result.name in contents.stale:  # or it was computed together with an earlier one
                note(f"Computing again: {result.key}")
                try:
                    _compute_again(folder, result, contents, compute)
                except BertspaceError as error:
                    reasons[result.name] = str(error)
        left = folder.open().contents().stale
    failed = {
        result.key: reasons.get(name, "What it rests on has changed again.") for name, result in left.items()
    }
    computed = [result.key for result in _in_order(stale) if result.key not in failed]
    return Refreshed(list(dict.fromkeys(computed)), failed)


def _in_order(stale: dict[str, Manifest]) -> list[Manifest]:
    """Put each result after those that it rests on, and otherwise in the order in which they were made."""
    ordered: dict[str, Manifest] = {}
    seen = set()

    def add(result: Manifest) -> None:
        seen.add(result.name)
        for need in result.needs:
            if need in stale and need not in seen:
                add(stale[need])
        ordered.setdefault(result.name, result)

    def place(result: Manifest) -> tuple[bool, bool, str]:
        # Other commands read the centroids of `analyze`. A result without options comes with another's call.
        return result.analysis != "analyze", not result.asked, result.created

    for result in sorted(stale.values(), key=place):
        add(result)
    return list(ordered.values())


def _compute_again(folder: RunFolder, result: Manifest, contents: Contents, compute: ComputeOptions) -> None:
    """Repeat the result's call, but leave alone the other results that this call would replace."""
    if result.analysis == MAP:
        raise InputError(
            "A run does not keep your function. In Python, call "
            f'run.map(function, name="{result.tables[0]}", layer={result.options["layer"]}) again; '
            f"or delete tables/{result.name}.json to go on without it."
        )
    analysis = next((known for known in ANALYSES if known.name == result.analysis), None)
    if analysis is None:
        raise InputError(f"This release has no command {result.analysis}.")
    if waiting := [contents.stale[need].key for need in result.needs if need in contents.stale]:
        raise InputError(f"It rests on `{waiting[0]}`, which is stale too.")
    keywords = restored(_options_of(result, contents), folder.location)
    keywords |= {option.name: getattr(compute, option.name) for option in declared(ComputeOptions)}
    if analysis.makes_run:  # a query may pick other sentences from the grown corpus
        keywords |= {"out": folder.location.url, "overwrite": True}
    known = {option.name for option in declared(analysis.options)}
    options = analysis.options(**{name: value for name, value in keywords.items() if name in known})
    offered: list[str] = []

    def wanted(step: Step) -> bool:
        offered.append(step.name)
        if other := contents.stale.get(step.name):
            same_call = other.name == result.name or other.asked in (result.asked, {})
            return same_call and not other.needs.keys() & folder.open().contents().stale.keys()
        current = contents.results.get(step.name)
        if current and step.name in result.needs and digest(current.options) != digest(step.settings):
            raise InputError(f"It rests on `{current.key}`, which does not fit its options. Run it yourself.")
        return current is None or step.incidental

    perform(analysis, folder, options, wanted)
    _check_outcome(folder, result, offered)


def _options_of(result: Manifest, contents: Contents) -> dict[str, Any]:
    """Return the result's options, with those that an earlier step of the same command has since changed.

    A polysemy model follows the silhouettes' new seed, and a word2vec score the run's new word2vec.
    """
    asked = dict(result.asked)
    for need in result.needs:
        source = contents.results.get(need)
        if source and source.analysis == result.analysis:
            deciding = {source.name, *source.options}
            asked |= {name: value for name, value in source.asked.items() if name in deciding}
    return asked


def _check_outcome(folder: RunFolder, result: Manifest, offered: list[str]) -> None:
    """Say why the result is still stale. If its successor has another file name, remove it."""
    run = folder.open()
    contents = run.contents()
    if result.name not in contents.stale:
        return
    if skipped := contents.results.get(SKIPPED + result.name):
        raise InputError(" ".join(skipped.notes))
    successors = [contents.results[name] for name in offered if name in contents.results]
    tables = {table for successor in successors for table in successor.tables} - {SUMMARY.name}
    if result.name in offered or tables.isdisjoint(result.tables):
        raise InputError("Its options do not give it any more. Run its command yourself.")
    remove_result(run.location, result.name)
    run.save_views()
