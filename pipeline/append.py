"""Adds documents to a finished store. Until one write of the header, the store is what it was."""

from dataclasses import replace
from functools import partial
from typing import Any

from ..compute.progress import note, stage
from ..errors import StoreError
from ..inputs.corpus.corpus import Corpus
from ..options import flag
from ..store.header import ASIDE, Header, digest, write_header
from ..store.layout import Store
from ..store.location import Location
from ..store.lock import writing
from ..store.mapp import holds_probes
from ..store.ownership import STAGING, claim
from ..store.run import RunFolder, StoredRun
from ..store.settling import settle
from .damage import plan_damage
from .filling import complete, encode_from, expect_encoding, full_provenance, make_index, told_unknown
from .model import remember, run_model, tokenizer_damage
from .new_sources import new_sources
from .options import EmbedOptions
from .placing import write_plan
from .plan import planned_header, read_corpus
from .recipe import Recipe, make_recipe, shown
from .staging import staging

_INHERITED = (
    *("layers", "inputs", "max_length", "no_start_token"),
    *("dtype", "precision", "limit", "only_words", "shard_rows"),
)
_OF_APPEND = ("corpus", "reading", "splitter", "created", "versions")


def append_to_store(corpus: Corpus, out: RunFolder, options: EmbedOptions) -> StoredRun:
    """Call it inside `computing`. With nothing to add, it checks the vectors and repairs them."""
    with writing(out.location):
        settle(out.open())
        run = out.open()
        recipe = _recipe(corpus, options, run)
        if damage := plan_damage(run) + tokenizer_damage(run):
            raise StoreError(f"Nothing can be added to {run.location} until it is whole. {damage[0]}")
        remember(recipe.source)
        if (corpus := new_sources(corpus, run, note)).sources:
            _grow(
                run,
                replace(
                    recipe,
                    corpus=corpus,
                    corpus_fingerprint=corpus.fingerprint_after(recipe.corpus_fingerprint),
                ),
            )
        else:
            note("There is nothing to add.")
            for leftover in (ASIDE, STAGING):  # of an append that was killed as it cleared up
                (run.location / leftover).remove()
            expect_encoding(recipe, run.header, 0)
            complete(run, recipe)
        run = out.open()
        run.save_views()
        if staleness := run.contents().staleness:
            note(staleness)
        return run


def _recipe(corpus: Corpus, options: EmbedOptions, run: StoredRun) -> Recipe:
    """With the run's own value for each setting that was not named."""
    if holds_probes(run.header):
        raise StoreError(f"{run.location} holds MaPP's probes, and no corpus to add to.")
    settings, source = run.header.settings, None if "model" in options.named else run_model(run)
    kept = {name: settings[name] for name in _INHERITED if name in settings.keys() - options.named}
    recipe = make_recipe(corpus, replace(options, **kept), source)
    recipe = replace(recipe, corpus_fingerprint=settings["corpus"])
    if differences := recipe.differences(settings, run.provenance):
        raise StoreError(
            f"{run.location} was made with other settings: {'; '.join(differences)}. "
            "Leave them out, and --append takes the run's own."
        )
    if run.provenance["counts"]["inputs"] == recipe.options.limit:
        raise StoreError(
            f"{run.location} stops at its --limit of {recipe.options.limit:,} inputs, so nothing can follow. "
            "Embed the whole corpus without --limit, with another --out."
        )
    usual = make_recipe(corpus, EmbedOptions(), recipe.source).settings
    taken = [f"--model {source.name}"] if source else []
    taken += [f"{flag(name)} {shown(value)}" for name, value in kept.items() if value != usual[name]]
    if taken:
        note(f"As in the run: {' '.join(taken)}")
    return recipe


def _grow(run: StoredRun, recipe: Recipe) -> None:
    claim(run.location)
    (run.location / ASIDE).sweep()
    # The parts are kept to the end, so that a second try comes quickly to where the first one stopped.
    with staging(run.location) as folder:
        grown = stage("plan", partial(_plan, run, recipe, folder))
        unknown = told_unknown(grown)
        ways, _ = stage("encode", partial(encode_from, grown, recipe, run.header.tokens))
        ways = [*(way for way in run.provenance["encoded_by"] if way not in ways), *ways]

        def index() -> None:
            make_index(grown)
            header = replace(
                grown.header, complete=True, provenance=full_provenance(grown, recipe, ways, unknown)
            )
            write_header(run.location, header)

        stage("index", index)
    settle(RunFolder(run.location, run.tables).open())


def _plan(run: StoredRun, recipe: Recipe, folder: Location) -> Store:
    plan = read_corpus(recipe, folder, note, _counts(run))
    header = _joined(run.header, planned_header(plan, recipe, note))
    expect_encoding(recipe, header, header.tokens - run.header.tokens + header.shard_rows)
    return Store(run.location, write_plan(plan, Store(run.location, header), run))


def _counts(run: StoredRun) -> dict[str, int]:
    counts: dict[str, int] = run.provenance["counts"] | {"tokens": run.header.tokens}
    if "sentence_ids" not in counts:  # release 1.0 did not count those that --only-words left out
        (last,) = run.database.rows("SELECT max(sentence_id) AS id FROM sentences")
        counts["sentence_ids"] = max(last["id"] + 1, counts["sentences"] + counts["blank_sentences"])
    return counts


def _joined(old: Header, new: Header) -> Header:
    """The header of the grown store, from that of what is added."""
    was, added = old.provenance, new.provenance
    provenance: dict[str, Any] = {name: value for name, value in was.items() if name != "unknown"}
    provenance |= {name: [*was.get(name, ()), *added[name]] for name in ("corpus", "formats", "warnings")}
    provenance["counts"] = added["counts"]
    provenance["command"] = " && ".join(filter(None, [was["command"], added["command"]]))
    provenance["appended"] = [*was.get("appended", ()), {name: added[name] for name in _OF_APPEND}]
    before = {"tokens": old.tokens} | old.fingerprints
    files = digest([old.fingerprints.get("files"), new.fingerprints["files"]])
    return replace(
        new,
        fingerprints=new.fingerprints | {"files": files},
        provenance=provenance,
        earlier=[*old.earlier, before],
        aside=True,
    )
