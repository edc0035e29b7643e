"""The cosines of pairs of marked uses. Each sentence is an input of its own, as a typed one is."""

from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ...encoder.architecture import DECODER
from ...encoder.cosine import cosine
from ...encoder.tokenizer import Tokenizer
from ...errors import InputError
from ...inputs.benchmarks.use_pairs import UsePairs
from ...inputs.corpus.documents import Sentence
from ...pipeline.typed import TypedInput, typed_input
from ...query.options import RAW
from ...query.space import space_of_moments
from ...store.layout import Store
from .schemes import Reader, Task, in_tasks
from .scores import Cosines

# Fewer vectors than this give rough means and deviations.
_FEW_VECTORS = 500
# Uses that the model cannot tell apart must tie, whatever the rounding in their batches.
_DECIMALS = 9


def use_cosines(
    benchmark: UsePairs, store: Store, tokenizer: Tokenizer, reader: Reader, pool: str, transform: str
) -> Cosines:
    """Compare the two uses of each pair in every stored layer.

    The means and deviations of `transform` are those of the benchmark's own sentences, so that the run's
    corpus has no bearing on a score.
    """
    inputs: dict[Sentence, TypedInput] = {}
    faults = []
    for use in dict.fromkeys(chain(*benchmark.uses)):
        try:
            inputs[use] = typed_input(store, tokenizer, use, pool)
        except InputError as error:
            faults.append(str(error))
    rows = {use: row for row, use in enumerate(inputs)}
    kept = [at for at, pair in enumerate(benchmark.uses) if all(use in rows for use in pair)]
    if not kept:
        raise InputError(f"{benchmark.name}: the model can read no pair. {faults[0]}")
    first, second = np.array([[rows[use] for use in benchmark.uses[at]] for at in kept]).T

    typed = list(inputs.values())
    vectors = np.empty((len(reader.layers), len(typed), store.header.dim), np.float32)
    moments = np.zeros((2, len(reader.layers), 1, store.header.dim))
    sizes = [len(use.given) for use in typed]
    summarise = partial(_summaries, reader, store.pools_targets)
    for row, summary in enumerate(in_tasks(typed, sizes, summarise, reader, "pairs of uses")):
        vectors[:, row] = summary[0]
        moments[:, :, 0] += summary[1:]
    count = len(typed) if store.pools_targets else sum(len(use.text) for use in typed)

    values = np.full((len(benchmark.uses), len(reader.layers)), np.nan)
    for at, layer in enumerate(reader.layers):
        space = space_of_moments(
            store, layer, pool, transform, np.full((1, 1), float(count)), *moments[:, at]
        )
        moved = space.apply(vectors[at])
        values[kept, at] = cosine(moved[first], moved[second]).round(_DECIMALS)
    notes = [f"the first use that was dropped: {fault}" for fault in faults[:1]]
    if transform != RAW and count < _FEW_VECTORS:
        notes.append(
            f"the space is {transform} by only {count:,} vectors of these sentences, and so is rough."
        )
    if store.model_kind == DECODER:
        notes.append("a decoder reads only the text up to the word, so what follows it does not count.")
    return Cosines(values, "the model cannot give one of the words a vector", tuple(notes))


def _summaries(reader: Reader, pools_targets: bool, task: Task[TypedInput]) -> NDArray[np.float32]:
    """Return (use, 3, layer, dim): each use's vector, and the sums and squares that it adds to the space."""
    inputs = [use.given for use in task.items]
    encoded = reader.job.encoder().encode(inputs, reader.layers)
    of_inputs = np.split(encoded, np.cumsum(list(map(len, inputs)))[:-1], axis=1)
    summaries = []
    for use, states in zip(task.items, of_inputs, strict=True):
        vector = states[:, use.pooled].mean(axis=1, dtype=np.float64)
        counted = vector[:, None] if pools_targets else states[:, use.text].astype(np.float64)
        summaries.append([vector, counted.sum(axis=1), (counted**2).sum(axis=1)])
    return np.array(summaries, np.float32)
