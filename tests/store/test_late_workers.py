"""A worker that outlives its command, as one on a stalled host does, must not change a run on a disk."""

import pickle
from functools import partial

import pytest

from bertspace import StoreError
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.store.location import Location
from bertspace.store.lock import LOCK, writing


def task_writing(sent, content):
    """The place travels as it was packed, with the guard of the command that held the run then."""
    return lambda: pickle.loads(sent).write_bytes(content)


@pytest.mark.parametrize("killed", [False, True])
def test_a_worker_writes_only_while_its_own_command_holds_the_run(killed, tmp_path, scheduler):
    run = Location.of(tmp_path)
    with computing(ComputeOptions(scheduler=scheduler)) as cluster:
        with writing(run):
            sent = pickle.dumps(run / "shard")
            cluster.call("write", task_writing(sent, b"first"))
            left_by_a_kill = set(run.names()) - {"shard"}
        assert (run / "shard").read_bytes() == b"first"
        if killed:
            for name in left_by_a_kill:
                (tmp_path / name).touch()
        with writing(run):
            cluster.call("write", partial((run / "shard").write_bytes, b"second"))
            with pytest.raises(StoreError, match="lost its hold"):
                cluster.call("write", task_writing(sent, b"late"))
    assert (run / "shard").read_bytes() == b"second" and set(run.names()) - {LOCK} == {"shard"}
