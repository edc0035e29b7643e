"""Other encoders against plain transformers, and models that must be refused."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from small_runs import (
    ROBERTA,
    embed_here,
    miniature,
    plain_model,
    plain_tokenizer,
    plain_vectors,
    rows,
    stored,
)

from bertspace.errors import ModelError

# The one model that is tested with its own weights. The others are miniatures.
REAL = "google-bert/bert-base-cased"
ENGLISH = ["Dogs chase Dogs.", "The café keeps a banknote 🙂 in [SEP] </s>.", "Banknotes rot."]
GERMAN = ["Dr. Müller saß z. B. auf der Parkbank.", "Die Bank in 北京 zahlt.", "Straßenbahnen fahren."]


@pytest.mark.parametrize(
    "name, language, sentences, word",
    [
        (REAL, "english", ENGLISH, "banknote"),
        ("google-bert/bert-base-multilingual-cased", "german", GERMAN, "Parkbank"),
        ("distilbert/distilbert-base-uncased", "english", ENGLISH, "banknote"),
        (ROBERTA, "english", ENGLISH, "banknote"),
    ],
    ids=["cased", "multilingual", "distilbert", "roberta"],
)
def test_the_store_has_what_transformers_gives(tmp_path, name, language, sentences, word):
    model = name if name == REAL else miniature(name, tmp_path / "model", 130, layers=2)
    (tmp_path / "text.txt").write_text(" ".join(sentences), encoding="utf-8")
    run = embed_here(tmp_path / "text.txt", tmp_path / "run", model, language=language)
    assert [row["text"] for row in rows(run, "FROM sentences")] == sentences

    tokenizer, network = plain_tokenizer(model), plain_model(model)
    pair, single = tokenizer(*sentences[:2]), tokenizer(sentences[2])
    expected = np.concatenate([plain_vectors(network, pair), plain_vectors(network, single)])
    tokens = rows(run, "FROM tokens ORDER BY token_id")
    assert [one["type_id"] for one in tokens] == pair["input_ids"] + single["input_ids"]
    np.testing.assert_allclose(stored(run), expected, atol=2e-4)
    for at, slot in enumerate(pair.sequence_ids()):
        assert tokens[at]["special"] == (slot is None)
        if slot is not None:
            assert tokens[at]["segment"] == slot
            assert (tokens[at]["char_start"], tokens[at]["char_end"]) == tuple(pair.token_to_chars(at))

    words = rows(
        run, "SELECT list(word ORDER BY word_id) AS all FROM words GROUP BY sentence_id ORDER BY sentence_id"
    )
    assert ["".join(one["all"]) for one in words] == [text.replace(" ", "") for text in sentences]
    slot = next(at for at, text in enumerate(sentences) if word in text)
    start = sentences[slot].index(word)
    pieces = sorted({pair.char_to_token(at, sequence_index=slot) for at in range(start, start + len(word))})
    assert len(pieces) > 1
    np.testing.assert_allclose(run.select(word=word), [expected[pieces].mean(axis=0)], atol=2e-4)
    if name == ROBERTA:
        dogs = run.select(word="Dogs")
        assert (dogs.word_start.values.tolist(), dogs.word_end.values.tolist()) == ([0, 11], [4, 15])
        assert len(set(dogs.type_id.values)) == 2 and not len(run.select(word="dogs"))


@pytest.fixture(scope="module")
def sound(tiny, tmp_path_factory):
    return miniature(tiny, tmp_path_factory.mktemp("sound"), 32)


def configure(**changes):
    def change(folder):
        file = folder / "config.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    return change


def only_config(**config):
    return lambda folder: (folder / "config.json").write_text(json.dumps(config))


def remove(*names):
    return lambda folder: [(folder / name).unlink(missing_ok=True) for name in names]


def reweigh(change):
    def rewrite(folder):
        file = folder / "model.safetensors"
        save_file(change(load_file(file)), file, metadata={"format": "pt"})

    return rewrite


@pytest.mark.parametrize(
    "spoil, reason",
    [
        (only_config(model_type="vit"), "not a model of text alone"),
        (only_config(model_type="whisper"), "not a model of text alone"),
        (only_config(model_type="unheard-of"), "config.json cannot be used"),
        (configure(hidden_size=32), "weights do not load"),
        (remove("config.json"), "no config.json"),
        (remove("model.safetensors"), "no weights"),
        (remove("tokenizer.json", "vocab.txt"), "no vocabulary"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"), "weights do not load"),
        (
            reweigh(lambda all: {name: one for name, one in all.items() if "query" not in name}),
            "lacks 2 weights",
        ),
        (reweigh(lambda all: {name: one * np.nan for name, one in all.items()}), "not finite"),
    ],
)
def test_an_unsuitable_model_is_refused_with_the_reason(sound, tmp_path, spoil, reason):
    folder = shutil.copytree(sound, tmp_path / "spoiled")
    spoil(folder)
    (tmp_path / "text.txt").write_text("It rained.")
    with pytest.raises(ModelError, match=f"spoiled.*{reason}"):
        embed_here(tmp_path / "text.txt", tmp_path / "run", folder)


def test_a_vocabulary_beyond_the_weights_is_refused(sound, tmp_path):
    folder = shutil.copytree(sound, tmp_path / "spoiled")
    configure(vocab_size=2000)(folder)
    reweigh(lambda all: {name: one[:2000] for name, one in all.items()})(folder)
    with pytest.raises(ModelError, match="spoiled.*30,522 pieces.*2,000"):
        embed_here("sample", tmp_path / "run", folder)


def test_the_command_refuses_it_and_leaves_nothing(command, sound, tmp_path):
    folder = shutil.copytree(sound, tmp_path / "spoiled")
    only_config(model_type="vit")(folder)
    done = command("embed", "sample", "--model", folder, "--out", tmp_path / "run", status=2)
    assert "not a model of text alone" in done.err and not (tmp_path / "run").exists()


def test_a_models_own_code_is_never_run(sound, tmp_path):
    folder, trace = shutil.copytree(sound, tmp_path / "spoiled"), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(trace)!r}, 'w')")
    configure(model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})(folder)
    with pytest.raises(ModelError, match="spoiled.*code of its own"):
        embed_here("sample", tmp_path / "run", folder)
    assert not trace.exists()


def test_values_past_float16_are_found_before_the_store_is_begun(sound, tmp_path):
    folder = shutil.copytree(sound, tmp_path / "loud")
    last = "layer.0.output.LayerNorm.weight"
    reweigh(lambda all: {name: one * 1e5 if name.endswith(last) else one for name, one in all.items()})(
        folder
    )
    with pytest.raises(ModelError, match="--dtype float32"):
        embed_here("sample", tmp_path / "run", folder, dtype="float16")
    assert not (tmp_path / "run/store.zarr").exists()
    assert np.abs(stored(embed_here("sample", tmp_path / "run", folder, limit=2))).max() > 65504
