"""The CUDA path against transformers in float64 on the CPU, with random weights.

It runs on the machine's card, or else on a simulated one. With only torch, transformers, numpy and pytest:
`pytest --noconftest tests/encoder/test_cuda.py`.
"""

import gc
import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from random_models import each_alone, save_random, tiny_config
from simulated_cuda import simulated_cuda
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM

from bertspace.analysis.cohesion.nearest import CentroidSearch
from bertspace.encoder.batch import Cloze, ModelInput
from bertspace.encoder.device import choose_device
from bertspace.encoder.forward import load_encoder, reference_encoder, segment_term
from bertspace.encoder.masked import load_masked_model
from bertspace.encoder.source import find_model
from bertspace.errors import ModelError

REAL = torch.cuda.is_available()
real_card = pytest.mark.skipif(not REAL, reason="needs a real CUDA device")

# Long inputs, large batches and every combination try the real kernels, and only slow the simulation.
LENGTHS = (3, 200, 17, 17, 510, 64, 65, 3, 1, 90) if REAL else (3, 17, 17, 65, 1, 20)
PRECISIONS = {"float32": 2e-5, "auto": 1e-2, "bfloat16": 8e-2}
WAYS = list(product(PRECISIONS, (1, 300, 32768)) if REAL else zip(PRECISIONS, (40, 32768, 1), strict=True))
CLOZE_LENGTHS = [(5, 12, 3, 12, 70, 8), *[(9,), (300, 4, 129, 510, 64)] * REAL]
LAYERS = (0, 1, 2)
# Heads of 26 dimensions, as TinyBERT has, are not aligned for the attention kernel.
MODELS = {
    "bert": ("bert", 256),
    "odd heads": ("bert", 104),
    "roberta": ("roberta", 128),
    "other": ("electra", 128),
}


def saved(folder, kind, dim, change=lambda network: None):
    """Large weights make attention uneven, so that a piece which attends wrongly shows."""
    torch.manual_seed(0)
    sizes = {"hidden_size": dim, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 512}
    config = AutoConfig.for_model(kind, vocab_size=2000, **sizes)
    network = AutoModelForMaskedLM.from_config(config).eval().requires_grad_(False)
    for weight in network.parameters():
        weight += 0.08 * torch.randn_like(weight)
    change(network)
    network.save_pretrained(folder)
    Path(folder, "vocab.txt").touch()
    return find_model(str(folder)), network.double()


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    return saved(tmp_path_factory.mktemp("model"), *MODELS[request.param])


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("bert"), *MODELS["bert"])


@pytest.fixture
def card():
    with nullcontext() if REAL else simulated_cuda():
        yield


@pytest.fixture(autouse=True)
def inherited_tf32(card):
    """Every test runs with TF32 on, as in NVIDIA's containers, and has to leave it on."""
    torch.set_float32_matmul_precision("high")
    yield
    assert torch.backends.cuda.matmul.allow_tf32 and torch.backends.cuda.cudnn_sdp_enabled()
    x = torch.randn(256, 256, device="cuda")
    if torch.cuda.get_device_capability() >= (8, 0):
        assert error((x @ x).cpu().numpy(), (x.double() @ x.double()).cpu().numpy()) > 1e-4
    torch.set_float32_matmul_precision("highest")
    if hasattr(torch.backends, "fp32_precision"):  # as at first, they follow that setting
        torch.backends.cuda.matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"


@contextmanager
def room_for(megabytes):
    """Limits this process, and leaves the card to others."""
    gc.collect()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def error(found, expected):
    """The worst vector's relative error."""
    return np.max(np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1))


