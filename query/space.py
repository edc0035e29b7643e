"""`Space`: the vectors of occurrences. It is the only code that reads vectors for some rows."""

from dataclasses import dataclass, field
from functools import partial
from html import escape
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ..compute.cluster import computing
from ..compute.options import ComputeOptions
from ..errors import InputError
from ..options import checks_keywords
from ..sql.corpus_size import is_sample
from ..store.arrays import cut
from ..store.layout import Store
from ..store.manifests import corpus_manifest
from ..store.results import read_parts
from ..store.schema import ORDINARY_SENTENCES
from .columns import word_layer
from .marked import input_means, only_targets, target_vectors
from .numerics import ROUNDING, Floats, Integers
from .occurrences import Occurrences
from .options import RAW, STANDARDIZED, Pool, SpaceOptions, Transform
from .saved import Computed, saved
from .scan import Block, scan
from .tables import LAYER_MOMENTS

Vectors = NDArray[np.float32]

_READ_USES = 4096
_SUMMED_ROWS = 1024
# The pieces whose moments are kept apart: each segment's, and those at a decoder's first position.
_FIRST, _SECOND, _SINK = range(3)


@checks_keywords
@dataclass(frozen=True, eq=False, repr=False)
class Space:
    """A way to turn occurrences into vectors: a `layer`, a `pool` for a word's pieces, and a `transform`.

    `raw` vectors are the model's own. `centered` ones have the mean of their segment subtracted, so that it
    does not matter whether a sentence was the first or the second of a pair. `standardized` ones are also
    divided by each dimension's standard deviation, so that a few large dimensions do not decide every cosine.

    >>> vectors = run.space()[run.find("bank")]
    >>> vectors.dtype.name, vectors.ndim
    ('float32', 2)
    """

    store: Store
    layer: int
    pool: str
    transform: str = RAW
    # A vector x of segment s stands as (x - means[s]) / scale.
    means: Floats = field(default_factory=lambda: np.zeros((2, 1)))
    scale: Floats = field(default_factory=lambda: np.ones(1))
    # What must live as long as this does, such as a temporary run's folder.
    owner: object = field(default=None, kw_only=True)

    def __getitem__(self, uses: Occurrences) -> Vectors:
        """Return a float32 array with a row for each use."""
        if not isinstance(uses, Occurrences):
            raise InputError(f"A space takes the occurrences that run.find gives, and not {uses!r:.60}.")
        header = self.store.header
        if uses.run.header.fingerprints["plan"] not in (
            was["plan"] for was in (header.fingerprints, *header.earlier)
        ):
            raise InputError(
                f"These occurrences are not of the text that this space has, in {self.store.location}. Call "
                "find and space on the same run, and again after an append."
            )
        return self.at(uses["token_id"], uses["token_count"])

    def at(self, token_ids: Integers, token_counts: Integers | None = None) -> Vectors:
        """Return a vector for each stretch of rows, given by its first row and its length."""
        counts = np.ones(len(token_ids), np.int64) if token_counts is None else token_counts
        vectors = np.empty((len(token_ids), self.store.header.dim), np.float32)
        # In the store's order, so that no chunk is read twice.
        order = np.argsort(token_ids, kind="stable")
        for start, stop in cut((0, len(order)), _READ_USES):
            some = order[start:stop]
            pooled = self._pooled(token_ids[some], counts[some])
            if self.transform != RAW:
                pooled = self.apply(pooled, self.store.column("segment").gather(token_ids[some]))
            vectors[some] = pooled
        return vectors

    def of_block(self, block: Block, which: slice | NDArray[Any] = slice(None)) -> Vectors:
        """Return the vectors of some pieces of a scan's block."""
        if self.store.pools_targets:
            raise InputError(only_targets(self.store))
        if self.transform == RAW:
            return block.vectors(which)
        return self.apply(block.vectors(which), block.column("segment")[which]).astype(np.float32)

    def apply(self, vectors: NDArray[Any], segments: int | NDArray[np.integer] = 0) -> NDArray[Any]:
        """Transform raw vectors of this layer, such as those of a sentence that was typed in."""
        if self.transform == RAW:
            return vectors
        moved: NDArray[Any] = vectors - self.means[segments]
        moved /= self.scale
        return moved

    @property
    def settings(self) -> dict[str, Any]:
        """What decides the vectors, for a result's settings."""
        return {"layer": self.layer, "pool": self.pool, "space": self.transform}

    def __repr__(self) -> str:
        pooling = "the mean of its pieces" if self.pool == "mean" else f"its {self.pool} piece"
        shape = f"layer {self.layer}, {self.transform}, {self.store.header.dim} dimensions"
        if self.store.pools_targets:
            return f"<Space: {shape}; a target is the mean of its marked input>"
        return f"<Space: {shape}; a word is {pooling}>"

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self)[1:-1])}.</p>"

    def __reduce__(self) -> tuple[Any, ...]:
        store = Store(self.store.location, self.store.header)
        return Space, (store, self.layer, self.pool, self.transform, self.means, self.scale)

    def _pooled(self, starts: Integers, counts: Integers) -> NDArray[Any]:
        if self.store.pools_targets:
            return target_vectors(self.store, self.layer, starts, counts)
        stored = self.store.vectors(self.layer)
        if self.pool != "mean" or (counts == 1).all():
            return stored.gather(starts + counts - 1 if self.pool == "last" else starts)
        offsets = np.cumsum(counts) - counts
        rows = np.repeat(starts - offsets, counts) + np.arange(counts.sum())
        pieces = stored.gather(rows)
        pooled: Vectors = pieces[offsets].astype(np.float32)
        several = counts > 1
        theirs = np.repeat(several, counts)
        offsets = np.cumsum(counts[several]) - counts[several]
        # A word with a hyphen can straddle two windows, with their special tokens in between.
        real = ~self.store.column("special").gather(rows[theirs])
        sums = np.add.reduceat(pieces[theirs] * real[:, None], offsets, dtype=np.float64)
        pooled[several] = sums / np.add.reduceat(real, offsets, dtype=np.int64)[:, None]
        return pooled


