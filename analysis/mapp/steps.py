"""The stages of `mapp`: targets, fits, predictions."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from ...compute.cluster import current_cluster
from ...compute.progress import note, stage
from ...encoder.source import find_model
from ...encoder.tokenizer import load_tokenizer
from ...errors import StoreError
from ...inputs.probes.lexicon import Lexicon
from ...pipeline.embed import build_store
from ...pipeline.model import run_model
from ...pipeline.options import EmbedOptions
from ...store.header import read_header
from ...store.location import Location
from ...store.mapp import FITS, NESTED, holds_probes, keeping_fits, replacing_vectors
from ...store.run import RunFolder, StoredRun
from ...wording import counted
from ..contract import Step
from . import MappOptions
from .experiments import Trial, fitted_probes, trials_of
from .fitting import Fit, Problem, best_of
from .request import Request, read_request
from .rows import tables_of, vectors_dataset
from .saving import provenance_of, rescoring_step, result_step, write_sheet
from .settings import DEFAULT_MODEL
from .sites import site_of
from .study import probe_corpus, study_of_corpus, study_of_files
from .tasks import Decoded, Fitter, batches, decode_batch, fit_batch, load, mean_fit

_DECODE_PIECES = 4096
# A worker holds the encoder, the masked model, and that model's weights packed for both directions.
_MODEL_COPIES = 4


def steps(out: RunFolder, options: MappOptions) -> Iterator[Step]:
    request, lexicon = read_request(out, options, note)
    if request:
        for step in _probe(request, lexicon, out):
            yield replace(step, asked=replace(options, sheet=None, overwrite=False))
    else:
        step = rescoring_step(out.open(), lexicon, note)
        fitted = ("query", "experiments", "optimizer", "evaluations", "starts", "seed")
        asked = replace(options, sheet=None, rescore=False, **{name: step.settings[name] for name in fitted})
        yield replace(step, asked=asked)
    if sheet := options.sheet:
        words = write_sheet(out.open(), lexicon, options.sheet_top, Location.of(sheet))
        note(
            f"{sheet} has {counted(words, 'unjudged word')}. Fill in `sense`, then: --rescore --lexicon "
            f"{sheet}"
        )


def _probe(request: Request, lexicon: Lexicon, out: RunFolder) -> Iterator[Step]:
    options, probes, settings, cluster = request.options, request.probes, request.settings, current_cluster()
    corpus = None if options.query is None else out.open()
    source = (
        run_model(corpus, options.model) if corpus else find_model(options.model or DEFAULT_MODEL, note=note)
    )
    source.require_masked_head()
    tokenizer, fitter = load_tokenizer(source), Fitter(out.location, source, cluster.device, settings)
    # An evaluation is a pass forwards and one backwards.
    pieces = sum(len(one.ids) for one in tokenizer.split(probes.sentences))
    cluster.expect_model(source, 2 * pieces * settings.evaluations * settings.starts, copies=_MODEL_COPIES)
    # A probe or a model that will not do is refused before anything is written.
    sites = [] if corpus else [site_of(one, tokenizer, source.max_length) for one in probes.probes]
    batch_pieces = cluster.call("load model", partial(load, fitter), on_device=True)
    if corpus:
        study = study_of_corpus(probes, corpus, tokenizer)
    else:
        study = study_of_files(probes, sites, tokenizer, _embed_probes(request, out))

    singles = fitted_probes(request.experiments, probes)
    training = [family.training for family in probes.families if "generalization" in request.experiments]
    groups = [study.problems(members, settings) for members in (*zip(singles), *training)]
    found = stage("fit", partial(_fit, fitter, groups, batch_pieces))
    fits = dict(zip(singles, found, strict=False))
    whole = [group[0] for group in groups[len(singles) :]]
    apart = [[best_of(fits[one]) for one in members] for members in training]
    means = cluster.map(
        "average",
        partial(mean_fit, fitter),
        list(zip(whole, apart, strict=True)),
        unit="senses",
        on_device=True,
    )
    families = [
        {"summed": best_of(starts), "mean": mean}
        for starts, mean in zip(found[len(singles) :], means, strict=True)
    ]

    starts = [Trial(study.sites[one].cloze, vector=fit.vector) for one in fits for fit in fits[one]]
    by_start = _decode(fitter, starts, "decode starts"), _decode(fitter, starts, "decode foci", at_focus=True)
    trials = list(trials_of(request.experiments, probes, study.sites, fits, families, options.seed))
    tables = tables_of(study, fits, families, by_start, trials, _decode(fitter, trials, "decode"))

    provenance = provenance_of(request, study, source, out.open())
    with replacing_vectors(out.location, vectors_dataset(study, fits, families, provenance)):
        yield result_step(tables, lexicon, provenance)


def _embed_probes(request: Request, out: RunFolder) -> StoredRun:
    """Into the run's own store, unless that holds a corpus."""
    options, where = request.options, out
    if (header := read_header(out.location)) and not holds_probes(header):
        where = replace(out, location=out.open().location / NESTED)
        header = read_header(where.location)
    how = EmbedOptions(
        model=options.model or DEFAULT_MODEL,
        dtype="float32",
        inputs="single",
        precision="float32",
        # A store without a header may be a damaged corpus store, which is not for `mapp` to replace.
        overwrite=options.overwrite and header is not None,
    )
    with keeping_fits(out.location) if how.overwrite else nullcontext():
        return build_store(probe_corpus(request.probes), where, how)


def _fit(fitter: Fitter, groups: Sequence[Sequence[Problem]], batch_pieces: int) -> list[list[Fit]]:
    """Each group's fits, a start at a time. Those that the run has saved are not made again."""
    cluster = current_cluster()
    (fitter.run / FITS).sweep()
    problems = {fitter.key(problem): problem for group in groups for problem in group}
    missing = [problem for problem in problems.values() if fitter.saved(problem) is None]
    note(f"{len(problems) - len(missing):,} of {len(problems):,} fits are already saved.")
    parts = [
        missing[part]
        for part in batches([one.pieces for one in missing], batch_pieces, cluster.device_workers)
    ]
    work = partial(fit_batch, fitter)
    list(cluster.map("fit", work, parts, sizes=list(map(len, parts)), unit="fits", on_device=True))
    return [[_saved(fitter, problem) for problem in group] for group in groups]


def _decode(fitter: Fitter, trials: Sequence[Trial], name: str, *, at_focus: bool = False) -> list[Decoded]:
    cluster = current_cluster()
    parts = [
        trials[part]
        for part in batches([one.pieces for one in trials], _DECODE_PIECES, cluster.device_workers)
    ]
    work = partial(decode_batch, fitter, at_focus=at_focus)
    sizes = [sum(len(trial.grid) for trial in part) for part in parts]
    decoded = stage(
        name, lambda: list(cluster.map(name, work, parts, sizes=sizes, unit="vectors", on_device=True))
    )
    return [one for found in decoded for one in found]


def _saved(fitter: Fitter, problem: Problem) -> Fit:
    if (fit := fitter.saved(problem)) is None:
        raise StoreError(
            f"A worker's fit is not in {fitter.run / FITS}. Workers must see the run as this does."
        )
    return fit
