"""What is read from texts in memory. tests/pipeline/test_embed_texts.py follows them into a run."""

import json
from collections import namedtuple
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from small_runs import write_records

from bertspace.errors import InputError
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.inputs.corpus.texts import texts_corpus

TEXTS = ["Mr. Lee left. It rained.", "A  cafe\u0301\nshut.\n\nThe End", "1984"]
SENTENCES = [["Mr. Lee left.", "It rained."], ["A café shut.", "The End"], ["1984"]]
COLUMNS = {"Year": [1850, None, 1901], "text": TEXTS, "genre": ["a", "b", None], "score": [0.5, 2.0, None]}
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
Row = namedtuple("Row", COLUMNS)


def contents(corpus, note):
    """Metadata as it is stored, where 1850 and 1850.0 differ."""
    return [
        ([one.text for one in document.sentences], json.dumps(document.metadata, allow_nan=False))
        for document in corpus.documents(note)
    ]


def read(texts, note=print, split=True, **options):
    with texts_corpus(texts, ReadOptions(**options), split=split) as corpus:
        return contents(corpus, note)


def fingerprint(texts, split=True, **options):
    with texts_corpus(texts, ReadOptions(**options), split=split) as corpus:
        return corpus.fingerprint


STRINGS = {
    "list": lambda: TEXTS,
    "generator": lambda: (one for one in TEXTS),
    "dict's values": lambda: dict(enumerate(TEXTS)).values(),
    "NumPy strings": lambda: np.array(TEXTS),
    "NumPy objects": lambda: np.array(TEXTS, object),
    "Series": lambda: pd.Series(TEXTS, name="story"),
    "categorical Series": lambda: pd.Series(TEXTS, dtype="category"),
    "Index": lambda: pd.Index(TEXTS),
    "Arrow array": lambda: pa.array(TEXTS),
    "Arrow chunks": lambda: pa.chunked_array([TEXTS[:1], [], TEXTS[1:]], pa.large_string()),
    "Arrow dictionary": lambda: pa.array(TEXTS).dictionary_encode(),
}
TABLES = {
    "dicts": lambda: RECORDS,
    "generator": lambda: (one for one in RECORDS),
    "named tuples": lambda: [Row(**one) for one in RECORDS],
    "columns": lambda: COLUMNS,
    "columns of each kind": lambda: (
        COLUMNS
        | {"Year": pd.Series(COLUMNS["Year"]), "text": pa.array(TEXTS), "score": np.array([0.5, 2, np.nan])}
    ),
    "DataFrame with NaN": lambda: pd.DataFrame(COLUMNS),
    "DataFrame with NA": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "DataFrame of Arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "DataFrame of categories": lambda: pd.DataFrame({k: pd.Categorical(v) for k, v in COLUMNS.items()}),
    "index that counts the rows": lambda: pd.DataFrame(COLUMNS, index=[0, 1, 2]),
    "named index": lambda: pd.DataFrame(COLUMNS).set_index("Year"),
    "index that is a column too": lambda: pd.DataFrame(COLUMNS).set_index("Year", drop=False),
    "two named indexes": lambda: pd.DataFrame(COLUMNS).set_index(["Year", "text"]),
    "Series of dicts": lambda: pd.Series(RECORDS),
    "Arrow table": lambda: pa.table(COLUMNS),
    "Arrow batch": lambda: pa.record_batch(COLUMNS),
    "Arrow reader": lambda: pa.table(COLUMNS).to_reader(max_chunksize=2),
}


@pytest.mark.parametrize("form", STRINGS)
def test_strings_in_any_container(form):
    assert read(STRINGS[form]()) == [(sentences, "{}") for sentences in SENTENCES]
    assert fingerprint(STRINGS[form]()) == fingerprint(TEXTS)


@pytest.mark.parametrize("form", TABLES)
def test_a_table_in_any_form_reads_as_its_jsonl_file(tmp_path, form):
    file = write_records(tmp_path / "a.jsonl", RECORDS)
    found = read(TABLES[form]())
    assert found == contents(open_corpus([str(file)], ReadOptions()), print)
    assert found[0] == (SENTENCES[0], '{"year": 1850, "genre": "a", "score": 0.5}')
    assert fingerprint(TABLES[form]()) == fingerprint(RECORDS)


def test_one_string_or_dict_is_one_document():
    assert read(TEXTS[0]) == [(SENTENCES[0], "{}")]
    assert read({"text": TEXTS[0], "tags": ["a", "b"]}) == [(SENTENCES[0], '{"tags": ["a", "b"]}')]


