"""Sentences to model inputs: pairs, singles and windows. No piece is dropped."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from ..encoder.pieces import Pieces, Tokenizer
from ..inputs.corpus.documents import Document, Sentence

_BATCH = 512


@dataclass(frozen=True)
class Passage:
    """Pieces `start` to `stop` of a sentence: all of them, unless it was cut into windows."""

    sentence_id: int
    document_id: int
    sentence: Sentence
    pieces: Pieces
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def words(self) -> list[tuple[int, int]]:
        """Each word's first piece, and the piece after its last."""
        numbers = self.pieces.words
        firsts = [
            at for at in range(self.start, self.stop) if at == self.start or numbers[at] != numbers[at - 1]
        ]
        return list(zip(firsts, [*firsts[1:], self.stop], strict=True))


@dataclass(frozen=True)
class PlannedInput:
    kind: str
    passages: tuple[Passage, ...]


@dataclass(frozen=True)
class Blank:
    """A sentence with nothing to encode. It uses up an id, so that ids do not depend on the model."""


def plan_inputs(
    documents: Iterable[Document], tokenizer: Tokenizer, max_length: int, *, pairs: bool
) -> Iterator[Document | PlannedInput | Blank]:
    """Each document, followed by its inputs."""
    room = max_length - len(tokenizer.first)
    waiting: Passage | None = None
    for item in _tokenised(documents, tokenizer):
        if not isinstance(item, Passage):
            if waiting and isinstance(item, Document):
                yield from _alone(waiting, room)
                waiting = None
            yield item
        elif not pairs:
            yield from _alone(item, room)
        elif waiting is None:
            waiting = item
        else:
            if len(waiting) + len(item) + len(tokenizer.second) <= room:
                yield PlannedInput("pair", (waiting, item))
            else:
                yield from _alone(waiting, room)
                yield from _alone(item, room)
            waiting = None
    if waiting:
        yield from _alone(waiting, room)


def word_filter(words: Collection[str], *, lowercase: bool) -> Callable[[PlannedInput], bool]:
    """Whether an input holds one of `words`, beginning and ending at word boundaries."""
    fold: Callable[[str], str] = str.lower if lowercase else str
    wanted = {fold(word) for word in words}
    openings = {word[:length] for word in wanted for length in range(1, len(word) + 1)}

    def holds(passage: Passage) -> bool:
        pieces, text = passage.pieces, passage.sentence.text
        spans = [(pieces.starts[first], pieces.ends[stop - 1]) for first, stop in passage.words()]
        for at, (start, _) in enumerate(spans):
            for later in range(at, len(spans)):
                written = fold(text[start : spans[later][1]])
                if written in wanted:
                    return True
                if written not in openings:
                    break
        return False

    return lambda planned: any(map(holds, planned.passages))


def _tokenised(documents: Iterable[Document], tokenizer: Tokenizer) -> Iterator[Document | Passage | Blank]:
    def flat() -> Iterator[Document | Sentence]:
        for document in documents:
            yield document
            yield from document.sentences

    items, document_id, sentence_id = flat(), -1, -1
    while batch := list(islice(items, _BATCH)):
        split = iter(tokenizer.split([item.text for item in batch if isinstance(item, Sentence)]))
        for item in batch:
            if isinstance(item, Document):
                document_id += 1
                yield item
                continue
            sentence_id += 1
            pieces = next(split)
            if pieces.ids and any(unicodedata.category(one) not in ("Cc", "Cf", "Zs") for one in item.text):
                yield Passage(sentence_id, document_id, item, pieces, 0, len(pieces.ids))
            else:
                yield Blank()


def _alone(passage: Passage, room: int) -> Iterator[PlannedInput]:
    if len(passage) <= room:
        yield PlannedInput("single", (passage,))
        return
    numbers, cuts = list(passage.pieces.words), [0]
    while (stop := cuts[-1] + room) < len(numbers):
        cut = next((at for at in range(stop, cuts[-1], -1) if numbers[at] != numbers[at - 1]), None)
        if cut is None:  # one word fills the window: its remainder counts as the next word
            numbers[stop:] = [number + 1 for number in numbers[stop:]]
        cuts.append(cut or stop)
    pieces = replace(passage.pieces, words=numbers)
    for start, stop in zip(cuts, [*cuts[1:], len(numbers)], strict=True):
        yield PlannedInput("window", (replace(passage, pieces=pieces, start=start, stop=stop),))
