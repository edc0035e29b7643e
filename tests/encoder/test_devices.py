"""Choosing a device, and saying so. The GPUs are simulated."""

import numpy as np
import pytest
import torch
from simulated_cuda import NAME, on_card, simulated_cuda

import bertspace as bs
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.encoder import device as devices
from bertspace.encoder.device import automatic_choice, choose_device, gpus_seen
from bertspace.encoder.forward import load_encoder
from bertspace.encoder.masked import load_masked_model
from bertspace.encoder.source import find_model

pytestmark = pytest.mark.skipif(bool(gpus_seen()), reason="needs a machine without a real GPU")

TEXTS = ["She sat on the bank. The river was low.", "The bank refused the loan. We left the bank."]


@pytest.fixture(scope="module")
def source(tiny):
    return find_model(tiny)


@pytest.mark.parametrize(("kind", "device", "name"), [("cuda", "auto", NAME), ("mps", "mps", "mps")])
def test_a_run_on_a_gpu_equals_the_cpus_and_records_it(tiny, capsys, kind, device, name):
    options = {"texts": TEXTS, "model": tiny, "dtype": "float32", "precision": "float32"}
    expected = bs.embed(**options, device="cpu").select().values
    with simulated_cuda(kind=kind) as card:
        run = bs.embed(**options, device=device)
    assert card.peak > 10 << 20 and [way["device"] for way in run.provenance["encoded_by"]] == [name]
    np.testing.assert_allclose(run.select().values, expected, atol=1e-4)
    assert capsys.readouterr().err.count(f"--device auto chose CUDA ({NAME}).") == (device == "auto")


def test_without_a_gpu_only_a_long_job_is_told_so_and_once(capsys):
    with computing(ComputeOptions()) as cluster:
        cluster.expect_products(1e6)
        assert not capsys.readouterr().err
        cluster.expect_products(1e15)
        cluster.expect_products(1e15)
    assert capsys.readouterr().err.count("--device auto chose the CPU") == 1


def test_auto_leaves_apples_gpu_alone_and_names_it():
    with simulated_cuda(kind="mps"):
        assert choose_device("auto").type == "cpu" and "only with --device mps" in automatic_choice()


@pytest.mark.parametrize(("memory", "forced", "reason"), [(0, "0", "out of memory"), (1 << 30, "1", "TF32")])
def test_a_card_that_is_full_or_rounds_is_not_chosen(monkeypatch, memory, forced, reason):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", forced)
    with simulated_cuda(memory):
        with pytest.warns(UserWarning, match=reason):
            assert "chose the CPU: the GPU is unusable" in automatic_choice()
        with pytest.raises(bs.ModelError, match=reason):
            choose_device("cuda")


@pytest.mark.parametrize("load", [load_encoder, load_masked_model])
@pytest.mark.parametrize("factor", [1.01, torch.nan])
def test_a_device_with_a_faulty_kernel_is_refused(source, monkeypatch, load, factor):
    """Both of the model's paths share the kernel, so only the CPU can tell."""

    def faulty(norm, x, right=torch.nn.LayerNorm.forward):
        return right(norm, x) * (factor if on_card(x) else 1)

    monkeypatch.setattr(torch.nn.LayerNorm, "forward", faulty)
    with simulated_cuda(kind="mps"), pytest.raises(bs.ModelError, match="differ from the CPU's"):
        load(source, "mps")


def test_only_a_long_float32_encode_on_a_processor_with_bfloat16_is_advised(source, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert "--precision bfloat16" in devices.bfloat16_advice(source, 10**8, "auto", "auto")
    assert devices.bfloat16_advice(source, 10**6, "auto", "auto") is None
    assert devices.bfloat16_advice(source, 10**8, "auto", "bfloat16") is None
    with simulated_cuda():
        assert devices.bfloat16_advice(source, 10**8, "auto", "float32") is None
    for name in ("_is_avx512_bf16_supported", "_is_amx_tile_supported"):
        monkeypatch.setattr(torch.cpu, name, lambda: False)
    assert devices.bfloat16_advice(source, 10**8, "auto", "auto") is None
