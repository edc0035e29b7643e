"""Which of a model's word pieces is which word."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..encoder.errors import ModelError
from ..encoder.pieces import Tokenizer, read_tokenizer
from ..store.errors import REPAIR, DamageError
from ..store.layout import Store
from .word_types import read_types


def run_tokenizer(store: Store) -> Tokenizer:
    """The copy saved with the run, so that the model itself need not be at hand."""
    saved = store.location / "tokenizer"
    with tempfile.TemporaryDirectory(prefix="bertspace-tokenizer-") as folder:
        for name in saved.names():
            (Path(folder) / name).write_bytes((saved / name).read_bytes())
        try:
            tokenizer = read_tokenizer(folder, saved.url)
        except ModelError as error:
            raise DamageError(f"{str(error).rstrip('.')}. {REPAIR}") from None
    # The copy has no checksum, so it is held against the pieces that the run has.
    types = read_types(store)
    same = list(map(tokenizer.piece, types.ids.tolist())) == types.names.tolist()
    if not same or tokenizer.lowercases != store.header.provenance["lowercases"]:
        raise DamageError(f"{saved} was altered: it does not give this run's pieces. {REPAIR}")
    return tokenizer


def tokenizer_damage(store: Store) -> list[str]:
    try:
        run_tokenizer(store)
    except DamageError as error:
        return [str(error)]
    return []


def pieces_of_words(tokenizer: Tokenizer, words: Iterable[str]) -> dict[str, int]:
    """The words that are one known piece in running text, where RoBERTa's begin with a space."""
    words = list(words)
    before, *split = tokenizer.split(["a", *(f"a {word}" for word in words)])
    pieces = (one.ids[len(before.ids) :] for one in split)
    unknown = tokenizer.pretrained.unk_token_id
    return {
        word: ids[0] for word, ids in zip(words, pieces, strict=True) if len(ids) == 1 and ids != [unknown]
    }


def words_of_pieces(tokenizer: Tokenizer, type_ids: Iterable[int]) -> dict[int, str]:
    """The pieces that can be a whole word, each with its spelling."""
    spelled = {type_id: tokenizer.backend.decode([type_id]).strip() for type_id in type_ids}
    found = pieces_of_words(tokenizer, spelled.values())
    return {type_id: word for type_id, word in spelled.items() if found.get(word) == type_id}