def usual_transform(store: Store) -> Transform:
    """Return the default for words. A model that pools targets was tuned for the cosines of raw vectors."""
    return RAW if store.pools_targets else STANDARDIZED


def word_space(
    store: Store, layer: int | None = None, pool: str | None = None, transform: str | None = None
) -> Space:
    """Return the space in which words are studied. The first that is not raw costs one read of the layer."""
    layer, pool = word_layer(store, layer), checked_pool(store, pool)
    transform = usual_transform(store) if transform is None else transform
    if _checked_transform(transform) == RAW:
        return Space(store, layer, pool)
    counts, sums, squares = _moments(store, layer)
    return space_of_moments(store, layer, pool, transform, counts[:_SINK], sums[:_SINK], squares[:_SINK])


def space_for(store: Store, options: SpaceOptions) -> Space:
    """Return the space that a command's `--layer`, `--pool` and `--space` name."""
    return word_space(store, options.layer, options.pool, options.space)


def space_settings(store: Store, options: SpaceOptions) -> dict[str, Any]:
    """Return that space's `settings`, without computing it."""
    pool = options.pool or store.usual_pool
    transform = options.space or usual_transform(store)
    return {"layer": word_layer(store, options.layer), "pool": pool, "space": transform}


def model_space(
    store: Store,
    layer: int | None = None,
    pool: str | None = None,
    transform: str = RAW,
    *,
    keep_first: bool = False,
) -> Space:
    """Return a space in which the model itself is studied: by default its own vectors, of the last layer.

    The difference between segments is then part of what is measured, so one mean serves for both. With
    `keep_first`, the pieces at a decoder's first position count towards it.
    """
    layer, pool = store.stored_layer(layer), checked_pool(store, pool)
    if _checked_transform(transform) == RAW:
        return Space(store, layer, pool)
    kept = slice(None) if keep_first else slice(_SINK)
    counts, sums, squares = (values[kept].sum(axis=0, keepdims=True) for values in _moments(store, layer))
    return space_of_moments(store, layer, pool, transform, counts, sums, squares)


def measured(block: Block, *, keep_first: bool = False) -> Integers:
    """Return the places in a block of the text's own pieces, less any at a decoder's first position."""
    left_out = block.column("special")
    if block.store.text_in_sink and not keep_first:
        left_out = left_out | (block.column("position") == 0)
    return np.flatnonzero(~left_out)


