"""Finds the rows that a selection asks for, and fetches their vectors."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs.corpus.documents import json_safe
from ..sql.fields import check_fields, json_pointer, metadata_fields, no_such_field, spelling_among
from ..sql.word_search import ASKED, MATCHES, by_key, searching
from ..store.layout import Store
from ..store.run import StoredRun
from ..store.schema import TOKENS
from ..store.word_types import read_types
from .numerics import Rows
from .old_joins import joins_for

if TYPE_CHECKING:
    import xarray as xr


_WORD_COLUMNS = "token_id, token_count, word, query, word_id, word_start, word_end"
_POOLS = ("mean", "first", "last")
_COORDINATES = ("type_id", "segment", "position", "input_id", "sentence_id")
_SCAN_ROWS = 1 << 20
_POOL_ROWS = 1 << 14


@dataclass(frozen=True)
class Selection:
    type: str | int | None = None
    word: str | Iterable[str] | None = None
    segment: int | None = None
    position: int | Sequence[int] | None = None
    limit: int | None = None
    pool: str | None = None
    where: str | None = None
    parameters: Mapping[str, Any] | None = None
    metadata: Mapping[str, Any] | None = None
    targets: bool = False

    def __post_init__(self) -> None:
        if self.word is not None:  # a generator can be read only once
            object.__setattr__(self, "word", [str(one) for one in _listed(self.word)])
        if self.position is not None:
            object.__setattr__(self, "position", positions := _listed(self.position))
            if not all(isinstance(one, int | np.integer) for one in positions):
                raise InputError(f"position={positions!r:.60}: give whole numbers.")
        if self.type is not None and self.whole_words:
            raise InputError("Select by type (a word piece), or by word, pool and targets, but not both.")
        if not isinstance(self.type, str | int | np.integer | None):
            raise InputError(f"type={self.type!r:.60}: give one word piece. word= takes several words.")
        if self.pool not in (None, *_POOLS):
            raise InputError(f"pool={self.pool!r}: choose from {', '.join(_POOLS)}.")
        if self.segment not in (None, 0, 1):
            raise InputError(f"segment={self.segment!r}: the segments are 0 and 1.")
        if self.limit is not None and self.limit < 0:
            raise InputError(f"limit={self.limit}: it cannot be negative.")

    @property
    def whole_words(self) -> bool:
        return self.word is not None or self.pool is not None or self.targets


def _listed(given: Any) -> list[Any]:
    """A lone value counts as a list of one."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def select(run: StoredRun, selection: Selection, layer: int | str | Iterable[int] | None) -> "xr.DataArray":
    """(token, dim) for one layer, and (layer, token, dim) for a list of them or `all`."""
    import xarray as xr

    wanted = run.layers if isinstance(layer, str) and layer == "all" else layer
    layers, extra = [run.stored_layer(one) for one in _listed(wanted)], {}
    if selection.whole_words:
        extra = matches(run, selection, _WORD_COLUMNS + ", target_id" * selection.targets)
        rows = extra.pop("token_id")
        counts = extra["token_count"]
    else:
        if selection.where is not None or selection.metadata:
            rows = matches(run, selection, "token_id")["token_id"]
        else:
            rows = _scanned(run, selection) if selection.type is None else _indexed(run, selection)
        counts = np.ones(len(rows), np.int64)
    vectors = np.empty((len(layers), len(rows), run.header.dim), np.float32)
    for at, one in enumerate(layers):
        vectors[at] = pooled(run, one, rows, counts, selection.pool or run.usual_pool)
    columns = {name: run.column(name).gather(rows) for name in _COORDINATES}
    along = {name: ("token", values) for name, values in ({"token_id": rows} | columns | extra).items()}
    found = xr.DataArray(vectors, {**along, "layer": layers}, ("layer", "token", "dim"), name="embedding")
    return found if isinstance(wanted, Iterable) else found.isel(layer=0)


def _type_id(run: StoredRun, wanted: str | int) -> int:
    return read_types(run).id_of.get(wanted, -1) if isinstance(wanted, str) else int(wanted)


def _indexed(run: StoredRun, selection: Selection) -> Rows:
    assert selection.type is not None
    type_id = _type_id(run, selection.type)
    if not 0 <= type_id < run.header.vocabulary:
        return np.empty(0, np.int64)
    start, stop = run.offsets.read(type_id, type_id + 2).tolist()
    rows = run.index("row").read(start, stop)[_matching(run.index, selection, start, stop)]
    return np.sort(rows)[: selection.limit]


def _scanned(run: StoredRun, selection: Selection) -> Rows:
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


