"""A run written by release 1.0 must open in every later release. Never make `data/version-1.*` again.

It has two short documents, in layers 0 and 1 of a random BERT of 8 dimensions, after `analyze`, `similarity`,
`senses` and `mapp`. The pinned values were taken from its files with pyarrow and zarr, not through bertspace.
"""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from small_runs import stored_run

from bertspace import open_run
from bertspace.cli.main import main
from bertspace.pipeline.damage import array_damage, metadata_damage, plan_damage, result_damage

DATA = Path(__file__).parents[1] / "data"
PINNED = json.loads((DATA / "version-1.json").read_text())


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version-1")
    shutil.unpack_archive(DATA / "version-1.tar.xz", folder, filter="data")
    return folder


def test_xarray_and_select_give_its_vectors(kept):
    store = xr.open_zarr(kept / "store.zarr")
    assert store.attrs["format_version"] == "1.0" and store.layer.values.tolist() == [0, 1]
    assert hashlib.sha256(store.embedding.values.astype("<f2").tobytes()).hexdigest() == PINNED["vectors"]
    rows = np.flatnonzero(store.type_id.values == PINNED["bank"])
    assert len(rows) == 12
    run = open_run(kept)
    np.testing.assert_array_equal(run.select(type="bank", layer=0), store.embedding.values[0, rows])
    assert (len(run.select(word="bank")), len(run.select(word="banknote"))) == (10, 2)
    pseudowords = xr.open_zarr(kept / "mapp.zarr").pseudoword.values
    assert pseudowords.shape[-1] == 8 and pseudowords.ravel()[0] == PINNED["pseudoword"]


@pytest.fixture(scope="module")
def connection(kept):
    return open_run(kept).connect()


@pytest.mark.parametrize("name", PINNED["tables"])
def test_each_table_has_its_values(connection, name):
    pinned = PINNED["tables"][name]
    columns = ", ".join(f'"{column}"' for column in pinned["columns"].split())
    rows = connection.execute(f"SELECT {columns} FROM {name}").fetchall()
    assert len(rows) == pinned["rows"]
    assert (
        hashlib.sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()[:16] == pinned["digest"]
    )


def test_it_is_whole_and_the_commands_read_it(kept, capsys):
    run = stored_run(kept)
    arrays = [*run.index_arrays(), *map(run.vectors, run.layers)]
    assert plan_damage(run) + array_damage(arrays) + metadata_damage(run) + result_damage(run) == []
    assert main(["info", str(kept)]) == main(["sql", str(kept), "--name", "headlines"]) == 0
    printed = capsys.readouterr().out
    assert "2 documents, 15 sentences" in printed and "mean_silhouette" in printed
