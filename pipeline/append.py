"""Adds documents to a finished store. Until one write of the header, the store is what it was.

New files are written beside the old ones, and those that must replace one go to the folder ASIDE. The header
that is then published reads them there, while `finish_append` copies them into place.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from ..compute.cluster import current_cluster
from ..compute.progress import note, stage
from ..encoder.source import ModelSource
from ..encoder.tokenizer import load_tokenizer
from ..errors import InputError, StoreError
from ..inputs.corpus.corpus import Corpus, some_of
from ..inputs.corpus.documents import WARNING, Document, Source
from ..inputs.corpus.texts import TEXTS
from ..inputs.probes.probe import PROBE_CORPUS
from ..inputs.text.decoding import Note
from ..inputs.text.table import column_key
from ..options import flag
from ..store.header import ASIDE, Header, digest, write_header
from ..store.layout import Store
from ..store.location import Location
from ..store.lock import writing
from ..store.manifests import CORPUS
from ..store.ownership import STAGING, claim, remove_strays
from ..store.run import RunFolder, StoredRun
from .damage import plan_damage
from .encode import encode_store, expect_encoding
from .estimate import announce_plan, foresee, require_room
from .index import index_and_publish, with_unknown_pieces
from .marking import made_for_marks
from .model import as_in_run, named_model, remember, run_model, tokenizer_damage
from .options import EmbedOptions
from .plan import read_corpus, staging
from .recipe import USUAL, Recipe, make_recipe, shown
from .write_plan import write_tables

# The settings that an append takes from the run, unless they are given.
_INHERITED = (
    *("layers", "inputs", "max_length", "no_start_token"),
    *("dtype", "precision", "limit", "only_words", "shard_rows"),
)
# What the provenance keeps of each append.
_RECORDED = ("corpus", "reading", "splitter", "created", "versions")
# Documents that have no row in `files` tell their file by their name: a record's is followed by `#`.
_UNLISTED_FILES = "SELECT DISTINCT split_part(name, '#', 1) AS file FROM documents WHERE file_name IS NULL"
_SPAN_COLUMNS = "SELECT DISTINCT span_column FROM files WHERE span_column IS NOT NULL"


def append_to_store(corpus: Corpus, out: RunFolder, options: EmbedOptions) -> StoredRun:
    """Add the sources that a run does not have yet. Call it inside `computing`.

    With nothing to add, it checks the vectors and mends them.
    """
    with writing(out.location):
        finish_append(out.open())
        run = out.open()
        recipe = _recipe_of_run(corpus, options, run)
        if damage := plan_damage(run) + tokenizer_damage(run):
            raise StoreError(f"Nothing can be added to {run.location} until it is whole. {damage[0]}")
        remember(recipe.source)
        added = _new_sources(corpus, run)
        _refuse_unread_spans(added, run)
        if added.sources:
            _grow(run, recipe.with_corpus(added, added.fingerprint_after(run.header.settings["corpus"])))
            finish_append(out.open())
        else:
            note("There is nothing to add.")
            _mend(run, recipe.source)
        run = out.open()
        run.save_views()
        if staleness := run.contents().staleness:
            note(staleness)
        return run


def finish_append(store: Store) -> Store:
    """Copy the files that an append left aside into their places, and only then read them there.

    The grown run is whole before, during and after this. A store with nothing aside is returned as it is.
    """
    if not store.header.aside:
        return store
    run = store.location
    in_place = Store(run, replace(store.header, aside=False))
    # Zarr sees no array meanwhile, and so never one that is half old and half new.
    run.remove_paths(f"store.zarr/{name}/zarr.json" for name in store.nodes())
    shards = (path for array in store.arrays() for shard in array.aside for path in array.paths(shard))
    for path in (*shards, f"{ASIDE}/tables/{CORPUS}.json"):
        if (run / path).exists():  # one that was lost is damage, which a repair finds
            (run / path.removeprefix(f"{ASIDE}/")).write_bytes((run / path).read_bytes())
    remove_strays(in_place)
    write_header(run, in_place.header, in_place.nodes())
    (run / ASIDE).remove()
    return in_place


def _grow(run: StoredRun, recipe: Recipe) -> None:
    if not (run.location / STAGING).exists():  # otherwise an earlier try has done some of the work
        foresee(recipe, run.location, run.header)
    claim(run.location)
    (run.location / ASIDE).sweep()
    # The plan's parts are kept to the end, so that a second try comes quickly to where the first stopped.
    with staging(run.location) as folder:
        grown = stage("plan", partial(_plan_growth, run, recipe, folder))
        encoded = stage("encode", partial(encode_store, grown, recipe.source, run.header.tokens))
        earlier_ways = [way for way in run.provenance["encoded_by"] if way not in encoded.ways]
        encoded = replace(encoded, ways=[*earlier_ways, *encoded.ways])
        stage("index", partial(index_and_publish, grown, recipe.source, encoded))


def _mend(run: StoredRun, source: ModelSource) -> None:
    for leftover in (ASIDE, STAGING):  # of an append that was killed as it cleared up
        (run.location / leftover).remove()
    expect_encoding(source, run.header, 0)
    store = with_unknown_pieces(run)
    encoded = stage("encode", partial(encode_store, store, source))
    stage("index", partial(index_and_publish, store, source, encoded))


def _recipe_of_run(corpus: Corpus, options: EmbedOptions, run: StoredRun) -> Recipe:
    """Return the recipe with the run's own value for each setting that is not given, and refuse others."""
    if run.provenance["corpus"] == [PROBE_CORPUS]:
        raise StoreError(f"{run.location} holds MaPP's probes, and no corpus to add to.")
    settings = run.header.settings
    if options.per_word or "per_word" in settings:
        raise StoreError(
            f"{run.location}: --append does not go with --per-word, since a sample is drawn from a whole "
            "corpus at once. Embed the old and the new files together, with another --out."
        )
    if options.model is None and options.revision is None:
        source = run_model(run)
    else:  # other weights are refused below, with the other settings
        model = None if options.model is None else str(options.model)
        source = as_in_run(named_model(run, model, options.revision), run)
    inherited: dict[str, Any] = {
        name: settings.get(name) for name in _INHERITED if getattr(options, name) is None
    }
    if options.target_marks is None and run.pools_targets:
        inherited["target_marks"] = "on"
    elif options.target_marks is None and made_for_marks(source, load_tokenizer(source)):
        inherited["target_marks"] = "off"
    inherited["only_words"] = options.only_words
    recipe = make_recipe(corpus, replace(options, **inherited), source)
    if options.only_words is None:
        listed = {name: settings[name] for name in ("only_words", "word_forms") if name in settings}
        recipe = replace(recipe, settings=recipe.settings | listed)
    recipe = recipe.with_corpus(corpus, settings["corpus"]).continuing(run.header)
    if differences := recipe.differences(settings, run.provenance):
        remedy = "Leave them out, and --append takes the run's own"
        if differences[0].startswith("the model's tokenizer"):
            remedy = "Embed the whole corpus again, with another --out"
        raise StoreError(f"{run.location} was made with other settings: {'; '.join(differences)}. {remedy}.")
    if run.provenance["counts"]["inputs"] == settings["limit"]:
        raise StoreError(
            f"{run.location} stops at its --limit of {settings['limit']:,} inputs, so nothing can follow. "
            "Embed the whole corpus without --limit, with another --out."
        )
    usual = USUAL | {"layers": [recipe.source.depth], "max_length": recipe.source.usual_length}
    taken = [f"--model {source.name}"] if options.model is None else []
    if source.revision_name and options.revision is None:
        taken.append(f"--revision {source.revision_name}")
    for name, value in inherited.items():
        if value and value != usual.get(name):
            taken.append(f"{flag(name)} {shown(value)}")
    if taken:
        note(f"As in the run: {' '.join(taken)}")
    return recipe