def matches(
    run: StoredRun,
    selection: Selection,
    columns: str,
    *,
    order: str | None = None,
    blame: str | None = None,
    into: str | None = None,
) -> dict[str, NDArray[Any]]:
    """These SQL columns of what is selected, by default in corpus order. A SQL error names `blame`.

    With `into`, they become a temporary table of that name, in no order.
    """
    fold = run.provenance["lowercases"]
    condition, values = _condition(run, selection)
    values["_limit"] = selection.limit
    own, source, usual = _source(selection, fold)
    if selection.targets:
        if not run.database.once("SELECT 1 FROM targets LIMIT 1"):
            raise InputError(f"{run.location} has no marked targets. `embed --span-column` stores them.")
        if selection.word is not None:
            values["_asked"] = json.dumps(by_key(selection.word, fold_case=fold))
    listed = ", ".join(f"{column} AS {name}" for name, column in own.items())
    joins = joins_for(run, f"{columns} {condition}", own)
    query = f"SELECT {columns} FROM (SELECT {listed} FROM {source}) {joins} WHERE {condition}"
    query = f"CREATE TEMP TABLE {into} AS {query}" if into else f"{query} ORDER BY {order or usual}"
    query += " LIMIT $_limit"
    try:
        if source != MATCHES:
            return run.database.columns(query, values)
        with searching(run, query, selection.word or (), fold_case=fold) as connection:
            return connection.execute(query, values).fetchnumpy()
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        cause = str(error).partition("LINE ")[0].strip()
        if "not found in FROM clause" in cause:  # DuckDB's own suggestions lack what was not joined
            cause = f"{cause.splitlines()[0]} It can name those of tokens, words, sentences and documents."
        raise InputError(f"{blame or f'where={selection.where!r}'}: {cause}") from None


def _source(selection: Selection, fold: bool) -> tuple[dict[str, str], str, str]:
    """The SQL of each column that the rows have without a join, their table, and their order."""
    if not selection.whole_words:
        return {one.name: one.name for one in TOKENS.columns}, "tokens", "token_id"
    own = {"token_id": "token_start", "token_count": "token_count::BIGINT", "sentence_id": "sentence_id"}
    if selection.targets:
        own |= {
            "target_id": "target_id",
            "word": "target",
            "word_start": "char_start",
            "word_end": "char_end",
        }
        source, order = "targets", "target_id"
    else:
        own |= {name: name for name in ("word_id", "word", "word_start", "word_end")}
        # Not by token_id, which a treebank's words can share.
        source, order = "words" if selection.word is None else MATCHES, "sentence_id, word_id, word_end"
    if selection.targets and selection.word is not None:
        source += f" JOIN ({ASKED}) ON key = match_key(target, {fold})"
    own["word_end"] += "::BIGINT"
    query = f"match_key({own['word']}, false)" if selection.word is None else "query"
    return own | {"query": f"lower({query})" if fold else query}, source, order


def _condition(run: StoredRun, selection: Selection) -> tuple[str, dict[str, Any]]:
    values, conditions = dict(selection.parameters or {}), ["true"]
    type_id = None if selection.type is None else _type_id(run, selection.type)
    for name, wanted in (
        ("type_id", type_id),
        ("segment", selection.segment),
        ("position", selection.position),
    ):
        if wanted is not None:
            conditions.append(f"list_contains($_{name}, {name})")
            values[f"_{name}"] = np.atleast_1d(np.asarray(wanted)).tolist()
    for at, (name, wanted) in enumerate((selection.metadata or {}).items()):
        if (field := spelling_among(fields := metadata_fields(run), name)) is None:
            raise no_such_field(name, fields)
        # DuckDB turns both sides into text, so that they are spelt alike. None asks for no value.
        allowed = [form for one in _listed(wanted) for form in _forms(json_safe(one))]
        among = f"list_contains($_values{at}::JSON ->> '$[*]', metadata ->> $_field{at})"
        conditions.append(f"coalesce({among}, {None in allowed})")
        values |= {f"_field{at}": json_pointer(field), f"_values{at}": json.dumps(allowed)}
    if selection.where is not None:
        check_fields(run, selection.where, values)
        conditions.append(f"({selection.where}\n)")
    return " AND ".join(conditions), values


def _forms(value: Any) -> list[Any]:
    """A whole number may have been stored as 1850 or as 1850.0."""
    whole = isinstance(value, int | float) and not isinstance(value, bool) and value == int(value)
    return [int(value), float(value)] if whole else [value]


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
        pieces, several = vectors.gather(rows), count > 1
        out[at : at + _POOL_ROWS] = pieces[offsets]
        if several.any():
            theirs, offsets = np.repeat(several, count), np.cumsum(count[several]) - count[several]
            # A word with a hyphen can straddle two windows, with their special tokens in between.
            real = ~run.column("special").gather(rows[theirs])
            sums = np.add.reduceat(pieces[theirs] * real[:, None], offsets, dtype=np.float64)
            out[at + np.flatnonzero(several)] = sums / np.add.reduceat(real, offsets, dtype=np.int64)[:, None]
    return out
