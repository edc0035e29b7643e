"""Tasks that use the device go to the workers that have a GPU, and the rest to all."""

import asyncio
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import torch
from dask.utils import key_split
from distributed import Event, Scheduler, SpecCluster, Worker, get_worker
from processes import PATIENCE, wait_for
from simulated_cuda import simulated_cuda

import bertspace as bs
from bertspace.compute import local_cluster
from bertspace.compute.cluster import computing
from bertspace.compute.local_cluster import Size, choose_size, find_gpus
from bertspace.compute.options import ComputeOptions

# Like CUDA, the module `driver` reads the variable once. A forked process would inherit what it read.
SCRIPT = """
import json, os, sys, time
import dask, driver
from bertspace.compute import local_cluster
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions

def seen(item):
    import driver
    time.sleep(0.02)
    return driver.CARDS

dask.config.set({"distributed.worker.multiprocessing-method": "fork"})
local_cluster.find_gpus = lambda device: ("4", "7")
local_cluster.CPU_COUNT, local_cluster.free_memory = 3, lambda: 20 << 30
with computing(ComputeOptions()) as cluster:
    cluster.expect_reading(1e15)
    found = {
        "workers": [cluster.workers, cluster.device_workers],
        "on device": sorted(set(cluster.map("model", seen, range(12), on_device=True))),
        "others": sorted(set(cluster.map("other", seen, range(12)))),
        "streamed": sorted(set(cluster.stream("plan", seen, range(12)))),
        "torch": any(cluster.client.run(lambda: "torch" in sys.modules).values()),
    }
    cluster.expect_holding(3 << 30)
    found["short of memory"] = sorted(cluster.client.run(seen, 0).values())
    cluster.expect_holding(10 << 30)
    found["room for one"] = [len(cluster.client.nthreads()), cluster.device_workers]
print(json.dumps(found | {"script": os.environ["CUDA_VISIBLE_DEVICES"]}))
"""


def test_each_card_has_its_own_worker_although_the_script_has_started_cuda(tmp_path, monkeypatch):
    (tmp_path / "driver.py").write_text("import os; CARDS = os.environ['CUDA_VISIBLE_DEVICES']")
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    ended = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, timeout=PATIENCE)
    assert ended.returncode == 0, ended.stderr.decode()
    assert json.loads(ended.stdout) == {
        "workers": [3, 2],
        "on device": ["4", "7"],
        "others": ["4", "4,7", "7"],
        "streamed": ["4", "4,7", "7"],
        "torch": False,
        "short of memory": ["4", "7"],
        "room for one": [1, 1],
        "script": "4,7",
    }


@pytest.mark.parametrize(
    ("gpus", "asked", "gigabytes", "size"),
    [
        ((), None, 20, Size(4)),
        (("0",), None, 100, Size(16, ("0",))),
        (("0",), None, 20, Size(5, ("0",))),  # only one of them holds the model
        (("0", "1"), None, 1, Size(1, ("0",))),
        (("0", "1", "2"), None, 20, Size(3, ("0", "1"))),  # the host has room for two beside a GPU
        (("0", "1"), 1, 100, Size(1, ("0",))),
        (("0", "1"), 3, 100, Size(3, ("0", "1"))),
    ],
)
def test_a_gpu_leaves_a_worker_for_each_core(monkeypatch, gpus, asked, gigabytes, size):
    monkeypatch.setattr(local_cluster, "CPU_COUNT", 16)
    assert choose_size(gpus, asked, 4 << 30, gigabytes << 30) == size


def test_the_cards_are_those_that_the_user_left_visible(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with simulated_cuda(), monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "device_count", lambda: 2)
        assert find_gpus("auto") == ("0", "1") and find_gpus("cpu") == ()
        patch.setenv("CUDA_VISIBLE_DEVICES", "GPU-a1,3,-1")
        assert find_gpus("cuda") == ("GPU-a1", "3") and find_gpus("cuda:0") == ("GPU-a1,3,-1",)


def spec(resources):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "nthreads": 1, "memory_limit": 0}
    return {"cls": Worker, "options": options | {"resources": resources}}


