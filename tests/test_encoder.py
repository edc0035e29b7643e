"""The encoder against transformers, one input at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModel

from bertspace.encoder import forward, linear, packed, strassen
from bertspace.encoder.batch import ModelInput
from bertspace.encoder.device import choose_device, choose_precision
from bertspace.encoder.errors import ModelError
from bertspace.encoder.forward import load_encoder, reference_encoder, token_cosines
from bertspace.encoder.source import choose_layers, find_model

LENGTHS = (3, 200, 17, 17, 512, 64, 3, 1, 90)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def random_inputs(lengths):
    generator = np.random.default_rng(1)
    return [
        ModelInput(generator.integers(1000, 30000, n), (np.arange(n) > generator.integers(n)).astype(int))
        for n in lengths
    ]


def one_by_one(name, inputs):
    model = AutoModel.from_pretrained(name, dtype=torch.float32).eval()
    with torch.inference_mode():
        states = [
            model(
                torch.tensor(one.ids)[None],
                token_type_ids=torch.tensor(one.segments)[None],
                output_hidden_states=True,
            ).hidden_states
            for one in inputs
        ]
    return torch.cat([torch.cat(layers) for layers in states], dim=1).numpy()


@pytest.fixture(scope="module")
def source(tiny):
    return find_model(tiny)


@pytest.fixture(scope="module")
def inputs():
    return random_inputs(LENGTHS)


@pytest.fixture(scope="module")
def expected(tiny, inputs):
    return one_by_one(tiny, inputs)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("layers", [(0, 1, 2), (2,), (0,), (1,)])
def test_the_packed_path_equals_transformers(source, inputs, expected, device, layers):
    encoder = load_encoder(source, device, "float32")
    assert encoder.forward.name == "packed"
    np.testing.assert_allclose(encoder.encode(inputs, layers), expected[list(layers)], atol=5e-5)


def test_the_packed_path_equals_transformers_on_bert_base():
    name, inputs = "google-bert/bert-base-uncased", random_inputs((40, 7, 21, 21))
    encoder = load_encoder(find_model(name), "cpu")
    assert encoder.forward.name == "packed"
    assert token_cosines(encoder.encode(inputs, range(13)), one_by_one(name, inputs)).min() >= 0.99999


@pytest.mark.parametrize("rows", [5, 768, 769, 1002])
@pytest.mark.parametrize("shape", [(6, 10), (48, 16)])
def test_strassens_product_equals_one_in_float64(rows, shape):
    generator = torch.Generator().manual_seed(0)
    sizes = [(rows, shape[1]), shape, shape[:1], (rows, shape[0])]
    given = x, weight, bias, residual = [torch.randn(size, generator=generator) for size in sizes]
    before, layer = [one.clone() for one in given], strassen.StrassenLinear(weight, bias)
    exact = x.double() @ weight.double().T + bias
    for found, wanted in [
        (layer(x), exact),
        (layer(x, gelu=True), torch.nn.functional.gelu(exact)),
        (layer.plus(x, residual), exact + residual),
    ]:
        np.testing.assert_allclose(found, wanted, atol=3e-5)
    assert all(map(torch.equal, given, before))


def test_a_large_odd_batch_takes_strassens_products_and_equals_transformers(monkeypatch):
    name, inputs = "google-bert/bert-base-uncased", random_inputs((300, 7, 250, 212))
    product, rows = strassen.StrassenLinear._product, []
    monkeypatch.setattr(strassen, "strassen_pays", lambda: True)
    monkeypatch.setattr(
        strassen.StrassenLinear, "_product", lambda self, x: rows.append(len(x)) or product(self, x)
    )
    found = load_encoder(find_model(name), "cpu").encode(inputs, range(13))
    assert rows == [770] * 48
    np.testing.assert_allclose(found, one_by_one(name, inputs), atol=5e-4)


@pytest.mark.parametrize(
    ("ratio", "onednn", "halved"), [(0.7, True, True), (0.97, False, True), (1.3, False, False)]
)
def test_a_near_tie_in_a_trial_does_not_change_the_product(monkeypatch, ratio, onednn, halved):
    for module in (linear, strassen):
        monkeypatch.setattr(module, "time_ratio", lambda *given: ratio)
    monkeypatch.setattr(strassen, "Linear", lambda *given: None)  # the real one would cache a verdict
    assert linear.onednn_wins.__wrapped__(torch.float32) == (onednn and torch.backends.mkldnn.is_available())
    assert strassen.strassen_pays.__wrapped__() == halved


def test_the_padded_path_equals_transformers(source, inputs, expected):
    np.testing.assert_allclose(
        reference_encoder(source, "cpu").encode(inputs, (0, 1, 2)), expected, atol=5e-5
    )


def test_the_attention_meant_for_a_gpu_gives_the_same_on_a_cpu(source, inputs, expected):
    encoder = load_encoder(source, "cpu")
    encoder.forward.attention = packed.padded_attention
    np.testing.assert_allclose(encoder.encode(inputs, (2,))[0], expected[2], atol=5e-5)


@pytest.mark.parametrize("pieces", [1, 100, 100_000])
def test_a_vector_does_not_depend_on_its_batch(source, inputs, expected, pieces):
    encoder = replace(load_encoder(source, "cpu"), batch_pieces=pieces)
    np.testing.assert_allclose(encoder.encode(inputs, (2,))[0], expected[2], atol=5e-5)


@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "bfloat16"), ("cpu", "float16"), pytest.param("cuda", "auto", marks=needs_cuda)],
)
def test_half_precision_products_stay_close(source, inputs, expected, device, precision):
    encoder = load_encoder(source, device, precision)
    found = encoder.encode(inputs, (2,))[0]
    assert (encoder.forward.name, found.dtype) == ("packed", np.float32)
    assert 0.995 < token_cosines(found, expected[2]).min() < 1 - 1e-9


def test_the_packed_path_needs_no_private_operator(source, inputs, expected, monkeypatch):
    monkeypatch.setattr(linear, "onednn_wins", lambda dtype: False)
    encoder = load_encoder(source, "cpu")
    assert encoder.forward.name == "packed"
    np.testing.assert_allclose(encoder.encode(inputs, (2,))[0], expected[2], atol=5e-5)


def test_a_packed_path_that_disagrees_with_transformers_is_not_used(source, monkeypatch):
    monkeypatch.setattr(packed, "attention_by_length", lambda batch: lambda qkv: qkv[:, 2])
    with pytest.warns(UserWarning, match="differs from transformers"):
        assert forward.load_encoder(source, "cpu").forward.name == "transformers"


def short_of_memory(encoder, room):
    def limited(batch, layers):
        if sum(batch.lengths) > room:
            raise torch.OutOfMemoryError
        return encoder.forward(batch, layers)

    limited.name = encoder.forward.name
    return replace(encoder, forward=limited, batch_pieces=32768)


def test_the_batch_shrinks_after_memory_runs_out(source, inputs, expected):
    encoder = short_of_memory(load_encoder(source, "cpu"), room=512)
    np.testing.assert_allclose(encoder.encode(inputs, (2,))[0], expected[2], atol=5e-5)
    assert encoder.batch_pieces < 2048


def test_an_input_that_never_fits_is_reported(source, inputs):
    with pytest.raises(MemoryError, match="one input of 512 pieces"):
        short_of_memory(load_encoder(source, "cpu"), room=511).encode(inputs, (2,))


def test_precision_follows_the_device():
    assert choose_precision("auto", torch.device("cpu")) == torch.float32
    assert choose_precision("auto", torch.device("cuda")) == torch.float16


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:999", ""])
def test_an_unusable_device_is_refused(name):
    with pytest.raises(ModelError, match="--device"):
        choose_device(name)


def test_layers_are_parsed(source):
    assert [choose_layers(text, source) for text in ("last", "all", "2, 0,last")] == [(2,), (0, 1, 2), (0, 2)]
    for text in ("3", "-1", "", "0-2"):
        with pytest.raises(ModelError, match="has layers 0 to 2"):
            choose_layers(text, source)
