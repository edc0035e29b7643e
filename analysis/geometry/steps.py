"""The result of `geometry`: each layer's figures and tables, from its sums. docs/geometry.md defines them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ...inputs.corpus.documents import WARNING
from ...query.groups import resampled
from ...query.numerics import Floats, ratio, squared_norms, widened
from ...query.repeats import save_repeats
from ...query.space import model_space
from ...report.verdicts import SHARE, SIGNED
from ...store.layout import Store
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...store.schema import Table
from ...store.word_types import Types, read_types
from ..contract import Step
from ..intervals import Uncertainty, jackknife
from ..resampling import UNBOUNDED, Documents, distinct_documents
from ..statistics import NO_VARIANCE, Sample, mean_cosine
from ..summary import Metric
from ..type_sample import TypeSample, sample_types
from . import DIMENSIONS, GEOMETRY, NORM_HISTOGRAM, SELF_SIMILARITY, SPECTRUM, GeometryOptions
from .tally import MEASURES, NORM_EDGES, Tally, tally_layer

# A vector of over this many times the median length is a long one.
LONG = 10
_POSSIBLE = {
    "anisotropy": SIGNED,
    "self_similarity": SIGNED,
    "intra_sentence": SIGNED,
    "isoscore": SHARE,
    "mean_norm": (0, np.inf),
}


class _FrequentTypes(NamedTuple):
    """The types that have enough tokens for a self-similarity."""

    ids: Any
    tokens: Floats
    unrepeated_tokens: Floats
    similarities: Floats


@dataclass(frozen=True)
class Geometry:
    """One layer's figures and tables. Self-similarity is of the types with `min_count` tokens or more.

    `unit` is what the tally's buckets hold.
    """

    tally: Tally
    shift: Floats
    min_count: int
    unit: str

    def metrics(self, of_documents: Uncertainty | None = None) -> list[Metric]:
        """Return the rows of the table `geometry`, with jackknife intervals.

        `of_documents` is self-similarity's uncertainty over documents, which is added to that over types.
        """
        total = self._total
        # In a sentence of one token, that token is the mean.
        intra = _intra if _sum(total, "directed") > _sum(total, "sentences") else _undefined
        norms = Sample(*(_sum(total, name) for name in ("tokens", "norm", "norm2")))
        anisotropy, of_anisotropy = self._estimate(_anisotropy)
        similarity, of_similarity = self._self_similarity()
        if of_documents:
            of_similarity += of_documents
        estimates = {
            "anisotropy": (anisotropy, of_anisotropy),
            "self_similarity": (similarity, of_similarity),
            "intra_sentence": self._estimate(intra, "sentences"),
            "adjusted_self_similarity": (similarity - anisotropy, of_similarity + of_anisotropy),
            "adjusted_intra_sentence": self._estimate(lambda sums: intra(sums) - _anisotropy(sums)),
            "isoscore": self._isoscore(),
            "mean_norm": self._estimate(lambda sums: ratio(_sum(sums, "norm"), _sum(sums, "tokens"))),
        }
        units = {
            "self_similarity": "types and documents" if of_documents else "types",
            "adjusted_self_similarity": f"types and {self.unit}",
        }
        long_tokens, long_squares = self._long()
        return [
            Metric("tokens", norms.count),
            Metric("sentences", _sum(total, "sentences")),
            Metric("types", len(self._types.ids)),
            *(
                Metric(
                    name,
                    value,
                    uncertainty.around(value, _POSSIBLE.get(name, UNBOUNDED)),
                    units.get(name, self.unit),
                )
                for name, (value, uncertainty) in estimates.items()
            ),
            Metric("sd_norm", norms.sd),
            Metric("long_tokens", long_tokens),
            Metric("long_token_weight", ratio(long_squares, norms.squares)),
        ]

    def tables(self, types: Types) -> dict[Table, dict[str, Any]]:
        """Return the columns of the other tables."""
        moments = self.tally.moments.sum(axis=0)
        direction = self._total[len(MEASURES) :]
        count = moments[0, 0]
        scatter = _scatter(moments) if self._varies else np.zeros((len(direction), len(direction)))
        squares = np.diag(scatter).clip(0)
        eigenvalues = np.linalg.eigvalsh(scatter)[::-1].clip(0)
        ids, tokens, _, similarities = self._types
        filled = np.flatnonzero(self.tally.norms[0])
        bins = np.arange(filled[0], filled[-1] + 1) if len(filled) else filled
        return {
            DIMENSIONS: {
                "dim": np.arange(len(direction)),
                "mean": self.shift + ratio(moments[0, 1:], count),
                "sd": np.sqrt(ratio(squares, count - 1)),
                "cosine_share": ratio(direction**2, direction @ direction),
                "variance_share": ratio(squares, squares.sum()),
            },
            SELF_SIMILARITY: {
                "type_id": ids,
                "type": types.names_of(ids),
                "tokens": tokens.astype(np.int64),
                "self_similarity": similarities,
                "adjusted": similarities - _anisotropy(self._total),
            },
            SPECTRUM: {
                "component": np.arange(len(direction)) + 1,
                "variance": ratio(eigenvalues, count - 1),
                "share": ratio(eigenvalues, eigenvalues.sum()),
            },
            NORM_HISTOGRAM: {
                "bin_low": NORM_EDGES[bins],
                "bin_high": NORM_EDGES[bins + 1],
                "count": self.tally.norms[0, bins].astype(np.int64),
            },
        }

    @property
    def frequent_types(self) -> Any:
        """The ids of the types that have a self-similarity."""
        return self._types.ids

    @cached_property
    def _total(self) -> Any:
        return self.tally.by_bucket.sum(axis=0)

    @cached_property
    def _types(self) -> _FrequentTypes:
        enough = self.tally.by_type.sums[:, 0] >= self.min_count
        sums = self.tally.by_type.sums[enough]
        similarities = mean_cosine(sums[:, 0], sums[:, 2:])
        return _FrequentTypes(self.tally.by_type.keys[enough], sums[:, 0], sums[:, 1], similarities)

    @cached_property
    def _varies(self) -> bool:
        """Whether the vectors differ by more than their rounding."""
        return bool(np.trace(_scatter(self.tally.moments.sum(0))) > NO_VARIANCE * _sum(self._total, "norm2"))

    def _estimate(
        self, statistic: Callable[[Floats], Any], size: str = "tokens"
    ) -> tuple[float, Uncertainty]:
        """Return a statistic of the sums, and its uncertainty from leaving out each bucket in turn.

        `size` is the measure by which a bucket weighs in it.
        """
        buckets = self.tally.by_bucket[self.tally.by_bucket[:, 0] > 0]
        return float(statistic(self._total)), jackknife(statistic(self._total - buckets), _sum(buckets, size))

    def _self_similarity(self) -> tuple[float, Uncertainty]:
        """Return the mean over types and its uncertainty. Types frequent only by repeats do not lessen it."""
        by_type = self._types.similarities
        mean = float(ratio(by_type.sum(), len(by_type)))
        independent = int((self._types.unrepeated_tokens >= self.min_count).sum())
        if independent < 2 or np.count_nonzero(self.tally.by_bucket[:, 0]) < 2:
            return mean, Uncertainty()
        found = jackknife((by_type.sum() - by_type) / (len(by_type) - 1), np.ones(len(by_type)))
        return mean, Uncertainty(found.error * float(np.sqrt(len(by_type) / independent)), found.freedom)

    def _isoscore(self) -> tuple[float, Uncertainty]:
        if not self._varies:
            return np.nan, Uncertainty()
        total = self.tally.moments.sum(axis=0)
        sizes = self.tally.moments[:, 0, 0]
        without = [_isoscore(total - group) for group in self.tally.moments if group[0, 0]]
        return _isoscore(total), jackknife(np.array(without), sizes[sizes > 0])

    def _long(self) -> Floats:
        """Return how many tokens are long, and the sum of their squared lengths."""
        below = np.cumsum(self.tally.norms[0])
        median = NORM_EDGES[np.searchsorted(below, below[-1] / 2) + 1]
        sums: Floats = self.tally.norms[:, NORM_EDGES[:-1] >= LONG * median].sum(axis=1)
        return sums


def _sum(sums: Floats, name: str) -> Any:
    return sums[..., MEASURES.index(name)]


def _anisotropy(sums: Floats) -> Any:
    return mean_cosine(_sum(sums, "directed"), sums[..., len(MEASURES) :])


def _intra(sums: Floats) -> Any:
    return ratio(_sum(sums, "intra"), _sum(sums, "sentences"))


def _undefined(sums: Floats) -> Any:
    return _intra(sums) * np.nan


def _scatter(moments: Floats) -> Any:
    """Return the sum of the outer products of the vectors less their mean."""
    return moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:]) / max(moments[0, 0], 1)


def _isoscore(moments: Floats) -> float:
    """Compute IsoScore without the eigenvalues.

    Their sum is the trace, and the sum of their squares is that of all the entries' squares.
    """
    scatter = _scatter(moments)
    return float(ratio(ratio(np.trace(scatter) ** 2, np.vdot(scatter, scatter)) - 1, len(scatter) - 1))


def steps(run: StoredRun, options: GeometryOptions) -> Iterator[Step]:
    save_repeats(run)
    yield Step(GEOMETRY.name, "geometry", settings_of(options), partial(_write, run, options))


def settings_of(options: GeometryOptions) -> dict[str, Any]:
    """Return all that decides a geometry's figures."""
    return {name: getattr(options, name) for name in ("min_count", "space", "keep_first")}


