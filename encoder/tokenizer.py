"""Loads a model's tokenizer, and cuts text into word pieces with their character spans and word numbers.

Importing this loads neither PyTorch nor transformers, so a worker that only plans starts quickly.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from .architecture import DECODER, ENCODER, ENCODER_DECODER, read_config
from .source import ModelSource, file_state

Numbers = NDArray[np.int64]
# The flags of a character: white space, a combining accent, and whether it continues a word.
_SPACE, _ACCENT, _JOINS = 1, 2, 4
# As mBART writes a language (de_DE), and as NLLB does (deu_Latn).
_LANGUAGE_CODE = re.compile("[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}")
# How a token that is no text is written: </s>, [SEP] or a language's code, but not a byte such as <0x0A>.
_MARKER = re.compile(rf"<(?!0x..>).+>|\[.+\]|^({_LANGUAGE_CODE.pattern})$")
# A model that has read old print has pieces such as "ſch". A byte-level vocabulary writes ſ as Å¿.
_LONG_S_IN_A_PIECE = re.compile("(?:ſ|Å¿)[a-z]")
# No tokenizer joins a digit with the word after it.
_STAND_IN = "0"


@dataclass(frozen=True)
class Pieces:
    """One sentence's pieces, without special tokens. Spans count code points; words count from 0."""

    ids: list[int]
    starts: list[int]
    ends: list[int]
    words: list[int]


@dataclass(frozen=True)
class Cut:
    """Several sentences' pieces, end to end. Sentence `i` has those from `bounds[i]` to `bounds[i + 1]`."""

    ids: Numbers
    starts: Numbers
    ends: Numbers
    words: Numbers
    bounds: list[int]

    def of(self, sentence: int) -> Pieces:
        span = slice(*self.bounds[sentence : sentence + 2])
        return Pieces(*(values[span].tolist() for values in (self.ids, self.starts, self.ends, self.words)))


@dataclass(frozen=True)
class Frame:
    """The special tokens that a model puts before and after one sentence of an input."""

    before: tuple[int, ...]
    after: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.before) + len(self.after)


@dataclass(frozen=True)
class Cutter:
    """The part of a tokenizer that cuts text into pieces. It can be sent to a worker.

    `first` frames a sentence that is alone. In a pair, `leading` frames the first and `second` the other.
    With `plain_s`, the model is given s for the long ſ of old print. Offsets are the same either way.
    """

    backend: Any
    first: Frame
    second: Frame
    controls: frozenset[int]
    unknown: int
    leading: Frame
    plain_s: bool = False

    def cut(self, texts: Sequence[str]) -> Cut:
        given = [text.replace("ſ", "s") for text in texts] if self.plain_s else list(texts)
        encodings = self.backend.encode_batch(given, add_special_tokens=False)
        counts = np.fromiter(map(len, encodings), np.int64)
        ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64)
        if (controls := np.isin(ids, list(self.controls))).any():
            ids[controls] = self.unknown  # a unigram vocabulary can match `</s>` as an ordinary piece
        offsets = chain.from_iterable(chain.from_iterable(encoding.offsets for encoding in encodings))
        lengths = np.fromiter(map(len, texts), np.int64)
        base = np.repeat(np.cumsum(lengths) - lengths, counts)
        starts, ends = np.fromiter(offsets, np.int64).reshape(-1, 2).T + base
        bounds, kinds = np.r_[0, np.cumsum(counts)], _kinds("".join(texts))
        first = np.repeat(bounds[:-1], counts)

        # Drop the space that some tokenizers count in, and take in the accents that some strip.
        limit = np.roll(starts, -1)
        limit[bounds[1:][counts > 0] - 1] = np.cumsum(lengths)[counts > 0]
        starts = np.maximum(starts, np.minimum(_past(kinds & _SPACE, starts), ends))
        ends = np.maximum(ends, np.minimum(_past(kinds & _ACCENT, ends), limit))

        numbers = np.cumsum(_opens_word(kinds, starts, ends))
        return Cut(ids, starts - base, ends - base, numbers - numbers[first], bounds.tolist())

    def cut_running(self, texts: Sequence[str], follows: Sequence[bool]) -> Cut:
        """Cut sentences as in running text, where a space comes before each one that `follows` another."""
        # Some tokenizers treat a text's beginning apart, so a stand-in for the last sentence goes first.
        cut = self.cut(
            [f"{_STAND_IN} {text}" if later else text for text, later in zip(texts, follows, strict=True)]
        )
        later = np.repeat(np.array(follows, bool), np.diff(cut.bounds))
        kept = ~later | (cut.ends > len(_STAND_IN))
        starts, ends = np.maximum(0, np.stack([cut.starts, cut.ends]) - later * (len(_STAND_IN) + 1))
        words = np.maximum(0, cut.words - later)
        bounds = np.r_[0, np.cumsum(kept)][cut.bounds]
        return Cut(cut.ids[kept], starts[kept], ends[kept], words[kept], bounds.tolist())

    def names(self, type_ids: Numbers) -> list[str]:
        return list(map(self.backend.id_to_token, type_ids.tolist()))

    def __reduce__(self) -> tuple[Any, ...]:
        others = (self.first, self.second, self.controls, self.unknown, self.leading, self.plain_s)
        return _restored, (self._saved, *others)

    @cached_property
    def _saved(self) -> str:
        return str(self.backend.to_str())


