"""Selecting by metadata, and the refusal of a field that no document has."""

from datetime import date

import numpy as np
import pytest
from small_runs import embed_here

import bertspace as bs

RECORDS = [
    {"Year": 1850, "genre": "news", "a/b": "x", "it's": 1, "p": 1e-7, "old": True, "by": {"name": "Lee"}},
    {"Year": 1850.0, "genre": "null", "a/b": "y", "p": 0.5, "old": False, "day": date(1900, 1, 2)},
    {"Year": 1901, "genre": None, "tags": ["é", "b"]},
    {"genre": "x' OR true --"},
]
REFUSAL = "no field 'yaer'. They have: a/b, by, day, genre, it's, old, p, tags, year."


@pytest.fixture(scope="module")
def run(tiny):
    return embed_here((), None, tiny, texts=[record | {"text": "A bank."} for record in RECORDS])


@pytest.mark.parametrize(
    "metadata, expected",
    [
        ({"year": 1850}, [0, 1]),
        ({"YEAR": np.float64(1850)}, [0, 1]),
        ({"year": np.array([1901, 7])}, [2]),
        ({"year": range(1800, 1900)}, [0, 1]),
        ({"year": "1901"}, [2]),
        ({"year": None}, [3]),
        ({"year": [1901, float("nan")]}, [2, 3]),
        ({"year": []}, []),
        ({"year": 1850, "genre": "news"}, [0]),
        ({"genre": "News"}, []),
        ({"genre": "null"}, [1]),
        ({"genre": None}, [2]),
        ({"genre": "x' OR true --"}, [3]),
        ({"a/b": "y"}, [1]),
        ({"p": 1e-7}, [0]),
        ({"old": False}, [1]),
        ({"day": date(1900, 1, 2)}, [1]),
        ({"tags": [["é", "b"]]}, [2]),
        ({}, [0, 1, 2, 3]),
    ],
)
def test_documents_are_chosen_by_value(run, metadata, expected):
    for asked in ({"word": "bank"}, {"type": "bank"}):
        assert run.select(**asked, metadata=metadata).sentence_id.values.tolist() == expected


@pytest.mark.parametrize(
    "spelling",
    [
        "metadata->>'FIELD'",
        "METADATA -> 'FIELD'",
        "metadata->>'$.FIELD'",
        "metadata->>'$.\"FIELD\"'",
        "metadata->>'/FIELD'",
        "metadata->>$field",
        "metadata->>$$FIELD$$",
        "metadata->>('FIELD')",
        "metadata->>'FIELD' || ' AD'",
        "(metadata->>['genre', 'FIELD'])[2]",
        "\"metadata\"->>'FIELD'",
        "(metadata)->>'FIELD'",
        "metadata::JSON->>'FIELD'",
        "metadata.FIELD",
        'metadata."FIELD"',
        "metadata['FIELD']",
        "metadata.json_extract_string('FIELD')",
        "json_extract(metadata, '$.FIELD')",
        "json_extract_string(metadata, $field)",
        "json_extract_path_text (metadata, 'FIELD')",
        "json_value(metadata, 'FIELD')",
    ],
)
def test_a_misspelt_field_is_refused_however_it_is_reached(run, spelling):
    def select(field):
        where = f"({spelling.replace('FIELD', field)})::VARCHAR LIKE '1901%'"
        parameters = {"field": field} if "$field" in spelling else None
        return run.select(type="bank", where=where, parameters=parameters)

    assert select("year").sentence_id.values.tolist() == [2]
    with pytest.raises(bs.InputError, match=REFUSAL):
        select("yaer")


@pytest.mark.parametrize(
    "call",
    [
        lambda run: run.select(word="bank", metadata={"yaer": 1850}),
        lambda run: run.occurrences("bank", metadata={"yaer": 1850}),
        lambda run: run.occurrences("bank", where="metadata.yaer = 1850"),
        lambda run: run.sql("SELECT d.metadata->>'yaer' FROM documents d"),
        lambda run: run.sql("SELECT json_extract(d.metadata, $key) FROM documents d", key="$.yaer.first"),
        lambda run: run.sql("-- it's\nSELECT 1 AS \"it's\", /* it's */ metadata.yaer, 'a' FROM documents"),
    ],
)
def test_every_door_refuses_it(run, call):
    with pytest.raises(bs.InputError, match=REFUSAL):
        call(run)


def test_sql_needs_the_stored_case_and_a_named_query_does_not(run):
    with pytest.raises(bs.InputError, match="no field 'Year'. They have: .*year"):
        run.sql("SELECT metadata->>'Year' FROM documents")
    assert run.sql(name="word_counts", word="bank", field="Year")["count"].sum() == 4
    with pytest.raises(bs.InputError, match="yaer.*They have: .*year"):
        run.sql(name="word_counts", word="bank", field="yaer")


@pytest.mark.parametrize(
    "query, expected",
    [
        ("SELECT metadata->>'it''s' FROM documents", "1"),
        ("SELECT metadata->>'a/b' FROM documents", "x"),
        ("SELECT metadata->>'/a~1b' FROM documents", "x"),
        ("SELECT metadata->>'$.by.name' FROM documents", "Lee"),
        ("SELECT metadata->'by'->>'name' FROM documents", "Lee"),
        ("SELECT metadata.by.name FROM documents", '"Lee"'),
        ("SELECT (metadata->>'$..name')[1] FROM documents", "Lee"),
        ("SELECT (metadata->>'$.*')[2] FROM documents", "news"),
        ("SELECT metadata.json_keys()[1] FROM documents", "year"),
        ("SELECT metadata->>('gen' || 're') FROM documents", "news"),
        ("SELECT json_extract_string(metadata, '$.' || 'genre') FROM documents", "news"),
        ("SELECT json_extract_string(metadata, 'it''' || 's') FROM documents", "1"),
        ("SELECT json_exists(metadata, 'yaer') FROM documents", False),
        ("SELECT 'metadata.csv' -- metadata.yaer", "metadata.csv"),
        ("SELECT $$metadata.csv$$ /* metadata.yaer\n */", "metadata.csv"),
        ('SELECT 1 AS "metadata.word"', 1),
        ("SELECT my_metadata.a FROM (SELECT {'a': 1} AS my_metadata)", 1),
        ("WITH metadata AS (SELECT 1 AS a) SELECT metadata.a FROM metadata", 1),
        ("SELECT metadata.a FROM (SELECT 1 AS a) metadata", 1),
        ("SELECT metadata->>'name' FROM (SELECT metadata.by AS metadata FROM documents)", "Lee"),
    ],
)
def test_no_false_alarm(run, query, expected):
    assert run.sql(query).iloc[0, 0] == expected


def test_the_command_refuses_it_too(run, command):
    done = command("sql", run.path, "SELECT metadata->>'yaer' AS year FROM documents", status=2)
    assert not done.out and REFUSAL in done.err
    assert not command("sql", run.path, "SELECT metadata->>'year' FROM documents").err
