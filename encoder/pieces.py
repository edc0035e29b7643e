"""Loads a model's tokenizer."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from ..errors import ModelError
from .cutter import Cutter, Frame, Pieces
from .kinds import DECODER, ENCODER
from .source import ModelSource, file_state


@dataclass(frozen=True)
class Tokenizer:
    """A model's tokenizer, set so that text is only ever text: a literal `[SEP]` is three pieces."""

    pretrained: Any
    backend: Any
    first: Frame
    second: Frame
    controls: frozenset[int]
    fingerprint: str

    @cached_property
    def cutter(self) -> Cutter:
        return Cutter(self.backend, self.first, self.second, self.controls, self.pretrained.unk_token_id)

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
    """Read again only when a file of the model has changed."""
    files = sorted(file for file in Path(source.folder).iterdir() if file.is_file())
    return _load(source, start_token, tuple(map(file_state, files)))


@lru_cache(maxsize=2)
def _load(source: ModelSource, start_token: bool, states: object) -> Tokenizer:
    tokenizer = read_tokenizer(source.folder, source.name, source.kind, start_token=start_token)
    rows = json.loads(Path(source.folder, "config.json").read_bytes()).get("vocab_size")
    # Some sound models declare special tokens that they have no row for, and that no text gives.
    pieces = max(set(tokenizer.backend.get_vocab().values()) - tokenizer.controls) + 1
    if rows and pieces > rows:
        raise ModelError(f"{source.name}: its tokenizer has {pieces:,} pieces, but its weights only {rows:,}")
    return tokenizer


def read_tokenizer(folder: str, name: str, kind: str = ENCODER, *, start_token: bool = True) -> Tokenizer:
    """With `start_token`, a decoder whose tokenizer opens an input with none gets one."""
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
    described = backend.to_str()
    if kind == DECODER:
        starts = (pretrained.bos_token_id, pretrained.eos_token_id) if start_token else ()
        first, second = _decoder_frames(backend, tuple(one for one in starts if one is not None)[:1])
        described += f"{first.before} {second.before}"
    else:
        first, second = _frames(backend, name)
    fingerprint = hashlib.sha256(described.encode()).hexdigest()
    return Tokenizer(pretrained, backend, first, second, special - {pretrained.unk_token_id}, fingerprint)


def _frames(backend: Any, name: str) -> tuple[Frame, Frame]:
    """Read the model's templates off a single and a paired input."""
    single, pair = backend.encode("a"), backend.encode("a", "a")
    first = _frame_of(single)
    rest, mask = pair.ids[len(single.ids) :], pair.special_tokens_mask[len(single.ids) :]
    body = [at for at, special in enumerate(mask) if not special]
    if not first.after or not body or pair.ids[: len(single.ids)] != single.ids:
        raise ModelError(f"{name}: its tokenizer does not frame sentences as BERT's or T5's does")
    return first, Frame(tuple(rest[: body[0]]), tuple(rest[body[-1] + 1 :]))


def _decoder_frames(backend: Any, start: tuple[int, ...]) -> tuple[Frame, Frame]:
    """A decoder knows no pairs, so a line break parts two sentences. No sentence has one of its own."""
    own = _frame_of(backend.encode("a"))
    line_break = backend.encode("\n", add_special_tokens=False).ids[-1:]
    between = tuple(line_break) if backend.decode(line_break) == "\n" else own.before or start
    return Frame(own.before or start, own.after), Frame(between, own.after)


def _frame_of(single: Any) -> Frame:
    body = [at for at, special in enumerate(single.special_tokens_mask) if not special]
    return Frame(tuple(single.ids[: body[0]]), tuple(single.ids[body[-1] + 1 :]))
