"""The word pieces that occur in a run, and what the model's vocabulary could not spell."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ..inputs.corpus.documents import WARNING
from ..inputs.text.matching import is_turkic_text
from .database import Database
from .layout import Store
from .location import Location
from .manifests import Part, corpus_manifest
from .results import read_parts
from .schema import TOKENS, WORDS

LARGE_SHARE = 0.05
_NAMES = ("[UNK]", "<unk>")
_EXAMPLES = """
    SELECT left(word, 30) AS example
    FROM (SELECT sentence_id, word_id FROM tokens WHERE type_id = $id ORDER BY token_id LIMIT 10000)
    JOIN words USING (sentence_id, word_id)
    GROUP BY 1 ORDER BY count(*) DESC, min(token_start) LIMIT 8
"""


@dataclass(frozen=True)
class Types:
    """The word pieces that occur in a run, in the order of their ids."""

    ids: NDArray[np.int64]
    names: NDArray[np.object_]
    counts: NDArray[np.int64]
    special: NDArray[np.bool_]

    @cached_property
    def id_of(self) -> dict[str, int]:
        return dict(zip(self.names.tolist(), self.ids.tolist(), strict=True))

    def names_of(self, type_ids: NDArray[np.integer]) -> NDArray[np.object_]:
        return self.names[np.searchsorted(self.ids, type_ids)]


def read_types(store: Store) -> Types:
    parts = corpus_manifest(store.location, store.header).parts
    return _read(store.location, tuple(part for part in parts if part.table == "types"))


@lru_cache(maxsize=4)
def _read(run: Location, parts: tuple[Part, ...]) -> Types:
    table = read_parts(run, parts)
    return Types(*(table[name].to_numpy() for name in ("type_id", "type", "count", "is_special")))


def is_turkic(store: Store) -> bool:
    """Whether the run's I is the capital of ı, and not of i. A sample keeps the rule that it was drawn by."""
    provenance = store.header.provenance
    if "sample" in provenance:
        return bool(provenance["sample"]["turkic"])

    def pieces() -> list[tuple[str, int]]:
        types = read_types(store)
        return list(zip(types.names.tolist(), types.counts.tolist(), strict=True))

    language = str(provenance.get("reading", {}).get("language"))
    return is_turkic_text(language, provenance["lowercases"], pieces)


@dataclass(frozen=True)
class Unknown:
    """The words that the model cannot spell. All get one `piece`, and so lose their identity.

    They are `count` of the text's `pieces`.
    """

    piece: str
    count: int
    pieces: int
    examples: list[str]

    @property
    def warning(self) -> str | None:
        if self.count < LARGE_SHARE * self.pieces:
            return None
        harm = (
            "Every piece is unknown, so no figure tells of the text"
            if self.count == self.pieces
            else "It cannot tell them apart"
        )
        return f"{WARNING} {self}. {harm}. This text needs another model, such as a multilingual one."

    def __str__(self) -> str:
        share = f"{100 * self.count / self.pieces:.3g}%"
        return (
            f"{self.count:,} of {self.pieces:,} pieces ({share}) are {self.piece}: words or "
            f"signs that the model cannot spell, such as {' '.join(self.examples)}"
        )


def unknown_pieces(store: Store) -> Unknown | None:
    """Return the unknown pieces, if there are any. They are counted unless the header records them."""
    provenance = store.header.provenance
    if "unknown" in provenance:
        return Unknown(**provenance["unknown"]) if provenance["unknown"] else None
    types = read_types(store)
    piece = next((name for name in _NAMES if name in types.id_of), None)
    if piece is None:
        return None
    parts = corpus_manifest(store.location, store.header).parts
    rows = Database.of_parts(store.location, [TOKENS, WORDS], parts).rows(
        _EXAMPLES, {"id": types.id_of[piece]}
    )
    count, pieces = types.counts[types.names == piece].sum(), types.counts[~types.special].sum()
    return Unknown(piece, int(count), int(pieces), [row["example"] for row in rows])
