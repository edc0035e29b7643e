"""The `similarity` flow: word and sentence benchmarks, and their baselines."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Annotated, Literal

from prefect import flow
from pydantic import Field

from ..analysis.options import check_seed
from ..analysis.similarity import schemes, type_vectors
from ..analysis.similarity import word2vec as baseline
from ..analysis.similarity.request import TRAIN, Request, read_request, require_work
from ..analysis.similarity.scores import Cosines, Scoring, cosine, quoted_rows, scorings_among
from ..analysis.vocabulary import run_tokenizer
from ..analysis.word_types import ANALYSIS
from ..encoder.pieces import Tokenizer, load_tokenizer
from ..encoder.pooling import Pooling, find_encoders
from ..encoder.source import ModelSource
from ..pipeline.encode import EncodeJob
from ..pipeline.model import run_model
from ..sql.named import named_rows
from ..store.manifests import Manifest
from ..store.results import new_draft
from ..store.run import Run
from ..store.schema.similarity import SIMILARITY
from . import parameters as p
from .analyze import analyze
from .artifacts import publish_table
from .cluster import computing, current_cluster
from .progress import note
from .report import update_report
from .reuse import forget, forget_skipped, reusable
from .stages import holding, stage

Words = Annotated[list[str] | None, Field(description="Word benchmarks: `men`, `simlex`, or files of pairs.")]
Sentences = Annotated[list[str] | None, Field(description="Sentence benchmarks: `sts`, `sick`, or files.")]
Word2Vec = Annotated[str | None, Field(description="The word2vec baseline: `train`, or a word2vec file.")]
SentenceEncoders = Annotated[list[str] | None, Field(description="Sentence encoders: hub names or folders.")]
VectorFiles = Annotated[
    list[str] | None, Field(description="Sentence vectors of one benchmark, as .npy files.")
]
RunPrecision = Annotated[
    Literal["auto", "float32", "float16", "bfloat16"] | None,
    Field(description="Of the run's model's matrix products. Empty: as the run was embedded."),
]


@flow(name="similarity", persist_result=False)
def similarity(
    run: p.RunName,
    words: Words = None,
    sentences: Sentences = None,
    word2vec: Word2Vec = None,
    sentence_encoder: SentenceEncoders = None,
    sentence_vectors: VectorFiles = None,
    model: p.RunModel = None,
    precision: RunPrecision = None,
    seed: p.Seed = 0,
    device: p.Device = "auto",
    scheduler: p.Scheduler = None,
    workers: p.Workers = None,
    performance_report: p.PerformanceReport = None,
) -> str:
    """Score a run on similarity benchmarks, beside baselines. Returns the run's path or URL."""
    check_seed(seed)
    request = read_request(note, words, sentences, word2vec, sentence_vectors)
    require_work(request, word2vec, sentence_encoder)
    encoders = find_encoders(sentence_encoder or ())
    with holding(run) as opened, computing(device, scheduler, workers, performance_report) as cluster:
        tokenizer = run_tokenizer(opened)
        source = run_model(opened, model) if request.sentences else None
        for one in filter(None, [source, *encoders]):
            cluster.expect(2 * one.size + len(opened.layers) * schemes.TASK_PIECES * one.dim * 4)
        if word2vec:
            _score_word2vec(opened, request, tokenizer, _word2vec(opened, word2vec, tokenizer, seed), seed)
        if request.words:
            if ANALYSIS not in opened.results():
                note("The run has no centroids yet, so it is analysed first.")
                analyze(run, reencode=0, seed=seed)
            _score_centroids(opened, request, tokenizer, seed)
        if source:
            products = precision or opened.header.settings["precision"]
            _score_schemes(opened, request, tokenizer, source, products, seed)
        for encoder, pooling in encoders.items():
            _score_encoder(opened, request, encoder, pooling, seed)
        if request.vectors:
            _score_vectors(opened, request, seed)
        _quote_paper(opened)
        publish_table("similarity", "Benchmark scores", named_rows(opened, "similarity_scores"))
        update_report(opened)
    return opened.location.url


@stage
def _word2vec(run: Run, word2vec: str, tokenizer: Tokenizer, seed: int) -> Manifest:
    options = baseline.describe(word2vec, seed)
    if found := reusable(run, "word2vec", options):
        return found
    draft, earlier = new_draft(run, "word2vec"), reusable(run, "word2vec")
    if word2vec == TRAIN:
        note("Training word2vec on the run's pieces.")
        part, notes = current_cluster().call("train word2vec", partial(baseline.train, draft, seed))
    else:
        part, notes = baseline.load(draft, word2vec, tokenizer)
    for text in notes:
        note(text)
    if earlier:
        note(f"This replaces the run's earlier word2vec ({earlier.options['source']}) and its scores.")
    return draft.commit([part], options=options, notes=notes)


