"""One result, from one scan of each layer."""

from collections.abc import Iterator
from functools import partial

from ...inputs.corpus.documents import WARNING
from ...query.repeats import save_repeats
from ...store.layout import Store
from ...store.manifests import Part
from ...store.results import Draft
from ...store.run import StoredRun
from ...store.word_types import read_types
from ..contract import Step
from . import GeometryOptions
from .figures import LONG, Geometry
from .tables import GEOMETRY
from .tally import tally_layer


def steps(run: StoredRun, options: GeometryOptions) -> Iterator[Step]:
    save_repeats(run)
    settings = {name: getattr(options, name) for name in ("min_count", "space", "keep_first")}
    yield Step(GEOMETRY.name, "geometry", settings, partial(_write, run, options))


def geometry_of(store: Store, layer: int, options: GeometryOptions) -> Geometry:
    return Geometry(*tally_layer(store, layer, options), options.min_count)


def _write(run: StoredRun, options: GeometryOptions, draft: Draft) -> Iterator[Part]:
    swamped = []
    for layer in run.layers:
        found, key = geometry_of(run, layer, options), {"layer": layer, "space": options.space}
        metrics = {one.name: one for one in found.metrics()}
        yield draft.write(GEOMETRY, [key | one.row for one in metrics.values()], layer)
        for table, columns in found.tables(read_types(run)).items():
            yield draft.write(table, key | columns, layer)
        swamped += [str(layer)] * bool(metrics["long_token_weight"].value > 0.5)
    if run.text_in_sink and not options.keep_first:
        draft.notes.append("The geometry leaves out each input's first piece. --keep-first keeps it.")
    if swamped:
        draft.notes.append(
            f"{WARNING} In layer{'s' * (len(swamped) > 1)} {', '.join(swamped)}, vectors of over {LONG} "
            "times the median length outweigh all others. IsoScore, the spectrum and the dimensions' "
            "variances there describe those few tokens, and intra-sentence similarity leans on them."
        )
