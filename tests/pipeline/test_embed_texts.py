"""`embed(texts=...)`, from the call to the vectors. tests/inputs/test_texts.py has every container."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from small_runs import embed_here, plain_model, plain_tokenizer, plain_vectors, rows, stored, write_records

import bertspace as bs

RECORDS = [
    {"story": "The bank shut. Mr. Lee left. It rained.", "year": 1850},
    {"story": "A river bank.", "year": None},
    {"story": "Banknotes rot. Cafés don't.", "year": 1901},
]


@pytest.fixture(scope="module")
def from_file(tiny, tmp_path_factory):
    file = write_records(tmp_path_factory.mktemp("file") / "a.jsonl", RECORDS)
    return embed_here(file, None, tiny, text_column="story")


@pytest.mark.parametrize("container", [iter, pd.DataFrame, pa.Table.from_pylist])
def test_records_give_the_run_that_their_file_gives(from_file, tiny, container):
    run = embed_here((), None, tiny, texts=container(RECORDS), text_column="story")
    for query in ("FROM sentences", "FROM tokens", "SELECT document_id, metadata FROM documents"):
        assert rows(run, query) == rows(from_file, query)
    assert len(rows(run, "FROM sentences")) == 6
    np.testing.assert_array_equal(stored(run), stored(from_file))


def test_without_splitting_the_vectors_are_those_of_each_string_alone(tiny):
    texts = [record["story"] for record in RECORDS]
    run = embed_here((), None, tiny, texts=np.array(texts), split=False)
    model, tokenizer = plain_model(tiny), plain_tokenizer(tiny)
    expected = np.concatenate([plain_vectors(model, tokenizer(text)) for text in texts])
    np.testing.assert_allclose(run.select(), expected, atol=1e-4)
    assert run.table("sentences").text.tolist() == texts


@pytest.mark.parametrize("split", [True, False])
def test_the_document_id_is_the_items_index(tiny, capsys, split):
    texts = ["", "A bank.", None, "\u200b", "Mud.", "The bank.", " "]
    run = embed_here((), None, tiny, texts={"text": texts, "n": range(7)}, split=split)
    assert "3 records have no text, the first at item 0" in capsys.readouterr().err
    found = run.occurrences("bank")
    assert found.document_id.tolist() == found.n.tolist() == [1, 5]
    assert run.table("documents").name.tolist() == [f"texts[{n}]" for n in range(7)]
    if not split:
        assert run.table("sentences").sentence_id.tolist() == [1, 4, 5]


def test_the_same_texts_resume_and_others_are_refused(tiny, tmp_path):
    def embed(texts, **options):
        return embed_here((), tmp_path, tiny, texts=texts, text_column="story", shard_rows=16, **options)

    expected = stored(embed(RECORDS))
    lost, *kept = sorted(file for file in (tmp_path / "store.zarr/embedding/c").rglob("*") if file.is_file())
    written = [file.stat().st_mtime_ns for file in kept]
    lost.unlink()
    np.testing.assert_allclose(stored(embed(pd.DataFrame(RECORDS))), expected, atol=1e-5)
    for other in (RECORDS[::-1], [record | {"year": 1} for record in RECORDS]):
        with pytest.raises(bs.StoreError, match="other settings: the corpus"):
            embed(other)
    assert kept and [file.stat().st_mtime_ns for file in kept] == written


@pytest.mark.parametrize(
    "corpus",
    [
        "She sat on the river bank.",
        "bank",
        "Either/or, she said. See https://example.org now.",
        "A long one.\n" * 1000,
        ["The bank shut.", "It rained."],
        pd.Series(["The bank shut.", "It rained."]),
        RECORDS,
        RECORDS[0],
        pd.DataFrame(RECORDS),
        pa.Table.from_pylist(RECORDS),
    ],
    ids=lambda corpus: type(corpus).__name__,
)
def test_text_in_the_place_of_a_path_is_sent_to_texts(tiny, tmp_path, corpus):
    with pytest.raises(bs.InputError, match="texts="):
        bs.embed(corpus, tmp_path / "run", model=tiny)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["book.txt", "my books/first book.txt", "books/first"])
def test_a_mistyped_path_is_not_taken_for_text(tiny, name):
    with pytest.raises(bs.InputError, match=name) as refusal:
        bs.embed(name, model=tiny)
    assert "texts=" not in str(refusal.value)


@pytest.mark.parametrize(
    "given, cause",
    [
        ({}, "needs a corpus"),
        ({"corpus": "sample", "texts": ["A."]}, "give no corpus"),
        ({"texts": ["A."], "format": "lines"}, "give no corpus, format"),
        ({"corpus": "sample", "split": False}, "format='lines'"),
        ({"texts": iter([])}, "used up"),
        ({"texts": ["\u200b"]}, "no text to encode"),
    ],
)
def test_a_refused_call_leaves_nothing(tiny, tmp_path, given, cause):
    with pytest.raises(bs.InputError, match=cause):
        bs.embed(out=tmp_path / "run", model=tiny, **given)
    assert not (tmp_path / "run").exists()


def test_a_sentence_that_gives_no_piece_is_skipped_and_noted(tiny, capsys):
    run = bs.embed(texts=["A bank.", "\u0301", "A river."], model=tiny)
    assert "Skipped 1 sentence with nothing to encode." in capsys.readouterr().err
    assert run.table("sentences").text.tolist() == ["A bank.", "A river."]