@stage
def _score_word2vec(run: Run, request: Request, tokenizer: Tokenizer, word2vec: Manifest, seed: int) -> None:
    table = baseline.stored_vectors(run.location, word2vec.parts)
    for unit, benchmarks, cosines in (
        ("word", request.words, type_vectors.word_cosines),
        ("sentence", request.sentences, type_vectors.summed_cosines),
    ):
        for benchmark in benchmarks:
            scoring = Scoring(benchmark, unit, "word2vec", word2vec.options["source"], seed)
            _score(run, scoring, partial(cosines, benchmark, tokenizer, table), [word2vec])
    if not reusable(run, "word2vec-cosines", {"seed": seed}, [word2vec]):
        draft = new_draft(run, "word2vec-cosines")
        parts = baseline.cosine_experiment(draft, word2vec, seed, current_cluster().map)
        draft.commit(parts, options={"seed": seed}, needs=[word2vec])


@stage
def _score_centroids(run: Run, request: Request, tokenizer: Tokenizer, seed: int) -> None:
    # No option of the analysis moves a word's centroid, so these scores outlive it.
    for benchmark in request.words:
        scoring = Scoring(benchmark, "word", "centroids", run.provenance["model"]["name"], seed, run.layers)
        _score(run, scoring, partial(type_vectors.centroid_cosines, benchmark, tokenizer, run))


@stage
def _score_schemes(
    run: Run, request: Request, tokenizer: Tokenizer, source: ModelSource, precision: str, seed: int
) -> None:
    name = run.provenance["model"]["name"]
    reader = _reader(source, tokenizer, precision, source.max_length, run.layers)
    for benchmark in request.sentences:
        for method, scheme in (
            ("one_sentence", schemes.one_sentence),
            ("two_sentences", schemes.two_sentences),
        ):
            scoring = Scoring(benchmark, "sentence", method, name, seed, run.layers, {"precision": precision})
            _score(run, scoring, partial(scheme, benchmark, tokenizer, reader, current_cluster().map, method))


@stage
def _score_encoder(run: Run, request: Request, source: ModelSource, pooling: Pooling, seed: int) -> None:
    tokenizer = load_tokenizer(source)
    limit = min(source.max_length, pooling.max_length or tokenizer.pretrained.model_max_length)
    reader = _reader(source, tokenizer, "float32", limit, (source.depth,))
    described = f"{source.name}, pooled by {' and '.join(pooling.modes)}"
    settings = asdict(pooling) | {"modes": list(pooling.modes), "weights": source.weights}
    for benchmark in request.sentences:
        scoring = Scoring(benchmark, "sentence", f"encoder:{source.name}", described, seed, settings=settings)
        mapper = current_cluster().map
        _score(
            run, scoring, partial(schemes.pooled, benchmark, tokenizer, pooling, reader, mapper, "encoder")
        )


@stage
def _score_vectors(run: Run, request: Request, seed: int) -> None:
    for one in request.vectors:
        scoring = Scoring(request.sentences[0], "sentence", f"vectors:{one.name}", one.source, seed)
        values = cosine(one.rows[::2], one.rows[1::2])[:, None]
        _score(run, scoring, partial(Cosines, values, "a sentence's vector is zero"))


@stage
def _quote_paper(run: Run) -> None:
    draft = new_draft(run, "quoted")
    draft.commit([draft.write(SIMILARITY, quoted_rows(run.results().values()))], options={})
    for scored in scorings_among(run.results().values()):
        if scored["public_set"]:
            forget_skipped(run, scored["public_set"])


def _reader(
    source: ModelSource, tokenizer: Tokenizer, precision: str, max_length: int, layers: tuple[int, ...]
) -> schemes.Reader:
    job = EncodeJob(source, current_cluster().device, precision)
    return schemes.Reader(job.encoder, (tokenizer.first, tokenizer.second), max_length, layers)


def _score(
    run: Run, scoring: Scoring, compute: Callable[[], Cosines], needs: Sequence[Manifest] = ()
) -> None:
    """Commit one score at a time, so that an interrupted command keeps those it finished."""
    if result := reusable(run, scoring.name, scoring.options, needs):
        note(f"{scoring.label}: already scored.")
    else:
        earlier = reusable(run, scoring.name, None, needs)
        if earlier and earlier.options.get("weights") != scoring.options.get("weights"):
            note(f"{scoring.label}: this replaces the score of another model of that name.")
        draft, cosines = new_draft(run, scoring.name), compute()
        parts = scoring.write(draft, cosines)
        result = draft.commit(parts, options=scoring.options, needs=needs, notes=scoring.notes(cosines))
    for text in result.notes:
        note(text)
    # Scores stand side by side under the benchmark's name, so they must all be of the same pairs.
    for other in filter(scoring.outdates, run.results().values()):
        note(f"{scoring.benchmark.name}, {other.options['method']}: removed, as it was of another file.")
        forget(run, other.name)
