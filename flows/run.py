"""The `run` flow: embed, analyze, similarity and report, on one cluster."""

from dataclasses import asdict
from typing import Annotated, Literal

from prefect import flow
from pydantic import Field

from ..analysis.options import NULL_DRAWS, AnalysisOptions
from ..analysis.polysemy import POLYSEMY
from ..analysis.similarity.scores import scorings_among
from ..analysis.word_types import ANALYSIS
from ..encoder.pooling import find_encoders
from ..pipeline.options import SHARD_ROWS
from ..store.location import Location
from ..store.lock import writing
from ..store.run import Run, open_run
from . import parameters as p
from .analyze import analyze
from .artifacts import publish_summary
from .cluster import computing
from .controls import SenseCounts, prepare_controls, run_controls
from .embed import embed
from .presets import WORDNET, choose
from .progress import note
from .report import report
from .reuse import record_skipped, reusable
from .similarity import SentenceEncoders, Sentences, Word2Vec, Words, similarity

Preset = Annotated[
    Literal["mickus2020"] | None,
    Field(description="A paper's model, corpus and data, for what is left empty."),
]
Model = Annotated[
    str | None, Field(description="A model's name on the hub, or its folder. Empty: bert-base-uncased.")
]
Reencode = Annotated[int | None, Field(description="Pairs to encode again. Empty: 16. 0: none.")]


@flow(name="run", persist_result=False)
def run(
    out: p.Out,
    corpus: p.Corpora = [],  # noqa: B006  (a plain list makes the better form; it is never changed)
    preset: Preset = None,
    model: Model = None,
    layers: p.Layers = "last",
    dtype: p.Dtype = "float16",
    inputs: p.Inputs = "pairs",
    limit: p.Limit = None,
    format: p.Format = "auto",
    text_column: p.TextColumn = None,
    language: p.Language = "english",
    encoding: p.Encoding = None,
    only_words: p.OnlyWords = None,
    precision: p.Precision = "auto",
    shard_rows: p.ShardRows = SHARD_ROWS,
    overwrite: p.Overwrite = False,
    keep_special: p.KeepSpecial = False,
    null_draws: p.NullDraws = NULL_DRAWS,
    seed: p.Seed = 0,
    sense_counts: SenseCounts = None,
    reencode: Reencode = None,
    words: Words = None,
    sentences: Sentences = None,
    word2vec: Word2Vec = None,
    sentence_encoder: SentenceEncoders = None,
    device: p.Device = "auto",
    scheduler: p.Scheduler = None,
    workers: p.Workers = None,
    performance_report: p.PerformanceReport = None,
) -> str:
    """Embed a corpus (by default the shipped sample), analyse it and write the report. Returns the run."""
    # Bad input is refused now, and not after hours of encoding.
    options = AnalysisOptions(keep_special, null_draws, seed)
    wanted = choose(
        preset,
        corpus=corpus or None,
        model=model,
        sense_counts=sense_counts,
        reencode=reencode,
        words=words,
        sentences=sentences,
        word2vec=word2vec,
        sentence_encoder=sentence_encoder,
    )
    wanted.check_files()
    chosen, absent = wanted.obtainable()
    find_encoders(chosen.sentence_encoder)
    with writing(Location.of(out)), computing(device, scheduler, workers, performance_report):
        url = embed(
            list(chosen.corpus),
            out,
            model=chosen.model,
            layers=layers,
            dtype=dtype,
            inputs=inputs,
            limit=limit,
            format=format,
            text_column=text_column,
            language=language,
            encoding=encoding,
            only_words=only_words,
            precision=precision,
            shard_rows=shard_rows,
            overwrite=overwrite,
        )
        opened = open_run(url)
        _record_absent(opened, absent)
        # `embed` has just checked every shard, so an analysis with these options would come out the same.
        if analysis := reusable(opened, ANALYSIS, asdict(options)):
            note("The run is already analysed with these options.")
            controls = prepare_controls(opened, chosen.sense_counts, chosen.reencode, chosen.model)
            run_controls(opened, analysis, controls)
            publish_summary(opened, "analyze")
        else:
            analyze(
                url,
                **asdict(options),
                sense_counts=chosen.sense_counts,
                reencode=chosen.reencode,
                model=chosen.model,
            )
        if chosen.words or chosen.sentences or chosen.word2vec:
            similarity(
                url,
                words=list(chosen.words),
                sentences=list(chosen.sentences),
                word2vec=chosen.word2vec,
                sentence_encoder=list(chosen.sentence_encoder),
                model=chosen.model,
                seed=seed,
            )
        report(url)
    return url


def _record_absent(run: Run, absent: dict[str, str]) -> None:
    results = run.results()
    earlier = {one["public_set"] for one in scorings_among(results.values())}
    earlier |= {WORDNET} if POLYSEMY in results else set()
    for name, reason in absent.items():
        if name in earlier:
            note(reason)
        else:
            record_skipped(run, POLYSEMY if name == WORDNET else name, reason)
