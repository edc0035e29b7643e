"""JSON Lines, CSV and Parquet as corpora."""

import csv
import datetime
import gzip
import io
import json
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertspace.errors import InputError
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus

RECORDS = [
    {"id": "007", "year": 1851, "weight": 0.5, "text": 'A heading\n\nShe said "no"; he left, naïvely. Go.'},
    {"id": "12", "year": None, "weight": -1.25, "text": "The bank faces\nthe bank."},
]
EXPECTED = [
    ({"id": "007", "year": 1851, "weight": 0.5}, ["A heading", 'She said "no"; he left, naïvely.', "Go."]),
    ({"id": "12", "year": None, "weight": -1.25}, ["The bank faces the bank."]),
]


def csv_text(separator=",", header=tuple(RECORDS[0]), **dialect):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, **dialect)
    writer.writerows([header, *(record.values() for record in RECORDS)])
    return text.getvalue()


def jsonl_text(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet_bytes(table):
    pq.write_table(table, buffer := io.BytesIO(), row_group_size=1)
    return buffer.getvalue()


def workbook_bytes():
    book = openpyxl.Workbook()
    for row in (RECORDS[0], *(record.values() for record in RECORDS)):
        book.active.append(list(row))
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def corpus(folder, name, content, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_corpus([str(folder / name)], ReadOptions(**options))


def read(folder, name, content, notes=None, **options):
    documents = corpus(folder, name, content, **options).documents(print if notes is None else notes.append)
    return [(document.metadata, [s.text for s in document.sentences]) for document in documents]


FORMS = {
    "clean.csv": csv_text(),
    "tabs.tsv": csv_text("\t"),
    "semicolons.csv": csv_text(";"),
    "bars.csv": csv_text("|"),
    "quoted.csv": csv_text(quoting=csv.QUOTE_ALL),
    "header.CSV": csv_text(header=["ID", " Year", "Weight ", "TEXT"]),
    "title.csv": "Text,,,\nExported today\n\n" + csv_text() + ",,,\n\n",
    "hint.csv": "sep=;\r\n" + csv_text(";"),
    "western.csv": csv_text().encode("cp1252"),
    "excel.txt": csv_text("\t").encode("utf-16"),
    "mac.csv": csv_text(lineterminator="\n").replace("\n", "\r"),
    "a.jsonl": "\ufeff" + jsonl_text(RECORDS).replace("\n", "\r\n\r\n"),
    "lines.txt": jsonl_text(RECORDS),
    "a.json": json.dumps(RECORDS, indent=2),
    "a.xlsx": workbook_bytes(),
    "a.parquet": parquet_bytes(pa.Table.from_pylist(RECORDS)),
    "part-0": parquet_bytes(pa.Table.from_pylist(RECORDS)),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_documents(tmp_path, name):
    content = FORMS[name]
    assert json.dumps(read(tmp_path, name, content)) == json.dumps(EXPECTED)
    if name != "a.xlsx":  # which is zipped already
        assert read(tmp_path, f"{name}.gz", gzip.compress((tmp_path / name).read_bytes())) == EXPECTED


@pytest.mark.parametrize("name", ["clean.csv", "a.jsonl", "a.parquet"])
def test_the_text_column_can_be_chosen(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: no column called 'txt'.*'id', 'year', 'weight', 'text'"):
        corpus(tmp_path, name, FORMS[name], text_column="txt")
    assert [texts for _, texts in read(tmp_path, name, FORMS[name], text_column="ID")] == [["007"], ["12"]]
    by_id = corpus(tmp_path, name, FORMS[name], text_column="id")
    assert by_id.fingerprint != corpus(tmp_path, name, FORMS[name]).fingerprint


@pytest.mark.report
def test_another_usual_name_is_used_and_reported(tmp_path):
    assert read(tmp_path, "a.csv", "n,Body\n1,Go.\n", notes := []) == [({"n": 1}, ["Go."])]
    assert notes == ["a.csv: the text is taken from the column 'body'."]


def test_bare_quotes_in_a_tsv_join_no_rows(tmp_path):
    found = read(tmp_path, "a.tsv", 'n\ttext\n1\t"Go on\n2\tand on"\n3\t"No," he said\n')
    assert [texts for _, texts in found] == [['"Go on'], ['and on"'], ['"No," he said']]


def test_a_single_column_keeps_its_commas(tmp_path):
    assert read(tmp_path, "a.csv", "text\nYes, he said.\n") == [({}, ["Yes, he said."])]


@pytest.mark.parametrize(
    "cell", ["007", "1.10", "1e5", "+4", "-0", "12345678901234567890", "1_000", "nan", "１"]
)
def test_a_column_with_an_id_in_it_stays_text(tmp_path, cell):
    found = read(tmp_path, "a.csv", "code,text\n" + "5,Go.\n" * 1500 + f"{cell},Go.\n")
    assert [found[0][0], found[-1][0]] == [{"code": "5"}, {"code": cell}]


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    st.lists(st.integers(-(10**14), 10**14) | st.floats(allow_nan=False, allow_infinity=False), min_size=1)
)
def test_numbers_survive_a_csv(tmp_path_factory, numbers):
    found = read(tmp_path_factory.mktemp("csv"), "a.csv", "n,text\n" + "".join(f"{n},Go\n" for n in numbers))
    assert repr([metadata["n"] for metadata, _ in found]) == repr(numbers)


def test_no_column_hides_another(tmp_path):
    ((metadata, _),) = read(tmp_path, "a.csv", ",tag,tag,Year,year,text,\n0,a,b,1,2,Go.,\n")
    assert metadata == {"column_1": 0, "tag": "a", "tag_2": "b", "Year": 1, "year": 2}


def test_metadata_is_strict_json(tmp_path):
    line = '{"text": "Go \\ud83d", "n": NaN, "deep": {"a": [Infinity, "\\ud83d", "e\\u0301", true]}}'
    assert read(tmp_path, "a.jsonl", line) == [
        ({"n": None, "deep": {"a": [None, "\ufffd", "\xe9", True]}}, ["Go \ufffd"])
    ]
    table = pa.table(
        {
            "text": [b"Go."],
            "day": [datetime.date(1851, 10, 18)],
            "time": pa.array([1_000_000_001], pa.timestamp("ns")),
            "price": [Decimal("2.5")],
            "genre": pa.array(["novel"]).dictionary_encode(),
        }
    )
    assert read(tmp_path, "a.parquet", parquet_bytes(table)) == [
        ({"day": "1851-10-18", "time": "1970-01-01T00:00:01", "price": 2.5, "genre": "novel"}, ["Go."])
    ]


def test_records_without_text_are_counted_and_keep_the_numbering(tmp_path):
    content = jsonl_text([{"n": 1}, {"text": None}, {"text": " "}, {"Text": "Go."}, {"text": 1984}])
    documents = corpus(tmp_path, "a.jsonl", content).documents((notes := []).append)
    assert [(d.name, [s.text for s in d.sentences]) for d in documents] == [
        ("a.jsonl#4", ["Go."]),
        ("a.jsonl#5", ["1984"]),
    ]
    assert notes == ["Warning: a.jsonl: 3 records have no text, the first at line 1."]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "n,text\n", "has no records"),
        ("a.csv", "n,text\n1,\n", "'text' is empty in every record"),
        ("a.csv", "n,text\n1,Go.\n2,Yes, he said.\n", "line 3: 3 cells, but the header has 2"),
        ("a.csv", 'n,text\n1,"Go.\n2,Stop.\n', "line 2: a quote is not closed"),
        ("a.csv", "text,text\nGo.,Stop.\n", "more than one column is called 'text'"),
        ("a.jsonl", '{"text": "Go."}\n{"text": "St', "line 2: not a JSON object"),
        ("a.jsonl", '{"text": ["Go", "on"]}', "line 1: the column 'text' holds a list"),
        ("a.jsonl", '{"a":' * 100_000, "line 1: not a JSON object"),
        ("a.parquet", "Some text.", "not a Parquet file"),
        ("a.parquet", "", "is empty"),
        ("a.parquet", FORMS["a.parquet"][:-20], "or a damaged one"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_near_the_top_are_refused_on_opening(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        corpus(tmp_path, name, content)


def test_a_fault_far_down_is_refused_on_reading(tmp_path):
    with pytest.raises(InputError, match="line 2001: not a JSON object"):
        read(tmp_path, "a.jsonl", jsonl_text([{"text": "Go"}] * 2000) + "oops\n")


def test_a_book_fits_in_a_cell(tmp_path):
    ((_, sentences),) = read(tmp_path, "a.csv", 'n,text\n1,"' + "The owl slept, again. " * 10_000 + '"\n')
    assert sentences == ["The owl slept, again."] * 10_000
