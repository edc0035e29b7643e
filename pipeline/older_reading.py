"""A run whose files another release read. It keeps its own reading: two are never mixed in one run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import pyarrow.parquet as pq

from ..compute.progress import note
from ..errors import DamageError, InputError, StoreError
from ..inputs.corpus.documents import WARNING, ReadOptions
from ..store.layout import Store
from ..store.location import Location
from ..store.manifests import CORPUS, Part, check_part, read_manifest
from ..store.results import arrow_table
from ..store.schema import DOCUMENTS, SENTENCES, WORDS
from .damage import plan_damage
from .model import tokenizer_damage
from .placing import inputs_checksum
from .plan import Plan, read_corpus
from .recipe import Recipe
from .recorded import Recorded, recorded
from .staging import staging

# The columns that every release has written. The last is the one to quote.
_COMPARED = {
    SENTENCES: ["sentence_id", "document_id", "text"],
    WORDS: ["token_start", "token_count", "lemma", "pos", "word"],
    DOCUMENTS: ["name", "metadata"],
}


def reconciled(recipe: Recipe, run: Location) -> Recipe:
    """The recipe, under the run's own name for the corpus if only the release that reads it has changed."""
    was = recorded(run)
    if not was or not was.read_otherwise(recipe.corpus, recipe.options.part(ReadOptions)):
        return recipe
    same, overwrite = replace(recipe, corpus_fingerprint=was.settings["corpus"]), recipe.options.overwrite
    if same.differences(was.settings, {}):
        return recipe if overwrite else same
    if not (change := _change(same, run, was)):
        return same
    if overwrite:
        note(f"The corpus is read anew. {change}")
        return recipe
    store = was.header and Store(run, was.header)
    if not store or plan_damage(store) or tokenizer_damage(store):
        raise StoreError(
            f"{run}: its plan is damaged, and cannot be made again, since this release reads the corpus "
            f"otherwise. {change} Restore the run from a copy, or add --overwrite to embed the corpus anew."
        )
    note(
        f"{WARNING} this release would read the corpus differently. {change} The run keeps the text that it "
        "was made with. To read the corpus anew, choose another --out, or add --overwrite."
    )
    return same


def _change(recipe: Recipe, run: Location, was: Recorded) -> str | None:
    """The first thing in which today's plan differs from the run's."""
    with staging(run) as folder:
        try:
            plan = read_corpus(recipe, folder, lambda message: None)
        except InputError as error:
            return f"It would now be refused: {error}"
        try:
            change = _table_change(run, plan)
        except DamageError:
            change = None if was.header else "What the run had can no longer be told."
        if not change and was.header and was.header.provenance["inputs_sha256"] != inputs_checksum(plan):
            return "The model would get other inputs."
    return change


def _table_change(run: Location, plan: Plan) -> str | None:
    if not (manifest := read_manifest(run, CORPUS)):
        raise DamageError(CORPUS)
    for table, columns in _COMPARED.items():
        stored = _stored(run, [part for part in manifest.parts if part.table == table.name])
        planned = (arrow_table(table, group.rows(plan.rules).tables()[table]) for group in plan.groups)
        for at, (old, new) in enumerate(zip_longest(_rows(stored, columns), _rows(planned, columns))):
            if old != new:
                had, has = (repr(row[-1][:100]) if row else "nothing" for row in (old, new))
                has = has if has != had else "the same, in another place or with other tags"
                return f"In row {at:,} of `{table.name}` the run has {had}, where there would be {has}."
    return None


def _stored(run: Location, parts: list[Part]) -> Iterator[Any]:
    for part in parts:
        check_part(run, part)
        with (run / part.path).open() as file:
            yield from pq.ParquetFile(file).iter_batches(1024)


def _rows(batches: Iterable[Any], columns: list[str]) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        yield from zip(*(batch[name].to_pylist() for name in columns), strict=True)