def test_a_long_arrow_table_keeps_every_row():
    table = pa.table({"text": [f"t{n}" for n in range(2100)], "n": range(2100)}).slice(5)
    assert read(table, split=False) == [([f"t{n}"], f'{{"n": {n}}}') for n in range(5, 2100)]


@pytest.mark.parametrize(
    "column, expected",
    [
        (pd.to_datetime(["1900-01-02", None]), "1900-01-02T00:00:00"),
        (np.array(["1900-01-02", "NaT"], "datetime64[ns]"), "1900-01-02T00:00:00"),
        (np.array(["1900-01-02", "NaT"], "datetime64[D]"), "1900-01-02"),
        (pa.array([date(1900, 1, 2), None]), "1900-01-02"),
        (pd.Series([True, None]), True),
        (pd.Series([2**60 + 1, None], dtype="Int64"), 2**60 + 1),
        (pd.Series([np.array([1, 2]), None]), [1, 2]),
        (pd.Series(["007", None]), "007"),
    ],
)
def test_a_value_and_a_missing_one(column, expected):
    found = [metadata for _, metadata in read({"text": ["A", "B"], "x": column})]
    assert found == [json.dumps({"x": expected}), '{"x": null}']


def test_the_text_column_is_named_or_found():
    frame, notes = pd.DataFrame([["A.", "B.", 3]]), []
    assert read(frame, text_column="1") == [(["B."], '{"0": "A.", "2": 3}')]
    assert read([{"Body": "A.", "text": "B."}], text_column="body") == [(["A."], '{"text": "B."}')]
    assert read(["A."], text_column="story") == [(["A."], "{}")]
    assert read([{"Body": "A."}], notes.append) == [(["A."], "{}")]
    assert notes == ["The text is taken from the column 'body'."]


def test_without_splitting_each_string_is_one_sentence():
    expected = ["Mr. Lee left. It rained.", "A café shut. The End", "1984"]
    assert read(TEXTS, split=False) == [([text], "{}") for text in expected]


@pytest.mark.parametrize("container", [list, pd.Series, lambda items: pd.DataFrame({"text": items})])
def test_an_item_without_text_keeps_its_place_and_is_noted(container):
    notes = []
    found = read(container(["A.", None, float("nan"), pd.NA, " ", "B."]), notes.append)
    assert [sentences for sentences, _ in found] == [["A."], [], [], [], [], ["B."]]
    assert notes == ["Warning: texts: 4 records have no text, the first at item 1."]


def test_the_fingerprint_follows_all_that_shapes_the_documents():
    record = {"text": "A. B.", "body": "C.", "year": 1}
    found = [
        fingerprint([record]),
        fingerprint([record, record]),
        fingerprint([record | {"text": "A. D."}]),
        fingerprint([record | {"year": 2}]),
        fingerprint([record], text_column="body"),
        fingerprint([record], language="german"),
        fingerprint([record], split=False),
    ]
    assert len(set(found)) == len(found)


def test_a_files_name_as_a_text_is_noted(tmp_path):
    file, notes = write_records(tmp_path / "a.jsonl", RECORDS), []
    read(str(file), notes.append)
    assert len(notes) == 1 and "give it as the first argument" in notes[0]


@pytest.mark.parametrize(
    "texts, cause",
    [
        ([], "texts= is empty"),
        (iter([]), "used up"),
        (pd.DataFrame({"text": []}), "texts= is empty"),
        (pa.table({"text": pa.array([], pa.string())}), "texts= is empty"),
        (["", None], "empty in every record"),
        (Path("book.txt"), "item 0: book.txt is a path"),
        (["A.", Path("book.txt")], "item 1: book.txt is a path"),
        ([["The", "bank"]], r"item 0: \['The', 'bank'\] is neither a string nor a dict"),
        ([("A.", "B.")], "neither a string nor a dict"),
        (np.arange(3), "neither a string nor a dict"),
        ([{"text": ["The", "bank"]}], "item 0: the column 'text' holds a list"),
        (pd.DataFrame({"story": ["A."], "year": [1]}), "The columns are: 'story', 'year'"),
        (pd.DataFrame([["A.", 1, 2]], columns=["text", "n", "n"]), "two columns are called 'n'"),
        ({"text": ["A.", "B."], "year": [1]}, "text, year differ in length"),
    ],
)
def test_what_is_no_text_is_refused(texts, cause):
    with pytest.raises(InputError, match=cause):
        read(texts)
