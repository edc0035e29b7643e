"""The results of `analyze`, in order."""

from collections.abc import Iterator
from functools import partial

from ...compute.cluster import current_cluster
from ...compute.progress import note
from ...compute.stages import stage
from ...errors import DamageError
from ...pipeline.damage import array_damage, plan_damage
from ...pipeline.model import run_model
from ...query.repeats import census, save_repeats
from ...store.manifests import Manifest
from ...store.results import read_parts
from ...store.run import StoredRun
from ..centroids.tables import CENTROIDS
from ..contract import Needs, Step
from ..polysemy.model import look_up, write_polysemy
from ..polysemy.tables import POLYSEMY
from ..reencoding.displacements import sample_pairs, write_reencoding
from ..reencoding.tables import REENCODING
from ..reuse import whole_result
from ..segments.tables import SEGMENT_DIRECTION
from ..summary import SUMMARY
from ..type_cohesion.tables import SILHOUETTES
from . import AnalyzeOptions
from .experiments import Experiments

# Release 1.0 kept the centroids and all three experiments in one result of this name. The centroids have kept
# the name, and the experiments rest on them, so that a run never shows the rows of both forms at once.
_CENTROIDS = "analysis"


def steps(run: StoredRun, options: AnalyzeOptions) -> Iterator[Step | Manifest]:
    stage("check tables", partial(_check_tables, run))
    # Bad input is refused before any work.
    dictionary = look_up(run, options.sense_counts, note, options.encoding) if options.sense_counts else None
    if options.reencode and run.provenance["counts"]["pairs"]:
        current_cluster().expect_holding(2 * run.provenance["model"]["size"])
        if options.model:
            run_model(run, options.model)

    repeats = save_repeats(run)
    if repeats and census(run).repeated_sentences:
        yield repeats
    yield from _experiments(run, options)
    seed, contents = options.seed, run.contents()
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
        pairs, shifts = sample_pairs(run, options.reencode, seed), contents.parts(SEGMENT_DIRECTION.name)
        yield Step(
            REENCODING.name,
            "re-encodings",
            {"pairs": len(pairs), "seed": seed},
            lambda draft: write_reencoding(draft, shifts, pairs, run_model(run, options.model), seed),
            Needs(pairs=True, model=True, tables=(SEGMENT_DIRECTION,)),
        )


def _experiments(run: StoredRun, options: AnalyzeOptions) -> Iterator[Step | Manifest]:
    special, seed = {"keep_special": options.keep_special}, {"seed": options.seed}
    every = special | {"null_draws": options.null_draws} | seed
    older = whole_result(run, _CENTROIDS, lambda found: found.options == every)
    if older and options.space == "raw" and _still_holds(run, older):
        yield older
        return
    work, needs = Experiments(run, options), Needs(tables=(CENTROIDS,))
    # Release 1.0's report reads the number of draws from this result, and puts it in a sentence.
    yield Step(_CENTROIDS, "centroids", special | {"null_draws": "several"}, work.centroids)
    experiments = (
        Step("segments", "segments", every, work.segments, needs),
        Step("cohesion", "cohesion", special | seed, work.cohesion, needs),
        Step("cosines", "cosines", seed | {"space": options.space}, work.cosines, needs),
    )
    yield from (step for step in experiments if step.name not in (options.skip or ()))


def _still_holds(run: StoredRun, older: Manifest) -> bool:
    """Release 1.0 took repeats for independent, and gave intervals and tests where nothing varies."""
    found = census(run)
    if found.repeated_sentences or 1 in (found.units, found.pair_units):
        return False
    rows = read_parts(run.location, [part for part in older.parts if part.table == SUMMARY.name]).to_pylist()
    intervals = (row for row in rows if row["low"] is not None and not row["metric"].startswith("null_"))
    return all(row["low"] < row["high"] for row in intervals)


def _check_tables(run: StoredRun) -> None:
    """Vectors are checked as they are read. The rest is checked here, so that no damage goes unnamed."""
    if damage := plan_damage(run) + array_damage(run.index_arrays()):
        raise DamageError("\n".join(damage))
