"""Finds the model that a run was made with. A run holds no path, so a folder is remembered per user."""

import os
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..encoder.source import ModelSource, find_model
from ..encoder.tokenizer import Tokenizer, read_tokenizer
from ..errors import REPAIR, DamageError, ModelError
from ..inputs.download import cache_folder
from ..store.layout import Store
from ..store.ownership import tokenizer_files
from ..store.word_types import read_types


def remember(source: ModelSource) -> None:
    if not source.on_hub:
        with suppress(OSError):  # only a convenience: --model names the folder too
            _note(source.weights).parent.mkdir(parents=True, exist_ok=True)
            _note(source.weights).write_bytes(os.fsencode(source.folder))


def run_model(store: Store, model: str | None = None) -> ModelSource:
    """The run's own model, or `model` if that is given. Either must have the run's weights."""
    was = store.header.provenance["model"]
    if model:
        source = find_model(model)
    elif was["on_hub"]:
        source = find_model(was["name"], was["revision"])
    else:
        note = _note(was["weights"])
        if not note.is_file() or not os.path.isdir(note.read_bytes()):
            raise ModelError(
                f"{store.location} was made with the model folder {was['name']}. Name it with --model."
            )
        source = find_model(os.fsdecode(note.read_bytes()))
    if source.weights != was["weights"]:
        raise ModelError(
            f"{source.name} does not have the weights that {store.location} was made with ({was['name']})."
        )
    return source


def _note(weights: str) -> Path:
    return cache_folder() / "models" / weights


def run_tokenizer(store: Store) -> Tokenizer:
    """The copy saved with the run, so that the model itself need not be at hand."""
    saved = store.location / "tokenizer"
    files = []
    for path in sorted(tokenizer_files(store.location)):
        with suppress(FileNotFoundError):
            files.append((Path(path).name, (store.location / path).read_bytes()))
    try:
        tokenizer = _loaded(tuple(files), store.model_kind, not store.header.settings.get("no_start_token"))
    except ModelError as error:
        raise DamageError(f"{saved.url}{str(error).rstrip('.')}. {REPAIR}") from None
    # The copy has no checksum, so it is held against the pieces that the run has.
    types = read_types(store)
    same = list(map(tokenizer.piece, types.ids.tolist())) == types.names.tolist()
    if not same or tokenizer.lowercases != store.header.provenance["lowercases"]:
        raise DamageError(f"{saved} was altered: it does not give this run's pieces. {REPAIR}")
    return tokenizer


@lru_cache(maxsize=2)
def _loaded(files: tuple[tuple[str, bytes], ...], kind: str, start_token: bool) -> Tokenizer:
    with tempfile.TemporaryDirectory(prefix="bertspace-tokenizer-") as folder:
        for name, content in files:
            Path(folder, name).write_bytes(content)
        return read_tokenizer(folder, "", kind, start_token=start_token)


def tokenizer_damage(store: Store) -> list[str]:
    try:
        run_tokenizer(store)
    except DamageError as error:
        return [str(error)]
    return []
