"""Encodes a word of a sentence that a user types, as the run's own sentences were encoded."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compute.cluster import current_cluster
from ..encoder.batch import ModelInput
from ..encoder.tokenizer import Tokenizer
from ..errors import InputError
from ..inputs.corpus.documents import Sentence
from ..store.layout import Store
from .encode import EncodeJob
from .marking import Marks, cutter_without_marks, marked_inputs
from .model import run_model, run_tokenizer
from .passages import Tokenised


class TypedInput(NamedTuple):
    """A sentence's input, and the places in it whose mean is the word's vector.

    `text` has the places of the sentence's own pieces, less any at a decoder's first position.
    """

    given: ModelInput
    pooled: range
    text: range


def encode_typed(
    store: Store, sentences: Sequence[Sentence], layers: Sequence[int], pool: str, model: str | None = None
) -> dict[int, NDArray[np.float32]]:
    """Return the raw vectors of the sentences' targets in each layer, with a row for each sentence.

    Each is read alone, and so as a first segment. A bad one is refused before the model is loaded. `model`
    says where the run's model is, if it has moved.
    """
    tokenizer = run_tokenizer(store)
    typed = [typed_input(store, tokenizer, sentence, pool) for sentence in sentences]
    inputs = [use.given for use in typed]
    cluster = current_cluster()
    job = EncodeJob(run_model(store, model), cluster.device, "float32")
    cluster.expect_model(job.source, sum(map(len, inputs)))
    vectors = cluster.call("encode the examples", partial(_encode, job, inputs, layers), on_device=True)
    of_inputs = np.split(vectors, np.cumsum([len(given) for given in inputs])[:-1], axis=1)
    means = [pieces[:, use.pooled].mean(axis=1) for pieces, use in zip(of_inputs, typed, strict=True)]
    return dict(zip(layers, np.stack(means, axis=1), strict=True))


def _encode(job: EncodeJob, inputs: Sequence[ModelInput], layers: Sequence[int]) -> NDArray[Any]:
    return job.encoder().encode(inputs, layers)


def typed_input(store: Store, tokenizer: Tokenizer, sentence: Sentence, pool: str) -> TypedInput:
    """Make the model's input for a sentence with a marked word, or say why that word can have no vector."""
    assert sentence.target, "a typed sentence has its word marked"
    word = sentence.text[slice(*sentence.target)]
    frame = tokenizer.first
    room = store.header.settings["max_length"] - len(frame)
    if store.pools_targets:
        cut, (marked,) = marked_inputs([sentence], cutter_without_marks(tokenizer), Marks.of(tokenizer), room)
        if marked.fault:
            raise InputError(f"In {sentence.text!r:.60}, {marked.fault}")
        ids, target = cut.ids.tolist(), marked.target
    else:
        (pieces,) = tokenizer.split([sentence.text])
        ids, target = pieces.ids, Tokenised(sentence, pieces).under(*sentence.target)
    if len(ids) > room:
        raise InputError(
            f"{sentence.text[:40]!r}... has {len(ids):,} word pieces, and an input of this run has room for "
            f"{room:,}. Shorten the sentence."
        )
    if not target or any(ids[place] == tokenizer.cutter.unknown for place in target):
        raise InputError(
            f"The model cannot spell {word!r:.60}, so its vector would say nothing. Mark another word."
        )
    framed = np.array([*frame.before, *ids, *frame.after], np.int64)
    places = range(target.start + len(frame.before), target.stop + len(frame.before))
    if store.text_in_sink and places[0] == 0:
        raise InputError(
            f"{word!r:.60} is at this decoder's first position, whose vector says little about the word. Put "
            "some words before it."
        )
    pooled = {"mean": places, "first": places[:1], "last": places[-1:]}[pool]
    if store.pools_targets:
        pooled = range(len(framed))
    text = range(max(len(frame.before), int(store.text_in_sink)), len(framed) - len(frame.after))
    return TypedInput(ModelInput(framed, np.zeros_like(framed)), pooled, text)
