"""Segment or position? Pairs are encoded again with their sentences' segment ids, places or both exchanged.

No piece is added or removed. A displacement is a token's vector as in the second slot, less its vector as in
the first, so it can be held against the shift that the segment experiment observed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...encoder.batch import ModelInput
from ...encoder.forward import Encoder, segment_term
from ...encoder.source import ModelSource
from ...pipeline.encode import EncodeJob
from ...query.numerics import Floats, ratio, sums_by
from ...query.repeats import census, copies_at
from ...store.arrays import cut
from ...store.layout import Store
from ...store.manifests import Part
from ...store.results import Draft, read_parts
from ...store.run import StoredRun
from ..intervals import bootstrap
from ..summary import SUMMARY, Metric, summary_rows
from .tables import REENCODING

CHANGES = ("segment", "position", "both", "segment_term")
_TASK_PAIRS = 8


@dataclass(frozen=True)
class _Moves:
    """`by_pair` is (pair, segment, change, layer, 3): sums of tokens, distance and reach along the shift.

    `total` is (change, layer, dim). A change that the model has no input for has no tokens.
    """

    by_pair: Floats
    total: Floats


def sample_pairs(run: StoredRun, size: int, seed: int) -> NDArray[np.int64]:
    """(pair, 2): the first row and the row after the last. A larger sample holds the smaller."""
    with run.database.reading("inputs") as database:
        rows = database.execute(
            "SELECT token_start, token_start + token_count FROM inputs WHERE kind = 'pair' "
            "ORDER BY md5_number(? || ':' || input_id) LIMIT ?",
            [str(seed), min(size, run.header.tokens)],
        ).fetchall()
    return np.array(sorted(rows), np.int64).reshape(-1, 2)


def write_reencoding(
    draft: Draft, shifts: Sequence[Part], pairs: NDArray[np.int64], source: ModelSource, seed: int
) -> list[Part]:
    store, observed, cluster = draft.run, _observed(draft.run, shifts), current_cluster()
    cluster.expect_model(source, (len(CHANGES) + 1) * int(np.diff(pairs).sum()))
    groups = [pairs[low:high] for low, high in cut((0, len(pairs)), _TASK_PAIRS)]
    job = EncodeJob(source, cluster.device, store.header.settings["precision"])
    task = partial(_task, store, job.encoder, observed)
    found = list(
        cluster.map("re-encode", task, groups, sizes=list(map(len, groups)), unit="pairs", on_device=True)
    )
    by_pair, total = (
        np.concatenate([one.by_pair for one in found]),
        np.sum([one.total for one in found], axis=0),
    )
    # A pair's first row is of its first sentence, and its last of its second.
    ends = np.column_stack([pairs[:, 0], pairs[:, 1] - 1]).ravel()
    units, labels = np.unique(copies_at(store, ends).first_input_id, return_inverse=True)
    by_unit = sums_by(labels, by_pair.reshape(len(labels), -1), len(units)).reshape(-1, *by_pair.shape[2:])
    rows, summary = [], []
    for at, layer in enumerate(store.header.layers):
        own = [
            {
                "layer": layer,
                "change": change,
                **_figures(by_unit[:, one, at], total[one, at], observed[at], seed),
            }
            for one, change in enumerate(CHANGES)
        ]
        shares = [
            Metric(f"{row['change']}_share", row["share"], (row["share_low"], row["share_high"]))
            for row in own
            if row["applicable"]
        ]
        rows += own
        summary += summary_rows(store, layer, "reencoding", shares)
    if not source.has_segments:
        draft.notes.append(f"{source.name} has no segment ids, so only the change of position is applicable.")
    elif not all(row["applicable"] for row in rows):
        draft.notes.append(
            f"Equation 3 is not applicable: it is measured on BERT's own layers, which {source.name} lacks."
        )
    return [draft.write(REENCODING, rows), draft.write(SUMMARY, summary)]


def _figures(by_unit: Floats, total: Floats, observed: Floats, seed: int) -> dict[str, Any]:
    tokens, distance, reach = by_unit.sum(axis=0)
    if not tokens:
        return {"applicable": False}
    shared, length = np.linalg.norm(total) / tokens, np.linalg.norm(observed)
    low, high = bootstrap(by_unit, lambda sums: ratio(sums[2], sums[0] * length**2), seed)
    return {
        "applicable": True,
        "tokens": int(tokens),
        "mean_distance": distance / tokens,
        "shared_shift": shared,
        "observed_shift": length,
        "cosine": float(ratio(reach / tokens, shared * length)),
        "share": float(ratio(reach / tokens, length**2)),
        "share_low": low,
        "share_high": high,
    }


def _observed(store: Store, shifts: Sequence[Part]) -> Floats:
    """(layer, dim). NaN where no type occurs in both segments, or there is only one distinct pair."""
    rows = read_parts(store.location, shifts).to_pylist() if census(store).pair_units > 1 else []
    found = {row["layer"]: row["shift"] for row in rows}
    return np.array([found.get(layer, [np.nan] * store.header.dim) for layer in store.header.layers])


def _task(store: Store, load: Callable[[], Encoder], observed: Floats, pairs: NDArray[np.int64]) -> _Moves:
    layers, encoder = store.header.layers, load()
    by_pair = np.zeros((len(pairs), 2, len(CHANGES), len(layers), 3))
    total = np.zeros((len(CHANGES), *observed.shape))
    for sums, (start, stop) in zip(by_pair, pairs.tolist(), strict=True):
        ids, slots, special = (
            store.column(name).read(start, stop) for name in ("type_id", "segment", "special")
        )
        for change, moves in _displacements(encoder, ModelInput(ids, slots), special, layers).items():
            at, words = CHANGES.index(change), moves[:, ~special].astype(np.float64)
            total[at] += words.sum(axis=1)
            for slot in (0, 1):
                own = words[:, slots[~special] == slot]
                sums[slot, at, :, 0] = own.shape[1]
                sums[slot, at, :, 1] = np.linalg.norm(own, axis=2).sum(axis=1)
                sums[slot, at, :, 2] = np.vecdot(own.sum(axis=1), observed)
    return _Moves(by_pair, total)


def _displacements(
    encoder: Encoder, pair: ModelInput, special: NDArray[np.bool_], layers: tuple[int, ...]
) -> dict[str, NDArray[Any]]:
    """(layer, piece, dim) for each change that the model has an input for. Pieces keep the pair's order."""
    rows = np.arange(len(pair))
    # A sentence takes along the [SEP] that ends it. What opens its slot, such as [CLS], stays.
    first, second = (
        own[np.argmin(special[own]) :] for own in (rows[pair.segments == slot] for slot in (0, 1))
    )
    moved = np.concatenate([rows[: first[0]], second, rows[first[-1] + 1 : second[0]], first])
    relabelled = pair.segments ^ np.isin(rows, [*first, *second])
    variants = {"original": (rows, pair.segments), "position": (moved, pair.segments)}
    if encoder.source.has_segments:
        variants |= {"segment": (rows, relabelled), "both": (moved, relabelled)}
    # The original is encoded again too: the stored one is rounded, which would count as movement.
    vectors = encoder.encode(
        [ModelInput(pair.ids[order], ids[order]) for order, ids in variants.values()], layers
    )
    states = {
        name: state[:, np.argsort(order)]
        for (name, (order, _)), state in zip(
            variants.items(), np.split(vectors, len(variants), 1), strict=True
        )
    }
    original, towards_second = states.pop("original"), np.where(pair.segments == 0, 1, -1)[:, None]
    found = {change: (state - original) * towards_second for change, state in states.items()}
    term = segment_term(encoder, pair, layers)
    return found if term is None else found | {"segment_term": term}