def geometry_of(
    store: Store, layer: int, options: GeometryOptions, documents: Documents | None = None
) -> Geometry:
    """Scan one layer, and store nothing of its geometry. Give the run's `documents` if they are at hand."""
    documents = documents or distinct_documents(store)
    unit = resampled(documents.count)
    tally, shift = tally_layer(store, layer, options, documents if unit == "documents" else None)
    return Geometry(tally, shift, options.min_count, unit)


def _self_similarity_over_documents(
    store: Store, layer: int, options: GeometryOptions, sample: TypeSample
) -> Uncertainty:
    """Compute the sampled types' self-similarity again without each group of documents in turn."""
    space = model_space(store, layer, transform=options.space, keep_first=options.keep_first)
    stored = store.vectors(layer).gather(sample.rows)
    without = sample.without
    if store.text_in_sink and not options.keep_first:
        without = without * (store.column("position").gather(sample.rows) > 0)
    sums = []
    for tokens, in_run in zip(sample.types, sample.tokens, strict=True):
        vectors = space.apply(widened(stored[tokens])).astype(np.float64)
        norms = np.sqrt(squared_norms(vectors))
        kept = without[:, tokens] * (norms > 0)
        counts = kept.sum(axis=1)
        similarities = mean_cosine(counts, (kept * np.nan_to_num(ratio(1, norms))) @ vectors)
        enough = (counts > 1) & (counts * in_run >= options.min_count * len(vectors))
        sums.append([np.where(enough, similarities, 0), enough])
    return sample.uncertainty(np.array(sums), lambda total: ratio(total[0], total[1]))


