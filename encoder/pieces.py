"""Text to word pieces, with character spans and word numbers."""

import hashlib
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from .errors import ModelError
from .source import ModelSource, file_state


@dataclass(frozen=True)
class Pieces:
    """One sentence's pieces, without special tokens. Spans count code points; words count from 0."""

    ids: list[int]
    starts: list[int]
    ends: list[int]
    words: list[int]


@dataclass(frozen=True)
class Frame:
    """The special tokens that a model puts before and after one sentence of an input."""

    before: tuple[int, ...]
    after: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.before) + len(self.after)


@dataclass(frozen=True)
class Tokenizer:
    """A model's tokenizer, set so that text is only ever text: a literal `[SEP]` is three pieces."""

    pretrained: Any
    backend: Any
    first: Frame
    second: Frame
    controls: frozenset[int]
    fingerprint: str

    def split(self, texts: Sequence[str]) -> list[Pieces]:
        encodings = self.backend.encode_batch(list(texts), add_special_tokens=False)
        return [self._pieces(text, encoding) for text, encoding in zip(texts, encodings, strict=True)]

    def piece(self, type_id: int) -> str:
        return str(self.backend.id_to_token(type_id))

    @cached_property
    def size(self) -> int:
        """One more than the highest id."""
        return int(max(self.backend.get_vocab().values())) + 1

    @property
    def lowercases(self) -> bool:
        upper, lower = self.split(["Bank", "bank"])
        return upper.ids == lower.ids

    def _pieces(self, text: str, encoding: Any) -> Pieces:
        ids = encoding.ids
        if not self.controls.isdisjoint(ids):  # a unigram vocabulary can match `</s>` as an ordinary piece
            ids = [self.pretrained.unk_token_id if piece in self.controls else piece for piece in ids]
        starts, ends = _spans(text, encoding.offsets)
        return Pieces(ids, starts, ends, _word_numbers(text, starts, ends))


def load_tokenizer(source: ModelSource) -> Tokenizer:
    """Read again only when a file of the model has changed."""
    files = sorted(file for file in Path(source.folder).iterdir() if file.is_file())
    return _load(source, tuple(map(file_state, files)))


@lru_cache(maxsize=2)
def _load(source: ModelSource, states: object) -> Tokenizer:
    tokenizer = read_tokenizer(source.folder, source.name)
    rows = json.loads(Path(source.folder, "config.json").read_bytes()).get("vocab_size")
    # Some sound models declare special tokens that they have no row for, and that no text gives.
    pieces = max(set(tokenizer.backend.get_vocab().values()) - tokenizer.controls) + 1
    if rows and pieces > rows:
        raise ModelError(f"{source.name}: its tokenizer has {pieces:,} pieces, but its weights only {rows:,}")
    return tokenizer


def read_tokenizer(folder: str, name: str) -> Tokenizer:
    from transformers import AutoTokenizer

    try:
        pretrained = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # the Rust tokenizers raise plain Exception
        raise ModelError(f"{name}: its tokenizer does not load: {str(error).splitlines()[0]}") from None
    original = getattr(pretrained, "backend_tokenizer", None)
    if original is None:
        raise ModelError(f"{name}: its tokenizer gives no character offsets (it needs a tokenizer.json)")
    backend = type(original).from_str(original.to_str())
    backend.no_truncation()
    backend.no_padding()
    backend.encode_special_tokens = True
    special = frozenset(pretrained.all_special_ids)
    if backend.get_vocab_size() <= len(special):
        raise ModelError(f"{name}: its vocabulary is empty")
    first, second = _frames(backend, name)
    fingerprint = hashlib.sha256(backend.to_str().encode()).hexdigest()
    return Tokenizer(pretrained, backend, first, second, special - {pretrained.unk_token_id}, fingerprint)


def _frames(backend: Any, name: str) -> tuple[Frame, Frame]:
    """Read the model's templates off a single and a paired input."""
    single, pair = backend.encode("a"), backend.encode("a", "a")
    body = [at for at, special in enumerate(single.special_tokens_mask) if not special]
    first = Frame(tuple(single.ids[: body[0]]), tuple(single.ids[body[-1] + 1 :]))
    rest, mask = pair.ids[len(single.ids) :], pair.special_tokens_mask[len(single.ids) :]
    body = [at for at, special in enumerate(mask) if not special]
    if not first.after or not body or pair.ids[: len(single.ids)] != single.ids:
        raise ModelError(f"{name}: its tokenizer does not frame sentences as BERT's or RoBERTa's does")
    return first, Frame(tuple(rest[: body[0]]), tuple(rest[body[-1] + 1 :]))


def _spans(text: str, offsets: list[tuple[int, int]]) -> tuple[list[int], list[int]]:
    """Drop the space that some tokenizers count in, and take in the accents that some strip."""
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    accents = not text.isascii()
    for at, (start, end) in enumerate(offsets):
        while start < end and text[start].isspace():
            starts[at] = start = start + 1
        if accents:
            limit = offsets[at + 1][0] if at + 1 < len(offsets) else len(text)
            while end < limit and unicodedata.category(text[end])[0] == "M":
                ends[at] = end = end + 1
    return starts, ends


@cache
def _joins(character: str) -> bool:
    """Whether a character continues a word. Ideographs do not: BERT takes each as a word."""
    ideograph = unicodedata.name(character, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY"))
    return unicodedata.category(character)[0] in "LNM" and not ideograph


def _word_numbers(text: str, starts: list[int], ends: list[int]) -> list[int]:
    """A word is a run of letters, digits and accents, or any other one character; no piece is cut."""
    numbers: list[int] = []
    word, reached, open_word = -1, 0, False
    for start, end in zip(starts, ends, strict=True):
        if not numbers:
            same = False
        elif start == end:  # a bare space marker, which opens the word after it
            same = open_word
        elif open_word or start < reached:  # or several pieces share one character's bytes
            same = True
        else:
            touching = start == reached or not any(map(str.isspace, text[reached:start]))
            same = touching and _joins(text[reached - 1]) and _joins(text[start])
        word += not same
        numbers.append(word)
        open_word = start == end
        reached = max(reached, end)
    return numbers
