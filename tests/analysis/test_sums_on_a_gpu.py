"""The sums by type and the cosines against float64, on the CPU and on a card, which may be simulated."""

from contextlib import nullcontext
from dataclasses import replace

import direct
import numpy as np
import pytest
import torch
from simulated_cuda import simulated_cuda

from bertspace.analysis.analyze import centroids, tiles
from bertspace.analysis.analyze.centroids import Centroids, Pass, first_pass, join_moments
from bertspace.analysis.analyze.cosines import tally_cosines
from bertspace.analysis.resampling import distinct_documents
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.query.scan import Block
from bertspace.store.arrays import ShardedArray
from bertspace.store.location import Location
from bertspace.store.run import RunFolder

LAYER = 2


@pytest.fixture(scope="module")
def store(sample_run):
    return RunFolder(Location.of(sample_run), ()).open()


@pytest.fixture(scope="module")
def tokens(sample_run):
    return direct.read_tokens(sample_run, LAYER)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """TF32 is on, as in NVIDIA's containers."""
    simulated = request.param == "cuda" and not torch.cuda.is_available()
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    with simulated_cuda() if simulated else nullcontext():
        yield request.param
    matmul.fp32_precision = before


def summed(job):
    with computing(ComputeOptions(device=job.device)):
        found, moments = zip(*first_pass(job), strict=True)
    return Centroids.joined(found), join_moments(moments), len(found)


def test_centroids_and_segments_are_those_of_float64(store, tokens, device):
    found, moments, _ = summed(Pass(store, LAYER, keep_special=True, null_draws=2, device=device))
    assert found.ids.tolist() == np.unique(tokens.type_id).tolist()
    for place in np.argsort(-found.counts)[:40]:
        of_type = tokens.where(tokens.type_id == found.ids[place])
        np.testing.assert_allclose(found.vectors[place], of_type.vectors.mean(axis=0), atol=3e-7)
        segments = [of_type.vectors[of_type.paired & (of_type.segment == side)] for side in (0, 1)]
        if all(map(len, segments)):
            first, second = (vectors.mean(axis=0) for vectors in segments)
            assert moments.gaps[place, 0] == pytest.approx(((first - second) ** 2).sum(), rel=1e-6)
            deviations = [vectors.var(axis=0).sum() * len(vectors) for vectors in segments]
            assert moments.deviations[place, :, 0] == pytest.approx(deviations, rel=1e-6)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("groups", [1, 2])
def test_a_card_takes_each_vector_once_in_groups_of_types_that_fit(store, device, groups, monkeypatch):
    job = Pass(store, LAYER, keep_special=True, null_draws=2)
    expected, expected_moments, _ = summed(job)
    sum_bytes = len(expected.ids) * 5 * store.header.dim * 8
    memory = torch.cuda.get_device_properties(device).total_memory
    monkeypatch.setattr(centroids, "GPU_SHARE", 1.01 * sum_bytes / groups / memory)
    rows_read, gather = [], ShardedArray.gather

    def counting(array, rows):
        rows_read.append(len(rows) if array.row_shape else 0)
        return gather(array, rows)

    monkeypatch.setattr(ShardedArray, "gather", counting)
    found, moments, tasks = summed(replace(job, device=device))
    assert (tasks, sum(rows_read)) == (groups, store.header.tokens)
    np.testing.assert_allclose(found.vectors, expected.vectors, atol=3e-7)
    for name, values in vars(moments).items():
        np.testing.assert_allclose(values, getattr(expected_moments, name), rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize("without_direction", [False, True])
def test_cosines_are_those_of_float64(store, tokens, device, without_direction):
    """A reader's vector of zeros is left out, and so is the padding of a tile."""
    kept = (tokens.token_id % 5 > 0) | (not without_direction)
    given = (tokens.vectors * kept[:, None]).astype(np.float32)
    reader = (lambda block, rows: given[rows]) if without_direction else None
    block = Block(store, LAYER, 0, store.header.tokens)
    tally = tally_cosines(block, distinct_documents(store), reader, device)
    for side, by_sentence in enumerate(direct.sentence_cosines(tokens.where(kept))):
        cosines = np.concatenate(by_sentence)
        sums = tally.by_unit.by_input[:, side, 0].sum(axis=0)
        assert sums == pytest.approx([len(cosines), cosines.sum(), cosines @ cosines], rel=2e-7)
        # In order, each cosine lies in its own bin. TF32 would move many by ten bins.
        middles = np.linspace(-1, 1, 2 * tally.histogram.shape[1] + 1)[1::2]
        np.testing.assert_allclose(middles.repeat(tally.histogram[side]), np.sort(cosines), atol=6e-6)
    counted = tokens.vectors[kept & (tokens.position > 0)]
    assert tally.tokens == len(counted)
    directions = (counted / np.linalg.norm(counted, axis=1, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(tally.directions / tally.tokens, directions, atol=1e-6)


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
def test_tiles_hold_every_token_once_and_little_padding(kind):
    lengths = np.random.default_rng(0).zipf(1.5, 2000).clip(max=1000)
    starts = np.cumsum(lengths) - lengths
    tiled = tiles.tiling(starts, lengths, torch.device(kind))
    assert np.array_equal(np.sort(tiled.tokens[tiled.is_real]), np.arange(lengths.sum()))
    assert tiled.is_real.mean() > 0.7
    for tile in tiled.tiles:
        runs = tiled.runs[tile.runs]
        assert np.array_equal(tiled.tokens[tile.tokens][:: tile.length], starts[runs])
        assert np.array_equal(tiled.is_real[tile.tokens].reshape(len(runs), -1).sum(axis=1), lengths[runs])