def _plan_growth(run: StoredRun, recipe: Recipe, folder: Location) -> Store:
    current_cluster().expect_weights(recipe.source, recipe.settings["precision"])
    plan = read_corpus(recipe, folder, note, _counts(run))
    header = _grown_header(run.header, plan.header(note))
    size = require_room(run.location, header)
    expect_encoding(recipe.source, header, header.tokens - run.header.tokens + header.shard_rows)
    announce_plan(recipe.source, header, size)
    return with_unknown_pieces(write_tables(plan, Store(run.location, header), earlier=run))


def _counts(run: StoredRun) -> dict[str, int]:
    """Return the counts from which new rows are numbered. Ids that were not counted are looked up."""
    counts: dict[str, int] = run.provenance["counts"] | {"tokens": run.header.tokens}
    if "sentence_ids" not in counts:
        (last,) = run.database.rows("SELECT max(sentence_id) AS id FROM sentences")
        counts["sentence_ids"] = max(last["id"] + 1, counts["sentences"] + counts["blank_sentences"])
    return counts


def _grown_header(old: Header, added: Header) -> Header:
    provenance: dict[str, Any] = {name: value for name, value in old.provenance.items() if name != "unknown"}
    for name in ("corpus", "formats", "warnings"):
        provenance[name] = [*provenance[name], *added.provenance[name]]
    provenance["counts"] = added.provenance["counts"]
    provenance["command"] = " && ".join(filter(None, [provenance["command"], added.provenance["command"]]))
    this_append = {name: added.provenance[name] for name in _RECORDED}
    provenance["appended"] = [*provenance.get("appended", ()), this_append]
    files = digest([old.fingerprints.get("files"), added.fingerprints["files"]])
    return replace(
        added,
        fingerprints=added.fingerprints | {"files": files},
        provenance=provenance,
        earlier=[*old.earlier, {"tokens": old.tokens} | old.fingerprints],
        aside=True,
    )


