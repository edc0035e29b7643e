"""The arrays that a store has, and how they are cut into shards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import gcd
from typing import Any

import numpy as np

from ..encoder.architecture import DECODER, ENCODER
from ..errors import StoreError
from .arrays import EarlierIndex, EarlierOffsets, ReadableArray, ShardedArray
from .header import Header, later_header
from .location import Location

CHUNK_ROWS = 64
# A column's chunk has the rows of one shard of vectors, and its file has this many chunks.
_COLUMN_CHUNKS = 128

COLUMNS = {
    "type_id": ("int64", "the tokenizer's id of the piece"),
    "segment": ("int8", "0 in an input's first sentence, 1 in its second"),
    "position": ("int32", "place in the input, from 0"),
    "input_id": ("int64", "the model input"),
    "sentence_id": ("int64", "the sentence"),
    "special": ("bool", "added by the tokenizer, like [CLS] and [SEP]"),
    "paired": ("bool", "the input is a pair of sentences"),
}
INDEX = {
    "row": ("int64", "row numbers, sorted by type, segment, position and row"),
    "segment": ("int8", "the segment of that row"),
    "position": ("int32", "the position of that row"),
}


@dataclass(frozen=True)
class Store:
    """A run's arrays, finished or not: its location and its header. It is small enough for every task."""

    location: Location
    header: Header

    @property
    def model_kind(self) -> str:
        return str(self.header.provenance["model"].get("kind", ENCODER))

    @property
    def usual_pool(self) -> str:
        """How a word's pieces become one vector. In a decoder only the last has seen the whole word."""
        return "last" if self.model_kind == DECODER else "mean"

    @property
    def pools_targets(self) -> bool:
        """Whether each input is one marked target, whose vector is its mean. Other words have none."""
        return bool(self.header.settings.get("target_marks"))

    @property
    def by_document(self) -> bool:
        """Whether the model read running documents, so that an input may begin and end within a sentence."""
        return bool(self.header.settings["inputs"] == "document")

    @property
    def opening_text(self) -> str:
        """Name what begins at the model's first position, for messages."""
        return "document" if self.by_document else "input"

    @property
    def text_in_sink(self) -> bool:
        """Whether a piece of the text is at a decoder's first position, whose vector is far the longest."""
        return bool(self.header.provenance.get("text_in_sink"))

    def column(self, name: str) -> ShardedArray:
        array = self._grown(self._column_array(name, COLUMNS[name][0], self.header.tokens), "plan")
        return self._following(replace(array, from_corpus=True), partial(Store.column, name=name))

    def index(self, name: str) -> ShardedArray:
        array = self._rewritten(self._column_array(f"index/{name}", INDEX[name][0], self.header.tokens))
        return self._following(array, partial(Store._earlier_index, name=name, tokens=self.header.tokens))

    @property
    def offsets(self) -> ShardedArray:
        array = self._rewritten(self._column_array("index/offset", "int64", self.header.vocabulary + 1))
        return self._following(array, partial(Store._earlier_offsets, tokens=self.header.tokens))

    def vectors(self, layer: int | None = None) -> ShardedArray:
        """Return one layer's vectors, by default those of the last one stored."""
        header = self.header
        array = ShardedArray(
            self.location,
            f"embedding/c/{header.layers.index(self.stored_layer(layer))}/{{}}/0",
            header.fingerprints["vectors"],
            header.dtype,
            header.tokens,
            header.shard_rows,
            gcd(header.shard_rows, CHUNK_ROWS),
            (header.dim,),
        )
        return self._following(self._grown(array, "vectors"), partial(Store.vectors, layer=layer))

    def stored_layer(self, layer: int | None) -> int:
        """Return a layer's number. None and -1 are the last one stored, and -2 the model's layer below."""
        layers = self.header.layers
        wanted = layers[-1] if layer is None else layer
        if isinstance(wanted, int | np.integer) and wanted < 0 <= layers[-1] + 1 + wanted:
            wanted += layers[-1] + 1
        if wanted not in layers:
            raise StoreError(
                f"{self.location} has no layer {wanted!r}. It has: {', '.join(map(str, layers))}."
            )
        return int(wanted)

    def input_start(self, row: int) -> int:
        """Return the first row of the input that holds this row."""
        start = row - int(self.column("position").read(row, row + 1)[0])
        if self.by_document:  # a window's first positions may be stored with the input before it
            input_ids = self.column("input_id").read(start, row + 1)
            start += int(np.searchsorted(input_ids, input_ids[-1]))
        return start

    def next_input(self, row: int) -> int:
        """Return the first row, from this one on, at which an input begins; or the number of rows."""
        if self.by_document:
            return self._next_change("input_id", row)
        stop = min(row + self.header.settings["max_length"], self.header.tokens)
        openings = np.flatnonzero(self.column("position").read(row, stop) == 0)
        return row + int(openings[0]) if len(openings) else stop

    def next_block(self, row: int) -> int:
        """Return the first row, from this one on, at which a block can begin without cutting a word."""
        return self._next_change("sentence_id", row) if self.by_document else self.next_input(row)

    def _next_change(self, name: str, row: int) -> int:
        """Return the first row, from this one on, at which a column differs from the row before."""
        while 0 < row < self.header.tokens:
            stop = min(row + self.header.settings["max_length"], self.header.tokens)
            changes = np.flatnonzero(np.diff(self.column(name).read(row - 1, stop)))
            if len(changes):
                return row + int(changes[0])
            row = stop
        return min(row, self.header.tokens)

    def plan_arrays(self) -> list[ShardedArray]:
        return [self.column(name) for name in COLUMNS]

    def index_arrays(self) -> list[ShardedArray]:
        return [*(self.index(name) for name in INDEX), self.offsets, self._layers()]

    def arrays(self) -> list[ShardedArray]:
        return [*self.plan_arrays(), *self.index_arrays(), *map(self.vectors, self.header.layers)]

    def files(self) -> set[str]:
        """Return the paths of all the files that the header's shape implies."""
        shards = {
            path for array in self.arrays() for shard in range(array.shards) for path in array.paths(shard)
        }
        return shards | {f"store.zarr/{name}/zarr.json" for name in self.nodes()}

    def write_layers(self) -> None:
        self._layers().write(0, np.array(self.header.layers))

    def nodes(self) -> dict[str, dict[str, Any]]:
        """Return Zarr's metadata for every array and group below the root."""
        layers = len(self.header.layers)
        return {
            "embedding": self.vectors().metadata(("layer", "token", "dim"), "token vectors", layers),
            "layer": self._layers().metadata(("layer",), "0 is the embedding layer's output"),
            **{name: self.column(name).metadata(("token",), text) for name, (_, text) in COLUMNS.items()},
            "index": {"zarr_format": 3, "node_type": "group", "attributes": {}},
            **{
                f"index/{name}": self.index(name).metadata(("entry",), text)
                for name, (_, text) in INDEX.items()
            },
            "index/offset": self.offsets.metadata(("type",), "type t has entries offset[t] to offset[t + 1]"),
        }

    def _layers(self) -> ShardedArray:
        count = len(self.header.layers)
        fingerprint = self.header.fingerprints["vectors"]
        array = ShardedArray(self.location, "layer/c/{}", fingerprint, "int64", count, count, count)
        return self._following(self._rewritten(array), Store._layers)

    def _following(self, array: ShardedArray, find: Callable[["Store"], ReadableArray]) -> ShardedArray:
        """Tell an array how to `find` its values in the store that an append makes of this one."""
        return replace(array, successor=partial(_in_grown_store, self.location, self.header, find))

    def _earlier_index(self, name: str, tokens: int) -> EarlierIndex:
        return EarlierIndex(self.index(name), self.index("row"), tokens)

    def _earlier_offsets(self, tokens: int) -> EarlierOffsets:
        return EarlierOffsets(self.offsets, self.index("row"), tokens)

    def _grown(self, array: ShardedArray, fingerprint: str) -> ShardedArray:
        """Tell an array along the rows of the appends. Each replaces only a last shard that was not full."""
        earlier = tuple((state["tokens"], state[fingerprint]) for state in self.header.earlier)
        rows = earlier[-1][0] if self.header.aside else 0
        return replace(
            array, earlier=earlier, aside=range(rows // array.shard_rows, -(-rows // array.shard_rows))
        )

    def _rewritten(self, array: ShardedArray) -> ShardedArray:
        """Tell an array that every append writes anew whether its shards lie aside."""
        return replace(array, aside=range(array.shards if self.header.aside else 0))

    def _column_array(self, name: str, dtype: str, rows: int) -> ShardedArray:
        """Return an array with one value a row."""
        chunk = max(self.header.shard_rows, 256)
        fingerprint = self.header.fingerprints["plan"]
        return ShardedArray(
            self.location, name + "/c/{}", fingerprint, dtype, rows, chunk * _COLUMN_CHUNKS, chunk
        )


def _in_grown_store(
    run: Location, opened: Header, find: Callable[[Store], ReadableArray]
) -> ReadableArray | None:
    later = later_header(run, opened)
    return find(Store(run, later)) if later else None
