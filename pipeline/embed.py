"""Makes a run's store from a corpus, or finishes and mends one from what it already holds."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..compute.cluster import current_cluster
from ..compute.progress import note, stage
from ..errors import DamageError, StoreError
from ..inputs.corpus.corpus import Corpus
from ..store.description import padding_warning
from ..store.header import Header, planned_header, read_header, repair_command
from ..store.layout import Store
from ..store.location import Location
from ..store.lock import writing
from ..store.manifests import CORPUS, corpus_manifest, read_manifest
from ..store.older_formats import remove_obsolete_files
from ..store.ownership import STAGING, claim, clear, refuse_foreign, replace_tokenizer
from ..store.results import read_parts
from ..store.run import RunFolder, StoredRun
from ..store.schema import DOCUMENTS
from ..wording import counted
from .append import finish_append
from .damage import plan_damage
from .encode import encode_store, expect_encoding, try_model
from .estimate import announce_plan, foresee, prepare_to_finish, require_room
from .index import index_and_publish, with_unknown_pieces
from .model import remember, run_model, saved_tokenizer, tokenizer_damage
from .options import EmbedOptions
from .plan import Plan, read_corpus, staging
from .recipe import Recipe, make_recipe
from .write_plan import inputs_checksum, write_plan


def build_store(corpus: Corpus, out: RunFolder, options: EmbedOptions) -> StoredRun:
    """Embed a corpus into a run, keeping whatever an earlier try has left whole. Call it inside `computing`.

    The steps are: check what the folder holds; plan, which tokenises the corpus and writes its tables; encode
    the shards that are missing; sort the index; and publish the header that makes the run readable.
    """
    with writing(out.location):
        recipe = _foreseen_recipe(corpus, out, options)
        remember(recipe.source)
        existing = _check_folder(out, recipe, overwrite=options.overwrite)
        if existing.store:
            recipe = recipe.continuing(existing.store.header)
        store = stage("plan", partial(_plan, recipe, out, existing))
        encoded = stage("encode", partial(encode_store, store, recipe.source))
        stage("index", partial(index_and_publish, store, recipe.source, encoded))
        return _opened(out)


def repair_store(out: RunFolder, model: str | None, revision: str | None = None) -> StoredRun:
    """Finish or mend a run's vectors and index from its own columns. Call it inside `computing`."""
    with writing(out.location):
        store = finish_append(Store(out.location, planned_header(out.location)))
        if damage := plan_damage(store) + tokenizer_damage(store):
            raise DamageError(f"{out.location} cannot be repaired without its corpus. {damage[0]}")
        source = run_model(store, model, revision)
        remember(source)
        expect_encoding(source, store.header, _pieces_to_encode(store))
        if not store.header.complete:
            (out.location / STAGING).remove()
        prepare_to_finish(store, source)
        store = with_unknown_pieces(store)
        encoded = stage("encode", partial(encode_store, store, source))
        stage("index", partial(index_and_publish, store, source, encoded))
        return _opened(out)


def _foreseen_recipe(corpus: Corpus, out: RunFolder, options: EmbedOptions) -> Recipe:
    """Make the recipe. The corpus's checksums take a read of it, so its size is judged before them."""
    unread = replace(corpus, sources=tuple(replace(source, sha256=str) for source in corpus.sources))
    recipe = make_recipe(unread, options)
    if options.overwrite or _stored_settings(out.location)[1] is None:  # else it is finished, or refused
        foresee(recipe, out.location)
    return recipe.with_corpus(corpus, corpus.fingerprint)


@dataclass(frozen=True)
class _Existing:
    """What a folder holds: a `store` that the recipe continues, a run to `replace`, or neither."""

    store: Store | None = None
    replace: bool = False


def _check_folder(out: RunFolder, recipe: Recipe, *, overwrite: bool) -> _Existing:
    """Compare the recipe with the run that the folder holds, and refuse to write over another."""
    refuse_foreign(out.location, out.other_files)
    header, settings = _stored_settings(out.location)
    if settings is None:
        return _Existing()
    if header and not overwrite and recipe.names_same_files(header):
        # An earlier release read them, which gave the corpus another fingerprint.
        settings = settings | {"corpus": recipe.settings["corpus"]}
    differences = recipe.differences(settings, header.provenance if header else {})
    if not differences:
        return _Existing(store=finish_append(Store(out.location, header)) if header else None)
    if overwrite:
        return _Existing(replace=True)
    remedy = "Choose another --out, or add --overwrite to replace it"
    if len(differences) == 1 and differences[0].startswith("the corpus"):
        remedy += " or --append to add to it"
    raise StoreError(f"{out.location} was made with other settings: {'; '.join(differences)}. {remedy}.")


