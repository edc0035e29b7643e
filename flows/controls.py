"""The stages that follow an analysis: the polysemy model and the re-encodings."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ..analysis.polysemy import POLYSEMY, Dictionary, look_up, write_polysemy
from ..analysis.reencoding import sample_pairs, write_reencoding
from ..encoder.errors import ModelError
from ..encoder.source import ModelSource
from ..pipeline.encode import EncodeJob
from ..pipeline.model import run_model
from ..store.manifests import Manifest
from ..store.results import new_draft
from ..store.run import Run
from ..store.schema.controls import REENCODING
from .cluster import current_cluster
from .progress import note
from .reuse import forget_skipped, record_skipped, reusable
from .stages import stage

SenseCounts = Annotated[
    str | None,
    Field(
        description="For the polysemy model: `wordnet`, a Wiktextract file, or a file of words and counts."
    ),
]
Reencode = Annotated[int, Field(description="Pairs to encode again, to tell segment from position. 0: none.")]


@dataclass(frozen=True)
class Controls:
    """`model` is the run's, or why it was not found, or None if it is not needed."""

    dictionary: Dictionary | None
    pairs: int
    model: ModelSource | ModelError | None


def prepare_controls(run: Run, sense_counts: str | None, reencode: int, model: str | None) -> Controls:
    """Before any work: bad input is refused, and the cluster is sized for the model."""
    dictionary = look_up(run, sense_counts, note) if sense_counts else None
    if not reencode or not run.provenance["counts"]["pairs"]:
        return Controls(dictionary, reencode, None)
    try:
        source = run_model(run, model)
    except ModelError as error:
        if model:
            raise
        return Controls(dictionary, reencode, error)
    current_cluster().expect(2 * source.size)
    return Controls(dictionary, reencode, source)


def run_controls(run: Run, analysis: Manifest, controls: Controls) -> None:
    if controls.dictionary:
        _polysemy(run, analysis, controls.dictionary)
    elif (run.location / f"tables/{POLYSEMY}.json").exists() and not reusable(
        run, POLYSEMY, None, [analysis]
    ):
        note("The polysemy model does not belong to this analysis. --sense-counts fits it again.")
    if controls.pairs:
        _reencode(run, analysis, controls)


@stage
def _polysemy(run: Run, analysis: Manifest, dictionary: Dictionary) -> None:
    draft = new_draft(run, POLYSEMY)
    found = f"{len(dictionary.senses):,} of the run's types have an entry in {dictionary.source}."
    note(found)
    parts = write_polysemy(draft, analysis, dictionary, analysis.options["seed"])
    draft.commit(parts, options={"source": dictionary.source}, needs=[analysis], notes=[found])
    forget_skipped(run, POLYSEMY)


@stage
def _reencode(run: Run, analysis: Manifest, controls: Controls) -> None:
    name, seed, cluster = REENCODING.name, analysis.options["seed"], current_cluster()
    pairs = sample_pairs(run, controls.pairs, seed)
    options = {"pairs": len(pairs)}
    if reusable(run, name, options, [analysis]):
        return
    if controls.model is None:
        record_skipped(run, name, "The re-encodings are not applicable: the run has no pair inputs.")
        return
    try:
        if isinstance(controls.model, ModelError):
            raise controls.model
        job, draft = (
            EncodeJob(controls.model, cluster.device, run.header.settings["precision"]),
            new_draft(run, name),
        )
        parts, notes = write_reencoding(draft, analysis, pairs, job.encoder, seed, cluster.map)
    except ModelError as error:  # also from a worker that cannot see the model
        # A result holds no path.
        cause = str(error).replace(run.location.url, "The run")
        record_skipped(run, name, f"The re-encodings were skipped, for want of the model. {cause}")
        return
    for text in notes:
        note(text)
    draft.commit(parts, options=options, needs=[analysis], notes=notes)
    forget_skipped(run, name)
