"""Sentence benchmarks through a model: one sentence an input, two, or a sentence encoder's pooling."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...compute.cluster import current_cluster
from ...encoder.batch import ModelInput
from ...encoder.cosine import cosine
from ...encoder.pooling import Pooling
from ...encoder.tokenizer import Frame, Tokenizer
from ...inputs.benchmarks.similarity_sets import Benchmark
from ...pipeline.encode import EncodeJob
from ...query.numerics import Floats
from ...query.space import Space
from ...wording import counted
from .scores import Cosines

TASK_PIECES = 4096

Ids = tuple[int, ...]
Pair = tuple[Ids, Ids]
Item = TypeVar("Item")
# Returns each stored layer's space. It is called only when needed, since that may cost a scan.
Spaces = Callable[[], tuple[Space, ...]]


@dataclass(frozen=True)
class Reader:
    """Encodes a benchmark's sentences in a task. With `spaces`, each layer's vectors are transformed.

    `frames` are those of a pair's two sentences, and `alone` that of a sentence with an input of its own.
    """

    job: EncodeJob
    alone: Frame
    frames: tuple[Frame, Frame]
    max_length: int
    layers: tuple[int, ...]
    spaces: tuple[Space, ...] = ()

    @property
    def room(self) -> int:
        """How many pieces a sentence may have if it is alone in its input."""
        return self.max_length - len(self.alone)

    def states(self, inputs: Sequence[Sequence[Ids]]) -> list[NDArray[np.float32]]:
        """Return (layer, piece, dim) for each sentence of each input, with its special tokens."""
        fed, lengths = [], []
        for sentences in inputs:
            slots = zip(self.frames if len(sentences) == 2 else [self.alone], sentences, strict=True)
            framed = [(*frame.before, *ids, *frame.after) for frame, ids in slots]
            sizes = list(map(len, framed))
            fed.append(ModelInput(np.concatenate(framed), np.repeat(np.arange(len(sizes)), sizes)))
            lengths += sizes
        vectors = self.job.encoder().encode(fed, self.layers)
        for states, space in zip(vectors, self.spaces, strict=False):
            states[:] = space.apply(states)
        return np.split(vectors, np.cumsum(lengths)[:-1], axis=1)

    def total(self, states: NDArray[np.float32], slot: int) -> Floats:
        """Sum a sentence's vectors in each layer, leaving out [CLS] and keeping [SEP]."""
        total: Floats = states[:, len(self.frames[slot].before) :].sum(axis=1, dtype=np.float64)
        return total


@dataclass(frozen=True)
class Task(Generic[Item]):
    """The sentences, or the pairs, that one task encodes."""

    items: list[Item]


def one_sentence(benchmark: Benchmark, tokenizer: Tokenizer, reader: Reader) -> Cosines:
    """Compare the sums of two sentences' tokens, each encoded as an input of its own."""
    pairs = _split(benchmark.first, benchmark.second, tokenizer)
    values = _apart(pairs, partial(_sums, reader), reader, "one sentence")
    return Cosines(values, "a sentence has no pieces", _too_long(pairs, reader, "summed over windows"))


def two_sentences(benchmark: Benchmark, tokenizer: Tokenizer, reader: Reader) -> Cosines:
    """Compare the sums of two sentences' tokens, encoded together as one input."""
    pairs = _split(benchmark.first, benchmark.second, tokenizer)
    room = reader.max_length - sum(map(len, reader.frames))
    fitting = [(a, b) for a, b in dict.fromkeys(pairs) if a and b and len(a) + len(b) <= room]
    sizes = [len(a) + len(b) for a, b in fitting]
    cosines = in_tasks(fitting, sizes, partial(_together, reader), reader, "two sentences")
    found = dict(zip(fitting, cosines, strict=True))
    dropped = np.full(len(reader.layers), np.nan)
    reason = f"the two sentences exceed the model's limit of {reader.max_length} pieces, or one has none"
    return Cosines(np.stack([found.get(pair, dropped) for pair in pairs]), reason)


