"""Weights in 16 bits, over several cards, or read as they are needed. The cards are simulated."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from random_models import each_alone, random_inputs, relative_error, save_random, tiny_config
from safetensors.torch import load_file
from simulated_cuda import simulated_cuda
from transformers import AutoConfig, AutoModel, PreTrainedModel

import bertspace as bs
from bertspace.compute import local_cluster, submitting
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.encoder import placement
from bertspace.encoder.device import gpus_seen
from bertspace.encoder.forward import load_encoder, reference_encoder
from bertspace.encoder.padded import empty_checkpoint, load_checkpoint
from bertspace.encoder.placement import Footprint, find_layout
from bertspace.encoder.source import find_model

pytestmark = pytest.mark.skipif(bool(gpus_seen()), reason="needs a machine without a real GPU")

INPUTS = random_inputs((9, 5, 12))
CUDA = torch.device("cuda")
GB = 10**9


def saved(folder, model_type, stored=torch.bfloat16, change=lambda network: None, **settings):
    """Return a model's source, and the vectors that transformers gives for its file in float32."""
    config = tiny_config(model_type, **settings)
    save_random(folder, config, change=lambda network: change(network.to(stored)))
    network = AutoModel.from_pretrained(folder, dtype=torch.float32)
    network = network.encoder if model_type == "t5" else network
    return find_model(str(folder)), each_alone(network, [given.ids for given in INPUTS])


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(placement, "_LEAST_PIECES", 48)


def encoded(encoder):
    return encoder.encode(INPUTS, range(encoder.source.depth + 1))


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """Its weights, of 7.4 MB, outweigh a small batch."""
    sizes = {"hidden_size": 256, "intermediate_size": 768, "num_hidden_layers": 6}
    return saved(tmp_path_factory.mktemp("llama"), "llama", **sizes)


@pytest.mark.parametrize("model_type", ["gemma3_text", "gpt2", "mixtral", "t5"])
def test_a_16_bit_checkpoint_gives_float32_vectors_without_a_float32_copy(tmp_path, monkeypatch, model_type):
    """Gemma's scale of its embeddings, the root of 24, is computed as it is built and must stay exact."""
    source, expected = saved(tmp_path, model_type, hidden_size=24)
    widened = encoded(load_encoder(source, "cpu"))
    monkeypatch.setattr(placement, "_WIDENED_BYTES", 0)
    assert {weight.dtype for weight in load_checkpoint(source).parameters() if weight.ndim > 1} == {
        torch.bfloat16
    }
    np.testing.assert_array_equal(encoded(load_encoder(source, "cpu")), widened)
    assert relative_error(widened, expected) < 1e-5
    assert 1e-5 < relative_error(encoded(load_encoder(source, "cpu", "bfloat16")), expected) < 0.1


@pytest.mark.parametrize("legacy", [False, True])
def test_the_float32_parts_of_a_16_bit_checkpoint_are_not_rounded(tmp_path, legacy):
    def refine(network):
        for part in (network.layers[0].mlp.up_proj, network.norm):
            part.float().weight *= 1.001

    source, expected = saved(tmp_path, "llama", change=refine)
    if legacy:
        weights = load_file(tmp_path / "model.safetensors")
        torch.save(weights, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=False)
        (tmp_path / "model.safetensors").unlink()
        source = find_model(str(tmp_path))
    assert relative_error(encoded(reference_encoder(source, "cpu")), expected) < 1e-5


@pytest.mark.parametrize(("precision", "limit"), [("auto", 1e-2), ("float32", 1e-5)])
def test_a_card_holds_little_more_than_the_checkpoint(llama, precision, limit):
    source, expected = llama
    with simulated_cuda() as card:
        encoder = load_encoder(source, "cuda", precision)
        assert card.used == pytest.approx(source.size, rel=0.01)
        assert relative_error(encoded(encoder), expected) < limit
    assert card.peak < 1.3 * source.size


def test_the_reference_has_the_checkpoints_values_and_is_not_loaded_again(tmp_path, monkeypatch):
    source, expected = saved(tmp_path, "llama", torch.float32)
    with simulated_cuda() as card:
        encoder = load_encoder(source, "cuda", "bfloat16")
        monkeypatch.delattr(PreTrainedModel, "from_pretrained")
        before = card.used
        reference = reference_encoder(source, "cuda")
        assert card.used - before < source.size / 20
        assert (
            relative_error(encoded(reference), expected) < 1e-5 < relative_error(encoded(encoder), expected)
        )


