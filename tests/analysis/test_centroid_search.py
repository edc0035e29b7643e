"""The search for the nearest other centroid, and its bounds, against brute force in float64."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from simulated_cuda import simulated_cuda

from bertspace.analysis.cohesion.bounds import FloatProduct, QuantizedProduct
from bertspace.analysis.cohesion.nearest import CentroidSearch
from bertspace.analysis.cohesion.silhouettes import measure_distances
from bertspace.encoder.device import computing_on

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
# Not `can_quantize()`, which is false where the product is wrong, and would skip the tests that say so.
ON_X86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")


@pytest.fixture
def generator():
    return np.random.default_rng(3)


@pytest.fixture(params=["float32", "8 bits", "float16"])
def way(request, monkeypatch):
    """The type of the product. float16 is on the machine's card, or else on a simulated one."""
    if request.param == "8 bits" and not ON_X86:
        pytest.skip("this machine does not search in 8 bits")
    monkeypatch.setattr("bertspace.analysis.cohesion.nearest.can_quantize", lambda: request.param == "8 bits")
    with simulated_cuda() if request.param == "float16" and not torch.cuda.is_available() else nullcontext():
        yield request.param


def assert_exact(found, centroids, vectors, own):
    distances = cdist(vectors.astype(float), centroids.astype(float))
    distances[np.arange(len(own)), own] = np.inf
    np.testing.assert_array_equal(found[0], distances.argmin(axis=1))
    np.testing.assert_allclose(found[1], distances.min(axis=1), rtol=1e-13)


def spread(generator):
    return generator.normal(size=(700, 96))


def far_from_the_origin(generator):
    return 1000 + generator.normal(size=(700, 96)) * 0.01


def nearly_tied(generator):
    return (
        np.repeat(generator.normal(size=(70, 96)) * 30, 10, axis=0) + generator.normal(size=(700, 96)) * 1e-4
    )


def of_low_rank(generator):
    return generator.normal(size=(1500, 12)) @ generator.normal(size=(12, 512)) + generator.normal(
        size=(1500, 512)
    )


def with_huge_dimensions(generator):
    return generator.normal(size=(700, 96)) * np.where(np.arange(96) < 2, 300, 1)


def repeated(generator):
    return np.tile(generator.integers(-3, 4, size=(100, 33)), (3, 1))


def two_alike(generator):
    return np.zeros((2, 5))


def huge(generator):
    return generator.normal(size=(301, 23)) * 1e30


def tiny(generator):
    return generator.normal(size=(301, 23)) * 1e-30


def of_all_lengths(generator):
    return generator.normal(size=(301, 23)) * np.logspace(-4, 4, 301)[:, None]


@pytest.mark.parametrize(
    "make",
    [
        *(spread, far_from_the_origin, nearly_tied, of_low_rank, with_huge_dimensions),
        *(repeated, two_alike, huge, tiny, of_all_lengths),
    ],
)
def test_the_nearest_other_centroid_is_exact(generator, make, way):
    centroids = make(generator).astype(np.float32)
    own = generator.integers(len(centroids), size=100)
    noise = generator.normal(size=(100, centroids.shape[1])) * centroids.std(axis=0, dtype=float)
    vectors = (centroids[own] + noise * np.resize([0, 1, 2, 1e-6, 1, 0.1, 1, 1e5], (100, 1))).astype(
        np.float32
    )
    search = CentroidSearch(centroids, CUDA if way == "float16" else CPU)
    search._block_pairs = 1000  # so that a vector's rivals are measured in several parts
    assert bool(search._rough) == (way != "float32")
    blocks = [search.nearest_other(vectors[part], own[part]) for part in np.split(np.arange(100), [70, 99])]
    assert_exact([np.concatenate(parts) for parts in zip(*blocks, strict=True)], centroids, vectors, own)


@pytest.mark.parametrize("dim", [1, 2, 64])
def test_no_score_is_above_its_bound(generator, way, dim):
    """With few dimensions, or equal ones, rounding errors do not cancel, and come close to their limit."""
    directions = np.where(np.arange(400)[:, None] % 2, generator.normal(size=(400, dim)), 1)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    lengths = np.concatenate([generator.uniform(size=300), np.logspace(-30, 0, 100)])
    centroids = (directions * lengths[:, None]).astype(np.float32).astype(float)
    vectors = np.concatenate([centroids * 0.999, -centroids[::4], centroids[::4] * 1e30, 0 * centroids[:1]])
    device = CUDA if way == "float16" else CPU
    with computing_on(device, "the test"):
        given = torch.tensor(centroids, dtype=torch.float32, device=device)
        product = (
            QuantizedProduct(given) if way == "8 bits" else FloatProduct(given, device, getattr(torch, way))
        )
        values, units, slack = (
            part.cpu().numpy() for part in product.bounds(torch.tensor(vectors).to(device))
        )
    excess = values * units[:, None] + slack[:, None] - (vectors @ centroids.T - (centroids**2).sum(1) / 2)
    assert excess.min() >= 0 and excess[:400].max() < (0.05 if way == "8 bits" else 0.01)


@pytest.mark.parametrize("setting", ["allow_fp16_reduced_precision_reduction", "allow_fp16_accumulation"])
def test_a_card_adds_float16_in_float32_whatever_the_caller_has_set(setting, request):
    matmul = torch.backends.cuda.matmul
    if not hasattr(matmul, setting):
        pytest.skip("this PyTorch lacks the setting")
    request.addfinalizer(partial(setattr, matmul, setting, getattr(matmul, setting)))
    setattr(matmul, setting, True)
    with computing_on(CPU, "the test"):
        assert not getattr(matmul, setting)
    assert getattr(matmul, setting)


@pytest.mark.skipif(torch.cuda.is_available(), reason="only a simulated card counts its waits")
def test_a_card_searches_its_own_tensor_with_few_waits_and_gives_the_cpus_bits(generator):
    centroids = spread(generator).astype(np.float32)
    own = generator.integers(len(centroids), size=2000)
    vectors = (centroids[own] + generator.normal(size=(2000, 96))).astype(np.float16)
    expected, _ = measure_distances(CentroidSearch(centroids, CPU), vectors, own)
    with simulated_cuda() as card:
        search, there = CentroidSearch(centroids, CUDA), torch.from_numpy(vectors).to(CUDA)
        before = card.synchronizations
        found, offsets = measure_distances(search, there, own)
        assert card.synchronizations - before <= 4 and offsets.is_cuda
        assert search._rough, "float16 left too many rivals"
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(
        found.cohesion, np.linalg.norm(vectors.astype(float) - centroids[own], axis=1), rtol=1e-13
    )
    assert_exact((found.nearest, found.separation), centroids, vectors, own)


def test_apples_gpu_leaves_float64_to_the_cpu(generator):
    centroids, own = nearly_tied(generator).astype(np.float32), np.arange(50)
    with simulated_cuda(kind="mps") as card:
        found = CentroidSearch(centroids, card.device).nearest_other(centroids[own], own)
    assert card.peak > centroids.nbytes
    assert_exact(found, centroids, centroids[own], own)
