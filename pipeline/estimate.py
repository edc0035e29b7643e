"""Says how large and how long a job will be, and refuses one that the disk cannot hold.

A large corpus is judged twice. Before it is read, its pieces are estimated from excerpts, and it is refused
only if even a low estimate cannot fit. After the plan they have been counted.
"""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..compute.cluster import current_cluster
from ..compute.progress import note
from ..encoder.source import ModelSource
from ..errors import StoreError
from ..inputs.corpus.corpus import CorpusPart
from ..inputs.corpus.excerpts import PLACES, excerpts
from ..store.header import ASIDE, Header
from ..store.layout import Store
from ..store.location import Location
from ..store.ownership import STAGING
from ..wording import counted
from .encode import encoding_seconds, expect_encoding
from .entries import counts_of, lay_out, tokenise
from .recipe import Recipe
from .sample import ORDINARY_WORDS
from .saved_parts import save

# A smaller corpus is planned in seconds, so it is not tried first. An input has about so many bytes.
TRIED_BYTES = 8_000_000
_INPUT_BYTES = 400
# A job is announced from this size or time on. The model is timed only from so many operations on.
LONG_BYTES = 1_000_000_000
_LONG_SECONDS = 60
_TIMED_OPERATIONS = 1e13
# What the corpus tables take for a piece of prose.
_TABLE_BYTES = 22
# The share of an estimate that is relied on, if it is from all over a file and if it is from its head.
_TRUST, _TRUST_IN_HEAD = 0.85, 0.5
# The size of a scan's compressed copy of English prose, over that of the text.
_KEPT = 0.43
_USES_SUGGESTED = 1000
_ARRAY_FOLDERS = ("store.zarr", "marks", ASIDE)


@dataclass(frozen=True)
class Estimate:
    """What a corpus that has not been read will give: its `pieces`, `inputs`, and bytes in `staging`.

    At least the share `certain` of that is to be expected. Of the inputs, so many are `overlapping` the one
    before.
    """

    pieces: int
    inputs: int
    staging: int
    certain: float
    overlapping: int = 0


def estimate_corpus(recipe: Recipe, inputs_before: int = 0) -> Estimate | None:
    """Estimate from excerpts. Return None for a small corpus, a sample, and excerpts without a piece."""
    rules = recipe.rules
    limit = recipe.settings["limit"] and recipe.settings["limit"] - inputs_before
    size = sum(source.size for source in recipe.corpus.sources)
    if min(size, _INPUT_BYTES * (limit or size)) < TRIED_BYTES or recipe.settings.get("per_word"):
        return None
    totals = Counter[str]()
    trusted: list[float] = []
    # The words of a list may be frequent in a file's head and nowhere else.
    trust_in_head = 0 if rules.only_words else _TRUST_IN_HEAD
    with tempfile.TemporaryDirectory() as scratch:
        part = Location.of(scratch) / "excerpt.part"
        for excerpt in excerpts(recipe.corpus, Path(scratch)):
            entries = tokenise(CorpusPart("", list(excerpt.items)), rules)
            save(part, entries)
            counts = counts_of(entries, lay_out(entries, rules))
            counts["staging"] = part.size() if excerpt.items else 0
            totals.update({name: round(count * excerpt.times) for name, count in counts.items()})
            trust = trust_in_head if excerpt.from_head else _TRUST
            trusted += [trust * counts["tokens"] * excerpt.times / excerpt.places] * excerpt.places
    if not totals["tokens"]:
        return None
    least = max(0.0, sum(trusted) - 2 * float(np.std(trusted, ddof=1)) * PLACES**0.5)
    kept = min(1, limit / totals["inputs"]) if limit else 1
    pieces, inputs, staging = (round(kept * totals[name]) for name in ("tokens", "inputs", "staging"))
    return Estimate(pieces, inputs, staging, least / totals["tokens"], totals["overlapping"])


def foresee(recipe: Recipe, run: Location, grown_from: Header | None = None) -> None:
    """Before a large corpus is read, refuse it if it clearly cannot fit, and otherwise announce the job.

    A new run may count on all the room that its folder takes now. An append gives the header that it grows.
    """
    if recipe.settings.get("per_word"):
        _foresee_scan(recipe, run)
    estimate = estimate_corpus(recipe, grown_from.provenance["counts"]["inputs"] if grown_from else 0)
    if estimate is None:
        return
    header = replace(recipe.header(), tokens=estimate.pieces)
    size = run_bytes(header)
    if grown_from:  # its staging folder stays to the end, and its index is there twice for a while
        size += estimate.staging + _index_bytes(replace(header, tokens=header.tokens + grown_from.tokens))
    else:
        size = max(size, estimate.staging + _plan_bytes(header))
    room = free_bytes(run)
    if room is not None and not grown_from:
        room += _bytes_in(run, (*_ARRAY_FOLDERS, "tables", STAGING))
    job = f"By a trial of the corpus, it has about {_rounded(estimate.pieces):,} pieces, which need"
    if room is not None and estimate.certain * size > room:
        # The estimate may be too low as well, so the remedies leave some room.
        remedies = [] if grown_from else _remedies(header, estimate.inputs, _TRUST * room)
        raise _no_room(run, f"{job} about {_in_units(size)}", room, remedies)
    current_cluster().expect_weights(recipe.source, recipe.settings["precision"])
    expect_encoding(recipe.source, header, estimate.pieces)
    header = replace(header, provenance=header.provenance | {"counts": {"overlapping": estimate.overlapping}})
    _announce(job, size, room, recipe.source, header, estimate.pieces, estimate.inputs)


