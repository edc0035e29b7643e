"""Builds a store in three stages: plan, encode, index."""

import os
from functools import partial

from ..compute.cluster import current_cluster
from ..compute.progress import note, stage
from ..errors import StoreError
from ..inputs.corpus.corpus import Corpus
from ..store.header import UNFINISHED
from ..store.layout import Store
from ..store.location import Location
from ..store.lock import writing
from ..store.ownership import STAGING
from ..store.run import RunFolder, StoredRun
from ..wording import counted
from .damage import plan_damage
from .encode import try_model
from .filling import complete, encode_job, expect_encoding
from .model import remember, tokenizer_damage
from .older_reading import reconciled
from .options import EmbedOptions
from .placing import inputs_checksum
from .plan import planned_header, read_corpus
from .publish import inspect, publish
from .recipe import Recipe, make_recipe
from .staging import staging

# A model's largest values are at its first token and at punctuation.
_TRIAL = "The river rose, and in 1850 it took the bank. Why?"


def build_store(corpus: Corpus, out: RunFolder, options: EmbedOptions) -> StoredRun:
    """Make, finish or repair a run's store. Call it inside `computing`."""
    with writing(out.location):
        recipe = make_recipe(corpus, options)
        if recipe.inputs != options.inputs:
            note(f"{recipe.source.name} is a decoder, so each sentence is an input of its own.")
        store = stage("plan", lambda: _plan(reconciled(recipe, out.location), out.location))
        remember(recipe.source)
        if not store.header.complete and (command := recipe.command(paths=True)):
            (out.location / UNFINISHED).write_bytes(os.fsencode(command))
        complete(store, recipe)
        (out.location / UNFINISHED).remove()
        run = out.open()
        run.save_views()
        return run


def _plan(recipe: Recipe, out: Location) -> Store:
    existing = inspect(out, recipe, overwrite=recipe.options.overwrite)
    if existing.store:
        damage = plan_damage(existing.store) + tokenizer_damage(existing.store)
        if not damage:
            (out / STAGING).remove()  # left by a command that was killed as it finished the plan
            header = existing.store.header
            # A finished store is only read, and at most a few of its shards are encoded again.
            expect_encoding(recipe, header, 0 if header.complete else header.tokens)
            return existing.store
        note(f"The plan has {counted(len(damage), 'damaged file')}, so the corpus is read again.")
    with staging(out) as folder:
        plan = read_corpus(recipe, folder, note)
        header = planned_header(plan, recipe, note)
        if existing.store and existing.store.header.provenance["inputs_sha256"] != inputs_checksum(plan):
            raise StoreError(
                f"{out}: the corpus now gives other inputs than its vectors were made from. "
                "Choose another --out."
            )
        expect_encoding(recipe, header, header.tokens)
        # Nothing is replaced until the model has passed a trial.
        frame, [pieces] = recipe.tokenizer.first, recipe.tokenizer.split([_TRIAL])
        ids = (*frame.before, *pieces.ids[: recipe.rules.room], *frame.after)
        current_cluster().call(
            "load model", partial(try_model, encode_job(recipe), ids, header), everywhere=True
        )
        return publish(plan, header, recipe, out, existing)
