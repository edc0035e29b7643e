"""`Run.occurrences` against regular expressions over the texts."""

import re

import numpy as np
import pytest
from small_runs import embed_here, stored

import bertspace as bs

RECORDS = [
    {"text": "Bank on the river bank, 北京 🙂 bank", "year": 1850, "word": "a", "vector": 1, "tags": ["x"]},
    {"text": "No banknote at the café bank.", "word": "b", "metadata.word": "c", "metadata": "d"},
    {"text": "İzmir has a well-worn ΟΔΟΣ.", "year": 1901},
]
WORDS = ["bank", "river bank", "CAFÉ", "well-worn", "banknote"]


@pytest.fixture(scope="module")
def run(tiny):
    return embed_here((), None, tiny, texts=RECORDS, split=False, layers="all")


def brute_force():
    found = [
        (number, match.start(), match.end(), word.lower(), record["text"])
        for number, record in enumerate(RECORDS)
        for word in WORDS
        for match in re.finditer(rf"\b{word}\b", record["text"], re.IGNORECASE)
    ]
    return sorted(found)


@pytest.mark.parametrize("width", [None, 0, 6, np.int64(1000)])
def test_contexts(run, width):
    found = run.occurrences(WORDS, width=width)
    columns = ["document_id", "word_start", "word_end", "query", "left", "word", "right"]
    assert found[columns].values.tolist() == [
        [number, start, end, query, text[:start][::-1][:width][::-1], text[start:end], text[end:][:width]]
        for number, start, end, query, text in brute_force()
    ]
    assert len(found) == 8 and found.lemma.isna().all() and found.pos.isna().all()


def test_without_words_every_word_is_a_row(run):
    found = run.occurrences()
    assert "".join(found.word) == "".join(record["text"] for record in RECORDS).replace(" ", "")
    assert (found.left + found.word + found.right).tolist() == [RECORDS[n]["text"] for n in found.document_id]


def test_each_field_has_a_column_that_hides_no_other(run):
    found = run.occurrences(["river", "café", "İzmir"], vectors=True)
    fields = found.iloc[:, found.columns.get_loc("document") + 1 : found.columns.get_loc("document_id")]
    assert fields.astype(object).where(fields.notna(), None).to_dict("list") == {
        "metadata": [None, "d", None],
        "metadata.word": [None, "c", None],
        "tags": [["x"], None, None],
        "metadata.vector": [1, None, None],
        "metadata.metadata.word": ["a", "b", None],
        "year": [1850, None, 1901],
    }
    assert found.year.dtype == "Int64" and found.word.tolist() == ["river", "café", "İzmir"]


@pytest.mark.parametrize(
    "options, layer, part",
    [
        ({}, 2, slice(None)),
        ({"layer": -2, "pool": "first"}, 1, slice(1)),
        ({"layer": 0, "pool": "last"}, 0, slice(-1, None)),
    ],
)
def test_vectors_are_those_of_the_store_and_of_select(run, options, layer, part):
    found, vectors = run.occurrences(WORDS, vectors=True, **options), stored(run, layer)
    tokens = run.table("tokens").dropna()
    expected = [
        vectors[tokens.token_id[(tokens.sentence_id == number) & tokens.char_start.between(start, end - 1)]]
        for number, start, end, *_ in brute_force()
    ]
    np.testing.assert_allclose(np.stack(found.vector), [one[part].mean(0) for one in expected], atol=1e-6)
    np.testing.assert_array_equal(np.stack(found.vector), run.select(word=WORDS, **options))


def test_filters_combine(run):
    where = {"where": "word_start > $least", "parameters": {"least": 0}}
    assert run.occurrences("bank", metadata={"year": 1850}, **where).word_start.tolist() == [18, 29]
    assert run.occurrences("bank", limit=1, **where).word_start.tolist() == [18]


@pytest.mark.parametrize("words", ["zebra", []])
def test_no_match_is_an_empty_frame_with_every_column(run, words):
    found = run.occurrences(words, vectors=True)
    assert found.empty and list(found.columns) == list(run.occurrences("bank", vectors=True).columns)


def test_only_words_that_are_absent_are_noted(run, capsys):
    assert len(run.occurrences(["BANKNOTE", "İzmir", "ΟΔΟΣ", "cafe\u0301"])) == 4
    assert run.occurrences("river", metadata={"year": 1901}).empty
    assert not capsys.readouterr().err
    run.occurrences(["bank", "rivers", "rivers"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "'rivers' does not occur" in line and line.endswith("Similar words that do: river.")
    run.occurrences([f"x{n}" for n in range(13)])
    assert capsys.readouterr().err.splitlines()[10:] == ["Nor do 3 more of the words."]


@pytest.mark.parametrize(
    "options, cause",
    [({"width": -1}, "negative"), ({"layer": 3}, "no layer 3"), ({"layer": [0, 1]}, "no layer")],
)
def test_bad_options_are_refused(run, options, cause):
    with pytest.raises(bs.InputError, match=cause):
        run.occurrences("bank", **options)
