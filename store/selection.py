"""Finds the rows that a selection asks for, and fetches their vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Any

import duckdb
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..inputs.errors import InputError
from ..inputs.text.unicode import clean
from .layout import Store
from .location import Location
from .manifests import Part, corpus_manifest
from .results import read_parts
from .run import Run

Rows = NDArray[np.int64]

_POOLS = ("mean", "first", "last")
_COORDINATES = ("type_id", "segment", "position", "input_id", "sentence_id")
_SCAN_ROWS = 1 << 20
_POOL_ROWS = 1 << 14


@dataclass(frozen=True)
class Selection:
    type: str | int | None = None
    word: str | None = None
    segment: int | None = None
    position: int | Sequence[int] | None = None
    limit: int | None = None
    pool: str | None = None
    where: str | None = None
    parameters: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.type is not None and self.whole_words:
            raise InputError("Select by type (a word piece), or by word and pool, but not both.")
        if self.pool not in (None, *_POOLS):
            raise InputError(f"pool={self.pool!r}: choose from {', '.join(_POOLS)}.")
        if self.segment not in (None, 0, 1):
            raise InputError(f"segment={self.segment!r}: the segments are 0 and 1.")
        if self.limit is not None and self.limit < 0:
            raise InputError(f"limit={self.limit}: it cannot be negative.")

    @property
    def whole_words(self) -> bool:
        return self.word is not None or self.pool is not None


def select(run: Run, selection: Selection, layer: int | None) -> xr.DataArray:
    layer = run.stored_layer(layer)
    extra: dict[str, Any] = {}
    if selection.whole_words or selection.where is not None:
        found = matches(run, selection)
        rows, counts = found.pop("token_id").astype(np.int64), found.pop("token_count").astype(np.int64)
        if selection.whole_words:
            extra = found | {"word": found["word"].astype(object), "token_count": counts}
        vectors = pooled(run, layer, rows, counts, selection.pool or "mean")
    else:
        rows = _scanned(run, selection) if selection.type is None else _indexed(run, selection)
        vectors = run.vectors(layer).gather(rows).astype(np.float32, copy=False)
    columns = {name: run.column(name).gather(rows) for name in _COORDINATES}
    along = {name: ("token", values) for name, values in ({"token_id": rows} | columns | extra).items()}
    return xr.DataArray(vectors, coords={**along, "layer": layer}, dims=("token", "dim"), name="embedding")


def type_ids(run: Store) -> dict[str, int]:
    """The word pieces that occur."""
    parts = corpus_manifest(run.location, run.header).parts
    return _type_ids(run.location, tuple(part for part in parts if part.table == "types"))


@lru_cache(maxsize=4)
def _type_ids(run: Location, parts: tuple[Part, ...]) -> dict[str, int]:
    table = read_parts(run, parts)
    return dict(zip(table["type"].to_pylist(), table["type_id"].to_pylist(), strict=True))


def _type_id(run: Run, wanted: str | int) -> int:
    return type_ids(run).get(wanted, -1) if isinstance(wanted, str) else int(wanted)


def _indexed(run: Run, selection: Selection) -> Rows:
    assert selection.type is not None
    type_id = _type_id(run, selection.type)
    if not 0 <= type_id < run.header.vocabulary:
        return np.empty(0, np.int64)
    start, stop = run.offsets.read(type_id, type_id + 2).tolist()
    rows = run.index("row").read(start, stop)[_matching(run.index, selection, start, stop)]
    return np.sort(rows)[: selection.limit]


def _scanned(run: Run, selection: Selection) -> Rows:
    found = [np.empty(0, np.int64)]
    for start in range(0, run.header.tokens, _SCAN_ROWS):
        if selection.limit is not None and sum(map(len, found)) >= selection.limit:
            break
        stop = min(start + _SCAN_ROWS, run.header.tokens)
        found.append(start + np.flatnonzero(_matching(run.column, selection, start, stop)))
    return np.concatenate(found)[: selection.limit]


def _matching(array: Any, selection: Selection, start: int, stop: int) -> NDArray[np.bool_]:
    keep = np.ones(stop - start, bool)
    for name, wanted in (("segment", selection.segment), ("position", selection.position)):
        if wanted is not None:
            keep &= np.isin(array(name).read(start, stop), wanted)
    return keep


def matches(run: Run, selection: Selection) -> dict[str, NDArray[Any]]:
    """What is selected, without vectors: `token_id`, `token_count` and, for words, their text and span."""
    values, conditions = dict(selection.parameters or {}), ["true"]
    source = "select_tokens.sql"
    if selection.whole_words:
        source = "select_words.sql"
        word = selection.word and clean(selection.word)
        values |= {"_word": word, "_fold": run.provenance["lowercases"]}
    type_id = None if selection.type is None else _type_id(run, selection.type)
    for name, wanted in (
        ("type_id", type_id),
        ("segment", selection.segment),
        ("position", selection.position),
    ):
        if wanted is not None:
            conditions.append(f"list_contains($_{name}, {name})")
            values[f"_{name}"] = np.atleast_1d(np.asarray(wanted)).tolist()
    if selection.where is not None:
        conditions.append(f"({selection.where}\n)")
    columns = (
        "token_id, token_count, word, word_id, word_start, word_end"
        if selection.whole_words
        else "token_id, 1 AS token_count"
    )
    query = (
        f"SELECT {columns} FROM ({files(__package__).joinpath(source).read_text()}) "
        f"WHERE {' AND '.join(conditions)} ORDER BY token_id LIMIT $_limit"
    )
    with run.connect() as connection:
        try:
            found = connection.execute(query, values | {"_limit": selection.limit}).fetchnumpy()
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            raise InputError(
                f"where={selection.where!r}: {str(error).partition('LINE ')[0].strip()}"
            ) from None
    return {name: np.asarray(column) for name, column in found.items()}


def pooled(run: Store, layer: int, starts: Rows, counts: Rows, pool: str) -> NDArray[np.float32]:
    """A vector for each stretch of rows."""
    vectors = run.vectors(layer)
    if pool != "mean" or (counts == 1).all():
        return vectors.gather(starts + (counts - 1) * (pool == "last")).astype(np.float32, copy=False)
    out = np.empty((len(starts), run.header.dim), np.float32)
    for at in range(0, len(starts), _POOL_ROWS):
        first, count = starts[at : at + _POOL_ROWS], counts[at : at + _POOL_ROWS]
        offsets = np.cumsum(count) - count
        rows = np.repeat(first - offsets, count) + np.arange(count.sum())
        # A word with a hyphen can straddle two windows, with their special tokens in between.
        real = ~run.column("special").gather(rows)
        sums = np.add.reduceat(vectors.gather(rows) * real[:, None], offsets, dtype=np.float64)
        out[at : at + _POOL_ROWS] = sums / np.add.reduceat(real, offsets, dtype=np.int64)[:, None]
    return out
