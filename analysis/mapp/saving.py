"""Judges a study's predictions and commits its tables, or judges a run's saved predictions again."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ...encoder.source import ModelSource
from ...inputs.probes.lexicon import Lexicon
from ...inputs.probes.sheet import sheet_bytes
from ...inputs.text.decoding import Note
from ...store.header import digest
from ...store.location import Location
from ...store.mapp import RESULT
from ...store.results import new_draft, read_parts
from ...store.run import Run
from ...store.schema import Table
from ...store.schema.mapp import MAPP_PREDICTIONS, TABLES
from .judging import judge, questions
from .request import Request
from .settings import ALPHAS, DIRECTIONS, EPSILONS
from .study import Study


def provenance_of(request: Request, study: Study, source: ModelSource, run: Run) -> dict[str, Any]:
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


def commit_tables(
    run: Run, tables: Mapping[Table, Any], lexicon: Lexicon, provenance: dict[str, Any]
) -> None:
    """All of MaPP's Arrow tables as one result, so that none outlives the others."""
    draft = new_draft(run, RESULT)
    lexicon = lexicon.without_case() if provenance.get("lowercases") else lexicon
    judged = {**tables, MAPP_PREDICTIONS: judge(tables[MAPP_PREDICTIONS], lexicon)}
    parts = [
        draft.write(table, {name: rows[name] for name in rows.column_names}) for table, rows in judged.items()
    ]
    lexicons = [{"name": name, "sha256": sha256} for name, sha256 in lexicon.files]
    draft.commit(parts, options=provenance | {"lexicons": lexicons})


def rescore(run: Run, lexicon: Lexicon, note: Note) -> None:
    saved = run.results()[RESULT]
    given = {name for name, _ in lexicon.files}
    if dropped := [one["name"] for one in saved.options["lexicons"] if one["name"] not in given]:
        note(f"The earlier scores used {', '.join(dropped)}, and these do not.")
    tables = {
        table: read_parts(run.location, [part for part in saved.parts if part.table == table.name])
        for table in TABLES
    }
    commit_tables(run, tables, lexicon, saved.options)


def write_sheet(run: Run, lexicon: Lexicon, top: int, file: Location) -> int:
    """Returns how many words it asks about."""
    with run.connect() as connection:
        found = questions(connection, lexicon, top)
    file.write_bytes(sheet_bytes(found))
    return len(found)
