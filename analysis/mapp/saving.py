"""MaPP's result: a study's tables with their predictions judged, or a run's saved ones judged again."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from ...encoder.source import ModelSource
from ...inputs.probes.lexicon import Lexicon, sheet_bytes
from ...inputs.text.decoding import Note
from ...store.header import digest
from ...store.location import Location
from ...store.manifests import Part
from ...store.mapp import RESULT
from ...store.results import Draft, read_parts
from ...store.run import StoredRun
from ...store.schema import Table
from ..contract import Step
from .judging import judge, questions
from .request import Request
from .settings import ALPHAS, DIRECTIONS, EPSILONS
from .study import Study
from .tables import MAPP_PREDICTIONS, TABLES


def provenance_of(request: Request, study: Study, source: ModelSource, run: StoredRun) -> dict[str, Any]:
    """How the vectors were made. It holds no path."""
    store = study.store
    return {
        "model": source.provenance,
        "lowercases": study.tokenizer.lowercases,
        "layer": study.layer,
        "probes": list(dict.fromkeys(probe.source for probe in study.probes.probes)),
        "sentences_sha256": digest(study.probes.sentences),
        "query": request.options.query,
        "targets": {
            "store": f"{store.location.url}/store.zarr".removeprefix(f"{run.location.url}/"),
            "fingerprint": store.header.fingerprints["vectors"],
            "dtype": store.header.dtype,
        },
        "experiments": list(request.experiments),
        "alphas": list(ALPHAS),
        "epsilons": list(EPSILONS),
        "directions": DIRECTIONS,
        **asdict(request.settings),
    }


def result_step(tables: Mapping[Table, Any], lexicon: Lexicon, provenance: dict[str, Any]) -> Step:
    """All of MaPP's Arrow tables as one result, so that none outlives the others."""
    lexicon = lexicon.without_case() if provenance.get("lowercases") else lexicon

    def write(draft: Draft) -> Iterator[Part]:
        for table, rows in {**tables, MAPP_PREDICTIONS: judge(tables[MAPP_PREDICTIONS], lexicon)}.items():
            yield draft.write(table, {name: rows[name] for name in rows.column_names})

    lexicons = [{"name": name, "sha256": sha256} for name, sha256 in lexicon.files]
    # What is costly, the fits, is kept in checkpoints of its own.
    settings = provenance | {"lexicons": lexicons}
    return Step(RESULT, "judge", settings, write, reusable=False, survives_append=not provenance["query"])


def rescoring_step(run: StoredRun, lexicon: Lexicon, note: Note) -> Step:
    saved = run.results()[RESULT]
    given = {name for name, _ in lexicon.files}
    if dropped := [one["name"] for one in saved.options["lexicons"] if one["name"] not in given]:
        note(f"The earlier scores used {', '.join(dropped)}, and these do not.")
    tables = {
        table: read_parts(run.location, [part for part in saved.parts if part.table == table.name])
        for table in TABLES
    }
    return result_step(tables, lexicon, saved.options)


def write_sheet(run: StoredRun, lexicon: Lexicon, top: int, file: Location) -> int:
    """Returns how many words it asks about."""
    with run.database.reading("mapp_probes, mapp_predictions") as connection:
        found = questions(connection, lexicon, top)
    file.write_bytes(sheet_bytes(found))
    return len(found)
