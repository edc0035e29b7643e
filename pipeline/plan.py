"""The plan stage: everything but the vectors, written aside and moved into the run once it is whole."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..inputs.corpus.documents import Document
from ..inputs.download import file_sha256
from ..inputs.errors import InputError
from ..store.errors import DamageError, StoreError
from ..store.header import Header, digest, read_header, write_header
from ..store.layout import Store
from ..store.location import Location
from ..store.manifests import CORPUS, Part, read_manifest
from ..store.ownership import STAGING, claim, clear, refuse_foreign
from ..store.results import Draft, new_draft
from .pairing import Blank, plan_inputs, word_filter
from .recipe import Recipe
from .rows import RowWriter

Note = Callable[[str], None]


@dataclass(frozen=True)
class Existing:
    """What a run's folder holds. `store` is one with the same settings; `replace` is set if they differ."""

    store: Store | None = None
    replace: bool = False


def inspect(run: Location, recipe: Recipe, *, overwrite: bool) -> Existing:
    """Refuse a folder that this recipe may not write to."""
    refuse_foreign(run)
    try:
        header = read_header(run)
    except DamageError:
        header = None
    if header and digest(header.settings) != header.fingerprints.get("vectors"):  # altered since
        header = None
    if header:
        differences = recipe.differences(header.settings, header.provenance)
    else:  # the corpus manifest has the settings too, and the vectors may still be good
        try:
            manifest = read_manifest(run, CORPUS)
        except DamageError:
            manifest = None
        differences = recipe.differences(manifest.options, {}) if manifest else []
    if differences and not overwrite:
        raise StoreError(
            f"{run} was made with other settings: {'; '.join(differences)}. "
            "Choose another --out, or add --overwrite to replace it."
        )
    return Existing(Store(run, header) if header and not differences else None, bool(differences))


@contextmanager
def staging(run: Location) -> Iterator[Path]:
    """A scratch folder, on the run's own disk if it has one."""
    folder = Path((run / STAGING).url if run.local else tempfile.mkdtemp(prefix="bertspace-plan-"))
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(parents=True)
        yield folder
    except OSError as error:
        if error.errno and not error.filename:  # a failed write names no file by itself
            raise OSError(error.errno, os.strerror(error.errno), str(folder)) from error
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_plan(recipe: Recipe, folder: Path, note: Note, progress: Callable[[int], None]) -> Header:
    """Stream the corpus into `folder`. `progress` hears the number of pieces so far."""
    options, header = recipe.options, recipe.header()
    wanted = word_filter(recipe.only_words, lowercase=header.provenance["lowercases"])
    documents = recipe.corpus.documents(note)
    with ExitStack() as files:
        rows = RowWriter(Store(Location.of(folder), header), folder / "tables", recipe.tokenizer, files)
        for item in plan_inputs(
            documents, recipe.tokenizer, recipe.source.max_length, pairs=options.inputs == "pairs"
        ):
            if isinstance(item, Document):
                rows.add_document(item)
            elif isinstance(item, Blank):
                rows.counts["blank_sentences"] += 1
            elif not recipe.only_words or wanted(item):
                rows.add_input(item)
                progress(rows.counts["tokens"])
                if rows.counts["inputs"] == options.limit:
                    break
        rows.finish()
    counts = rows.counts
    if not counts["tokens"]:
        cause = "none of the --only-words occurs" if recipe.only_words else "there is no text to encode"
        raise InputError(f"{', '.join(recipe.corpus.names)}: {cause}.")
    if counts["blank_sentences"]:
        note(f"Skipped {counts['blank_sentences']:,} sentence(s) with nothing to encode.")
    if counts["windows"]:
        note(
            f"Sentences over the model's limit of {recipe.source.max_length} pieces "
            f"became {counts['windows']:,} windows."
        )
    try:
        recipe.tokenizer.pretrained.save_pretrained(folder / "tokenizer")
    except Exception as error:  # the Rust tokenizers raise plain Exception, on a full disk too
        if not (code := re.search(r"os error (\d+)", str(error))):
            raise
        raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
    names = ("documents", "sentences", "blank_sentences", "inputs", "pairs", "singles", "windows", "types")
    found = {"counts": {name: counts[name] for name in names}, "inputs_sha256": rows.checksum.hexdigest()}
    return replace(header, tokens=counts["tokens"], provenance=header.provenance | found)


def publish(folder: Path, header: Header, run: Location, existing: Existing) -> Store:
    """Move a plan into the run. Vectors that were made from the same plan stay."""
    if existing.store:
        if existing.store.header.provenance["inputs_sha256"] != header.provenance["inputs_sha256"]:
            raise StoreError(
                f"{run}: the corpus now gives other inputs than its vectors were made from. "
                "Choose another --out."
            )
        header = existing.store.header
    claim(run)
    if existing.replace:
        clear(run)
    store = Store(run, header)
    draft = new_draft(store, CORPUS)
    parts = [_move_table(file, draft) for file in sorted((folder / "tables").iterdir())]
    for top in ("tokenizer", "store.zarr", "marks"):
        for file in sorted((folder / top).rglob("*")):
            if file.is_file():
                (run / file.relative_to(folder).as_posix()).take(file)
    draft.commit(parts, options=header.settings)
    if not existing.store:
        write_header(run, header)
    return store


def _move_table(file: Path, draft: Draft) -> Part:
    part = Part(
        file.name.partition("-")[0], f"{draft.folder}/{file.name}", file.stat().st_size, file_sha256(file)
    )
    (draft.run.location / part.path).take(file)
    return part