@contextmanager
def users_cluster(**resources):
    """Its workers are threads of this process, so they see a simulated card."""
    scheduler = {"cls": Scheduler, "options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}}
    with SpecCluster({name: spec(declared) for name, declared in resources.items()}, scheduler) as theirs:
        yield theirs


def worker_name(item=None):
    time.sleep(0.02)
    return get_worker().name


@pytest.mark.parametrize(
    ("declared", "device", "expected"),
    [({"GPU": 1}, "auto", "b"), ({"GPU": 1}, "cpu", "ab"), ({}, "cuda", "ab"), ({"GPU": 0.5}, "auto", "ab")],
)
def test_a_users_workers_may_declare_a_gpu_and_need_not(declared, device, expected):
    with (
        users_cluster(a={}, b=declared) as theirs,
        computing(ComputeOptions(scheduler=theirs.scheduler_address, device=device)) as cluster,
    ):
        assert cluster.device_workers == len(expected)
        assert set(cluster.map("model", worker_name, range(8), on_device=True)) == set(expected)
        assert cluster.call("model", worker_name, on_device=True) in expected
        assert cluster.call("model", worker_name, everywhere=True) in expected
        assert set(cluster.map("other", worker_name, range(8))) == set("ab")


def test_an_idle_worker_without_a_gpu_cannot_steal_the_loading_of_a_model():
    with (
        users_cluster(cpu={}, gpu={"GPU": 1}) as theirs,
        computing(ComputeOptions(scheduler=theirs.scheduler_address)) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        scheduler, gate = theirs.scheduler, Event(client=cluster.client)
        busy = [cluster.client.submit(gate.wait, key=f"busy-{at}", resources={"GPU": 1}) for at in range(3)]
        loading = pool.submit(cluster.call, "load model", worker_name, everywhere=True)
        wait_for(lambda: loading.done() or len(scheduler.tasks) > len(busy))
        for _ in range(5):
            theirs.sync(balance, scheduler)
        gate.set()
        assert loading.result(PATIENCE) == "gpu"


async def balance(scheduler):
    scheduler.extensions["stealing"].balance()
    await asyncio.sleep(0.02)


def test_each_worker_with_a_gpu_loads_the_model():
    def load():
        worker_name()
        get_worker().has_loaded = True

    with (
        users_cluster(a={"GPU": 1}, b={"GPU": 1}, c={}) as theirs,
        computing(ComputeOptions(scheduler=theirs.scheduler_address)) as cluster,
    ):
        cluster.call("load model", load, everywhere=True)
        wait_for(lambda: not theirs.scheduler.tasks)
        assert {name for name, worker in theirs.workers.items() if hasattr(worker, "has_loaded")} == {
            "a",
            "b",
        }


def test_a_cluster_that_starts_workers_only_for_tasks_is_not_waited_for():
    with (
        users_cluster() as theirs,
        computing(ComputeOptions(scheduler=theirs.scheduler_address)) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        assert not cluster.client.nthreads()
        asking = pool.submit(cluster.call, "model", worker_name, on_device=True)
        wait_for(lambda: theirs.scheduler.tasks)
        theirs.worker_spec["late"] = spec({})
        theirs.scale(1)
        assert asking.result(PATIENCE) == "late"


def test_every_task_that_touches_the_card_has_asked_for_it(tiny, tmp_path):
    touched = set()
    (tmp_path / "pairs.tsv").write_text("A bank.\tA river.\t3\nA bank.\tMoney.\t5\nA river.\tMoney.\t1\n")
    (tmp_path / "probes.csv").write_text("sentence,focus,mask,sense\nIt is in Spain.,in,Spain,locative\n")
    with simulated_cuda() as card, users_cluster(cpu={}, gpu={"GPU": 1}) as theirs:

        def take(tensor, real=card.take):
            with suppress(ValueError):  # the command itself only tries the card
                worker = get_worker()
                task = worker.state.tasks[worker.get_current_task()]
                touched.add((key_split(task.key), worker.name, bool(task.resource_restrictions)))
            return real(tensor)

        card.take, where = take, {"scheduler": theirs.scheduler_address}
        run = bs.embed(texts=["She sat on the river bank. The bank lends money."] * 2, model=tiny, **where)
        assert run.verify(**where)
        run.analyze(reencode=1, **where)
        run.similarity(sentences=[tmp_path / "pairs.tsv"], **where)
        bs.mapp(tmp_path / "probes.csv", model=tiny, experiments="specialization", evaluations=1, **where)
    assert {worker for _, worker, _ in touched} == {"gpu"}
    assert all(asked for _, _, asked in touched)
    assert {"encode", "measure_drift", "encode_sample", "fit", "decode"} < {stage for stage, _, _ in touched}