@dataclass(frozen=True)
class Tokenizer:
    """A model's tokenizer, set so that text is only ever text: a literal `[SEP]` is three pieces."""

    pretrained: Any
    backend: Any
    first: Frame
    second: Frame
    controls: frozenset[int]
    fingerprint: str
    leading: Frame
    plain_s: bool = False

    @cached_property
    def cutter(self) -> Cutter:
        unknown = self.pretrained.unk_token_id
        return Cutter(
            self.backend, self.first, self.second, self.controls, unknown, self.leading, self.plain_s
        )

    def split(self, texts: Sequence[str]) -> list[Pieces]:
        return list(map(self.cutter.cut(texts).of, range(len(texts))))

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


def load_tokenizer(source: ModelSource, *, start_token: bool = True) -> Tokenizer:
    """Return a model's tokenizer. It is read again only when a file of the model has changed."""
    files = sorted(file for file in Path(source.folder).iterdir() if file.is_file())
    return _load(source, start_token, tuple(map(file_state, files)))


def language_codes(source: ModelSource) -> list[str]:
    """List the codes by which a model is told a text's language. Most models have none."""
    if source.model_type == "xmod":
        return list(read_config(source.name, source.folder).languages)
    pretrained = load_tokenizer(source).pretrained if source.kind == ENCODER_DECODER else None
    if pretrained is None or not hasattr(pretrained, "src_lang"):
        return []
    tokens = {*pretrained.all_special_tokens, *pretrained.get_added_vocab()}
    return sorted(filter(_LANGUAGE_CODE.fullmatch, tokens))


@lru_cache(maxsize=2)
def _load(source: ModelSource, start_token: bool, states: object) -> Tokenizer:
    tokenizer = read_tokenizer(
        source.folder, source.name, source.kind, start_token=start_token, language=source.language
    )
    rows = json.loads(Path(source.folder, "config.json").read_bytes()).get("vocab_size")
    # Some sound models declare special tokens that they have no row for, and that no text gives.
    pieces = max(set(tokenizer.backend.get_vocab().values()) - tokenizer.controls) + 1
    if rows and pieces > rows:
        raise ModelError(f"{source.name}: its tokenizer has {pieces:,} pieces, but its weights only {rows:,}")
    return tokenizer


def read_tokenizer(
    folder: str, name: str, kind: str = ENCODER, *, start_token: bool = True, language: str | None = None
) -> Tokenizer:
    """Read a folder's tokenizer. With `start_token`, a decoder's inputs always open with a start token."""
    from transformers import AutoTokenizer

    try:
        pretrained = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # the Rust tokenizers raise plain Exception
        cause = str(error).splitlines()[0]
        if "tiktoken" in cause:  # which transformers tries on whatever SentencePiece cannot read
            cause = "its .model file is damaged, or not SentencePiece's. Replace it, or add a tokenizer.json."
        raise ModelError(f"{name}: its tokenizer does not load: {cause}") from None
    if language and hasattr(pretrained, "src_lang"):
        pretrained.src_lang = language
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
    described = backend.to_str()
    if kind == DECODER:
        starts = (pretrained.bos_token_id, pretrained.eos_token_id) if start_token else ()
        first, second = _decoder_frames(backend, tuple(token for token in starts if token is not None)[:1])
        leading = first
        described += f"{first.before} {second.before}"
    else:
        first, leading, second = _frames(backend, name)
    unusual = special - {pretrained.unk_token_id}
    ordinary = frozenset(token for token in unusual if _is_text(backend, token))
    if ordinary:
        described += f" {sorted(ordinary)}"
    fingerprint = hashlib.sha256(described.encode()).hexdigest()
    plain_s = not _LONG_S_IN_A_PIECE.search("\n".join(backend.get_vocab()))
    return Tokenizer(pretrained, backend, first, second, unusual - ordinary, fingerprint, leading, plain_s)


