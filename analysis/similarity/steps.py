"""The results of `similarity`: one a benchmark and method, so that an interrupted call keeps its scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from ...compute.cluster import current_cluster
from ...compute.progress import note
from ...encoder.cosine import cosine
from ...encoder.pooling import Pooling, find_encoders
from ...encoder.source import ModelSource
from ...encoder.tokenizer import Tokenizer, load_tokenizer
from ...errors import DamageError, InputError
from ...inputs.benchmarks.similarity_sets import Benchmark
from ...inputs.benchmarks.use_pairs import UsePairs, read_use_pairs
from ...inputs.benchmarks.vectors import sentences_in_order
from ...inputs.text.decoding import codec_name
from ...pipeline.encode import EncodeJob
from ...pipeline.model import run_model, run_tokenizer
from ...query.marked import only_targets
from ...query.options import RAW
from ...query.repeats import save_repeats
from ...query.space import checked_pool, model_space, usual_transform
from ...store.header import digest
from ...store.manifests import Manifest, sound_manifests
from ...store.ownership import remove_result
from ...store.run import StoredRun
from ...store.schema import Table
from ..analyze import AnalyzeOptions
from ..analyze import steps as analyze
from ..analyze.tables import CENTROIDS
from ..contract import Needs, Step
from ..reuse import forget_skipped
from . import TRAIN, SimilarityOptions, schemes, type_vectors
from .scores import (
    USE,
    Cosines,
    Request,
    Scoring,
    quoted_rows,
    read_request,
    refuse_namesakes,
    scorings_among,
)
from .tables import SIMILARITY, WORD2VEC
from .use_cosines import use_cosines


def steps(run: StoredRun, options: SimilarityOptions) -> Iterator[Step | Manifest]:
    only_uses = not (options.words or options.sentences or options.word2vec)
    if run.pools_targets and not only_uses:
        raise InputError(f"similarity can score only --uses here. {only_targets(run)}")
    pool = checked_pool(run, options.pool)
    uses = [
        read_use_pairs(given, note, options.rating_column, options.encoding, turkic=run.turkic)
        for given in options.use_sources
    ]
    refuse_namesakes("--uses", uses)
    request = read_request(
        note, options.words, options.sentences, options.word2vec, options.sentence_vectors, options.encoding
    )
    if options.print_sentences:
        print(*sentences_in_order(request.sentences[0]), sep="\n")
        return
    encoders = find_encoders(options.sentence_encoder or ())
    source = run_model(run, options.model, options.revision) if request.sentences or uses else None
    for model in filter(None, [source, *encoders]):
        task_bytes = len(run.layers) * schemes.TASK_PIECES * model.dim * 4
        current_cluster().expect_model(model, 0, more_bytes=task_bytes)
    transform = options.space or RAW
    spaces = cache(lambda: tuple(model_space(run, layer, transform=transform) for layer in run.layers))
    scores = _Scores(run, request, run_tokenizer(run), options.seed, transform, spaces)
    if options.word2vec:
        yield from scores.of_word2vec(options.word2vec, options.encoding)
    contents = run.contents()
    if request.words and not contents.holder(CENTROIDS.name):
        if damage := contents.damaged.get(CENTROIDS.name):  # the options that they had are not known
            raise DamageError(damage)
        note("The run has no centroids yet, so it is analysed first.")
        asked = AnalyzeOptions(reencode=0, seed=options.seed)
        for step in analyze.steps(run, asked):
            yield replace(step, incidental=True, asked=asked) if isinstance(step, Step) else step
    yield from scores.of_centroids()
    if source:
        precision = options.precision or run.header.settings["precision"]
        yield from scores.of_schemes(source, precision)
        for benchmark in uses:
            yield from scores.of_uses(
                benchmark, source, precision, pool, options.space or usual_transform(run)
            )
    if only_uses:  # the paper has no figures for them
        return
    for encoder, pooling in encoders.items():
        yield from scores.of_encoder(encoder, pooling)
    yield from scores.of_vectors()
    results = run.results().values()
    quoted = quoted_rows(results)
    yield Step(
        "quoted",
        "quoted scores",
        {"rows": digest(quoted)[:16]},
        lambda draft: [draft.write(SIMILARITY, quoted)],
        incidental=True,
    )
    for scored in scorings_among(results):
        if scored["public_set"]:
            forget_skipped(run, scored["public_set"])


@dataclass(frozen=True)
class _Scores:
    """Makes the steps that score the request's benchmarks, with a method for each source of vectors."""

    run: StoredRun
    request: Request
    tokenizer: Tokenizer
    seed: int
    space: str
    spaces: schemes.Spaces

    def of_word2vec(self, given: str, encoding: str | None) -> Iterator[Step]:
        """Save the baseline's vectors, score them, and put them through the cosine experiment."""
        run = self.run
        settings = type_vectors.word2vec_settings(given, self.seed)
        if given != TRAIN and encoding and codec_name(encoding) != "utf-8":
            settings["encoding"] = codec_name(encoding)
        if (earlier := run.results().get("word2vec")) and earlier.options != settings:
            note(f"This replaces the run's earlier word2vec ({earlier.options['source']}) and its scores.")
        yield Step(
            "word2vec",
            "word2vec",
            settings,
            partial(type_vectors.write_word2vec, given, encoding, self.tokenizer, self.seed),
        )
        parts = run.contents().parts(WORD2VEC.name)
        table = type_vectors.stored_word2vec(run.location, parts)
        for unit, benchmarks, cosines in (
            ("word", self.request.words, type_vectors.word_cosines),
            ("sentence", self.request.sentences, type_vectors.summed_cosines),
        ):
            for benchmark in benchmarks:
                scoring = Scoring(benchmark, unit, "word2vec", settings["source"], self.seed)
                yield from self._score(scoring, partial(cosines, benchmark, self.tokenizer, table), WORD2VEC)
        save_repeats(run)
        experiment = partial(type_vectors.cosine_experiment, parts, self.seed)
        yield Step(
            "word2vec-cosines",
            "cosines of word2vec",
            {"seed": self.seed},
            experiment,
            Needs(tables=(WORD2VEC,)),
        )

    def of_centroids(self) -> Iterator[Step]:
        """Score words by their centroids. No option of `analyze` moves those, so the scores outlive it."""
        run = self.run
        name = run.provenance["model"]["name"]
        for benchmark in self.request.words:
            scoring = Scoring(
                benchmark, "word", "centroids", name, self.seed, run.layers, {"space": self.space}
            )
            yield from self._score(
                scoring, partial(type_vectors.centroid_cosines, benchmark, self.tokenizer, run, self.spaces)
            )

    def of_schemes(self, source: ModelSource, precision: str) -> Iterator[Step]:
        """Score sentences by the run's own model, one to an input and two to an input."""
        name = self.run.provenance["model"]["name"]
        layers = self.run.layers
        settings = {"precision": precision, "space": self.space}
        reader = _reader(source, self.tokenizer, precision, self.run.header.settings["max_length"], layers)
        methods = {"one_sentence": schemes.one_sentence, "two_sentences": schemes.two_sentences}

        def cosines(scheme: Callable[..., Cosines], benchmark: Benchmark) -> Cosines:
            return scheme(benchmark, self.tokenizer, replace(reader, spaces=self.spaces()))

        for benchmark in self.request.sentences:
            for method, scheme in methods.items():
                scoring = Scoring(benchmark, "sentence", method, name, self.seed, layers, settings)
                yield from self._score(scoring, partial(cosines, scheme, benchmark))

    def of_uses(
        self, benchmark: UsePairs, source: ModelSource, precision: str, pool: str, transform: str
    ) -> Iterator[Step]:
        """Score marked uses by the run's own model. No row of the corpus bears on that."""
        run = self.run
        settings = {"precision": precision, "space": transform, "pool": pool}
        reader = _reader(source, self.tokenizer, precision, run.header.settings["max_length"], run.layers)
        name = run.provenance["model"]["name"]
        scoring = Scoring(benchmark, USE, "uses", name, self.seed, run.layers, settings)
        cosines = partial(use_cosines, benchmark, run, self.tokenizer, reader, pool, transform)
        yield from self._score(scoring, cosines)

    def of_encoder(self, source: ModelSource, pooling: Pooling) -> Iterator[Step]:
        """Score sentences by a sentence encoder."""
        tokenizer = load_tokenizer(source, start_token=False)
        limit = min(source.usual_length, pooling.max_length or tokenizer.pretrained.model_max_length)
        reader = _reader(source, tokenizer, "float32", limit, (source.depth,))
        method = f"encoder:{source.name}"
        described = f"{source.name}, pooled by {' and '.join(pooling.modes)}"
        settings = pooling.settings | {"weights": source.weights}
        for benchmark in self.request.sentences:
            scoring = Scoring(benchmark, "sentence", method, described, self.seed, settings=settings)
            yield from self._score(scoring, partial(schemes.pooled, benchmark, tokenizer, pooling, reader))

    def of_vectors(self) -> Iterator[Step]:
        """Score sentences by vectors that were made elsewhere."""
        for file in self.request.vectors:
            scoring = Scoring(
                self.request.sentences[0], "sentence", f"vectors:{file.name}", file.source, self.seed
            )
            values = cosine(file.rows[::2], file.rows[1::2])[:, None]
            yield from self._score(scoring, partial(Cosines, values, "a sentence's vector is zero"))

    def _score(self, scoring: Scoring, cosines: Callable[[], Cosines], *reads: Table) -> Iterator[Step]:
        """Yield one score's step, and then remove the scores of other pairs under that benchmark's name."""
        if encoding := scoring.benchmark.encoding:
            scoring = replace(scoring, settings={**scoring.settings, "encoding": encoding})
        earlier = self.run.results().get(scoring.name)
        if earlier and earlier.options.get("weights") != scoring.options.get("weights"):
            note(f"{scoring.label}: this replaces the score of another model of that name.")
        yield Step(
            scoring.name,
            scoring.label,
            scoring.options,
            lambda draft: scoring.write(draft, cosines()),
            Needs(tables=reads),
            survives_append=scoring.unit == USE,
        )
        # Scores stand side by side under the benchmark's name, so they must all be of the same pairs.
        # So must a hidden score of an earlier word2vec, which would return with it.
        for other in sound_manifests(self.run.location):
            if scoring.outdates(other) or _read_otherwise(scoring, other):
                cause = "of another file" if scoring.outdates(other) else "read in another encoding"
                note(f"{scoring.benchmark.name}, {other.options['method']}: removed, as it was {cause}.")
                remove_result(self.run.location, other.name)


def _read_otherwise(scoring: Scoring, result: Manifest) -> bool:
    """Whether a result scored the same file, read in another encoding."""
    same = all(result.options.get(key) == scoring.options[key] for key in ("dataset", "unit", "sha256"))
    return same and result.options.get("encoding") != scoring.benchmark.encoding


def _reader(
    source: ModelSource, tokenizer: Tokenizer, precision: str, max_length: int, layers: tuple[int, ...]
) -> schemes.Reader:
    job = EncodeJob(source, current_cluster().device, precision)
    return schemes.Reader(job, tokenizer.first, (tokenizer.leading, tokenizer.second), max_length, layers)