def test_a_model_that_one_card_cannot_hold_is_spread_over_two(llama, small_batches):
    source, expected = llama
    with simulated_cuda(source.size, cards=2) as card:
        encoder = load_encoder(source, "cuda")
        assert [each.used for each in card.all] == pytest.approx([source.size / 2] * 2, rel=0.03)
        assert encoder.precision == "float16" and relative_error(encoded(encoder), expected) < 1e-2
        assert relative_error(encoder.encode(INPUTS, [3]), expected[3:4]) < 1e-2
        assert relative_error(encoded(encoder.in_float32), expected) < 1e-5


def test_a_model_that_nothing_holds_is_refused_in_16_bits_and_read_as_it_goes_in_float32(
    llama, small_batches
):
    source, expected = llama
    with simulated_cuda(source.size, cards=2) as card:
        with pytest.raises(
            MemoryError, match=r"needs 7.4 MB .* float16 .* room for 7.4 MB\. .*--device cuda"
        ):
            load_encoder(source, "cuda:1")
        assert card.all[1].peak < source.size / 5
        with pytest.warns(UserWarning, match="reads its weights anew"):
            assert relative_error(encoded(load_encoder(source, "cuda:1", "float32")), expected) < 1e-5


def test_embed_refuses_before_it_reads_the_corpus(tiny, tmp_path, monkeypatch):
    monkeypatch.delattr("bertspace.pipeline.embed.read_corpus")
    with simulated_cuda(4 << 20), pytest.raises(MemoryError, match="for its weights in float16"):
        bs.embed(texts=["The bank."], out=tmp_path / "run", model=tiny)


@pytest.fixture(scope="module")
def shaped_like(llama, tmp_path_factory):
    """Return the source of a Llama with no values. Its file says only that its matrices are in bfloat16."""

    def source(billions):
        dim, wide, depth = {7: (4096, 11008, 32), 13: (5120, 13824, 40)}[billions]
        folder = tmp_path_factory.mktemp("shape")
        sizes = {"hidden_size": dim, "intermediate_size": wide, "num_hidden_layers": depth}
        AutoConfig.for_model("llama", num_attention_heads=depth, **sizes).save_pretrained(folder)
        (folder / "model.safetensors").symlink_to(Path(llama[0].folder, "model.safetensors"))
        return replace(llama[0], folder=str(folder), dim=dim, depth=depth, size=2 * billions * GB)

    return source


@pytest.mark.parametrize(
    ("billions", "parameters", "cards_by_memory"),
    # The published counts, less the head's 32,000 rows.
    [
        (7, 6_738_415_616 - 32000 * 4096, {24: 1, 16: 2}),
        (13, 13_015_864_320 - 32000 * 5120, {80: 1, 24: 2, 6: 0}),
    ],
)
def test_which_cards_hold_a_large_llama(shaped_like, billions, parameters, cards_by_memory):
    source = shaped_like(billions)
    footprint = Footprint.of(empty_checkpoint(source), source, torch.float16)
    assert footprint.weights == pytest.approx(2 * parameters, rel=1e-4)
    assert footprint.working(2048) > 2048 * (source.depth + 1) * source.dim * 4
    for memory, cards in cards_by_memory.items():
        with simulated_cuda(memory * GB - GB // 2, cards=4):
            layout = find_layout(footprint, CUDA)
        assert (len(layout.devices) if layout else 0) == cards


def test_workers_get_as_many_cards_as_the_model_needs_and_the_host_has_room_for(shaped_like, monkeypatch):
    events = []

    @contextmanager
    def recorded(size):
        events.append(size.gpus)
        yield
        events.append("closed")

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,2,3,5,6,7")
    monkeypatch.setattr(local_cluster, "free_memory", lambda: 90 * GB)
    monkeypatch.setattr(local_cluster, "local_cluster", recorded)
    monkeypatch.setattr(
        submitting, "connected", lambda *_, again: nullcontext(SimpleNamespace(status="running"))
    )
    with simulated_cuda(24 * GB, cards=6), computing(ComputeOptions()) as cluster:
        assert cluster.client
        cluster.expect_model(shaped_like(13), 10**9)
        assert cluster.client
    assert events == [tuple("123567"), "closed", ("1,2", "3,5"), "closed"]