def space_of_moments(
    store: Store, layer: int, pool: str, transform: str, counts: Floats, sums: Floats, squares: Floats
) -> Space:
    """Return the space of some vectors, from their counts, sums and sums of squares.

    Those have a row for each segment, or one for both. A constant dimension keeps a scale of 1.
    """
    means = sums / np.maximum(counts, 1)
    total = max(counts[:, 0].sum(), 1)
    mean_square = squares.sum(axis=0) / total
    variance = mean_square - (counts * means**2).sum(axis=0) / total
    scale = np.sqrt(np.where(variance > ROUNDING * mean_square, variance, 1))
    return Space(
        store, layer, pool, transform, means[[0, -1]], scale if transform == STANDARDIZED else np.ones(1)
    )


def _moments(store: Store, layer: int) -> tuple[Floats, Floats, Floats]:
    """Return the layer's counts, sums and sums of squares, each (kind of piece, dimension)."""
    table = saved(
        store, f"{LAYER_MOMENTS.name}_{layer}", LAYER_MOMENTS, partial(_computed, store, layer)
    ).read(0)
    counts, sums, squares = (
        table[name].to_numpy().astype(np.float64).reshape(3, -1) for name in ("tokens", "total", "squares")
    )
    return counts, sums, squares


def _computed(store: Store, layer: int) -> Computed:
    with computing(ComputeOptions()):
        statistic = partial(_block_moments, _ordinary_sentences(store))
        counts, sums, squares = scan(f"means of layer {layer}", store, layer, statistic)
    dim = store.header.dim
    kinds = np.repeat([_FIRST, _SECOND, _SINK], dim)
    columns = {
        "layer": layer,
        "segment": (kinds == _SECOND).astype(np.int32),
        "sink": kinds == _SINK,
        "dimension": np.tile(np.arange(dim), 3),
        "tokens": np.repeat(counts, dim),
        "total": sums.ravel(),
        "squares": squares.ravel(),
    }
    return Computed([(0, columns)], {"layer": layer})


def _ordinary_sentences(store: Store) -> Integers | None:
    """Return the sentences that a sample's moments are of, or None if the run is no sample.

    Its other sentences were drawn for the listed words, and would pull the mean towards those.
    """
    if not is_sample(store):
        return None
    parts = [
        part
        for part in corpus_manifest(store.location, store.header).parts
        if part.table == ORDINARY_SENTENCES.name
    ]
    sentence_ids: Integers = read_parts(store.location, parts)["sentence_id"].to_numpy()
    return sentence_ids


def _block_moments(sentence_ids: Integers | None, block: Block) -> tuple[Integers, Floats, Floats]:
    kinds = block.column("segment").astype(np.int64)
    if block.store.text_in_sink:
        kinds[block.column("position") == 0] = _SINK
    counts = np.zeros(3, np.int64)
    sums, squares = np.zeros((2, 3, block.store.header.dim))
    if block.store.pools_targets:
        targets = input_means(block.stored, block.column("position"))
        counts[_FIRST] = len(targets)
        sums[_FIRST] = targets.sum(axis=0)
        squares[_FIRST] = (targets**2).sum(axis=0)
        return counts, sums, squares
    counted = ~block.column("special")
    if sentence_ids is not None:
        counted &= np.isin(block.column("sentence_id"), sentence_ids)
    for kind in (_FIRST, _SECOND, _SINK):
        rows = np.flatnonzero((kinds == kind) & counted)
        counts[kind] = len(rows)
        for start, stop in cut((0, len(rows)), _SUMMED_ROWS):
            vectors = block.vectors(rows[start:stop]).astype(np.float64)
            sums[kind] += vectors.sum(axis=0)
            squares[kind] += np.einsum("ij,ij->j", vectors, vectors)
    return counts, sums, squares


def checked_pool(store: Store, pool: str | None) -> str:
    """Return this way to pool a word's pieces if the run allows it, or by default the run's usual one."""
    if pool not in (None, *get_args(Pool)):
        raise InputError(f"pool={pool!r}: choose from {', '.join(get_args(Pool))}.")
    if store.pools_targets and pool not in (None, "mean"):
        raise InputError(
            f"--pool {pool}: in {store.location} a target is the mean of its whole marked input."
        )
    return pool or store.usual_pool


def _checked_transform(transform: str) -> str:
    if transform not in get_args(Transform):
        raise InputError(f"transform={transform!r}: choose from {', '.join(get_args(Transform))}.")
    return transform
