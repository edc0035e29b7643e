"""Small files that stand for a huge amount are refused with their limit, and honest ones are read.

Most tests lower a limit, so that a few kilobytes pass it.
"""

import gzip
import json
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from readings import reading, reading_of, saved

from bertspace.errors import InputError
from bertspace.inputs.benchmarks.sense_counts import read_sense_counts
from bertspace.inputs.benchmarks.similarity_sets import read_word_pairs
from bertspace.inputs.corpus.documents import metadata_keys
from bertspace.inputs.corpus.readers import parquet
from bertspace.inputs.labels import read_labels
from bertspace.inputs.probes import probe_files
from bertspace.inputs.probes.lexicon import open_lexicon
from bertspace.inputs.text import delimited, json_lines, limits, workbook

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory.")

HEADER = "file,text,label,token_id,word1,word2,score,focus,word,sense,senses,note"
ROW = "a.txt,It is in a box.,x,1,cat,dog,1,in,box,place,1,"
HELD_READERS = {
    "metadata": lambda path: reading(saved(path.parent, {"a.txt": "Go."}) / "a.txt", metadata=path),
    "labels": lambda path: read_labels(path, print),
    "pairs": lambda path: read_word_pairs(str(path), print),
    "sense counts": lambda path: read_sense_counts(str(path), ["box"], print),
    "probes": lambda path: probe_files.open_probes([str(path)], print),
    "lexicon": lambda path: open_lexicon([str(path)], print, built_in=False),
}


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(limits, "BASE_ALLOWANCE", 10_000)


def xlsx(path, cells):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for (row, column), value in ({(0, 0): "text"} | cells).items():
            sheet.write_string(row, column, value)
    return path


def ods(path, text, rows, columns):
    def row(text, rows, columns):
        return (
            f'<table:table-row table:number-rows-repeated="{rows}">'
            f'<table:table-cell office:value-type="string" table:number-columns-repeated="{columns}">'
            f"<text:p>{text}</text:p></table:table-cell></table:table-row>"
        )

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = row("text", 1, 1) + row(text, rows, columns)
        archive.writestr("content.xml", f'<table:table table:name="s">{body}</table:table>')
    return path


def repeated(value, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, "int32"), [value])


def parquet_file(folder, columns, **options):
    defaults = {"compression": "zstd", "store_schema": False, "dictionary_pagesize_limit": 1 << 30}
    pq.write_table(pa.table(columns), folder / "a.parquet", **defaults | options)
    return folder / "a.parquet"


@only_linux
@pytest.mark.parametrize(
    "make",
    [
        lambda folder: xlsx(folder / "a.xlsx", {(row, 0): "a" * 32_500 for row in range(1, 2000)}),
        lambda folder: xlsx(folder / "a.xlsx", {(1, 0): "Go.", (1_000_000, 3): "stray"}),
        lambda folder: ods(folder / "a.ods", "a" * 1000, 100_000, 1),
        lambda folder: ods(folder / "a.ods", "a", 2000, 1000),
    ],
    ids=["shared string", "far cell", "repeated rows", "repeated cells"],
)
def test_a_workbook_that_needs_too_much_memory_is_refused(tmp_path, monkeypatch, make):
    monkeypatch.setattr(workbook, "BASE_MEMORY", 30_000_000)
    with pytest.raises(InputError, match=r"a\.\w+: the workbook needs more than the limit of 30,"):
        reading(make(tmp_path))


def test_a_workbook_of_one_string_is_refused_where_it_would_fit_the_memory(tmp_path, small_allowance):
    with pytest.raises(InputError, match="a.ods: expands to more than"):
        reading(ods(tmp_path / "a.ods", "Go. " * 100, 10_000, 1))
    assert reading(ods(tmp_path / "b.ods", "Go.", 100, 1)).texts == ["Go."] * 100


def test_a_workbooks_row_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_RECORD", 1000)
    with pytest.raises(InputError, match="a.ods: a row is longer than the limit of 1,000 characters"):
        reading(ods(tmp_path / "a.ods", "a" * 600, 1, 2))


def test_parquet_with_too_many_columns_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_PARQUET_COLUMNS", 2)
    with pytest.raises(InputError, match="a.parquet: has 3 columns, and the limit is 2"):
        reading(parquet_file(tmp_path, {"text": ["Go."], "other": [{"a": 1, "b": 2}]}))


LONG = "a" * 20_000
ROWS = 300
OFFSETS = np.arange(ROWS + 1, dtype="int32")


