"""Matches a model's word pieces with the whole words that they can be."""

from collections.abc import Iterable

from ..encoder.tokenizer import Tokenizer


def pieces_of_words(tokenizer: Tokenizer, words: Iterable[str]) -> dict[str, int]:
    """Return the type_id of each word that is one known piece.

    The words are split as in running text, where RoBERTa's pieces begin with a space.
    """
    words = list(words)
    before, *split = tokenizer.split(["a", *(f"a {word}" for word in words)])
    pieces = (text.ids[len(before.ids) :] for text in split)
    unknown = tokenizer.pretrained.unk_token_id
    return {
        word: ids[0] for word, ids in zip(words, pieces, strict=True) if len(ids) == 1 and ids != [unknown]
    }


def words_of_pieces(tokenizer: Tokenizer, type_ids: Iterable[int]) -> dict[int, str]:
    """Return the spelling of each of these pieces that can be a whole word."""
    spelled = {type_id: tokenizer.backend.decode([type_id]).strip() for type_id in type_ids}
    found = pieces_of_words(tokenizer, spelled.values())
    return {type_id: word for type_id, word in spelled.items() if found.get(word) == type_id}
