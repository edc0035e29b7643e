"""A Dask cluster that the user started."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import dask
import psutil
import pytest
from distributed import Client, LocalCluster
from outcomes import assert_same_figures, assert_same_store, finished_shards
from processes import PATIENCE, free_port, started, wait_for

import bertspace
from bertspace import InputError
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.store.arrays import cut


def test_a_worker_killed_mid_run_changes_nothing(command, scheduler, tiny, sample_run, tmp_path):
    run, report = tmp_path / "run", tmp_path / "dask.html"
    words = ("embed", "sample", "--out", run, "--model", tiny, "--shard-rows", 128, "--scheduler", scheduler)
    with Client(scheduler, set_as_default=False) as client, ThreadPoolExecutor() as pool:
        victim = psutil.Process(min(client.run(os.getpid).values()))

        def kill_a_worker():
            wait_for(lambda: len(finished_shards(run)) >= 4, seconds=300)
            victim.kill()
            return finished_shards(run)

        killing = pool.submit(kill_a_worker)
        said = command(*words).err
        before, after = killing.result(), finished_shards(run)
        client.wait_for_workers(2, PATIENCE)  # its nanny starts another
        command("analyze", run, "--scheduler", scheduler, "--performance-report", report)
        names = set(client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes)))

    assert 4 <= len(before) < len(after) and before.items() <= after.items()
    assert_same_store(run, sample_run)
    assert_same_figures(run, sample_run)
    assert re.search(r"Dask dashboard: http://127.0.0.1:\d+/status \(2 worker", said)
    assert {"load_model", "encode", "index", "silhouettes_of_layer_2"} <= names
    assert "silhouettes_of_layer_2" in report.read_text()


def test_a_performance_report_is_written_even_if_every_result_is_kept(command, own_run, scheduler, tmp_path):
    said = command(
        "analyze", own_run, "--scheduler", scheduler, "--performance-report", tmp_path / "dask.html"
    )
    assert (
        "Already computed" in said.err and "Dask Performance Report" in (tmp_path / "dask.html").read_text()
    )


def test_an_address_without_a_scheduler_is_bad_input(command, own_run):
    address = f"tcp://127.0.0.1:{free_port()}"
    with dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        refused = command("verify", own_run, "--scheduler", address, status=2)
    assert f"--scheduler {address}: no Dask scheduler answers" in refused.err


@pytest.mark.parametrize(
    ("protocol", "setting", "cause"),
    [("tls", {"tls.ca-file": None}, "no certificate"), ("tcp", {"require-encryption": True}, "with tls://")],
)
def test_an_address_that_does_not_fit_the_tls_settings_is_bad_input(
    command, sample_run, protocol, setting, cause
):
    address = f"{protocol}://127.0.0.1:{free_port()}"
    with dask.config.set({f"distributed.comm.{name}": value for name, value in setting.items()}):
        assert cause in command("verify", sample_run, "--scheduler", address, status=2).err


@contextmanager
def workers_changed(scheduler, change, undo):
    with Client(scheduler, set_as_default=False) as client:
        client.run(exec, f"import sys; {change}", {})
        try:
            yield
        finally:
            client.run(exec, f"import sys; {undo}", {})


def test_workers_with_another_release_are_refused(command, own_run, scheduler, tmp_path):
    version = "import bertspace; bertspace.__version__ = {!r}".format
    with workers_changed(scheduler, version("0.1"), version(bertspace.__version__)):
        refused = command("analyze", own_run, "--seed", 1, "--scheduler", scheduler, status=2)
    assert "has bertspace 0.1. Install" in refused.err


def test_workers_that_lack_a_library_are_refused_and_not_waited_for(command, own_run, scheduler):
    name = "bertspace.analysis.analyze.steps"
    with workers_changed(scheduler, f"sys.modules[{name!r}] = None", f"del sys.modules[{name!r}]"):
        refused = command("analyze", own_run, "--seed", 1, "--scheduler", scheduler, status=2)
    assert "cannot load bertspace" in refused.err


@pytest.mark.parametrize("kind", ["call", "item"])
def test_a_worker_that_was_not_checked_and_cannot_load_a_task_ends_the_call(kind, scheduler):
    name = "bertspace.store.arrays"
    tasks = {
        "call": lambda: cluster.call("cut", partial(cut, (0, 4), 2)),
        "item": lambda: list(cluster.map("cut", repr, [cut])),
    }
    with computing(ComputeOptions(scheduler=scheduler)) as cluster:
        assert tasks[kind]()
        with (
            workers_changed(scheduler, f"sys.modules[{name!r}] = None", f"del sys.modules[{name!r}]"),
            pytest.raises(InputError, match=f"failed in the stage `cut`: .*{name}"),
        ):
            tasks[kind]()


def test_a_worker_that_joins_late_without_bertspace_is_named_and_not_waited_for(tmp_path):
    lacking = (
        "import sys; sys.modules['bertspace'] = None; from distributed.cli.dask_worker import main; main()"
    )
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as theirs,
        computing(ComputeOptions(scheduler=theirs.scheduler_address)) as cluster,
    ):
        assert not cluster.client.nthreads()
        flags = ("--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")
        with (
            started(tmp_path, "python", "-c", lacking, theirs.scheduler_address, *flags) as worker,
            pytest.raises(InputError, match=rf"\(process {worker.process.pid}\) cannot unpack a task"),
        ):
            cluster.call("cut", partial(cut, (0, 4), 2))


def test_a_lost_scheduler_is_a_passing_fault_and_the_next_try_connects_again():
    port = free_port()
    options = {"host": "127.0.0.1", "scheduler_port": port, "dashboard_address": "127.0.0.1:0"}
    with (
        computing(ComputeOptions(scheduler=f"tcp://127.0.0.1:{port}")) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        with LocalCluster(n_workers=0, **options) as first:
            assert cluster.workers == 1  # which connects
            adding = pool.submit(cluster.call, "add", lambda: 1 + 1)
            wait_for(lambda: first.scheduler.tasks)
        with pytest.raises(ConnectionError, match="scheduler was lost in the stage `add`"):
            adding.result(PATIENCE)
        with LocalCluster(n_workers=1, processes=False, protocol="tcp", **options):
            assert cluster.call("add", lambda: 1 + 1) == 2
