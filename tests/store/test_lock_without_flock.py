"""The lock on a file system that has no `flock`, such as Lustre mounted without it."""

import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bertspace import StoreError
from bertspace.store.location import Location
from bertspace.store.lock import LOCK, editing_apart, writing

fcntl = pytest.importorskip("fcntl")

HOLDER = """
import errno, fcntl, sys
def refuse(*given):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock = refuse
from bertspace.store.location import Location
from bertspace.store.lock import writing
with writing(Location(sys.argv[1])):
    print("holding", flush=True)
    input()
"""


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def run(request, tmp_path, monkeypatch):
    def refuse(*given):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)
    return Location.of(tmp_path / "run")


def change_lease(run, **changes):
    with open((run / f"{LOCK}.lease").url, "r+") as file:
        content = json.load(file) | changes
        file.seek(0)
        file.truncate()
        json.dump(content, file)


@pytest.mark.parametrize("host", ["this", "another"])
def test_a_killed_holders_lock_ends(host, run):
    words = [sys.executable, "-c", HOLDER, run.url]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout.readline() == "holding\n"
        with pytest.raises(StoreError, match="being written by another"), writing(run):
            pass
        holder.kill()
    if host == "another":
        change_lease(run, host="elsewhere")
        with pytest.raises(StoreError, match="lapses within 120 seconds"), writing(run):
            pass
        change_lease(run, renewed=time.time() - 121)
    with writing(run):
        (run / "file").write_bytes(b"")
    assert set(run.names()) - {LOCK} == {"file"}


def test_a_holder_that_was_taken_for_dead_writes_no_more(run):
    with writing(run):
        (run / "kept").write_bytes(b"")
        change_lease(run, id="another's")
        for change in (lambda: (run / "new").write_bytes(b""), (run / "kept").remove):
            with pytest.raises(StoreError, match="lost its hold"):
                change()
    assert set(run.names()) - {LOCK} == {"kept", f"{LOCK}.lease"}


def test_those_who_wait_for_the_labels_take_turns_and_no_empty_run_is_left(run):
    with writing(run):
        pass
    assert not run.exists()
    (count := run / "count").write_bytes(b"0")

    def add(_):
        with editing_apart(run, "labels"):
            count.write_bytes(b"%d" % (int(count.read_bytes()) + 1))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(add, range(30)))
    assert count.read_bytes() == b"30"