def _is_text(backend: Any, token: int) -> bool:
    """Whether a special token is also an ordinary piece, as `!` is where that has been chosen for padding."""
    piece = backend.id_to_token(token)
    if piece is None or _MARKER.search(piece):
        return False
    return bool(backend.model.token_to_id(piece) == token)


def _frames(backend: Any, name: str) -> tuple[Frame, Frame, Frame]:
    """Read the frames of a lone sentence, and of a pair's two, off the model's own templates."""
    single, pair = backend.encode("a"), backend.encode("a", "a")
    first = _frame_of(single)
    body = [at for at, special in enumerate(pair.special_tokens_mask) if not special]
    length = len(single.ids) - len(first)
    if len(body) != 2 * length or tuple(pair.ids[: body[0]]) != first.before:
        raise ModelError(f"{name}: its tokenizer begins a pair of sentences otherwise than a single one")
    between = tuple(pair.ids[body[length - 1] + 1 : body[length]])
    end = tuple(pair.ids[body[-1] + 1 :])
    if not between and not end:  # a decoder's tokenizer, which has no template for pairs
        return first, first, _decoder_frames(backend, ())[1]
    # What closes only the whole input, as XLNet's <cls> and mBART's </s> do, is not between the two.
    closing = len(first.after)
    while between[:closing] != first.after[:closing]:
        closing -= 1
    return first, Frame(first.before, between[:closing]), Frame(between[closing:], end)


def _decoder_frames(backend: Any, start: tuple[int, ...]) -> tuple[Frame, Frame]:
    """Return a decoder's frames. It knows no pairs, so a line break parts two sentences."""
    single = _frame_of(backend.encode("a"))
    line_break = backend.encode("\n", add_special_tokens=False).ids[-1:]
    between = tuple(line_break) if backend.decode(line_break, False) == "\n" else single.before or start
    return Frame(single.before or start, single.after), Frame(between, single.after)


def _frame_of(single: Any) -> Frame:
    body = [at for at, special in enumerate(single.special_tokens_mask) if not special]
    return Frame(tuple(single.ids[: body[0]]), tuple(single.ids[body[-1] + 1 :]))


@lru_cache(maxsize=2)
def _restored(saved: str, *others: Any) -> Cutter:
    import tokenizers

    backend = tokenizers.Tokenizer.from_str(saved)
    backend.encode_special_tokens = True  # which is not saved
    return Cutter(backend, *others)


def _opens_word(kinds: NDArray[np.uint8], starts: Numbers, ends: Numbers) -> NDArray[np.bool_]:
    """Mark each piece that begins a word.

    A word is a run of letters, digits and accents, or any other one character. No piece is cut in two.
    """
    bare = starts == ends  # a space marker, which opens the word after it
    reached, spaces = np.roll(np.maximum.accumulate(ends), 1), np.r_[0, np.cumsum(kinds & _SPACE)]
    touching = (spaces[starts] == spaces[reached]) & (kinds[reached - 1] & kinds[starts] & _JOINS > 0)
    shared = starts < reached  # several pieces may share one character's bytes
    opens: NDArray[np.bool_] = ~(np.roll(bare, 1) | (~bare & (shared | touching)))
    return opens


def _past(chosen: NDArray[np.integer], places: Numbers) -> Numbers:
    """Return, from each place on, the first character that is not chosen."""
    following = np.where(chosen, len(chosen), np.arange(len(chosen)))
    return np.minimum.accumulate(following[::-1])[::-1][places]


def _kinds(text: str) -> NDArray[np.uint8]:
    """Return the flags of each character, and a closing 0."""
    codes = np.frombuffer(f"{text}\0".encode("utf-32-le"), "<u4")
    table = np.zeros(codes.max() + 1, np.uint8)
    table[codes] = 1
    present = np.flatnonzero(table)
    table[present] = [_kind(chr(code)) for code in present.tolist()]
    return table.take(codes)


@cache
def _kind(character: str) -> int:
    """Return a character's flags. Ideographs do not continue a word: BERT takes each as one."""
    ideograph = unicodedata.name(character, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY"))
    # Half-width katakana's voicing marks are letters to Unicode, but accents once they are normalised.
    group = "M" if character in "ﾞﾟ" else unicodedata.category(character)[0]
    flags = {_SPACE: character.isspace(), _ACCENT: group == "M", _JOINS: group in "LNM" and not ideograph}
    return sum(flag for flag, holds in flags.items() if holds)
