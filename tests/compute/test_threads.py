"""With several threads each, NumPy and PyTorch slow each other down many times over."""

import torch
from threadpoolctl import threadpool_info, threadpool_limits

from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions


def threads(item=None):
    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return blas, torch.get_num_threads()


def test_a_task_has_one_blas_thread_the_model_keeps_its_own_and_all_are_given_back():
    threads()  # PyTorch sets its threads when it is first asked
    with threadpool_limits(2), computing(ComputeOptions(device="cpu")) as cluster:
        plain = [cluster.call("a", threads), *cluster.map("b", threads, [0])]
        plain += cluster.stream("c", threads, [0])
        assert [blas for blas, _ in plain] == [{1}] * 3
        assert list(cluster.map("model", threads, [0], on_device=True)) == [({1}, 2)]
        assert threads() == ({2}, 2)