def _write(run: StoredRun, options: GeometryOptions, draft: Draft) -> Iterator[Part]:
    swamped = []
    documents = distinct_documents(run)
    for layer in run.layers:
        geometry = geometry_of(run, layer, options, documents)
        key = {"layer": layer, "space": options.space}
        sample = sample_types(run, geometry.frequent_types, documents, seed=0)
        of_documents = _self_similarity_over_documents(run, layer, options, sample) if sample else None
        metrics = {metric.name: metric for metric in geometry.metrics(of_documents)}
        yield draft.write(GEOMETRY, [key | metric.row_with_unit for metric in metrics.values()], layer)
        for table, columns in geometry.tables(read_types(run)).items():
            yield draft.write(table, key | columns, layer)
        if metrics["long_token_weight"].value > 0.5:
            swamped.append(str(layer))
    if run.text_in_sink and not options.keep_first:
        draft.notes.append(
            f"The geometry leaves out each {run.opening_text}'s first piece. --keep-first keeps it."
        )
    if swamped:
        layers = "layers" if len(swamped) > 1 else "layer"
        draft.notes.append(
            f"{WARNING} In {layers} {', '.join(swamped)}, vectors of over {LONG} times the median length "
            "outweigh all others. IsoScore, the spectrum and the dimensions' variances there describe those "
            "few tokens, and intra-sentence similarity leans on them."
        )
