"""A stretch of the table `words`, turned round: each spelling with its places."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..store.schema import LISTED_PLACES, WORD_PLACE


def word_index(words: dict[str, Any]) -> dict[str, Any]:
    """Spellings that differ in case are neighbours, so that a search reads one row group of the file."""
    coded = words["word"].dictionary_encode()
    spellings, codes = coded.dictionary, coded.indices.to_numpy()
    order = pc.sort_indices(pc.utf8_lower(spellings)).to_numpy()
    ranks = np.argsort(order)[codes]
    counts = np.bincount(ranks, minlength=len(order))
    rare = np.flatnonzero(counts[ranks] <= LISTED_PLACES)
    listed = rare[np.argsort(ranks[rare], kind="stable")]
    bounds = np.r_[0, np.cumsum(counts * (counts <= LISTED_PLACES))].astype(np.int32)
    annotated, most_pieces = np.zeros(len(order), bool), np.zeros(len(order), np.int32)
    annotated[ranks[words["source_id"].is_valid().to_numpy(zero_copy_only=False)]] = True
    np.maximum.at(most_pieces, ranks, np.asarray(words["token_count"]))
    places = {name: pa.ListArray.from_arrays(bounds, np.asarray(words[name])[listed]) for name in WORD_PLACE}
    return places | {
        "word": spellings.take(order),
        "count": counts,
        "annotated": annotated,
        "most_pieces": most_pieces,
    }