def random_inputs(lengths):
    generator = np.random.default_rng(1)
    return [ModelInput(generator.integers(5, 2000, n), np.arange(n) * 2 // n) for n in lengths]


def one_by_one(network, inputs):
    states = [
        network.base_model(
            torch.tensor(one.ids)[None],
            token_type_ids=torch.tensor(one.segments)[None],
            output_hidden_states=True,
        ).hidden_states
        for one in inputs
    ]
    return torch.cat([torch.cat(layers) for layers in states], dim=1).numpy()


def random_problem(lengths, dim):
    clozes = [Cloze(tuple(one.ids.tolist()), (0,) * len(one), 2, 1) for one in random_inputs(lengths)]
    return clozes, *np.random.default_rng(2).normal(0, 0.1, (2, len(clozes), dim)).astype(np.float32)


@pytest.mark.parametrize(("precision", "pieces"), WAYS)
def test_the_encoder_equals_transformers(model, precision, pieces):
    (source, network), inputs = model, random_inputs(LENGTHS)
    encoder = load_encoder(source, "auto", precision)
    encoder.batcher.pieces = pieces
    assert encoder.made_by["device"] == torch.cuda.get_device_name()
    assert encoder.made_by["path"] == ("transformers" if source.model_type == "electra" else "packed")
    assert error(encoder.encode(inputs, LAYERS), one_by_one(network, inputs)) < PRECISIONS[precision]


def test_the_reference_is_true_float32_even_under_autocast(bert):
    inputs = random_inputs(LENGTHS)
    with torch.autocast("cuda"):
        found = reference_encoder(bert[0], "cuda").encode(inputs, LAYERS)
    assert error(found, one_by_one(bert[1], inputs)) < 2e-5


@pytest.mark.parametrize("pinned_bytes", [0, 1 << 30])
def test_a_result_is_whole_on_return_and_outlives_the_next_call(bert, monkeypatch, pinned_bytes):
    monkeypatch.setattr("bertspace.encoder.forward._PINNED_BYTES", pinned_bytes)
    encoder, inputs = load_encoder(bert[0], "cuda"), random_inputs(LENGTHS * (100 if REAL else 1))
    first = encoder.encode(inputs, LAYERS, "float16")
    tail = first[-1, -LENGTHS[-1] :].copy()
    encoder.encode(inputs[::-1], LAYERS, "float16")
    assert error(tail, one_by_one(bert[1], inputs[-1:])[-1]) < 1e-2
    np.testing.assert_array_equal(first, encoder.encode(inputs, LAYERS).astype(np.float16))


@pytest.mark.parametrize(("part", "remedy"), [("LayerNorm", "--dtype"), ("dense", "--precision")])
def test_an_overflow_names_its_remedy(tmp_path, part, remedy):
    source, _ = saved(
        tmp_path,
        "bert",
        128,
        lambda network: getattr(network.bert.encoder.layer[1].output, part).bias.fill_(1e5),
    )
    with pytest.raises(ModelError, match=f"layer 2 overflows. Use {remedy} float32"):
        load_encoder(source, "cuda", "float16").encode(random_inputs(LENGTHS), LAYERS, "float16")


def loud_t5(network, part="wi"):
    getattr(network.encoder.block[0].layer[1].DenseReluDense, part).weight *= 1e6


def test_t5_keeps_float16_if_only_its_last_feed_forward_product_would_overflow(tmp_path):
    network = save_random(tmp_path, tiny_config("t5", vocab_size=2000), change=partial(loud_t5, part="wo"))
    encoder, inputs = load_encoder(find_model(str(tmp_path)), "cuda"), random_inputs((9, 20))
    expected = each_alone(network.encoder, [given.ids for given in inputs])
    assert np.abs(expected).max() > 1e5 and encoder.precision == "float16"
    assert error(encoder.encode(inputs, LAYERS), expected) < 1e-2


@pytest.mark.parametrize(("model_type", "change"), [("deberta", lambda network: None), ("t5", loud_t5)])
def test_auto_is_float32_for_a_model_that_fails_in_float16(tmp_path, model_type, change):
    network = save_random(tmp_path, tiny_config(model_type, vocab_size=2000), change=change)
    source, inputs = find_model(str(tmp_path)), random_inputs((9, 20))
    expected = each_alone(network.encoder if model_type == "t5" else network, [given.ids for given in inputs])
    encoder = load_encoder(source, "cuda")
    assert encoder.precision == "float32" and error(encoder.encode(inputs, LAYERS), expected) < 1e-3
    with pytest.raises(ModelError, match="Use --precision float32"):
        load_encoder(source, "cuda", "float16").encode(inputs, LAYERS)


@pytest.mark.parametrize("kind", ["bert", "electra"])
def test_an_overflow_in_later_text_is_encoded_again_in_float32(tmp_path, kind):
    def overflow_at_piece_7(network):
        embeddings, layer = network.base_model.embeddings, network.base_model.encoder.layer[0]
        for table in (embeddings.word_embeddings, embeddings.position_embeddings):
            table.weight[:, 0] = 0
        embeddings.word_embeddings.weight[7, 0] = 1e3  # after the norm, only this piece has over 8 there
        layer.attention.output.dense.weight *= 0.01
        layer.intermediate.dense.weight[0] = torch.eye(128)[0] * 1e3
        layer.intermediate.dense.bias[0] = -5e3
        layer.output.dense.weight[0, 0] = 100

    source, network = saved(tmp_path, kind, 128, overflow_at_piece_7)
    encoder = load_encoder(source, "cuda")
    for piece, precision in ((8, "float16"), (7, "float32"), (8, "float16")):
        inputs = [ModelInput(np.array([20, piece, 30]), np.zeros(3, int))]
        found, made_by = encoder.encode_recorded(inputs, LAYERS, "float32")
        assert made_by["precision"] == precision and error(found, one_by_one(network, inputs)) < 1e-2


@real_card
def test_attention_stays_out_of_cudnn(model):
    encoder = load_encoder(model[0], "cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        encoder.encode(random_inputs(LENGTHS), LAYERS)
    called = [event.name for event in profile.events() if "attention" in event.name]
    assert called and not any("cudnn" in name for name in called)


@pytest.mark.parametrize("lengths", CLOZE_LENGTHS)
def test_loss_gradient_and_predictions_equal_transformers(model, lengths):
    source, network = model
    masked, (clozes, vectors, targets) = (
        load_masked_model(source, "cuda"),
        random_problem(lengths, source.dim),
    )
    assert (masked.forward.name == "transformers") == (source.model_type == "electra")
    losses, gradients = masked.loss_and_gradient(clozes, vectors, targets)
    ids, probabilities = masked.predict(clozes, vectors, 3)
    for at, cloze in enumerate(clozes):
        words = network.get_input_embeddings()(torch.tensor([cloze.ids]))
        words[0, cloze.focus] = vector = torch.tensor(vectors[at], dtype=torch.float64, requires_grad=True)
        out = network(inputs_embeds=words, output_hidden_states=True)
        loss = (out.hidden_states[-1][0, cloze.focus] - torch.tensor(targets[at])).square().sum()
        best = out.logits[0, cloze.mask].detach().softmax(0).topk(3)
        assert losses[at] == pytest.approx(loss.item(), rel=1e-5)
        assert error(gradients[at], torch.autograd.grad(loss, vector)[0].numpy()) < 5e-5
        assert ids[at].tolist() == best.indices.tolist()
        np.testing.assert_allclose(probabilities[at], best.values, rtol=1e-4)


def test_the_segment_term_equals_the_cpus(bert):
    [given] = random_inputs([40])
    terms = [segment_term(load_encoder(bert[0], on, "float32"), given, LAYERS) for on in ("cuda", "cpu")]
    assert error(*terms) < 2e-6


@pytest.mark.parametrize(("dim", "apart"), [(768 if REAL else 128, 1), (96, 1e-4), (16, 3e-2), (33, 0)])
def test_the_nearest_other_centroid_is_exact(dim, apart):
    generator = np.random.default_rng(3)
    clumps = np.repeat(generator.normal(size=(70, dim)) * 30, 10, axis=0)
    centroids = (clumps + generator.normal(size=clumps.shape) * apart).astype(np.float32)
    own = generator.integers(len(centroids), size=500)
    vectors = (centroids[own] + generator.normal(size=(500, dim))).astype(np.float32)
    distances = np.array([np.linalg.norm(centroids.astype(float) - one, axis=1) for one in vectors])
    distances[np.arange(500), own] = np.inf
    nearest, separation = CentroidSearch(centroids, torch.device("cuda")).nearest_other(vectors, own)
    np.testing.assert_array_equal(nearest, distances.argmin(axis=1))
    np.testing.assert_allclose(separation, distances.min(axis=1), rtol=1e-12)


def test_batches_shrink_when_the_card_is_full(bert):
    source, inputs = bert[0], random_inputs(LENGTHS * (60 if REAL else 4))
    encoder, masked = load_encoder(source, "cuda", "float32"), load_masked_model(source, "cuda")
    problem = random_problem([100] * (400 if REAL else 4), source.dim)
    for batcher, work in [
        (encoder.batcher, lambda: encoder.encode(inputs, LAYERS)),
        (masked.batcher, lambda: masked.loss_and_gradient(*problem)[1]),
    ]:
        expected, before = work(), batcher.pieces
        with room_for(48 if REAL else 3):
            found = work()
        assert batcher.pieces < before and error(found, expected) < 5e-5


def test_a_search_that_does_not_fit_the_card_goes_in_parts():
    count, megabytes = (30000, 96) if REAL else (1000, 1)
    centroids = np.random.default_rng(0).standard_normal((count, 16), np.float32)
    own = np.arange(999)
    search = CentroidSearch(centroids, torch.device("cuda"))
    distances = torch.cdist(*(torch.tensor(one).double() for one in (centroids[own] / 2, centroids)))
    distances[own, own] = torch.inf
    with room_for(megabytes):
        nearest, separation = search.nearest_other(centroids[own] / 2, own)
    np.testing.assert_array_equal(nearest, distances.argmin(1))
    np.testing.assert_allclose(separation, distances.amin(1), rtol=1e-12)


def test_no_room_at_all_is_a_memory_error(tmp_path):
    source, _ = saved(tmp_path, "bert", 2048 if REAL else 512)
    centroids = np.random.default_rng(0).standard_normal((30000 if REAL else 5000, 256), np.float32)
    for work in (
        lambda: load_encoder(source, "cuda"),
        lambda: load_masked_model(source, "cuda"),
        lambda: CentroidSearch(centroids, torch.device("cuda")).nearest_other(
            centroids[:4096], np.arange(4096)
        ),
    ):
        with room_for(4), pytest.raises(MemoryError, match="cuda.* is out of memory"):
            work()


@real_card
def test_a_card_that_is_forced_into_tf32_is_refused():
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this card has no TF32")
    assert choose_device("auto") == torch.device("cuda")
    script = "from bertspace.encoder.device import choose_device as c; print(c('auto')); c('cuda')"
    forced = os.environ | {"NVIDIA_TF32_OVERRIDE": "1"}
    ended = subprocess.run([sys.executable, "-c", script], env=forced, capture_output=True, text=True)
    assert ended.stdout == "cpu\n" and "Unset NVIDIA_TF32_OVERRIDE" in ended.stderr.splitlines()[-1]


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    """A Llama of 0.4 GB in bfloat16, and its vectors in float32 on the CPU."""
    folder, inputs = tmp_path_factory.mktemp("decoder"), random_inputs((9, 40, 17))
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 16}
    torch.manual_seed(0)
    config = AutoConfig.for_model("llama", vocab_size=2000, num_attention_heads=8, **sizes)
    AutoModel.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    Path(folder, "vocab.txt").touch()
    network = AutoModel.from_pretrained(folder, dtype=torch.float32)
    return find_model(str(folder)), inputs, each_alone(network, [given.ids for given in inputs])


@real_card
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_card_holds_little_more_than_the_checkpoint_also_for_the_drift(decoder, precision):
    source, inputs, expected = decoder
    gc.collect()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    encoder = load_encoder(source, "cuda", precision)
    assert error(encoder.encode(inputs, range(17)), expected) < 2 * PRECISIONS[precision]
    assert error(reference_encoder(source, "cuda").encode(inputs, range(17)), expected) < 4e-5
    assert 0.95 < (torch.cuda.max_memory_allocated() - before) / source.size < 1.3


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two real CUDA devices")
def test_a_model_is_spread_over_two_cards(decoder, monkeypatch):
    source, inputs, expected = decoder
    monkeypatch.setattr("bertspace.encoder.placement.room_on", lambda device: source.size * 4 // 5)
    encoder = load_encoder(source, "cuda")
    assert torch.cuda.memory_allocated(1) > source.size / (2 * torch.cuda.device_count())
    assert error(encoder.encode(inputs, range(17)), expected) < 2e-2
