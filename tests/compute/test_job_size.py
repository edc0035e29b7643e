"""A large job starts the local cluster. That a small one starts nothing is in test_scripts.py."""

import asyncio
import os
import re
from dataclasses import replace
from functools import partial

import numpy as np
import psutil
import pytest
import torch
from outcomes import forget_analyses, summary
from processes import forked_workers, wait_for

from bertspace import embed
from bertspace.compute import cluster, local_cluster
from bertspace.compute.options import ComputeOptions
from bertspace.encoder.source import find_model


@pytest.fixture(scope="module", autouse=True)
def quick_start():
    with forked_workers():
        yield


def workers():
    return {one for one in psutil.Process().children(recursive=True) if one.ppid() != os.getpid()}


def test_a_large_job_starts_a_cluster_and_gives_the_same_numbers(command, own_run, sample_run, monkeypatch):
    monkeypatch.setattr(cluster, "SMALL_SECONDS", 1e-3)
    monkeypatch.setattr(local_cluster, "CPU_COUNT", 1)
    before = workers()
    said = command("analyze", forget_analyses(own_run), "--reencode", 0).err
    assert len(re.findall(r"Dask dashboard: http://127.0.0.1:\d+/status\?token=\w+ \(1 worker", said)) == 1
    assert summary(own_run) == [row for row in summary(sample_run) if row[1] != "reencoding"]
    assert workers() == before


def test_a_cluster_has_room_for_the_model_that_a_later_stage_loads(command, own_run, tiny, monkeypatch):
    def refuse(gpus, workers, worker_bytes, memory):
        raise MemoryError(str(worker_bytes))

    monkeypatch.setattr(local_cluster, "choose_size", refuse)
    analyze = ("analyze", forget_analyses(own_run), "--workers", 1, "--reencode")
    without, with_model = (int(command(*analyze, pairs, status=1).err.split()[-1]) for pairs in (0, 1))
    assert with_model - without == 2 * find_model(tiny).size


def test_a_cluster_shrinks_for_a_later_stage_and_its_closing_never_hangs(monkeypatch):
    monkeypatch.setattr(local_cluster, "CPU_COUNT", 2)
    monkeypatch.setattr(local_cluster, "_CLOSE_SECONDS", 0.2)
    monkeypatch.setattr(local_cluster, "free_memory", lambda: 6 << 30)
    before, stuck = workers(), asyncio.Event()
    with cluster.computing(ComputeOptions(device="cpu")) as job:
        job.expect_reading(1e15)
        assert (job.workers, job.threads(2)) == (2, 1)
        started = workers() - before
        job.expect_holding(1 << 30)
        assert (job.workers, job.threads(2)) == (1, 2)
        left = psutil.Process(job.call("ask", os.getpid))
        wait_for(lambda: {one for one in started if one.is_running()} == {left})

        local = job.client.cluster
        for nanny in local.workers.values():

            async def close(*given, real=nanny.close, **named):
                await stuck.wait()
                await real()

            nanny.close = close
    wait_for(lambda: not left.is_running(), seconds=60)
    assert workers() == before
    local.loop.add_callback(stuck.set)


def test_a_short_last_round_borrows_the_idle_cores_and_gives_them_back(tiny, monkeypatch):
    monkeypatch.setattr(local_cluster, "CPU_COUNT", 2)
    given = {"texts": [f"The bank shut at {hour}." for hour in range(24)], "model": tiny, "dtype": "float32"}
    given |= {"inputs": "single", "shard_rows": 64, "device": "cpu"}
    with cluster.computing(ComputeOptions(device="cpu", workers=2)) as job:
        assert [job.threads_in_rounds(tasks) for tasks in (1, 2, 3)] == [[2], [1, 1], [1, 1, 2]]

        def threads():
            ask = partial(job.client.submit, lambda: torch.get_num_threads(), pure=False)
            return [ask(workers=[address]).result() for address in job.client.nthreads()]

        usual, run = threads(), embed(**given)
        assert threads() == usual == [1, 1]
    assert run.info()["tokens"] == 3 * 64
    np.testing.assert_allclose(run.select(word="bank"), embed(**given).select(word="bank"), atol=1e-5)


def test_free_memory_follows_a_limit_that_has_changed(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda kind: (1 << 20, 1 << 20))
    assert local_cluster.free_memory() == 1 << 20


@pytest.mark.parametrize(("cores", "characters", "small"), [(2, 1e6, True), (2, 2e7, False), (1, 1e12, True)])
def test_text_starts_workers_only_if_they_would_read_it_sooner(monkeypatch, cores, characters, small):
    monkeypatch.setattr("dask.system.CPU_COUNT", cores)
    with cluster.computing(ComputeOptions(device="cpu")) as job:
        job.expect_text(characters)
        assert job.in_process == small


def test_text_that_was_read_here_starts_no_workers_for_what_follows(monkeypatch):
    monkeypatch.setattr("dask.system.CPU_COUNT", 16)
    with cluster.computing(ComputeOptions(device="cpu")) as job:
        job.expect_text(8e6)
        job.expect_reading(2_000_000 * 768)
        assert job.in_process


def test_a_job_is_large_by_the_sum_of_its_work(tiny):
    base = replace(find_model(tiny), depth=12, dim=768)
    for expect, small in [
        (lambda job: job.expect_model(base, 2_000), True),
        (lambda job: job.expect_model(base, 200_000), False),
        (lambda job: job.expect_reading(40_000 * 768), True),
        (lambda job: job.expect_reading(30_000_000 * 768), False),
        (lambda job: [job.expect_model(base, 2_000) for _ in range(100)], False),
    ]:
        with cluster.computing(ComputeOptions(device="cpu")) as job:
            expect(job)
            assert job.in_process == small
