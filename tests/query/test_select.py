"""`Run.select` against brute force over plain xarray."""

import re

import numpy as np
import pandas as pd
import pytest
from small_runs import embed_here, miniature, rows, stored, write_records

from bertspace import open_run
from bertspace.errors import InputError


@pytest.fixture(scope="module")
def run(sample_run):
    return open_run(sample_run)


@pytest.fixture(scope="module")
def tokens(run):
    return rows(run, "SELECT t.*, text FROM tokens t JOIN sentences USING (sentence_id) ORDER BY token_id")


def pieces_of(word, tokens):
    """The rows of each occurrence that a regular expression finds."""
    texts = {one["sentence_id"]: one["text"] for one in tokens}
    return [
        [
            one["token_id"]
            for one in tokens
            if one["sentence_id"] == number
            and not one["special"]
            and found.start() <= one["char_start"] < found.end()
        ]
        for number, text in texts.items()
        for found in re.finditer(rf"\b{re.escape(word)}\b", text, re.IGNORECASE)
    ]


@pytest.mark.parametrize(
    "asked",
    [
        {"type": "bank"},
        {"type": "the", "segment": 1, "limit": 7},
        {"type": "the", "position": 1},
        {"type": "[SEP]", "segment": 0},
        {"position": [2, 3], "segment": 0},
        {"segment": 1, "limit": 600},
    ],
)
@pytest.mark.parametrize("where", [None, "true"])
def test_tokens(run, tokens, asked, where):
    tests = {name: np.atleast_1d(value).tolist() for name, value in asked.items() if name != "limit"}
    expected = [one for one in tokens if all(one[name] in values for name, values in tests.items())]
    ids = [one["token_id"] for one in expected][: asked.get("limit")]
    found = run.select(**asked, where=where, layer=0)
    assert ids and found.token_id.values.tolist() == ids and found.dtype == np.float32
    np.testing.assert_array_equal(found, stored(run, 0)[ids])
    for name in ("type_id", "segment", "position", "input_id", "sentence_id"):
        assert found[name].values.tolist() == [tokens[at][name] for at in ids]


@pytest.mark.parametrize("word", ["bank", "Banknote", "Aldous", "twenty-six", "river bank", "Nora's"])
def test_words_and_pools(run, tokens, word):
    expected, vectors = pieces_of(word, tokens), stored(run)
    assert expected
    for pool, part in ((None, slice(None)), ("first", slice(1)), ("last", slice(-1, None))):
        found = run.select(word=word, pool=pool)
        assert found.token_count.values.tolist() == [len(one) for one in expected]
        np.testing.assert_allclose(found, [vectors[one[part]].mean(axis=0) for one in expected], atol=1e-6)


@pytest.mark.parametrize(
    "container", [list, iter, np.array, lambda words: pd.Series(words, index=[5] * len(words))]
)
def test_several_words_come_once_each_in_corpus_order(run, tokens, container):
    words = ["river bank", "Bank", "zzz", "river", "bank", "twenty-six", " bank", "banknote"]
    expected = sorted(
        (pieces, word)
        for word in {one.strip().lower() for one in words}
        for pieces in pieces_of(word, tokens)
    )
    found, vectors = run.select(word=container(words)), stored(run)
    assert len({word for _, word in expected}) == 5
    assert found["query"].values.tolist() == [word for _, word in expected]
    assert found.token_id.values.tolist() == [pieces[0] for pieces, _ in expected]
    np.testing.assert_allclose(found, [vectors[pieces].mean(axis=0) for pieces, _ in expected], atol=1e-6)


@pytest.mark.parametrize(
    "layer, expected",
    [
        (None, 2),
        (-1, 2),
        (-3, 0),
        (np.int64(0), 0),
        ("all", [0, 2]),
        ([-1, 0], [2, 0]),
        (np.array([2]), [2]),
        (iter([0, 2]), [0, 2]),
    ],
)
def test_layers(run, tokens, layer, expected):
    found, words = run.select(word="banknote", layer=layer), pieces_of("banknote", tokens)
    assert found.layer.values.tolist() == expected
    assert found.dims == ("layer",) * np.ndim(expected) + ("token", "dim")
    for one in np.atleast_1d(expected):
        vectors, ours = stored(run, one), found.sel(layer=one) if np.ndim(expected) else found
        np.testing.assert_allclose(ours, [vectors[pieces].mean(axis=0) for pieces in words], atol=1e-6)


