"""A stage is tried again after a passing fault, and only then, through every door."""

import errno

import pytest
from outcomes import assert_same_store
from reported import flow_run, reporting_to

import bertspace as bs
from bertspace.compute import progress as stages
from bertspace.store.location import Location

FAILED_WRITE = OSError(errno.EIO, "Input/output error")
FULL_DISK = OSError(errno.ENOSPC, "No space left on device")
NOTE = "The stage `encode` failed ([Errno 5] Input/output error), and is tried again in {} seconds."


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(stages, "RETRY_SECONDS", [0.01, 0.02])


@pytest.fixture
def faults(monkeypatch):
    """Each write of the third shard raises the next of these."""
    coming, write = [], Location.write_parts

    def write_or_fail(file, parts):
        if coming and "embedding/c/0/2/" in file.url:
            raise coming.pop(0)
        write(file, parts)

    monkeypatch.setattr(Location, "write_parts", write_or_fail)
    return coming


@pytest.mark.parametrize(
    ("fault", "tries"),
    [
        (ConnectionResetError(), 3),
        (FAILED_WRITE, 3),
        (FULL_DISK, 1),
        (PermissionError(), 1),
        (bs.InputError("a.txt is empty."), 1),
        (ZeroDivisionError(), 1),
    ],
)
def test_only_a_passing_fault_is_tried_again_and_not_for_ever(fault, tries):
    calls = []

    def fail():
        calls.append(None)
        raise fault

    with pytest.raises(type(fault)):
        stages.stage("fail", fail)
    assert len(calls) == tries


def test_the_library_goes_on_from_the_finished_shards(faults, tiny, sample_run, capsys):
    faults.append(FAILED_WRITE)
    run = bs.embed("sample", model=tiny, shard_rows=1024)
    assert capsys.readouterr().err.splitlines() == [NOTE.format(0.01), "2 of 4 shards are already stored."]
    assert_same_store(run.path, sample_run)


def test_a_command_tries_again_alike_with_and_without_its_flow(
    faults, command, prefect_api, tiny, sample_run, tmp_path
):
    def embed(name, *coming, status=0):
        faults[:] = coming
        words = ("embed", "sample", "--out", tmp_path / name, "--model", tiny, "--shard-rows", 1024)
        return command(*words, status=status).err

    def tries(name):
        return flow_run(prefect_api, tmp_path / name).tasks

    passing, lasting = embed("a", FAILED_WRITE, FAILED_WRITE), embed("b", FULL_DISK, status=1)
    assert passing.splitlines()[::2] == [NOTE.format(0.01), NOTE.format(0.02)]
    assert lasting.startswith("bertspace: [Errno 28] No space left on device. Finished work is kept")
    with reporting_to(prefect_api):
        assert embed("c", FAILED_WRITE, FAILED_WRITE) == passing
        assert embed("d", FULL_DISK, status=1) == lasting
    assert tries("c") == [("plan", "COMPLETED", 1), ("encode", "COMPLETED", 3), ("index", "COMPLETED", 1)]
    assert tries("d") == [("plan", "COMPLETED", 1), ("encode", "FAILED", 1)]
    for name in "ac":
        assert_same_store(tmp_path / name, sample_run)
