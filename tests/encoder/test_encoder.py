"""The encoder against transformers, one input at a time."""

import gc
import threading
import weakref

import numpy as np
import pytest
import torch
from transformers import AutoModel, PreTrainedModel

from bertspace.encoder import forward, linear, masked, packed
from bertspace.encoder.batch import ModelInput
from bertspace.encoder.cosine import cosine
from bertspace.encoder.device import choose_device, choose_precision, computing_on
from bertspace.encoder.forward import load_encoder, reference_encoder
from bertspace.encoder.masked import load_masked_model
from bertspace.encoder.source import choose_layers, find_model
from bertspace.errors import ModelError

LENGTHS = (3, 200, 17, 17, 512, 64, 3, 1, 90)
CPU = torch.device("cpu")


def random_inputs(lengths):
    generator = np.random.default_rng(1)
    return [
        ModelInput(generator.integers(1000, 28000, n), (np.arange(n) > generator.integers(n)).astype(int))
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


@pytest.mark.parametrize("layers", [(0, 1, 2), (2,), (0,), (1,)])
def test_the_packed_path_equals_transformers(source, inputs, expected, layers):
    encoder = load_encoder(source, "cpu", "float32")
    assert encoder.forward.name == "packed"
    np.testing.assert_allclose(encoder.encode(inputs, layers), expected[list(layers)], atol=5e-5)


def test_the_packed_path_equals_transformers_on_bert_base():
    name, inputs = "google-bert/bert-base-cased", random_inputs((40, 7, 21, 21))
    encoder = load_encoder(find_model(name), "cpu")
    assert encoder.forward.name == "packed"
    assert cosine(encoder.encode(inputs, range(13)), one_by_one(name, inputs)).min() >= 0.99999


def test_the_padded_path_equals_transformers(source, inputs, expected):
    np.testing.assert_allclose(
        reference_encoder(source, "cpu").encode(inputs, (0, 1, 2)), expected, atol=5e-5
    )


@pytest.mark.parametrize("pieces", [1, 100, 100_000])
def test_a_vector_does_not_depend_on_its_batch(source, inputs, expected, pieces):
    encoder = load_encoder(source, "cpu")
    encoder.batcher.pieces = pieces
    np.testing.assert_allclose(encoder.encode(inputs, (2,))[0], expected[2], atol=5e-5)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_products_stay_close(source, inputs, expected, precision):
    encoder = load_encoder(source, "cpu", precision)
    found = encoder.encode(inputs, (2,))[0]
    assert (encoder.forward.name, found.dtype) == ("packed", np.float32)
    assert 0.995 < cosine(found, expected[2]).min() < 1 - 1e-9


@pytest.mark.parametrize(("capability", "products"), [("AVX512", "onednn"), ("AVX2", "plain")])
def test_the_processor_decides_the_products_and_they_are_recorded(
    source, inputs, expected, monkeypatch, capability, products
):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this PyTorch has no oneDNN")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    encoder = load_encoder(source, "cpu")
    assert encoder.made_by == {
        "device": "cpu",
        "precision": "float32",
        "path": "packed",
        "products": products,
    }
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        found = encoder.encode(inputs, (2,))[0]
    ran = {event.name for event in profile.events()} & {"mkldnn::_linear_pointwise", "aten::linear"}
    assert ran == {"mkldnn::_linear_pointwise" if products == "onednn" else "aten::linear"}
    np.testing.assert_allclose(found, expected[2], atol=5e-5)
    np.testing.assert_array_equal(load_encoder(source, "cpu").encode(inputs, (2,))[0], found)


@pytest.mark.parametrize(
    "attend", [lambda qkv: qkv[:, 2], lambda qkv: qkv.view(7, 11)], ids=["wrong", "fails"]
)
def test_a_packed_path_that_disagrees_with_transformers_is_not_used(source, monkeypatch, attend):
    monkeypatch.setattr(packed, "attention_for", lambda batch: attend)
    with pytest.warns(UserWarning, match="differs from transformers"):
        assert forward.load_encoder(source, "cpu").made_by["path"] == "transformers"


def test_a_frozen_path_with_a_wrong_gradient_is_not_used(source, monkeypatch):
    right = masked.attention_for
    monkeypatch.setattr(masked, "attention_for", lambda batch: lambda qkv: right(batch)(qkv.detach()))
    with pytest.warns(UserWarning, match="differs from transformers"):
        assert load_masked_model(source, "cpu").forward.name == "transformers"


def test_vectors_come_in_the_type_asked_for(source, inputs):
    encoder = load_encoder(source, "cpu")
    found, wide = encoder.encode(inputs, (0, 2), "float16"), encoder.encode(inputs, (0, 2))
    np.testing.assert_array_equal(found, wide.astype(np.float16), strict=True)


@pytest.mark.parametrize(
    ("precision", "value", "reason"),
    [
        ("float32", -1e5, "layer 2 overflows. Use --dtype float32"),
        ("float16", np.nan, "layer 2 overflows. Use --precision float32"),
        ("float32", np.nan, "not finite"),
    ],
)
def test_one_value_that_cannot_be_stored_is_an_error(source, inputs, precision, value, reason):
    encoder, left = load_encoder(source, "cpu", precision), [value]
    encoder.batcher.pieces = 100

    def spoil_the_first_batch(norm, given, out):
        if left:
            out[3, 5] = left.pop()

    encoder.forward.layers[1].down_norm.register_forward_hook(spoil_the_first_batch)
    with pytest.raises(ModelError, match=reason):
        encoder.encode(inputs, (1, 2), "float16")


def short_of_memory(encoder, room):
    whole, held = encoder.forward, weakref.WeakSet()

    def limited(batch, layers):
        assert not held, "a batch that failed still holds memory"
        held.add(batch.ids)
        if sum(batch.lengths) > room:
            torch.empty(1 << 60, dtype=torch.uint8)
        return whole(batch, layers)

    encoder.forward = limited
    return encoder


@pytest.mark.parametrize("load", [load_encoder, reference_encoder])
def test_the_batch_shrinks_after_memory_runs_out(source, inputs, expected, load, request):
    gc.disable()
    request.addfinalizer(gc.enable)
    encoder = short_of_memory(load(source, "cpu"), room=512)
    encoder.batcher.pieces = 32768
    np.testing.assert_allclose(encoder.encode(inputs, (2,))[0], expected[2], atol=5e-5)
    assert encoder.batcher.pieces < 2048


@pytest.mark.report
def test_an_input_that_never_fits_is_reported(source, inputs):
    with pytest.raises(MemoryError, match="out of memory.*one input of 512 pieces"):
        short_of_memory(load_encoder(source, "cpu"), room=511).encode(inputs, (2,))


def test_a_masked_model_without_memory_is_not_called_unsuitable(source, monkeypatch):
    def full(*given):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(linear.Linear, "__call__", full)
    with pytest.raises(MemoryError, match="out of memory"):
        load_masked_model(source, "cpu")


@pytest.mark.parametrize("load", [load_encoder, load_masked_model])
def test_weights_that_do_not_fit_in_memory_are_not_called_damaged(source, monkeypatch, load):
    monkeypatch.setattr(PreTrainedModel, "post_init", lambda model: torch.empty(1 << 60, device="cpu"))
    with pytest.raises(MemoryError, match="cpu is out of memory"):
        load(source, "cpu")


def settings():
    backends = torch.backends
    products = {
        one.fp32_precision for one in (backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv)
    }
    return *products, backends.cuda.cudnn_sdp_enabled(), backends.cudnn.enabled


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs PyTorch 2.9")
def test_tf32_is_off_until_the_last_thread_is_done_and_then_as_the_user_had_it():
    entered, leave = threading.Event(), threading.Event()

    def other():
        with computing_on(CPU, "it"):
            entered.set()
            leave.wait()

    thread, before = threading.Thread(target=other, daemon=True), settings()
    with torch.backends.flags(fp32_precision="tf32"):
        with computing_on(CPU, "it"):
            thread.start()
            entered.wait()
        assert settings() == ("ieee", False, False)
        leave.set()
        thread.join()
        assert settings() == ("tf32", True, True)
    assert settings() == before


def test_the_callers_autocast_does_not_reach_the_encoder(source, inputs, expected):
    with torch.autocast("cpu"):
        np.testing.assert_allclose(
            load_encoder(source, "cpu").encode(inputs, (2,))[0], expected[2], atol=5e-5
        )


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where CUDA does not work")
def test_a_card_that_is_counted_but_does_not_work_is_not_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.warns(UserWarning, match="using the CPU"):
        assert choose_device("auto") == CPU
    with pytest.raises(ModelError, match="--device cuda is unusable"):
        choose_device("cuda")


def test_precision_follows_the_device():
    assert choose_precision("auto", torch.device("cpu")) == torch.float32
    assert choose_precision("auto", torch.device("cuda")) == torch.float16


@pytest.mark.parametrize("name", ["gpu", "cuda:x", "cuda:999", "mps:1", ""])
def test_an_unusable_device_is_refused(name):
    with pytest.raises(ModelError, match="--device"):
        choose_device(name)


def test_layers_are_parsed(source):
    assert [choose_layers(text, source) for text in ("last", "all", "2, 0,last")] == [(2,), (0, 1, 2), (0, 2)]
    assert choose_layers("-1,-3", source) == (0, 2)
    for text in ("3", "-4", "", "0-2"):
        with pytest.raises(ModelError, match="has layers 0 to 2"):
            choose_layers(text, source)
