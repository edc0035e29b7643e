"""The `analyze` flow: the three experiments on every stored layer."""

from dataclasses import asdict

from prefect import flow

from ..analysis.experiments import analyze_layer
from ..analysis.options import NULL_DRAWS, REENCODE, AnalysisOptions, check_reencode
from ..analysis.word_types import ANALYSIS
from ..pipeline.checks import array_damage, plan_damage
from ..store.errors import DamageError
from ..store.manifests import Part
from ..store.results import Draft, new_draft
from ..store.run import Run
from . import parameters as p
from .artifacts import publish_summary
from .cluster import computing, current_cluster
from .controls import Reencode, SenseCounts, prepare_controls, run_controls
from .report import update_report
from .stages import holding, stage


@flow(name="analyze", persist_result=False)
def analyze(
    run: p.RunName,
    keep_special: p.KeepSpecial = False,
    null_draws: p.NullDraws = NULL_DRAWS,
    seed: p.Seed = 0,
    sense_counts: SenseCounts = None,
    reencode: Reencode = REENCODE,
    model: p.RunModel = None,
    device: p.Device = "auto",
    scheduler: p.Scheduler = None,
    workers: p.Workers = None,
    performance_report: p.PerformanceReport = None,
) -> str:
    """Compute cohesion, segment and cosine statistics, with their controls. Returns the run's path or URL."""
    options = AnalysisOptions(keep_special, null_draws, seed)
    check_reencode(reencode)
    with holding(run) as opened, computing(device, scheduler, workers, performance_report):
        _check_tables(opened)
        controls = prepare_controls(opened, sense_counts, reencode, model)
        draft = new_draft(opened, ANALYSIS)
        parts = [part for layer in opened.layers for part in _analyze_layer(draft, layer, options)]
        run_controls(opened, draft.commit(parts, options=asdict(options)), controls)
        publish_summary(opened, "analyze")
        update_report(opened)
    return opened.location.url


@stage
def _check_tables(run: Run) -> None:
    """Vectors are checked as they are read. The rest is checked here, so that no damage goes unnamed."""
    if damage := plan_damage(run) + array_damage(run.index_arrays()):
        raise DamageError("\n".join(damage))


@stage
def _analyze_layer(draft: Draft, layer: int, options: AnalysisOptions) -> list[Part]:
    cluster = current_cluster()
    return analyze_layer(draft, layer, options, cluster.device, cluster.map)