@pytest.mark.parametrize("store_schema", [False, True])
@pytest.mark.parametrize(
    "column",
    [
        repeated(LONG, ROWS),
        repeated(LONG.encode(), ROWS),
        pa.StructArray.from_arrays([repeated(LONG, ROWS)], ["inner"]),
        pa.ListArray.from_arrays(OFFSETS, repeated(LONG, ROWS)),
        pa.MapArray.from_arrays(OFFSETS, ["key"] * ROWS, repeated(LONG, ROWS)),
        pa.ListArray.from_arrays(OFFSETS * 2000, np.zeros(ROWS * 2000, "int8")),
        pa.nulls(ROWS, pa.binary(20_000)),
    ],
    ids=["string", "bytes", "struct", "list", "map", "run of numbers", "fixed width"],
)
def test_parquet_that_repeats_a_value_is_refused_before_its_first_row(
    tmp_path, small_allowance, column, store_schema
):
    path = parquet_file(tmp_path, {"text": ["Go."] * ROWS, "other": column}, store_schema=store_schema)
    with pytest.raises(InputError, match="a.parquet: expands to more than"):
        next(parquet.parquet_records(path, None, print))


@pytest.mark.parametrize(
    ("column", "options"),
    [
        (repeated(LONG, ROWS), {}),
        (pa.array([None] * 20 + [LONG] * (ROWS - 20)), {}),
        (pa.ListArray.from_arrays(OFFSETS, repeated(LONG, ROWS)), {}),
        (pa.array([LONG] * ROWS), {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
    ],
    ids=["dictionary", "nulls first", "list", "deltas"],
)
def test_parquet_is_decoded_in_batches_that_allow_for_repeats(tmp_path, monkeypatch, column, options):
    monkeypatch.setattr(parquet, "_WORST_BATCH_BYTES", 200_000)
    path = parquet_file(tmp_path, {"other": column}, **options)
    with path.open("rb") as file:
        batches = list(parquet._measured_batches(file, path))
    assert max(map(len, batches)) == 9
    assert [value for batch in batches for value in batch["other"].to_pylist()] == column.to_pylist()


def test_a_parquet_row_past_the_limit_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_RECORD", 1000)
    notes = ["é" * 900] * 5
    assert len(reading(parquet_file(tmp_path, {"text": ["Go."] * 5, "note": notes})).texts) == 5
    notes[3] = "a" * 1000
    with pytest.raises(InputError, match="a.parquet, row 4: longer than the limit of 1,000 characters"):
        reading(parquet_file(tmp_path, {"text": ["Go."] * 5, "note": notes}))


@only_linux
def test_one_parquet_list_that_would_fill_the_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_TRIAL_MEMORY", 100_000_000)
    lists = pa.ListArray.from_arrays([0, 0, 10_000], repeated(LONG, 10_000))
    with pytest.raises(InputError, match="a few rows expand to more than the limit of 100,000,000 bytes"):
        reading(parquet_file(tmp_path, {"text": ["Go.", "Stop."], "other": lists}))


def test_gzipped_parquet_that_passes_its_trial_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_WORST_BATCH_BYTES", 100)
    monkeypatch.setattr(parquet, "_SMALL_FILE", 0)
    path = parquet_file(tmp_path, {"text": ["Go.", "Stop."], "words": [["go"] * 50, []]})
    found = reading_of(tmp_path, "b.parquet.gz", gzip.compress(path.read_bytes()))
    assert found.metadata == [{"words": ["go"] * 50}, {"words": []}]


def test_very_many_columns_of_one_name_are_read(tmp_path):
    found = reading_of(tmp_path, "a.csv", "text" + ",a" * 20_000 + "\nGo." + ",1" * 20_000)
    assert list(found.metadata[0]) == ["a", *(f"a_{number}" for number in range(2, 20_001))]
    assert metadata_keys(["a", "a_3", "a", "a", "a_2"]) == ["a", "a_3", "a_2", "a_4", "a_2_2"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,b,c,d\nGo.,1,2,3\n"),
        ("a.jsonl", '{"text": "Go.", "b": 1, "c": 2, "d": 3}'),
        ("a.json", '[{"text": "Go.", "b": 1, "c": 2, "d": 3}]'),
    ],
)
def test_too_many_columns_are_refused(tmp_path, monkeypatch, name, content):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 3)
    with pytest.raises(InputError, match="line 1: has 4 columns, and the limit is 3"):
        reading_of(tmp_path, name, content)


@pytest.mark.parametrize("header", ["text" + ",a" * 2000, "text," + "a" * 20_000], ids=["wide", "long"])
def test_a_huge_header_above_many_short_rows_is_refused(tmp_path, small_allowance, header):
    with pytest.raises(InputError, match="a.csv.gz: expands to more than"):
        reading_of(tmp_path, "a.csv.gz", gzip.compress((header + "\nGo.," * 1000).encode()))


@pytest.mark.parametrize(
    "start", ["id,text\n1,", "id\ttext\n1\t", "text\n"], ids=["csv", "tsv", "one column"]
)
@pytest.mark.parametrize("cell", ["a\n" * 400, ("a" * 99 + "\n") * 200], ids=["lines", "characters"])
def test_a_cell_past_the_limit_is_refused_and_never_read_as_rows(tmp_path, monkeypatch, start, cell):
    monkeypatch.setattr(delimited, "MAX_RECORD", 10_000)
    monkeypatch.setattr(delimited, "MAX_RECORD_LINES", 300)
    with pytest.raises(
        InputError, match="line 2: a row is longer than the limit of 10,000 characters or 300"
    ):
        reading_of(tmp_path, "a.csv.gz", gzip.compress(f'{start}"{cell}"\n'.encode()))