def _foresee_scan(recipe: Recipe, run: Location) -> None:
    """Refuse a sample whose scan cannot keep its copy of the text. Only plain text surely is all text."""
    sources = recipe.corpus.sources
    plain = sum(source.size for source in sources if source.settings["format"] in ("text", "lines"))
    room = free_bytes(run)
    need = (
        f"Until the sample is drawn, the scan keeps a copy of the text, of about {_in_units(_KEPT * plain)}"
    )
    if room is not None and _TRUST_IN_HEAD * _KEPT * plain > room + _bytes_in(run, [STAGING]):
        raise _no_room(run, need, room, [])
    if _KEPT * plain >= LONG_BYTES:
        note(f"{need}.")


def require_room(run: Location, header: Header, *, replacing: bool = False) -> int:
    """Refuse a plan that the disk cannot hold, before it is written. Return the bytes that it will add."""
    staged = _bytes_in(run, [STAGING])
    if header.aside:
        added = header.tokens - header.earlier[-1]["tokens"]
        size: int = _array_bytes(header) + _index_bytes(header) + _TABLE_BYTES * added
        size -= _bytes_in(run, _ARRAY_FOLDERS)
        _refuse_unless_room(run, f"The {added:,} new pieces need", size, free_bytes(run), [])
        return size
    # The staging folder is removed once the tables and columns are written, and before any vector is.
    size, room = max(run_bytes(header), staged + _plan_bytes(header)), free_bytes(run)
    if room is not None:
        room += staged + _bytes_in(run, (*_ARRAY_FOLDERS, "tables"), only_freed=replacing)
    remedies = _remedies(header, header.provenance["counts"]["inputs"], room or 0)
    _refuse_unless_room(run, f"The corpus has {header.tokens:,} pieces, which need", size, room, remedies)
    return run_bytes(header)


def announce_plan(source: ModelSource, header: Header, size: int) -> None:
    """If the job is long, tell of the pieces that a plan adds, of their `size` in bytes, and of the time."""
    pieces = header.tokens - (header.earlier[-1]["tokens"] if header.aside else 0)
    inputs = round(header.provenance["counts"]["inputs"] * pieces / header.tokens)
    _announce(
        f"There are {pieces:,} pieces to encode, which need", size, None, source, header, pieces, inputs
    )


def prepare_to_finish(store: Store, source: ModelSource) -> None:
    """Refuse to go on with a stopped run whose remaining shards cannot fit. Announce a long remainder."""
    header, run = store.header, store.location
    if header.complete or not run.local:
        return
    size = _array_bytes(header) - _bytes_in(run, _ARRAY_FOLDERS)
    vectors = store.vectors()
    missing = (vectors.span(shard) for shard in range(vectors.shards) if not vectors.file(shard).exists())
    pieces = sum(stop - start for start, stop in missing)
    job = f"Of its {header.tokens:,} pieces, {pieces:,} are still to be encoded, which need"
    _refuse_unless_room(run, job, size, free_bytes(run), [])
    inputs = round(header.provenance["counts"]["inputs"] * pieces / header.tokens)
    _announce(job, size, None, source, header, pieces, inputs)


def run_bytes(header: Header) -> int:
    """Return the size of a finished run: exact for its arrays, and typical for its tables."""
    return _array_bytes(header) + _TABLE_BYTES * header.tokens


def free_bytes(run: Location) -> int | None:
    """Return the room on the disk for the vectors. It is None at a URL, or if the disk keeps no count."""
    if not run.local:
        return None
    vectors = Path(run.url, "store.zarr", "embedding")
    usage = shutil.disk_usage(next(folder for folder in (vectors, *vectors.parents) if folder.exists()))
    return usage.free if usage.total else None


def _shape(header: Header) -> Store:
    """Return a store that is nowhere, to ask it for its arrays' sizes."""
    return Store(Location(""), header)


def _array_bytes(header: Header) -> int:
    return sum(array.stored_bytes for array in _shape(header).arrays())


