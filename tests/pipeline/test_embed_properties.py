"""For generated Unicode text: offsets give back the surface, and no token is lost or doubled."""

import unicodedata
from itertools import groupby

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from small_runs import (
    ROBERTA,
    miniature,
    plain_model,
    plain_tokenizer,
    plain_vectors,
    rows,
    stored,
)

from bertspace import open_run
from bertspace.api.analyses import TABLES
from bertspace.compute.cluster import computing
from bertspace.encoder.tokenizer import read_tokenizer
from bertspace.inputs.corpus.sources import corpus_of
from bertspace.pipeline.embed import build_store
from bertspace.pipeline.options import EmbedOptions
from bertspace.store.location import Location
from bertspace.store.run import RunFolder
from bertspace.wording import clean

AWKWARD = (
    *(
        "bank",
        "banknote",
        "Dogs",
        "don't",
        "well-worn",
        "1851",
        "café",
        "q\u0301",
        "İı",
        "ß",
        "ﬁ",
        "北京",
        "한국어",
    ),
    *(
        "हिन्दी",
        "👩\u200d👩\u200d👧",
        "\u200b",
        "\ufffd",
        "\x00",
        "\xad",
        "\xa0",
        "[SEP]",
        "</s>",
        "<mask>",
        "##s",
        "Ġ",
    ),
    *(".", "”", "x" * 120, *" " * 12),
)
TEXT = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=20).map("".join).map(clean)


@pytest.fixture(scope="module", params=["bert", "roberta"])
def model(request, tiny, tmp_path_factory):
    """So few positions that most texts are cut into windows."""
    return miniature(tiny if request.param == "bert" else ROBERTA, tmp_path_factory.mktemp(request.param), 26)


@pytest.fixture(scope="module")
def tokenizer(model):
    return read_tokenizer(str(model), model.name)


@pytest.fixture(scope="module")
def network(model):
    return plain_model(model)


def visible(text):
    """Without what BERT's tokenizer drops."""
    return "".join(one for one in text if unicodedata.category(one)[0] not in "CZM" and one != "\ufffd")


@settings(max_examples=300)
@given(text=TEXT)
def test_offsets_give_back_the_surface(model, tokenizer, text):
    (pieces,) = tokenizer.split([text])
    assert pieces.ids == plain_tokenizer(model)(text, add_special_tokens=False)["input_ids"]
    spans = list(zip(pieces.starts, pieces.ends, strict=True))
    assert all(0 <= start <= end <= len(text) for start, end in spans) and pieces.starts == sorted(
        pieces.starts
    )

    by_word = [list(group) for _, group in groupby(range(len(spans)), pieces.words.__getitem__)]
    assert [pieces.words[group[0]] for group in by_word] == list(range(len(by_word)))
    words = [text[spans[group[0]][0] : spans[group[-1]][1]] for group in by_word]
    assert all(word and " " not in word for word in words)
    assert visible("".join(words)) == visible(text)
    for word, group in zip(words, by_word, strict=True):
        ids = [pieces.ids[at] for at in group]
        if tokenizer.pretrained.unk_token_id not in ids:
            spelt = tokenizer.backend.decode(ids).replace(" ", "").removeprefix("##" * (word[0] != "#"))
            normalizer = tokenizer.backend.normalizer
            assert spelt == (normalizer.normalize_str(word).replace(" ", "") if normalizer else word)


@settings(max_examples=5)
@given(texts=st.lists(TEXT, min_size=3, max_size=10), shard_rows=st.integers(9, 90), pairs=st.booleans())
@example(texts=["A b.", "Cd."], shard_rows=1, pairs=True)
@example(texts=["北" * 60, "", "zq" * 40, "a", "b"], shard_rows=64, pairs=True)
def test_no_token_is_lost_or_doubled(model, network, tmp_path_factory, texts, shard_rows, pairs):
    texts = [*texts, "End."]
    inputs, out = "pairs" if pairs else "single", tmp_path_factory.mktemp("run")
    options = EmbedOptions(model=model, dtype="float32", shard_rows=shard_rows, inputs=inputs)
    # One document of exactly these sentences, so that they are paired, which `texts=` cannot give.
    with computing(options):
        built = build_store(corpus_of("texts", texts), RunFolder(Location.of(out), TABLES), options)
    run = open_run(out)
    tokens = rows(run, "FROM tokens ORDER BY token_id")
    assert [one["token_id"] for one in tokens] == list(range(built.header.tokens))
    body = [one for one in tokens if not one["special"]]
    for number, text in enumerate(texts):
        found = [one["type_id"] for one in body if one["sentence_id"] == number]
        if found or visible(text):
            assert found == plain_tokenizer(model)(text, add_special_tokens=False)["input_ids"]
    words = rows(run, "FROM words ORDER BY token_start")
    covered = [word["token_start"] + at for word in words for at in range(word["token_count"])]
    assert covered == [one["token_id"] for one in body]
    assert all(
        word["word"] == texts[word["sentence_id"]][word["word_start"] : word["word_end"]] for word in words
    )
    assert run.select(pool="first").token_id.values.tolist() == [word["token_start"] for word in words]

    expected = []
    for _, group in groupby(tokens, lambda one: one["input_id"]):
        ids, slots = zip(*((one["type_id"], one["segment"]) for one in group), strict=True)
        segments = {"token_type_ids": slots} if network.config.type_vocab_size > 1 else {}
        expected.append(plain_vectors(network, {"input_ids": ids} | segments))
    np.testing.assert_allclose(stored(run), np.concatenate(expected), atol=1e-4)
    assert run.select().type_id.values.tolist() == [one["type_id"] for one in tokens]
    assert sorted(built.index("row").read(0, len(tokens))) == list(range(len(tokens)))
