"""The model's own vectors as a labelled array, which is what `run.select` gives."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..store.arrays import cut
from ..store.run import StoredRun
from ..store.word_types import read_types
from .numerics import Integers
from .occurrences import Occurrences
from .request import as_list
from .space import model_space

if TYPE_CHECKING:
    import xarray as xr

_OF_TOKENS = ("type_id", "segment", "position", "input_id", "sentence_id")
_OF_WORDS = ("token_count", "word", "query", "word_id", "word_start", "word_end")
_SCAN_ROWS = 1 << 20


def wanted_values(
    run: StoredRun, type: str | int | None, segment: int | None, position: int | Sequence[int] | None
) -> dict[str, list[int]]:
    """Check what `select` was given, and return the values that each of the store's columns may have."""
    if not isinstance(type, str | int | np.integer | None):
        raise InputError(f"type={type!r:.60}: give one word piece. word= takes several words.")
    if segment not in (None, 0, 1):
        raise InputError(f"segment={segment!r}: the segments are 0 and 1.")
    positions = None if position is None else as_list(position)
    if not all(isinstance(value, int | np.integer) for value in positions or ()):
        raise InputError(f"position={positions!r:.60}: give whole numbers.")
    type_id = read_types(run).id_of.get(type, -1) if isinstance(type, str) else type
    given = {"type_id": type_id, "segment": segment, "position": positions}
    return {
        name: [int(value) for value in as_list(values)]
        for name, values in given.items()
        if values is not None
    }


def having(uses: Occurrences, wanted: dict[str, list[int]]) -> Occurrences:
    """Keep the uses whose first piece has these values."""
    for name, values in wanted.items():
        uses = uses.meeting(f"list_contains($_{name}::BIGINT[], word.{name})", **{f"_{name}": values})
    return uses


def pieces_having(run: StoredRun, wanted: dict[str, list[int]], limit: int | None) -> Integers:
    """Find the pieces with these values from the store's own index and columns, which needs no SQL."""
    if "type_id" in wanted:
        (type_id,) = wanted["type_id"]
        if not 0 <= type_id < run.header.vocabulary:
            return np.empty(0, np.int64)
        start, stop = run.offsets.read(type_id, type_id + 2).tolist()
        rows = run.index("row").read(start, stop)[_matching(run.index, wanted, start, stop)]
        return np.sort(rows)[:limit]
    found = [np.empty(0, np.int64)]
    for start, stop in cut((0, run.header.tokens), _SCAN_ROWS):
        if limit is not None and sum(map(len, found)) >= limit:
            break
        found.append(start + np.flatnonzero(_matching(run.column, wanted, start, stop)))
    return np.concatenate(found)[:limit]


def labelled_vectors(
    run: StoredRun, found: Occurrences | Integers, layer: int | str | Iterable[int] | None, pool: str | None
) -> "xr.DataArray":
    """Return (token, dim) for one layer, and (layer, token, dim) for a list of them or `all`.

    `found` is whole words, or the token ids of pieces.
    """
    import xarray as xr

    wanted = run.layers if isinstance(layer, str) and layer == "all" else layer
    spaces = [model_space(run, number, pool) for number in as_list(wanted)]
    of_words = {}
    if isinstance(found, Occurrences):
        names = [*_OF_WORDS, "target_id"] if found.request.unit == "targets" else _OF_WORDS
        of_words = {
            name: found[name if name in found.table.column_names else f"word.{name}"] for name in names
        }
    rows = found["token_id"] if isinstance(found, Occurrences) else found
    vectors = np.empty((len(spaces), len(rows), run.header.dim), np.float32)
    for at, space in enumerate(spaces):
        vectors[at] = space.at(rows, of_words.get("token_count"))
    columns = {"token_id": rows} | {name: run.column(name).gather(rows) for name in _OF_TOKENS} | of_words
    coordinates: dict[str, Any] = {name: ("token", values) for name, values in columns.items()}
    coordinates["layer"] = [space.layer for space in spaces]
    array = xr.DataArray(vectors, coordinates, ("layer", "token", "dim"), name="embedding")
    return array if isinstance(wanted, Iterable) else array.isel(layer=0)


def _matching(array: Any, wanted: dict[str, list[int]], start: int, stop: int) -> Any:
    keep = np.ones(stop - start, bool)
    for name in wanted.keys() - {"type_id"}:
        keep &= np.isin(array(name).read(start, stop), wanted[name])
    return keep
