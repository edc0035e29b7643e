"""One word's uses as plain arrays, with their groups, their units and the fields that are held fixed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..query.numerics import Floats, Integers, numbered, unit
from ..query.occurrences import Occurrences, document_units
from ..query.space import Space
from ..query.units import BY_DOCUMENTS, BY_SENTENCES, Resampling
from ..query.vocabulary import each_word
from ..query.weights import weights_in
from .clustering import spelling_features, without_forms
from .compared_groups import Side
from .controls import Control

Mask = NDArray[np.bool_]

PLACE = ("token_id", "sentence_id", "word_start", "word_end")
_COLUMNS = (*PLACE, "code", "document_id", "unit", "position", "segment", "sentence_length", "spelling")


@dataclass(frozen=True)
class WordUses:
    """One word's uses in corpus order, with their vectors.

    These are slices of a batch's arrays, since an `Occurrences` for each word of a vocabulary would be slow.
    """

    word: str
    vectors: Floats
    columns: dict[str, NDArray[Any]]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.vectors)

    def where(self, chosen: Mask) -> "WordUses":
        if chosen.all():
            return self
        return WordUses(self.word, self.vectors[chosen], {name: self[name][chosen] for name in self.columns})

    @cached_property
    def directions(self) -> Floats:
        return unit(self.vectors)

    @cached_property
    def formless(self) -> Floats:
        """The directions less what each spelling adds, which are the `directions` if the word has only one.

        A lemma's plural, or an older spelling, has other vectors whatever it means (Laicher et al. 2021).
        That effect is measured within the groups, so that a change of meaning is not taken for it.
        """
        forms = spelling_features(self["spelling"])
        if forms.shape[1] < 2:
            return self.directions
        return without_forms(self.directions, forms, numbered(self["code"]))

    @cached_property
    def codes(self) -> list[int]:
        """The groups that these uses are in."""
        return [int(code) for code in np.unique(self["code"])]

    def on(self, side: Side) -> Mask:
        return np.isin(self["code"], side)

    def units(self, chosen: Mask, kind: str) -> Integers:
        """Do what `Resampling.of` does, for the chosen uses. The column `unit` has a field's units."""
        if kind == BY_SENTENCES:
            return numbered(self["sentence_unit"][chosen])
        return document_units(
            self["document_id" if kind == BY_DOCUMENTS else "unit"][chosen], self["origin"][chosen]
        )


def words_of(batch: Occurrences, space: Space, controls: Sequence[Control]) -> Iterator[WordUses]:
    """Read the vectors of a vocabulary's batch, and yield them word by word.

    Uses that lack a value of one of the controls are left out.
    """
    if not len(batch):
        return
    vectors = space[batch]
    columns = {name: batch[name] for name in (*_COLUMNS, "origin")}
    columns["sentence_unit"] = batch.units("sentences")
    columns["weight"] = weights_in(batch)
    if "label" in batch.table.column_names:
        columns["label"] = batch["label"]
    is_complete = np.ones(len(batch), bool)
    for at, control in enumerate(controls):
        columns[f"control_{at}"] = control.codes(batch.table[f"control_{at}"])
        is_complete &= columns[f"control_{at}"] >= 0
    for word, rows in each_word(batch):
        sliced = {name: values[rows] for name, values in columns.items()}
        yield WordUses(word, vectors[rows].astype(np.float64), sliced).where(is_complete[rows])


def vocabulary_columns(resampling: Resampling, controls: Sequence[Control]) -> dict[str, str]:
    """Return the further columns that a `Vocabulary` must have for `words_of`, as SQL."""
    columns = {"sentence_length": "word.sentence_length", "unit": resampling.sql}
    return columns | {f"control_{at}": control.sql for at, control in enumerate(controls)}