def test_one_bare_quote_in_a_long_tsv_is_no_long_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_RECORD_LINES", 300)
    found = reading_of(tmp_path, "a.tsv", 'id\ttext\n1\t"Go.\n' + "2\tStop.\n" * 400)
    assert found.texts == ['"Go.'] + ["Stop."] * 400


def test_a_row_longer_than_the_sample_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE_CHARACTERS", 100)
    found = reading_of(tmp_path, "a.csv", 'text;id\n"' + "Go, then; go. " * 50 + '";1\nStop.;2\n')
    assert (found.texts, found.metadata) == (["Go, then; go."] * 50 + ["Stop."], [{"id": 1}, {"id": 2}])


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_json_record_of_too_many_values_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(json_lines, "MAX_RECORD_VALUES", 100)
    punctuation = {"text": "Go.", "note": '\\",[{' * 200}
    assert reading_of(tmp_path, name, json.dumps(punctuation)).texts == ["Go."]
    with pytest.raises(InputError, match="line 1: has more than the limit of 100 values"):
        reading_of(tmp_path, name, json.dumps({"text": "Go.", "note": [[]] * 100}))


def test_a_long_field_beside_a_long_list_is_refused(tmp_path, small_allowance):
    record = {"note": "a" * 50_000, "items": [{"text": ""}] * 2000 + [{"text": "Go."}]}
    with pytest.raises(InputError, match="a.json: expands to more than"):
        reading_of(tmp_path, "a.json", json.dumps(record), text_column="items.text")


@pytest.mark.parametrize("read", HELD_READERS.values(), ids=HELD_READERS)
def test_a_table_that_is_held_in_memory_may_not_unpack_to_any_size(tmp_path, small_allowance, read):
    content = HEADER + f"\n{ROW}{'a' * 10_000}" * 50
    with pytest.raises(InputError, match="t.csv.gz: expands to more than"):
        read(saved(tmp_path, {"t.csv.gz": gzip.compress(content.encode())}) / "t.csv.gz")


def test_the_same_table_is_read_as_a_corpus_or_unpacked(tmp_path, small_allowance):
    content = HEADER + f"\n{ROW}{'a' * 10_000}" * 50
    assert len(reading_of(tmp_path, "t.csv.gz", gzip.compress(content.encode())).texts) == 50
    assert len(HELD_READERS["pairs"](saved(tmp_path, {"t.csv": content}) / "t.csv").scores) == 50


def test_json_pairs_whose_keys_all_differ_are_refused(tmp_path, small_allowance):
    lines = (json.dumps({"word1": "a", "word2": "b", "score": 1, f"k{at}": 0}) for at in range(500))
    with pytest.raises(InputError, match="t.jsonl: expands to more than"):
        HELD_READERS["pairs"](saved(tmp_path, {"t.jsonl": "\n".join(lines)}) / "t.jsonl")


def test_json_probes_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(probe_files, "MAX_RECORD", 100)
    with pytest.raises(InputError, match="t.json: longer than the limit of 100 characters"):
        HELD_READERS["probes"](saved(tmp_path, {"t.json": json.dumps([{"query": "a" * 100}])}) / "t.json")


@pytest.mark.parametrize("store_schema", [False, True])
def test_parquet_columns_of_every_type_are_measured_and_read_whole(tmp_path, monkeypatch, store_schema):
    monkeypatch.setattr(parquet, "_WORST_BATCH_BYTES", 20_000)
    monkeypatch.setattr(parquet, "MAX_RECORD", 600)
    typed = {
        "null": (None, pa.null()),
        "view": ("é", pa.string_view()),
        "large": ("a", pa.large_string()),
        "fixed": (b"ab", pa.binary(2)),
        "category": ("a", pa.dictionary(pa.int8(), pa.string())),
        "json": ("{}", pa.json_()),
        "map": ([("a", ["b"])], pa.map_(pa.string(), pa.list_(pa.string()))),
        "pair": ([1.0, 2.0], pa.list_(pa.float32(), 2)),
        "lists": ([[{"a": "b", "c": 1}], []], None),
        "large list": (["a"], pa.large_list(pa.string())),
    }
    columns = {name: pa.array([value, value, None] * 20, kind) for name, (value, kind) in typed.items()}
    path = parquet_file(tmp_path, columns, store_schema=store_schema)
    found = [
        dict(zip(names, row, strict=True)) for _, names, row in parquet.parquet_records(path, None, print)
    ]
    assert found == pq.read_table(path).to_pylist()
