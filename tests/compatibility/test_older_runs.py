"""A small run of each release must open whole in every later one. Never make their archives again.

`version-1.tar.xz` has two short documents, in layers 0 and 1 of a random BERT of 8 dimensions, after 1.0's
`analyze`, `similarity`, `senses` and `mapp`. The values in `version-1.json` were read with pyarrow and zarr.
`version-1-more.tar.xz` is described in test_release_1_0.py, and has the model.

`version-1.1.tar.xz` was made by release 1.1, which also read the values in `version-1.1.json`:

    embed first.jsonl --out run --model random-bert --layers all --shard-rows 128
    senses run river --clusters 2
    embed second.jsonl --out run --append
    analyze run --null-draws 2 --reencode 2
    geometry run
    cohesion run --by topic --null-draws 2
    senses run bank --clusters 2 --by year
    change run --by year --min-count 5 --show 1
    label run sheet.csv
"""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bertspace as bs

DATA = Path(__file__).parents[1] / "data"
PINNED = {
    "1.0": json.loads((DATA / "version-1.json").read_text()),
    "1.1": json.loads((DATA / "version-1.1.json").read_text()),
}


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """Only read it. It has `1.0/run`, `1.0/first`, `1.1/run` and the model."""
    folder = tmp_path_factory.mktemp("older")
    shutil.unpack_archive(DATA / "version-1.tar.xz", folder / "1.0/first", filter="data")
    shutil.unpack_archive(DATA / "version-1-more.tar.xz", folder / "1.0", filter="data")
    shutil.unpack_archive(DATA / "version-1.1.tar.xz", folder / "1.1", filter="data")
    return folder


@pytest.fixture
def model(kept, tmp_path, monkeypatch):
    monkeypatch.setenv("BERTSPACE_CACHE", str(tmp_path / "cache"))
    return kept / "1.0/random-bert"


@pytest.fixture(params=PINNED)
def own_copy(request, kept, tmp_path):
    return Path(shutil.copytree(kept / request.param / "run", tmp_path / "run"))


def contents(run):
    return {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}


def vectors(run):
    return xr.open_zarr(run / "store.zarr", chunks=None).embedding.values


@pytest.mark.parametrize(("release", "name"), [("1.0", "first"), ("1.1", "run")])
def test_every_table_reads_as_it_did_and_reading_changes_no_byte(kept, command, release, name):
    path = kept / release / name
    before = contents(path)
    run = bs.open_run(path)
    with run.connect() as connection:
        for table, pinned in PINNED[release]["tables"].items():
            columns = ", ".join(f'"{column}"' for column in pinned["columns"].split())
            rows = connection.execute(f"SELECT {columns} FROM {table}").fetchall()
            digest = hashlib.sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()[:16]
            assert (len(rows), digest) == (pinned["rows"], pinned["digest"]), table
    words = run.table("words")
    assert len(run.occurrences("bank")) == len(run.find("bank")) == (words.word == "bank").sum() > 0
    assert run.space(transform="raw")[run.find("bank")].shape[1] == 8
    assert run.verify(sample=0) and run.info()["damage"] == []
    assert "documents" in command("info", path).out
    assert "mean_silhouette" in command("sql", path, "--name", "headlines").out
    assert contents(path) == before


def test_xarray_and_select_give_the_vectors_of_1_0(kept):
    path, pinned = kept / "1.0/first", PINNED["1.0"]
    store = xr.open_zarr(path / "store.zarr")
    assert store.attrs["format_version"] == "1.0" and store.layer.values.tolist() == [0, 1]
    assert hashlib.sha256(store.embedding.values.astype("<f2").tobytes()).hexdigest() == pinned["vectors"]
    rows = np.flatnonzero(store.type_id.values == pinned["bank"])
    assert len(rows) == 12
    run = bs.open_run(path)
    np.testing.assert_array_equal(run.select(type="bank", layer=0), store.embedding.values[0, rows])
    assert (len(run.select(word="bank")), len(run.select(word="banknote"))) == (10, 2)
    pseudowords = xr.open_zarr(path / "mapp.zarr").pseudoword.values
    assert pseudowords.shape[-1] == 8 and pseudowords.ravel()[0] == pinned["pseudoword"]


def test_the_results_and_labels_of_1_1_hold_and_the_one_before_its_append_is_stale(kept):
    run = bs.open_run(kept / "1.1/run")
    assert set(run.info()["results"]) >= set(PINNED["1.1"]["results"]) - {"repeats"}
    assert list(run.info()["stale"]) == ["senses river"]
    labels = run.table("labels")
    found = run.find("bank", where="label = 'river'").to_pandas()
    assert sorted(found.token_id) == sorted(labels.token_id[labels.label == "river"]) and len(found) == 10


@pytest.mark.report
def test_the_report_tells_of_every_result(own_copy, command):
    of_1_1 = (own_copy / "given-labels.csv").exists()
    command("report", own_copy)
    page = (own_copy / "report.html").read_text(encoding="utf-8")
    expected = {
        True: ("senses river", "topic", "money", "1902", "nisotropy", "silhouette"),
        False: ("benchmark men was skipped", "polysemy model was skipped", "mine.npy", "temporal", "1901"),
    }
    assert [text for text in expected[of_1_1] if text not in page] == []


def test_it_grows(own_copy, model):
    run = bs.open_run(own_copy)
    old_vectors, old_tokens = vectors(own_copy), run.table("tokens")
    uses, given = len(run.find("bank")), run.table("given_labels")
    run.append(texts=["A bank is deep. We sat."], model=model)
    assert run.verify(model=model) and run.table("summary").empty
    np.testing.assert_allclose(vectors(own_copy)[:, : len(old_tokens)], old_vectors, atol=2e-3)
    assert run.table("tokens").head(len(old_tokens)).equals(old_tokens)
    assert run.table("sentences").sentence_id.is_unique
    assert len(run.find("bank")) == uses + 1 and run.table("given_labels").equals(given)


def test_repair_finishes_it_without_its_corpus(own_copy, model):
    expected, sentences = vectors(own_copy), bs.open_run(own_copy).table("sentences")
    header = own_copy / "store.zarr/zarr.json"
    header.write_text(header.read_text().replace('"complete": true', '"complete": false'))
    (own_copy / ".bertspace.unfinished").write_text("bertspace embed /home/someone/corpus")
    for name in ("embedding/c/0/1/0", "index/row/c/0"):
        (own_copy / "store.zarr" / name).unlink()
    with pytest.raises(bs.StoreError, match="finish it with: bertspace repair"):
        bs.open_run(own_copy)
    run = bs.repair(own_copy, model=model)
    np.testing.assert_allclose(vectors(own_copy), expected, atol=2e-3)
    assert run.verify(model=model) and run.table("sentences").equals(sentences)
    assert len(run.table("summary")) and not (own_copy / ".bertspace.unfinished").exists()
