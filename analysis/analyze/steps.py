"""The results of `analyze`, in order: the centroids, the three experiments, and the two controls.

Each layer is read twice. The first pass gives the centroids and the segments' moments, and the second the
silhouettes and the cosines. A result whose partner is already current makes its pass alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import nan
from typing import Any

from ...compute.cluster import current_cluster
from ...compute.progress import note, stage
from ...errors import DamageError
from ...pipeline.damage import array_damage, plan_damage
from ...pipeline.model import run_model
from ...query.options import RAW
from ...query.repeats import census, save_repeats
from ...query.saved import whole_result
from ...query.scan import Block, scan, together
from ...query.space import model_space
from ...store.database import Database
from ...store.manifests import Manifest, Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...store.schema import Table
from ...store.word_types import read_types
from ..contract import Needs, Step
from ..resampling import Documents, distinct_documents
from ..summary import SUMMARY, Metric, of_one_input, summary_rows
from ..type_sample import sample_types
from . import AnalyzeOptions
from .centroids import Pass, SegmentMoments, first_pass, join_moments
from .cosines import CosineTally, tally_cosines
from .piece_cohesion import cohesion_metrics, cohesion_tables, tally_silhouettes
from .polysemy import look_up, write_polysemy
from .reencoding import sample_pairs, write_reencoding
from .segments import SegmentEffect, without_documents
from .tables import (
    CENTROIDS,
    COSINE_HISTOGRAM,
    COSINE_P_VALUES,
    POLYSEMY,
    REENCODING,
    SEGMENT_DIRECTION,
    SILHOUETTES,
    SINGLE_COSINE_HISTOGRAM,
)

# The name of the centroids' result. Older runs have the experiments under it too, and so lose them when it is
# replaced: a run never shows one experiment twice.
_CENTROIDS = "analysis"


def steps(run: StoredRun, options: AnalyzeOptions) -> Iterator[Step | Manifest]:
    stage("check tables", partial(_check_tables, run))
    # Bad input is refused before any work.
    dictionary = look_up(run, options.sense_counts, note, options.encoding) if options.sense_counts else None
    if options.reencode and run.provenance["counts"]["pairs"]:
        current_cluster().expect_holding(2 * run.provenance["model"]["size"])
        if options.model or options.revision is not None:
            run_model(run, options.model, options.revision)

    repeats = save_repeats(run)
    if repeats and census(run).repeated_sentences:
        yield repeats
    yield from _experiments(run, options)
    seed = options.seed
    contents = run.contents()
    if dictionary:
        yield Step(
            POLYSEMY,
            "polysemy",
            {"source": dictionary.source, "seed": seed}
            | ({"encoding": options.encoding} if options.encoding else {}),
            lambda draft: write_polysemy(draft, contents.parts(SILHOUETTES.name), dictionary, seed),
            Needs(tables=(SILHOUETTES,)),
        )
    elif POLYSEMY not in contents.results and whole_result(run, POLYSEMY):
        note("The polysemy model does not belong to this analysis. --sense-counts fits it again.")
    if options.reencode:
        pairs = sample_pairs(run, options.reencode, seed)
        shifts = contents.parts(SEGMENT_DIRECTION.name)
        yield Step(
            REENCODING.name,
            "re-encodings",
            {"pairs": len(pairs), "seed": seed},
            lambda draft: write_reencoding(
                draft, shifts, pairs, run_model(run, options.model, options.revision)
            ),
            Needs(pairs=True, model=True, tables=(SEGMENT_DIRECTION,)),
        )


def _experiments(run: StoredRun, options: AnalyzeOptions) -> Iterator[Step]:
    """Yield the centroids and the experiments not skipped, each with the options that bear on it."""
    special = {"keep_special": options.keep_special}
    seed = {"seed": options.seed}
    work = Experiments(run, options)
    needs = Needs(tables=(CENTROIDS,))
    yield Step(_CENTROIDS, "centroids", special, work.centroids)
    experiments = (
        Step(
            "segments", "segments", special | {"null_draws": options.null_draws} | seed, work.segments, needs
        ),
        Step("cohesion", "cohesion", special | seed, work.cohesion, needs),
        Step("cosines", "cosines", seed | {"space": options.space}, work.cosines, needs),
    )
    yield from (step for step in experiments if step.name not in (options.skip or ()))


def _check_tables(run: StoredRun) -> None:
    """Refuse damaged tables or indexes. Vectors need no check here, since they get one as they are read."""
    if damage := plan_damage(run) + array_damage(run.index_arrays()):
        raise DamageError("\n".join(damage))


@dataclass(frozen=True)
class Experiments:
    """Computes the results, and keeps what one result's pass found for its partner."""

    run: StoredRun
    options: AnalyzeOptions
    _moments: dict[int, SegmentMoments] = field(default_factory=dict)
    _cosines: dict[int, CosineTally] = field(default_factory=dict)

    @cached_property
    def documents(self) -> Documents:
        return distinct_documents(self.run)

    def centroids(self, draft: Draft) -> Iterator[Part]:
        types = read_types(self.run)
        for layer in self.run.layers:
            moments = []
            for found, their_moments in first_pass(self._pass(layer)):
                moments.append(their_moments)
                if not len(found.ids):
                    continue
                columns = {"layer": layer, "type_id": found.ids, "type": types.names_of(found.ids)}
                columns |= {"count": found.counts, "centroid": found.vectors}
                yield draft.write(CENTROIDS, columns, f"{layer}-{found.ids[0]}")
            self._moments[layer] = join_moments(moments)
        if self.run.text_in_sink:
            draft.notes.append(
                f"Cohesion, segments and cosines leave out each {self.run.opening_text}'s first piece."
            )

    def segments(self, draft: Draft) -> Iterator[Part]:
        for layer in self.run.layers:
            moments = self._moments.pop(layer, None)
            if moments is None:
                moments = join_moments([part for _, part in first_pass(self._pass(layer))])
            effect = SegmentEffect(moments)
            seed = self.options.seed
            sample = sample_types(self.run, moments.type_ids[effect.in_both], self.documents, seed)
            metrics = effect.metrics(seed, without_documents(self._pass(layer), sample) if sample else None)
            if census(self.run).pair_units < 2 or len(effect.in_both) < 2:
                metrics = of_one_input(metrics)
            yield from _written(draft, layer, effect.tables(read_types(self.run)), metrics)

    def cohesion(self, draft: Draft) -> Iterator[Part]:
        types = read_types(self.run)
        header = self.run.header
        cluster = current_cluster()
        cluster.expect_products(2 * header.tokens * len(types.ids) * header.dim * len(header.layers))
        centroids = self.run.contents().parts(CENTROIDS.name)
        database = Database.of_parts(self.run.location, [CENTROIDS], centroids)
        [counted] = database.rows("SELECT count(DISTINCT type_id) AS types FROM centroids")
        silhouettes = partial(tally_silhouettes, draft, centroids, self.documents, cluster.device)
        for layer in self.run.layers:
            if counted["types"] < 2:  # nothing to be separated from
                yield from _written(draft, layer, {}, [Metric("tokens", 0), Metric("mean_silhouette", nan)])
                continue
            name = f"silhouettes of layer {layer}"
            if "cosines" in (self.options.skip or ()):
                tally = scan(name, self.run, layer, silhouettes, on_device=True)
            else:
                both = together(silhouettes, self._cosines_in(layer))
                tally, self._cosines[layer] = scan(name, self.run, layer, both, on_device=True)
            yield from tally.rows.parts
            metrics = cohesion_metrics(tally)
            yield from _written(draft, layer, cohesion_tables(tally, types), metrics)

    def cosines(self, draft: Draft) -> Iterator[Part]:
        seed = self.options.seed
        for layer in self.run.layers:
            tally = self._cosines.pop(layer, None)
            if tally is None:
                tally = scan(
                    f"cosines of layer {layer}", self.run, layer, self._cosines_in(layer), on_device=True
                )
            tables = {
                COSINE_HISTOGRAM: tally.histogram_columns(),
                SINGLE_COSINE_HISTOGRAM: tally.single_histogram_columns(),
                COSINE_P_VALUES: {"method": "bert", **tally.p_value_columns(seed)},
            }
            metrics = tally.metrics() + tally.single_metrics()
            yield from _written(draft, layer, tables, metrics, self.options.space)

    def _cosines_in(self, layer: int) -> Callable[[Block], CosineTally]:
        space = model_space(self.run, layer, transform=self.options.space)
        vectors = None if space.transform == RAW else space.of_block
        device = current_cluster().device
        return partial(tally_cosines, documents=self.documents, vectors=vectors, device=device)

    def _pass(self, layer: int) -> Pass:
        options = self.options
        return Pass(
            self.run,
            layer,
            options.keep_special,
            options.null_draws,
            options.seed,
            skip_first=self.run.text_in_sink,
            device=current_cluster().device,
        )


def _written(
    draft: Draft, layer: int, tables: dict[Table, dict[str, Any]], metrics: list[Metric], space: str = RAW
) -> list[Part]:
    """Write a layer's tables and its rows of `summary`, where the experiment has its result's name."""
    parts = [draft.write(table, {"layer": layer, **columns}, layer) for table, columns in tables.items()]
    return [
        *parts,
        draft.write(SUMMARY, summary_rows(draft.run, layer, draft.name, metrics, space=space), layer),
    ]
