"""Whatever removes files from a run removes only those that the run records as its own."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import xarray as xr
from small_runs import stored_run

from bertspace import StoreError, open_run
from bertspace.analysis.mapp.files import MAPP_FILES, replacing_vectors
from bertspace.analysis.summary import SUMMARY
from bertspace.store.location import Location
from bertspace.store.ownership import clear, remove_result
from bertspace.store.results import new_draft

DATA = Path(__file__).parent.parent / "data"
# Names that look like bertspace's own.
LOOKALIKES = [
    "tables/snapshots.json",
    "tables/snapshots/202401011200/x.csv",
    "tables/analysis/202401011200/centroids-0.parquet",
    "tables/.download.0123abcd.partial",
    "tokenizer/added_tokens.json",
    "tokenizer/mine/vocab.txt",
    "store.zarr/embedding/c/0/999/0",
    "marks/embedding.c.0.999.0.json",
    "mapp-probes/mine.csv",
    f"mapp-fits/{'0' * 64}.json",
    "mapp.zarr/mine/zarr.json",
    "figures/mine.png",
]


def files(run):
    found = {file.relative_to(run).as_posix() for file in run.rglob("*") if file.is_file()}
    return found - {".bertspace", ".bertspace.lock"}


def add_own_files(run):
    """The lookalikes, and a file in every folder of the run but the shards'."""
    folders = [one for one in run.rglob("*") if one.is_dir() and "c" not in one.relative_to(run).parts]
    names = {*LOOKALIKES, *((one / "notes.txt").relative_to(run).as_posix() for one in [run, *folders])}
    for name in names:
        (run / name).parent.mkdir(parents=True, exist_ok=True)
        (run / name).write_text('{"mine": 1}')
    return names


@pytest.mark.report
def test_overwrite_removes_all_that_bertspace_wrote_and_nothing_else(command, own_run, tiny):
    shutil.copytree(own_run / "tables/cohesion", own_run / "tables/backup")
    shutil.copy(own_run / "tables/cohesion.json", own_run / "tables/backup.json")
    theirs = add_own_files(own_run) | {name for name in files(own_run) if name.startswith("tables/backup")}
    assert "Every file is whole" in command("verify", own_run, "--sample", 0).out
    draft = new_draft(stored_run(own_run), "cosines")
    draft.commit([draft.write(SUMMARY, [])], options={})  # which leaves a replaced result's files
    new_draft(stored_run(own_run), "segments").write(SUMMARY, [])  # as a killed command does
    (own_run / "tables/cohesion.json").write_text("{")
    (own_run / "report.html").write_text("a report")

    fresh = own_run.with_name("fresh")
    for run in (own_run, fresh):
        command("embed", "sample", "--out", run, "--model", tiny, "--limit", 3, "--overwrite")
    command("embed", "sample", "--out", own_run, "--model", tiny, "--limit", 3)  # which sweeps

    def outline(run):
        return sorted(
            Path(name).name if name.startswith("tables/corpus/") else name for name in files(run) - theirs
        )

    assert theirs <= files(own_run) and outline(own_run) == outline(fresh)
    assert open_run(own_run).info()["results"] == {} and open_run(own_run).info()["damage"] == []


@pytest.mark.parametrize("archive", ["version-1.tar.xz", "version-1-more.tar.xz"])
@pytest.mark.parametrize("header", ["whole", "damaged"])
def test_a_run_of_release_1_is_cleared_by_its_own_records(archive, header, tmp_path):
    with tarfile.open(DATA / archive) as packed:
        packed.extractall(tmp_path, filter="data")
    run = min(tmp_path.rglob("store.zarr"), key=lambda path: len(path.parts)).parent
    theirs = add_own_files(run)
    assert open_run(run).verify(sample=0) and open_run(run).info()["damage"] == []
    named = {
        part["path"]
        for one in run.glob("tables/*.json")
        for part in json.loads(one.read_text()).get("parts", ())
    }
    unrecorded = {name for name in files(run) - named if name.startswith("tables/") and ".parquet" in name}
    if header == "damaged":
        (run / "store.zarr/zarr.json").write_text("{")
        unrecorded |= {name for name in files(run) if name.startswith("store.zarr/") and "/c/" not in name}
    clear(Location.of(run), [MAPP_FILES])
    assert files(run) == theirs | unrecorded - {"store.zarr/zarr.json"}


def test_a_replaced_result_goes_at_the_next_try_and_files_beside_it_stay(own_run):
    before = {name for name in files(own_run) if name.startswith("tables/analysis/")}
    theirs, run = add_own_files(own_run), stored_run(own_run)
    for kept in (True, False):
        draft = new_draft(run, "analysis")
        part = draft.write(SUMMARY, [])
        draft.commit([part], options={})
        assert before & files(own_run) == (before if kept else set())
    remove_result(run.location, "analysis")
    remove_result(run.location, "snapshots")
    assert {name for name in files(own_run) if name.startswith(("tables/analysis", "tables/snap"))} <= theirs
    assert theirs <= files(own_run)


def test_a_users_file_with_a_results_name_is_not_replaced(own_run):
    (own_run / "tables/polysemy.json").write_text("[1]")
    with pytest.raises(StoreError, match="polysemy.json was not written by bertspace"):
        new_draft(stored_run(own_run), "polysemy")


def test_records_that_point_out_of_the_run_remove_nothing_there(own_run):
    (outside := own_run.with_name("thesis-1.txt")).write_text("mine")
    ledger = json.loads((own_run / ".bertspace").read_text())
    ledger["written"] += ["../thesis-1.txt", str(outside), "tables/../../", "./", "/"]
    (own_run / ".bertspace").write_text(json.dumps(ledger))
    (own_run / "notes.txt").write_text("mine")
    clear(Location.of(own_run))
    assert outside.exists() and files(own_run) == {"notes.txt"}


def test_someone_elses_store_is_refused_even_with_overwrite(command, tiny, tmp_path):
    for name in ("store.zarr/zarr.json", "marks/anna.json"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("{}")
    refused = command("embed", "sample", "--out", tmp_path, "--model", tiny, "--overwrite", status=2)
    assert "marks, store.zarr, which bertspace did not write" in refused.err
    assert files(tmp_path) == {"store.zarr/zarr.json", "marks/anna.json"}


def test_mapps_vectors_are_replaced_without_the_files_beside_them(own_run):
    theirs = add_own_files(own_run)
    for name in ("first", "second"):
        with replacing_vectors(Location.of(own_run), xr.Dataset({name: ("probe", [1.0, 2.0])})):
            assert {one for one in files(own_run) if one.startswith("mapp.zarr")} <= theirs
    assert theirs <= files(own_run) and xr.open_zarr(own_run / "mapp.zarr").second.values.tolist() == [1, 2]
