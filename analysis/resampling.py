"""The units behind the intervals of a scan: whole documents where there are enough, and else sentences.

The sentences of one document are alike, so an interval over sentences says only how well this text is known.
A scan adds its sums up by bucket, and a jackknife leaves out each bucket in turn. The buckets are few, so
neither time nor memory grows with the number of documents.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..query.groups import resampled
from ..query.numerics import Floats, Integers, sums_by
from ..query.repeats import repeats_reader
from ..query.request import SMALL_MEMORY
from ..store.database import Database
from ..store.layout import Store
from ..store.manifests import corpus_manifest
from ..store.schema import INPUTS, SENTENCES, TOKENS
from .intervals import BUCKETS, Interval, Uncertainty, jackknife
from .summary import Metric

DOCUMENT_BUCKETS = 240
UNBOUNDED: Interval = (-np.inf, np.inf)
# A document is a copy if this share of its tokens is in sentences of earlier documents.
_COPY = 0.9
_STRETCHES = """
    WITH sizes AS (
        SELECT document_id, min(input_id) AS first_input, sum(token_count) AS tokens
        FROM inputs JOIN (SELECT token_id AS token_start, sentence_id FROM tokens) USING (token_start)
        JOIN sentences USING (sentence_id) GROUP BY ALL
    ), borrowed AS (
        SELECT document_id, sum(token_count) AS copied
        FROM repeated JOIN sentences USING (sentence_id) JOIN sizes USING (document_id)
        WHERE first_input_id < first_input GROUP BY ALL
    ), originals AS (
        SELECT first_input, row_number() OVER (ORDER BY first_input) - 1 AS place, count(*) OVER () AS total
        FROM sizes LEFT JOIN borrowed USING (document_id) WHERE coalesce(copied, 0) < $copy * tokens
    )
    SELECT min(first_input) AS first_input, count(*) AS documents
    FROM originals GROUP BY place * $stretches // total ORDER BY 1
"""


@dataclass(frozen=True)
class Documents:
    """A run's `count` distinct documents, dealt into buckets at random.

    The inputs from each of `first_inputs` to the next are a stretch, and `buckets` has each stretch's bucket.
    A stretch is one document, or a few neighbours where there are more than BUCKETS documents. What little is
    new in a copy goes with the document before it.
    """

    count: int
    first_inputs: Integers
    buckets: Integers

    @classmethod
    def beginning_at(cls, first_inputs: Integers, count: int) -> "Documents":
        # Dealt in turn, a corpus that is sorted by year would give every bucket the same mix of years.
        order = np.random.default_rng(0).permutation(len(first_inputs))
        return cls(count, first_inputs, order % DOCUMENT_BUCKETS)

    def bucket_of(self, first_input_ids: Integers) -> Integers:
        """Return the buckets of sentences, given the input in which each first occurs."""
        return self.buckets[np.searchsorted(self.first_inputs, first_input_ids, side="right") - 1]


def distinct_documents(store: Store) -> Documents:
    """Find the run's documents that are no copies of earlier ones. This only reads the corpus's tables."""
    tables = [TOKENS, INPUTS, SENTENCES]
    names = {table.name for table in tables}
    parts = [part for part in corpus_manifest(store.location, store.header).parts if part.table in names]
    repeats = repeats_reader(store)
    with Database.of_parts(store.location, tables, parts).reading() as connection:
        connection.execute(SMALL_MEMORY)
        connection.register("repeated", repeats)
        found = connection.execute(_STRETCHES, {"copy": _COPY, "stretches": BUCKETS}).fetchnumpy()
    return Documents.beginning_at(np.asarray(found["first_input"], np.int64), int(found["documents"].sum()))


class UnitSums(NamedTuple):
    """The same sums twice: by bucket of distinct inputs, and by bucket of documents.

    The unit is chosen for each figure, since not every document need have a part in it.
    """

    by_input: Floats
    by_document: Floats

    @classmethod
    def of(cls, documents: Documents, first_input_ids: Integers, values: Floats) -> "UnitSums":
        """Add up `values`, which has a row for each of `first_input_ids`."""
        shape = values.shape[1:]
        rows = values.reshape(len(values), int(np.prod(shape)))
        by_input = sums_by(first_input_ids % BUCKETS, rows, BUCKETS)
        by_document = sums_by(documents.bucket_of(first_input_ids), rows, DOCUMENT_BUCKETS)
        return cls(by_input.reshape(-1, *shape), by_document.reshape(-1, *shape))

    def pick(self, *index: int | slice) -> "UnitSums":
        """Return the part of the sums that has this index after the bucket's."""
        return UnitSums(self.by_input[:, *index], self.by_document[:, *index])

    def estimate(
        self,
        name: str,
        statistic: Callable[[Floats], Any],
        size: Callable[[Floats], Any],
        possible: Interval = UNBOUNDED,
    ) -> Metric:
        """Return a statistic of all the sums, with its jackknife interval, which is cut to the `possible`.

        `statistic` and `size`, which counts what a bucket adds to it, get sums with the buckets last.
        """
        value = float(statistic(self.by_input.sum(axis=0)))
        unit, uncertainty = self.uncertainty(statistic, size)
        return Metric(name, value, uncertainty.around(value, possible), unit)

    def test(self, statistic: Callable[[Floats], Any], size: Callable[[Floats], Any]) -> Metric:
        """Return the p that goes with `estimate`: it is below 0.05 just where the interval leaves out 0."""
        _, uncertainty = self.uncertainty(statistic, size)
        return Metric("jackknife_log10_p", uncertainty.test(statistic(self.by_input.sum(axis=0))).log10_p)

    def uncertainty(
        self, statistic: Callable[[Floats], Any], size: Callable[[Floats], Any]
    ) -> tuple[str, Uncertainty]:
        """Choose the unit, and leave out each of its buckets in turn."""
        unit = resampled(int(np.count_nonzero(size(np.moveaxis(self.by_document, 0, -1)))))
        sums = np.moveaxis(self.by_document if unit == "documents" else self.by_input, 0, -1)
        sums = sums[..., size(sums) > 0]
        return unit, jackknife(statistic(sums.sum(axis=-1, keepdims=True) - sums), size(sums))