def pooled(benchmark: Benchmark, tokenizer: Tokenizer, pooling: Pooling, reader: Reader) -> Cosines:
    """Compare two sentences by a sentence encoder's vectors, pooled as its files declare."""
    first, second = (
        [text.lower() if pooling.lowercase else text for text in side]
        for side in (benchmark.first, benchmark.second)
    )
    pairs = _split(first, second, tokenizer)
    cut = [(a[: reader.room], b[: reader.room]) for a, b in pairs]
    values = _apart(cut, partial(_pooled, reader, pooling), reader, "sentence encoder")
    assumed = () if pooling.declared else ("the model declares no pooling, so its tokens' mean is used.",)
    return Cosines(values, "a sentence has no pieces", _too_long(pairs, reader, "cut there") + assumed)


def _split(first: Sequence[str], second: Sequence[str], tokenizer: Tokenizer) -> list[Pair]:
    sides = zip(tokenizer.split(first), tokenizer.split(second), strict=True)
    return [(tuple(a.ids), tuple(b.ids)) for a, b in sides]


def _too_long(pairs: Sequence[Pair], reader: Reader, remedy: str) -> tuple[str, ...]:
    count = sum(len(ids) > reader.room for ids in set(chain(*pairs)))
    text = f"{counted(count, 'sentence')} over the limit of {reader.max_length} pieces had to be {remedy}."
    return (text,) if count else ()


def _apart(
    pairs: Sequence[Pair], embed: Callable[[Task[Ids]], NDArray[Any]], reader: Reader, name: str
) -> Floats:
    """Return the cosines of pairs whose sentences are encoded apart.

    Each distinct sentence is encoded once, and its vector is held only until its last pair is scored.
    """
    last_use = {ids: at for at, pair in enumerate(pairs) if all(pair) for ids in pair}
    sentences = list(last_use)  # in order of first use
    arriving = zip(sentences, in_tasks(sentences, map(len, sentences), embed, reader, name), strict=True)
    values = np.full((len(pairs), len(reader.layers)), np.nan)
    held: dict[Ids, NDArray[Any]] = {}
    for at, (first, second) in enumerate(pairs):
        if first and second:
            while first not in held or second not in held:
                ids, vector = next(arriving)
                held[ids] = vector.copy()  # a view would keep its whole task alive
            values[at] = cosine(held[first], held[second])
            for ids in {first, second}:
                if last_use[ids] == at:
                    del held[ids]
    next(arriving, None)  # lets the progress bar finish
    return values


def in_tasks(
    items: Sequence[Item],
    sizes: Iterable[int],
    function: Callable[[Task[Item]], NDArray[Any]],
    reader: Reader,
    name: str,
) -> Iterator[NDArray[Any]]:
    """Yield a result for each item, from tasks of a bounded number of pieces."""
    tasks: list[Task[Item]] = []
    totals: list[int] = []
    for item, size in zip(items, sizes, strict=True):
        if not tasks or totals[-1] + size > TASK_PIECES:
            tasks.append(Task([]))
            totals.append(0)
        tasks[-1].items.append(item)
        totals[-1] += size
    current_cluster().expect_model(reader.job.source, sum(totals))
    return chain.from_iterable(
        current_cluster().map(name, function, tasks, sizes=totals, unit="pieces", on_device=True)
    )


def _sums(reader: Reader, task: Task[Ids]) -> NDArray[np.float32]:
    """Sum each sentence's vectors. One that is over the model's limit is summed over windows."""
    windows = [[ids[at : at + reader.room] for at in range(0, len(ids), reader.room)] for ids in task.items]
    states = iter(reader.states([[window] for window in chain(*windows)]))
    return np.array([sum(reader.total(next(states), 0) for _ in parts) for parts in windows], np.float32)


def _together(reader: Reader, task: Task[Pair]) -> Floats:
    totals = np.stack([reader.total(states, at % 2) for at, states in enumerate(reader.states(task.items))])
    return cosine(totals[::2], totals[1::2])


def _pooled(reader: Reader, pooling: Pooling, task: Task[Ids]) -> NDArray[Any]:
    return np.stack([pooling(states[0])[None] for states in reader.states([[ids] for ids in task.items])])
