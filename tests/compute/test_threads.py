"""With several threads each, NumPy and PyTorch slow each other down many times over."""

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import bertspace as bs
from bertspace.query import numerics as vectors


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("module", ["scan", "centroids.type_sums"])
def test_a_pass_in_the_callers_process_has_one_blas_thread_and_gives_the_others_back(
    tiny, module, monkeypatch
):
    run, seen = bs.embed(texts=["We sat on the bank. The bank was shut."], model=tiny), set()

    def widened(given):
        seen.update(blas_threads())
        return vectors.widened(given)

    monkeypatch.setattr(f"bertspace.analysis.{module}.widened", widened)
    with threadpool_limits(2, user_api="blas"):
        run.analyze(reencode=0)
        assert (seen, blas_threads()) == ({1}, {2})
