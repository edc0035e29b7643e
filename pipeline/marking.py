"""Wraps each record's target in `<t>` and `</t>`, as XL-LEXEME reads it (Cassotti et al. 2023).

The store keeps a vector for every piece of such an input, as it does of any other, and the marks count as
special tokens. `query/space.py` gives a target the mean of them all.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..compute.progress import note
from ..encoder.architecture import ENCODER
from ..encoder.pooling import read_pooling
from ..encoder.source import ModelSource
from ..encoder.tokenizer import Cut, Cutter, Numbers, Tokenizer
from ..errors import InputError, ModelError
from ..inputs.corpus.documents import Sentence
from .options import EmbedOptions

MARKS = ("<t>", "</t>")
HOW_TO_MARK = (
    "Give a table with a row for each use, and name its column of spans with --span-column "
    "(docs/models.md shows how to make one from a corpus). --target-marks off gives ordinary token vectors."
)
# The columns of a matrix of pieces, in the order of a Cut's fields.
_ID, _START, _END, _WORD = range(4)
# The word number and the span of a piece that is not the text's.
_NONE = -1


@dataclass(frozen=True)
class Marks:
    """The ids of the pieces that open and close a target."""

    opening: tuple[int, ...]
    closing: tuple[int, ...]

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "Marks":
        pretrained = tokenizer.pretrained
        return cls(*(tuple(pretrained.convert_tokens_to_ids(pretrained.tokenize(mark))) for mark in MARKS))


@dataclass(frozen=True)
class MarkedInput:
    """A record's `pieces` with the marks, a row each. `target` has the places between the marks.

    `is_window` says that some of the text did not fit, and `fault` why the record cannot be used.
    """

    pieces: Numbers
    target: range = range(0)
    is_window: bool = False
    fault: str | None = None


def made_for_marks(source: ModelSource, tokenizer: Tokenizer) -> bool:
    """Whether a model expects marked targets: its vocabulary has the marks, or it is called XL-LEXEME."""
    return source.kind == ENCODER and (_has_marks(tokenizer) or "xl-lexeme" in source.name.lower())


def _has_marks(tokenizer: Tokenizer) -> bool:
    return all(tokenizer.backend.token_to_id(mark) is not None for mark in MARKS)


def wants_marks(source: ModelSource, tokenizer: Tokenizer, options: EmbedOptions) -> bool:
    """Decide whether targets are marked and pooled, and refuse options that do not go with that."""
    if options.target_marks == "off" or not (options.target_marks or made_for_marks(source, tokenizer)):
        return False
    reads = f"{source.name} reads one target at a time, between <t> and </t>"
    if source.kind != ENCODER:
        raise ModelError(f"--target-marks on is for encoders, which {source.name} is not.")
    if not options.span_column:
        raise InputError(f"{reads}, and this corpus marks none. {HOW_TO_MARK}")
    if options.inputs in ("pairs", "document"):
        raise InputError(f"{reads}, so it takes no --inputs {options.inputs}.")
    pooling = read_pooling(source)
    if pooling.modes != ("mean",) or pooling.dense:
        raise ModelError(
            f"{reads}, but its own pooling is not the plain mean, which is what bertspace takes of a marked "
            "input. --target-marks off gives ordinary token vectors."
        )
    note(f"{reads}. A target's vector is the mean of its whole input, and other words have none.")
    if not _has_marks(tokenizer):
        note(f"{source.name} has no tokens of its own for the marks, so they are spelt out in pieces.")
    return True


def trained_length(source: ModelSource, tokenizer: Tokenizer) -> int:
    """Return the most pieces in an input, as sentence-transformers finds that number."""
    return int(
        min(read_pooling(source).max_length or tokenizer.pretrained.model_max_length, source.max_length)
    )


def cutter_without_marks(tokenizer: Tokenizer) -> Cutter:
    """Return a cutter to which a `<t>` in the text is only text."""
    saved = json.loads(tokenizer.backend.to_str())
    for added in saved["added_tokens"]:
        added["special"] |= added["content"] in MARKS
    backend = type(tokenizer.backend).from_str(json.dumps(saved))
    backend.encode_special_tokens = True
    ids = {backend.token_to_id(mark) for mark in MARKS} - {None}
    return replace(tokenizer.cutter, backend=backend, controls=tokenizer.controls | ids)


def marked_inputs(
    sentences: Sequence[Sentence | None], cutter: Cutter, marks: Marks, room: int
) -> tuple[Cut, list[MarkedInput]]:
    """Mark each sentence's target, and return all the pieces end to end too. None has no pieces.

    What precedes the target, the target and what follows are tokenised apart, each with its own spaces.
    """
    thirds = [_thirds(sentence) for sentence in sentences]
    cut = cutter.cut([text for texts in thirds for text in texts])
    parts = np.split(np.column_stack([cut.ids, cut.starts, cut.ends, cut.words]), cut.bounds[1:-1])
    inputs = [_marked(texts, parts[3 * at : 3 * at + 3], marks, room) for at, texts in enumerate(thirds)]
    ids, starts, ends, words = np.concatenate([marked.pieces for marked in inputs]).T.copy()
    bounds = np.cumsum([0, *(len(marked.pieces) for marked in inputs)])
    return Cut(ids, starts, ends, words, bounds.tolist()), inputs


def _thirds(sentence: Sentence | None) -> tuple[str, str, str]:
    if sentence is None:
        return "", "", ""
    start, end = sentence.target or (0, 0)
    return sentence.text[:start], sentence.text[start:end], sentence.text[end:]


def _marked(texts: Sequence[str], parts: Sequence[Numbers], marks: Marks, room: int) -> MarkedInput:
    """Join the pieces of a sentence's three parts with the marks, and cut the whole to `room`."""
    if not any(texts):
        return MarkedInput(_added(()))
    characters = words = 0
    for text, pieces in zip(texts, parts, strict=True):
        # Some tokenizers make a piece of the space before the target. It belongs to no word.
        is_last_space = pieces[:, _START] >= len(text.rstrip())
        pieces[:, _START:] += (characters, characters, words)
        pieces[is_last_space, _START:] = _NONE
        characters += len(text)
        words = int(pieces[:, _WORD].max(initial=words - 1)) + 1
    left, target, right = parts
    middle = np.concatenate([_added(marks.opening), target, _added(marks.closing)])
    if not texts[1]:
        return MarkedInput(middle, fault=f"{texts[2][:60]!r} has no marked target. {HOW_TO_MARK}")
    if not len(target) or len(middle) > room:
        cause = "is too long for one input of the model" if len(target) else "has no piece in this model"
        return MarkedInput(middle, fault=f"the target {texts[1][:60]!r} {cause}.")
    is_window = len(left) + len(middle) + len(right) > room
    if is_window:  # as in the model's training, what one side leaves unused does not go to the other
        side = (room - len(middle)) // 2
        left = left[max(len(left) - side, 0) :]
        right = right[:side]
    first = len(left) + len(marks.opening)
    return MarkedInput(np.concatenate([left, middle, right]), range(first, first + len(target)), is_window)


def _added(ids: Sequence[int]) -> Numbers:
    """Return the rows of pieces that are not the text's own."""
    pieces = np.full((len(ids), 4), _NONE, np.int64)
    pieces[:, _ID] = ids
    return pieces
