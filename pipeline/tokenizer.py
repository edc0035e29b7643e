"""The tokenizer that is saved with a run."""

import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..encoder.pieces import Tokenizer, read_tokenizer
from ..errors import REPAIR, DamageError, ModelError
from ..store.layout import Store
from ..store.ownership import tokenizer_files
from ..store.word_types import read_types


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
