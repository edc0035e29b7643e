"""A study's fits and predictions, as the rows of its tables and the arrays of mapp.zarr."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr

from ...store.results import arrow_table
from ...store.schema import Table
from .experiments import Trial
from .fitting import Fit, best_of
from .settings import TOP
from .sites import word_of
from .study import Study
from .tables import MAPP_FAMILIES, MAPP_PAIRS, MAPP_PREDICTIONS, MAPP_PROBES, MAPP_STARTS, PSEUDOWORDS
from .tasks import Decoded

Row = dict[str, Any]

_AGREEMENT_TOP = 5


def tables_of(
    study: Study,
    fits: Mapping[int, Sequence[Fit]],
    families: Sequence[Mapping[str, Fit]],
    starts: tuple[Sequence[Decoded], Sequence[Decoded]],
    trials: Sequence[Trial],
    decoded: Sequence[Decoded],
) -> dict[Table, Any]:
    """Every table, in Arrow. `starts` has each start's predictions at the mask, and at the focus."""
    rows = (
        _probe_tables(study) | _fit_tables(study, fits, *map(iter, starts)) | _family_table(study, families)
    )
    tables = {
        table: arrow_table(table, [row | {"layer": study.layer} for row in found])
        for table, found in rows.items()
    }
    return tables | {MAPP_PREDICTIONS: _predictions_table(study, trials, decoded)}


def _probe_tables(study: Study) -> dict[Table, list[Row]]:
    probes = [
        {
            "probe_id": number,
            "sentence": probe.sentence if number in study.rows else None,
            "frame": probe.frame,
        }
        | {"focus": probe.focus, "sense": probe.sense, "source": probe.source, "line": probe.line}
        | {"token_id": study.rows.get(number)}
        for number, probe in enumerate(study.probes.probes)
    ]
    pairs = [{"pair_id": n, "probe_a": a, "probe_b": b} for n, (a, b) in enumerate(study.probes.pairs)]
    return {MAPP_PROBES: probes, MAPP_PAIRS: pairs}


def _fit_tables(
    study: Study,
    fits: Mapping[int, Sequence[Fit]],
    at_mask: Iterator[Decoded],
    at_focus: Iterator[Decoded],
) -> dict[Table, list[Row]]:
    """`at_mask` and `at_focus` have each start's predictions, in the order of `fits`."""
    starts, chosen = [], []
    for probe_id, found in fits.items():
        probe, best = study.probes.probes[probe_id], best_of(found)
        tops = [next(at_mask).type_ids[0, :_AGREEMENT_TOP].tolist() for _ in found]
        shares = [len({*first} & {*second}) / _AGREEMENT_TOP for first, second in combinations(tops, 2)]
        for fit, top in zip(found, tops, strict=True):
            itself = word_of(study.tokenizer, int(next(at_focus).type_ids[0, 0]))
            row = {"probe_id": probe_id, "decodes_to": itself} | _figures(fit)
            starts.append(row | {"top_words": " ".join(word_of(study.tokenizer, one) for one in top)})
            if fit is best:
                about = {"sentence": probe.sentence, "focus": probe.focus, "sense": probe.sense}
                chosen.append(row | about | {"agreement": fmean(shares) if shares else None})
    return {PSEUDOWORDS: chosen, MAPP_STARTS: starts}


def _family_table(study: Study, families: Sequence[Mapping[str, Fit]]) -> dict[Table, list[Row]]:
    rows = []
    for number, methods in enumerate(families):
        training = study.probes.families[number].training
        first = study.probes.probes[training[0]]
        about = {"family_id": number, "focus": first.focus, "sense": first.sense, "sentences": len(training)}
        rows += [about | {"method": method} | _figures(fit) for method, fit in methods.items()]
    return {MAPP_FAMILIES: rows}


def _predictions_table(study: Study, trials: Sequence[Trial], decoded: Sequence[Decoded]) -> Any:
    """Arrow, with `sense` and `verdict` still empty."""
    points = [trial.labels | point | {"layer": study.layer} for trial in trials for point in trial.grid]
    table = arrow_table(MAPP_PREDICTIONS, points).take(np.repeat(np.arange(len(points)), TOP))
    type_ids = np.concatenate([one.type_ids for one in decoded]).ravel()
    distinct, places = np.unique(type_ids, return_inverse=True)
    return arrow_table(
        MAPP_PREDICTIONS,
        {name: table[name] for name in table.column_names}
        | {
            "rank": np.tile(np.arange(1, TOP + 1), len(points)),
            "type_id": type_ids,
            "word": pa.array([word_of(study.tokenizer, one) for one in distinct.tolist()]).take(places),
            "probability": np.concatenate([one.probabilities for one in decoded], dtype=np.float64).ravel(),
        },
    )


def vectors_dataset(
    study: Study, fits: Mapping[int, Sequence[Fit]], families: Sequence[Mapping[str, Fit]], attributes: Row
) -> xr.Dataset:
    pseudowords = {one: best_of(found).vector for one, found in fits.items()}
    probes, along = [study.probes.probes[one] for one in pseudowords], ("probe_id", "dim")
    vectors = xr.Dataset(
        {
            "target": (along, np.stack([study.targets[one] for one in pseudowords])),
            "pseudoword": (along, np.stack(list(pseudowords.values()))),
        },
        {"probe_id": list(pseudowords)}
        | {
            name: ("probe_id", np.array([getattr(probe, name) for probe in probes], object))
            for name in ("sentence", "frame", "focus")
        },
        attributes,
    )
    for method in families[0] if families else ():
        stacked = np.stack([methods[method].vector for methods in families])
        vectors[method] = xr.DataArray(stacked, {"family_id": range(len(families))}, ("family_id", "dim"))
    return vectors


def _figures(fit: Fit) -> Row:
    return {"start": fit.start, "loss": fit.loss, "norm": fit.norm, "evaluations": fit.evaluations}
