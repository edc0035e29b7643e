"""The `embed` flow: plan, encode, index."""

from dataclasses import asdict
from functools import partial

from prefect import flow

from ..analysis.vocabulary import tokenizer_damage
from ..inputs.corpus.documents import ReadOptions
from ..inputs.corpus.sources import Corpus, open_corpus
from ..inputs.text.word_list import read_word_list
from ..pipeline.agreement import measure_agreement
from ..pipeline.checks import array_damage, metadata_damage, plan_damage
from ..pipeline.encode import EncodeJob, encode_shard, finished, load_model
from ..pipeline.index import write_index
from ..pipeline.model import remember
from ..pipeline.options import DEFAULT_MODEL, SHARD_ROWS, EmbedOptions
from ..pipeline.plan import inspect, publish, staging, write_plan
from ..pipeline.recipe import Recipe, make_recipe
from ..store.header import read_header
from ..store.layout import Store
from ..store.location import Location
from ..store.lock import writing
from ..store.ownership import STAGING
from ..store.run import Run, open_run
from . import parameters as p
from .artifacts import publish_table
from .cluster import computing, current_cluster
from .progress import note, progress
from .stages import stage


@flow(name="embed", persist_result=False)
def embed(
    corpus: p.Corpora,
    out: p.Out,
    model: p.Model = DEFAULT_MODEL,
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
    device: p.Device = "auto",
    scheduler: p.Scheduler = None,
    workers: p.Workers = None,
    performance_report: p.PerformanceReport = None,
) -> str:
    """Embed a corpus into a run's store, or finish or repair one. Returns the run's path or URL."""
    options = EmbedOptions(
        model=model,
        layers=",".join(map(str, layers)) if isinstance(layers, list) else str(layers),
        dtype=dtype,
        inputs=inputs,
        limit=limit,
        only_words=read_word_list(only_words) if only_words else (),
        precision=precision,
        shard_rows=shard_rows,
        reading=ReadOptions(format, text_column, language, encoding),
    )
    opened = open_corpus(corpus, options.reading)
    with computing(device, scheduler, workers, performance_report):
        run = embed_corpus(opened, Location.of(out), options, overwrite=overwrite)
    counts = {"tokens": run.header.tokens} | run.provenance["counts"]
    publish_table("embed", "What the store holds", [counts])
    return run.location.url


def embed_corpus(corpus: Corpus, out: Location, options: EmbedOptions, *, overwrite: bool = False) -> Run:
    """The stages of `embed`, for any flow that is `computing`."""
    with writing(out):
        recipe = make_recipe(corpus, options)
        shard_bytes = len(recipe.layers) * options.shard_rows * recipe.source.dim * 4
        current_cluster().expect(2 * recipe.source.size + shard_bytes)
        store = _plan(recipe, out, overwrite)
        remember(recipe.source)
        made_by, encoded = _encode(store, recipe)
        _index(store, recipe, made_by, encoded)
        return open_run(out)


@stage
def _plan(recipe: Recipe, out: Location, overwrite: bool) -> Store:
    existing = inspect(out, recipe, overwrite=overwrite)
    if existing.store:
        damage = plan_damage(existing.store) + tokenizer_damage(existing.store)
        if not damage:
            (out / STAGING).remove()  # left by a command that was killed as it finished the plan
            return existing.store
        note(f"{len(damage)} file(s) of the plan are damaged, so the corpus is read again.")
    cluster = current_cluster()
    # The workers load the model while the corpus is read. Nothing is replaced until one has succeeded.
    load = partial(load_model, _job(recipe, tasks=None))
    loading = [
        cluster.start("load model", load, worker) for worker in list(cluster.client.nthreads()) or [None]
    ]
    with staging(out) as folder:
        with progress("plan", None, "pieces") as reach:
            header = write_plan(recipe, folder, note, reach)
        cluster.wait("load model", loading[0])
        return publish(folder, header, out, existing)


@stage
def _encode(store: Store, recipe: Recipe) -> tuple[list[dict[str, str]], int]:
    """Returns the ways in which the shards were made, and how many were made now."""
    cluster, vectors = current_cluster(), store.vectors()
    shards = range(vectors.shards)
    for name in ("store.zarr", "marks", "tables"):
        (store.location / name).sweep()
    made_by: list[dict[str, str] | None] = [None] * len(shards)
    if (store.location / "store.zarr/embedding").exists():
        made_by = list(cluster.map("check shards", partial(finished, store), shards, unit="shards"))
        note(f"{sum(map(bool, made_by)):,} of {len(shards):,} shards are already stored.")
    missing = [shard for shard in shards if not made_by[shard]]
    sizes = [stop - start for start, stop in map(vectors.span, missing)]
    encode = partial(encode_shard, store, _job(recipe, len(missing)))
    made_by += cluster.map("encode", encode, missing, sizes=sizes, unit="pieces")
    ways = sorted({tuple(sorted(way.items())) for way in made_by if way})
    return [dict(way) for way in ways], len(missing)


@stage
def _index(store: Store, recipe: Recipe, made_by: list[dict[str, str]], encoded: int) -> None:
    cluster = current_cluster()
    if array_damage(store.index_arrays()):
        cluster.call("index", partial(write_index, store))
    header = read_header(store.location)
    if header and header.complete and not encoded and not metadata_damage(store):
        return
    drift = None
    if any(way["precision"] != "float32" for way in made_by):
        drift = cluster.call("measure drift", partial(measure_agreement, store, _job(recipe, tasks=1)))
        note(
            f"Against float32, on {drift.tokens:,} tokens: "
            f"mean cosine {drift.mean_cosine:.6f}, least {drift.least_cosine:.6f}."
        )
    store.declare_complete(
        store.header.provenance | {"encoded_by": made_by, "drift": drift and asdict(drift)}
    )


def _job(recipe: Recipe, tasks: int | None) -> EncodeJob:
    cluster = current_cluster()
    threads = None if tasks is None else cluster.threads(tasks)
    return EncodeJob(recipe.source, cluster.device, recipe.options.precision, threads)
