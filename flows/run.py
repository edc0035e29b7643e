"""The `run` flow: embed, analyze and report, on one cluster."""

from prefect import flow

from ..analysis.options import NULL_DRAWS, AnalysisOptions
from ..pipeline.options import DEFAULT_MODEL, SHARD_ROWS
from ..store.location import Location
from ..store.lock import writing
from . import parameters as p
from .analyze import analyze
from .cluster import computing
from .embed import embed
from .report import report


@flow(name="run", persist_result=False)
def run(
    out: p.Out,
    corpus: p.Corpora = [],  # noqa: B006  (a plain list makes the better form; it is never changed)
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
    keep_special: p.KeepSpecial = False,
    null_draws: p.NullDraws = NULL_DRAWS,
    seed: p.Seed = 0,
    device: p.Device = "auto",
    scheduler: p.Scheduler = None,
    workers: p.Workers = None,
    performance_report: p.PerformanceReport = None,
) -> str:
    """Embed a corpus (by default the shipped sample), analyse it and write the report. Returns the run."""
    AnalysisOptions(keep_special, null_draws, seed)  # refused now, and not after hours of encoding
    with writing(Location.of(out)), computing(device, scheduler, workers, performance_report):
        url = embed(
            corpus or ["sample"],
            out,
            model=model,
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
        analyze(url, keep_special=keep_special, null_draws=null_draws, seed=seed)
        report(url)
    return url
