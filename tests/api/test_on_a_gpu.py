"""Whole calls on a GPU, with trained weights, against the same on the CPU."""

import numpy as np
import pytest
import torch

import bertspace as bs
from bertspace.encoder.cosine import cosine

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def figures(result):
    """Less the test statistics, which magnify rounding."""
    summary = result.table("summary").set_index(["layer", "experiment", "metric"]).value
    return summary.drop(["p_value", "log10_p", "t", "z"], level="metric").fillna(0).to_dict()


@pytest.fixture(scope="module")
def on_cpu(tiny):
    return bs.embed("sample", model=tiny, layers="1,2", dtype="float32", device="cpu").analyze(device="cpu")


@pytest.mark.parametrize("where", [{}, {"workers": 1}], ids=["this process", "a cluster"])
def test_float32_gives_the_cpus_vectors_and_summary(on_cpu, tiny, where):
    options = {"layers": "1,2", "dtype": "float32", "precision": "float32", "shard_rows": 1024}
    run = bs.embed("sample", model=tiny, **options, **where)
    assert [way["device"] for way in run.provenance["encoded_by"]] == [torch.cuda.get_device_name()]
    np.testing.assert_allclose(run.select(layer="all"), on_cpu.run.select(layer="all"), atol=1e-4)
    assert figures(run.analyze(**where)) == pytest.approx(figures(on_cpu), rel=1e-4, abs=1e-5)
    assert run.verify().problems == []


def test_one_store_of_float16_has_the_same_figures_on_either_device_and_every_time(tiny, tmp_path):
    run = bs.embed("sample", model=tiny, device="cpu")
    cpu, gpu, again = (
        figures(run.save(tmp_path / str(number)).analyze(device=device, reencode=0))
        for number, device in enumerate(["cpu", "cuda", "cuda"])
    )
    assert gpu == pytest.approx(cpu, rel=1e-5, abs=1e-6)
    assert gpu == again


def test_the_default_is_float16_and_records_its_drift(on_cpu, tiny):
    run = bs.embed("sample", model=tiny)
    assert [way["precision"] for way in run.provenance["encoded_by"]] == ["float16"]
    assert cosine(run.select().values, on_cpu.run.select().values).min() > 0.9999
    assert run.provenance["drift"]["least_cosine"] > 0.9999 and run.verify().problems == []


def test_mapp_starts_from_the_same_words_and_fits_as_closely(tiny):
    options = {"model": tiny, "experiments": "specialization", "evaluations": 30}
    gpu, cpu = (bs.mapp(**options, device=device) for device in ("cuda", "cpu"))
    plain = [one.table("mapp_predictions").query("method == 'vanilla' and rank <= 3") for one in (gpu, cpu)]
    assert plain[0].word.tolist() == plain[1].word.tolist()
    np.testing.assert_allclose(plain[0].probability, plain[1].probability, rtol=1e-3)
    assert gpu.table("pseudowords").loss.median() == pytest.approx(
        cpu.table("pseudowords").loss.median(), rel=0.1
    )
