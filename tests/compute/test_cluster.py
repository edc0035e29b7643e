"""A Dask cluster that the user started."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import dask
import pytest
from distributed import Client, LocalCluster
from outcomes import assert_same_figures, assert_same_store, finished_shards
from processes import PATIENCE, free_port, started, wait_for

from bertspace.compute.cluster import computing

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")


def test_a_worker_killed_mid_run_changes_nothing(command, tiny, sample_run, tmp_path):
    run, port, report = tmp_path / "run", free_port(), tmp_path / "dask.html"
    address = f"tcp://127.0.0.1:{port}"
    worker = ("dask", "worker", address, *LOOPBACK, "--no-nanny", "--nthreads", 1, "--memory-limit", 0)
    with ExitStack() as stack:
        scheduler = stack.enter_context(started(tmp_path, "dask", "scheduler", "--port", port, *LOOPBACK))
        victim, _ = (stack.enter_context(started(tmp_path, *worker, OMP_NUM_THREADS="1")) for _ in range(2))
        client = stack.enter_context(Client(address, timeout=PATIENCE, set_as_default=False))
        client.wait_for_workers(2, PATIENCE)

        def kill_a_worker():
            wait_for(lambda: len(finished_shards(run)) >= 8 or scheduler.process.poll() is not None)
            victim.process.kill()
            return finished_shards(run)

        killing = stack.enter_context(ThreadPoolExecutor()).submit(kill_a_worker)
        stack.callback(scheduler.process.kill)
        words = ("run", "--out", run, "--model", tiny, "--shard-rows", 32)
        said = command(*words, "--scheduler", address, "--performance-report", report).err
        assert len(client.nthreads()) == 1
        names = set(client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes)))
        client.close()

    before, after = killing.result(), finished_shards(run)
    assert 8 <= len(before) < len(after) and before.items() <= after.items()
    assert_same_store(run, sample_run)
    assert_same_figures(run, sample_run)
    assert re.search(r"Dask dashboard: http://127.0.0.1:\d+/status \(2 worker", said)
    assert {"load_model", "encode", "index", "silhouettes_of_layer_2"} <= names
    assert "silhouettes_of_layer_2" in report.read_text()


def test_an_address_without_a_scheduler_is_bad_input(command, own_run):
    address = f"tcp://127.0.0.1:{free_port()}"
    with dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        refused = command("analyze", own_run, "--scheduler", address, status=2)
    assert f"--scheduler {address}: no Dask scheduler answers" in refused.err


@contextmanager
def workers_changed(scheduler, change, undo):
    with Client(scheduler, set_as_default=False) as client:
        client.run(exec, f"import sys; {change}", {})
        try:
            yield
        finally:
            client.run(exec, f"import sys; {undo}", {})


def test_workers_with_another_release_are_refused(command, own_run, scheduler, tmp_path):
    (tmp_path / "bertspace-0.1.dist-info").mkdir()
    (tmp_path / "bertspace-0.1.dist-info/METADATA").write_text("Name: bertspace\nVersion: 0.1\n")
    folder = repr(str(tmp_path))
    with workers_changed(scheduler, f"sys.path.insert(0, {folder})", f"sys.path.remove({folder})"):
        assert "has bertspace 0.1. Install" in command("analyze", own_run, status=2).err


def test_workers_that_lack_a_library_are_refused_and_not_waited_for(command, own_run, scheduler):
    name = "bertspace.analysis.experiments"
    with workers_changed(scheduler, f"sys.modules[{name!r}] = None", f"del sys.modules[{name!r}]"):
        assert "cannot load bertspace" in command("analyze", own_run, status=2).err


def test_a_lost_scheduler_is_a_passing_fault_and_the_next_try_connects_again():
    port = free_port()
    options = {"host": "127.0.0.1", "scheduler_port": port, "dashboard_address": "127.0.0.1:0"}
    with computing(scheduler=f"tcp://127.0.0.1:{port}") as cluster:
        with LocalCluster(n_workers=0, **options):
            future = cluster.start("add", lambda: 1 + 1)
        with pytest.raises(ConnectionError, match="scheduler was lost in the stage `add`"):
            cluster.wait("add", future)
        with LocalCluster(n_workers=0, **options) as again:
            future = cluster.start("add", lambda: 1 + 1)
            wait_for(lambda: future.key in again.scheduler.tasks)