def _index_bytes(header: Header) -> int:
    return sum(array.stored_bytes for array in _shape(header).index_arrays())


def _plan_bytes(header: Header) -> int:
    return sum(array.stored_bytes for array in _shape(header).plan_arrays()) + _TABLE_BYTES * header.tokens


def _bytes_in(run: Location, folders: Iterable[str], *, only_freed: bool = False) -> int:
    """Add up the files in these folders of a local run. Deleting a file with a second link frees nothing."""
    if not run.local:
        return 0
    paths = (Path(run.url, folder, name) for folder in folders for name in (run / folder).files())
    states = map(os.lstat, paths)
    return sum(state.st_size for state in states if not only_freed or state.st_nlink == 1)


def _remedies(header: Header, inputs: int, room: float) -> Iterator[str]:
    """Yield each way to make a run fit, with the size that it gives."""
    layers = header.layers
    for dtype in dict.fromkeys([header.dtype, "float16"]):
        smaller = (replace(header, dtype=dtype, layers=layers[first:]) for first in range(len(layers)))
        fitting = next((other for other in smaller if run_bytes(other) <= room), None)
        if fitting and fitting != header:
            flags = [f"--dtype {dtype}"] if dtype != header.dtype else []
            if fitting.layers != layers:
                flags.append(f"--layers {','.join(map(str, fitting.layers))}")
            yield f"`{' '.join(flags)}` ({_in_units(run_bytes(fitting))})"
    input_bytes = run_bytes(header) / inputs
    if per_word := header.settings.get("per_word"):
        if fewer := _rounded(0.9 * per_word * room / run_bytes(header), down=True):
            yield f"`--per-word {fewer}`, or lower if most words have fewer uses than that"
        return
    if limit := _rounded(0.9 * room / input_bytes, down=True):
        yield f"`--limit {limit}` (the corpus's beginning, about {_in_units(limit * input_bytes)})"
    # A sample also has ordinary text, in which a word is about a piece and a third.
    ordinary = run_bytes(replace(header, tokens=round(2 * ORDINARY_WORDS * 4 / 3)))
    # It draws single sentences, so this is generous where the inputs are pairs.
    each_word = _USES_SUGGESTED * input_bytes
    if ordinary + each_word < room:
        words = "" if header.settings["only_words"] else "--only-words FILE "
        size = f"about {_in_units(ordinary)}, and {_in_units(each_word)} for each word"
        yield f"`{words}--per-word {_USES_SUGGESTED}` (a sample of your words' uses: {size})"


def _refuse_unless_room(
    run: Location, job: str, size: int, room: int | None, remedies: Iterable[str]
) -> None:
    if room is not None and size > room:
        raise _no_room(run, f"{job} {_in_units(size)}", room, remedies)


def _no_room(run: Location, need: str, room: int, remedies: Iterable[str]) -> StoreError:
    fitting = "; ".join(remedies)
    advice = f"These would fit: {fitting}. Or free some room" if fitting else "Free some room"
    return StoreError(
        f"{run}: there is no space for this run. {need}, and the disk has room for {_in_units(room)}. "
        f"{advice}, or put the run on another disk."
    )


def _announce(
    job: str, size: int, room: int | None, source: ModelSource, header: Header, pieces: int, inputs: int
) -> None:
    """Time the model and tell of a long job. `job` begins the sentence, up to the size."""
    if windowing := header.provenance.get("windowing"):  # the model reads each overlap twice
        overlaps = header.provenance["counts"]["overlapping"] * pieces / header.tokens
        pieces += round(overlaps * (header.settings["max_length"] - windowing["stride"]))
    operations = 24 * max(header.layers) * header.dim**2 * pieces
    if not inputs or (size < LONG_BYTES and operations < _TIMED_OPERATIONS):
        return
    seconds = encoding_seconds(source, header, pieces, round(pieces / inputs))
    if size < LONG_BYTES and seconds < _LONG_SECONDS:
        return
    free = "" if room is None else f" (there is room for {_in_units(room)})"
    note(f"{job} about {_in_units(size)} of disk{free}. The model will take {duration(seconds)} for them.")


def _rounded(number: float, *, down: bool = False) -> int:
    """Keep two digits of a whole number."""
    unit: int = 10 ** max(0, len(str(int(number))) - 2)
    return unit * (int(number / unit) if down else round(number / unit))


def _in_units(size: float) -> str:
    for name, unit in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= 0.9995 * unit:
            return f"{size / unit:.3g} {name}"
    return f"{size / 1e3:.0f} kB"


def duration(seconds: float) -> str:
    """Put a forecast into words, such as `about 3 hours`."""
    for name, unit, least in (("day", 86400, 3), ("hour", 3600, 3), ("minute", 60, 1)):
        if seconds >= least * unit:
            return f"about {counted(_rounded(seconds / unit), name)}"
    return "under a minute"