def _stored_settings(run: Location) -> tuple[Header | None, dict[str, Any] | None]:
    """Return a run's header and settings. If the header is damaged, the corpus manifest has the settings."""
    try:
        header = read_header(run)
    except DamageError:
        header = None
    if header and header.settings_are_whole:
        return header, header.settings
    try:
        manifest = read_manifest(run, CORPUS)
    except DamageError:
        manifest = None
    return None, manifest.options if manifest else None


def _plan(recipe: Recipe, out: RunFolder, existing: _Existing) -> Store:
    """Return the store with its tables and columns written. Those that are there and whole are kept."""
    store = existing.store
    damage = plan_damage(store) + tokenizer_damage(store) if store else []
    if store and not damage:
        _keep_plan(recipe, store)
        return with_unknown_pieces(store)
    if damage:
        note(f"The plan has {counted(len(damage), 'damaged file')}, so the corpus is read again.")
    current_cluster().expect_weights(recipe.source, recipe.settings["precision"])
    with staging(out.location) as folder:
        plan = read_corpus(recipe, folder, note)
        if store and not _gives_same_inputs(plan, store):
            raise StoreError(
                f"{out.location}: its plan is damaged, and the corpus now gives other inputs than its "
                "vectors were made from. Restore the run from a copy, or choose another --out."
            )
        header = plan.header(note)
        size = require_room(out.location, header, replacing=existing.replace)
        expect_encoding(recipe.source, header, header.tokens, advise=True)
        # Both can fail, and so come before anything is replaced.
        try_model(recipe, header)
        tokenizer = saved_tokenizer(recipe.tokenizer)
        if store is None:
            announce_plan(recipe.source, header, size)
        claim(out.location)
        if existing.replace:
            clear(out.location, out.other_files)
        replace_tokenizer(out.location, tokenizer)
        store = write_plan(plan, store or Store(out.location, header), is_new=store is None)
    return with_unknown_pieces(store)


def _keep_plan(recipe: Recipe, store: Store) -> None:
    """Go on with a plan that is whole. The corpus is read only if the run has no checksum of its files."""
    if store.header.settings["corpus"] != recipe.settings["corpus"]:
        if "files" not in store.header.fingerprints:
            _refuse_other_text(recipe, store)
        note("The run keeps an earlier release's reading of this corpus. --overwrite reads it anew.")
    (store.location / STAGING).remove()  # left by a command that was killed as it finished the plan
    expect_encoding(recipe.source, store.header, _pieces_to_encode(store), advise=True)
    prepare_to_finish(store, recipe.source)


def _refuse_other_text(recipe: Recipe, store: Store) -> None:
    """Refuse a corpus that does not give the run's inputs and its documents' metadata."""
    parts = corpus_manifest(store.location, store.header).parts
    stored = read_parts(store.location, (part for part in parts if part.table == DOCUMENTS.name))
    with staging(store.location) as folder:
        plan = read_corpus(recipe, folder, lambda message: None)
        same = _gives_same_inputs(plan, store) and plan.metadata() == stored["metadata"].to_pylist()
    if not same:
        raise StoreError(
            f"{store.location} was made with other settings: the corpus (its files have changed, or an "
            f"earlier release read them differently). `{repair_command(store.location)}` finishes or mends "
            "the run as it is. To read the corpus anew, choose another --out, or add --overwrite."
        )


def _gives_same_inputs(plan: Plan, store: Store) -> bool:
    provenance = store.header.provenance
    counts = ("documents", "sentences", "blank_sentences")
    same_counts = all(plan.counts[name] == provenance["counts"][name] for name in counts)
    return same_counts and inputs_checksum(plan) == provenance["inputs_sha256"]


def _pieces_to_encode(store: Store) -> int:
    """A finished store is only read, and at most a few of its shards are encoded again."""
    return 0 if store.header.complete else store.header.tokens


def _opened(out: RunFolder) -> StoredRun:
    remove_obsolete_files(out.location)
    run = out.open()
    run.save_views()
    if warning := padding_warning(run):
        note(warning)
    return run