def _new_sources(corpus: Corpus, run: StoredRun) -> Corpus:
    """Return the corpus without the sources that the run has, and with names that the run does not use."""
    files = run.database.rows("FROM files")
    held = {(row["sha256"], row["text_column"], row["span_column"]): row["file_name"] for row in files}
    unlisted = {row["file"] for row in run.database.rows(_UNLISTED_FILES)}
    taken = {row["file_name"] for row in files}
    unavailable = taken | unlisted | {source.name for source in corpus.sources}
    sources, skipped, remarks = [], [], list(corpus.remarks)
    for source, checksum in zip(corpus.sources, corpus.checksums, strict=True):
        held_as = held.get((checksum, source.settings.get("text_column"), source.settings.get("span_column")))
        if held_as:
            skipped.append(source.name if held_as == source.name else f"{source.name} (as {held_as})")
            continue
        if source.name in unlisted:
            skipped.append(source.name)
            continue
        name = source.name
        from_texts = source.settings["format"] == TEXTS
        if name in taken:
            numbered = (f"{source.name} ({number})" for number in count(2))
            name = next(other for other in numbered if other not in unavailable)
            if not from_texts:
                remarks.append(
                    f"The run has a {source.name} with other content, so this one is added as {name}."
                )
        first_id = run.provenance["counts"]["documents"] if from_texts else None
        documents = partial(_renamed, source, name, first_id)
        sources.append(replace(source, name=name, sha256=partial(str, checksum), documents=documents))
    if skipped:
        note(f"Already in the run, and skipped: {some_of(skipped)}.")
    if by_name := [name for name in skipped if name in unlisted]:
        note(
            f"{WARNING} The run has no checksum of {some_of(by_name)}, and goes by the name alone. "
            "To add a file with other text, rename it."
        )
    names = (some_of([source.name for source in sources]),) if skipped else corpus.names
    return replace(corpus, names=names, sources=tuple(sources), remarks=tuple(remarks))


def _refuse_unread_spans(added: Corpus, run: StoredRun) -> None:
    """Refuse records that have the run's column of spans and are read without it. None would be a target."""
    columns = [row["span_column"] for row in run.database.rows(_SPAN_COLUMNS)]
    for source in added.sources if columns else ():
        if source.settings.get("span_column"):
            continue
        first = next(source.documents(lambda message: None), None)
        fields = set(map(column_key, first.metadata)) if first else set()
        for column in columns:
            if column_key(column) in fields:
                raise InputError(
                    f"{source.name} has the column {column!r}, which marks the targets of {run.location}. "
                    f"Give --span-column {column} again, or its records would add no target."
                )


def _renamed(source: Source, name: str, first_id: int | None, note: Note) -> Iterator[Document]:
    """Yield a source's documents under its new name. `texts[N]` goes on being the document whose id is N."""
    for number, document in enumerate(source.documents(note)):
        if first_id is None:
            yield replace(document, name=document.name.replace(source.name, name, 1))
        else:
            yield replace(document, name=f"{TEXTS}[{first_id + number}]")