def test_a_word_is_not_the_first_piece_of_another(run, tokens):
    extra = set(run.select(type="bank").token_id.values) - set(run.select(word="bank").token_id.values)
    assert {one[0] for one in pieces_of("banknote", tokens)} <= extra
    assert all(tokens[at + 1]["type"].startswith("##") for at in extra)


def test_where_and_other_filters_combine(run, tokens):
    firsts = [tokens[one[0]] for one in pieces_of("bank", tokens)]
    expected = [one["token_id"] for one in firsts if "river" in one["text"] and one["segment"] == 1]
    found = run.select(
        word="bank", segment=1, where="contains(text, $near) -- why", parameters={"near": "river"}
    )
    assert expected and found.token_id.values.tolist() == expected
    assert run.select(word="bank", limit=2).token_id.values.tolist() == [
        one["token_id"] for one in firsts[:2]
    ]


def test_metadata_and_bound_values(tiny, tmp_path):
    genres = ["news", "x' OR true --", "news"]
    records = [{"text": "A bank.", "Year": 1900 + n, "genre": genre} for n, genre in enumerate(genres)]
    run = embed_here(write_records(tmp_path / "a.jsonl", records), tmp_path / "run", tiny)
    where = "(metadata->>'genre') = $genre AND (metadata->>'year')::INT > 1900"
    for asked in ({"word": "bank"}, {"type": "bank"}):
        for genre, expected in (("news", [2]), (genres[1], [1])):
            found = run.select(**asked, where=where, parameters={"genre": genre})
            assert found.sentence_id.values.tolist() == expected


def test_a_word_across_two_windows_leaves_out_their_special_tokens(tiny, tmp_path):
    model = miniature(tiny, tmp_path / "model", 8)
    run = embed_here((), tmp_path / "run", model, texts=["a b c d well-worn e", "qzxqzxqzxqzxqzx"])
    ids = [row["token_id"] for row in rows(run, "FROM tokens WHERE type IN ('well', '-', 'worn')")]
    assert ids == [5, 6, 9]
    assert len(run.table("words")) > 9 and len(run.select(word="qzx" * 5)) == 1
    np.testing.assert_allclose(run.select(word="well-worn"), [stored(run)[ids].mean(axis=0)], atol=1e-6)


@pytest.mark.parametrize(
    "asked",
    [
        {"type": "zzz"},
        {"type": 10**9},
        {"word": "ban"},
        {"word": ""},
        {"word": []},
        {"word": "'; DROP"},
        {"word": "bank", "limit": 0},
    ],
)
def test_nothing_found_is_an_empty_array(run, asked):
    assert run.select(**asked).shape == (0, 128)


@pytest.mark.parametrize(
    "asked, cause",
    [
        ({"type": "bank", "word": "bank"}, "not both"),
        ({"word": "bank", "pool": "max"}, "mean, first, last"),
        ({"segment": 2}, "0 and 1"),
        ({"limit": -1}, "negative"),
        ({"layer": 1}, "It has: 0, 2"),
        ({"layer": -2}, "no layer 1. It has: 0, 2"),
        ({"layer": -4}, "no layer -4"),
        ({"layer": [0, 3]}, "no layer 3"),
        ({"layer": "first"}, "no layer 'first'"),
        ({"type": ["bank", "river"]}, "word= takes several"),
        ({"metadata": {"year": 1900}}, "no field 'year'. They have: none"),
        ({"where": "colour = 1"}, "colour"),
        ({"where": "text = $missing"}, "missing"),
        ({"word": "bank", "where": "text ="}, "--where"),
    ],
)
def test_bad_selections_are_refused(run, asked, cause):
    with pytest.raises(InputError, match=cause):
        run.select(**asked)
