"""The units that tests shuffle and intervals resample: documents, or sentences where those are few."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..query.numerics import Rows, numbered, sums_by
from ..query.repeats import copies_at
from ..store.layout import Store
from .intervals import share_intervals

DOCUMENTS, SENTENCES = "documents", "sentences"
# Fewer documents than this in a group cannot give a p below 0.05.
ENOUGH_DOCUMENTS = 4


class Places(NamedTuple):
    """Of some occurrences. `origins` are the same for one word in all copies of a sentence."""

    documents: Rows
    sentences: Rows
    origins: Rows

    @classmethod
    def of(cls, store: Store, rows: Rows, documents: Rows) -> "Places":
        origins = rows - copies_at(store, rows).tokens_back
        return cls(documents.astype(np.int64), store.column("sentence_id").gather(origins), origins)

    def at(self, which: slice | NDArray[Any]) -> "Places":
        return Places(*(one[which] for one in self))

    def units(self, kind: str) -> Rows:
        """Numbered from 0. A repeat is no new evidence, so it goes with the unit of its first copy."""
        if kind == SENTENCES:
            return numbered(self.sentences)
        _, firsts, copies = np.unique(self.origins, return_index=True, return_inverse=True)
        return numbered(self.documents[firsts][copies])


def shares_of(senses: Rows, count: int, places: Places, kind: str) -> list[dict[str, Any]]:
    """A row for each sense from 0 to `count`: its occurrences, and their share with its interval."""
    units = places.units(kind)
    counts = sums_by(units, senses[:, None] == np.arange(count), units.max() + 1)
    return [
        {"count": int(total), "share": total / len(senses), "low": low, "high": high, "unit": kind}
        for total, low, high in zip(counts.sum(axis=0), *share_intervals(counts), strict=True)
    ]
