"""A run's connection, as results change, are damaged, or come from another release."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import duckdb
import numpy as np
import pytest
from small_runs import embed_here, stored_run

import bertspace as bs
from bertspace.analysis.senses.tables import SENSES
from bertspace.api.analyses import TABLES
from bertspace.errors import DamageError
from bertspace.store.results import new_draft

# An optimiser can answer some of these without a look at the rows.
READS = [
    "FROM senses",
    "SELECT count(*) FROM senses",
    "FROM senses WHERE layer = 2 AND word = 'bank'",
    "FROM senses WHERE word IS NOT NULL",
    "FROM senses WHERE false",
    "FROM senses LIMIT 0",
    "FROM tokens JOIN senses USING (token_id)",
    "FROM tokens LEFT JOIN senses USING (token_id)",
    "FROM tokens ANTI JOIN senses USING (token_id)",
    "SELECT EXISTS (FROM senses WHERE sense = 1)",
    "FROM query_table('sen' || 'ses')",
]


@pytest.fixture(scope="module")
def embedded(tiny):
    return embed_here((), None, tiny, texts=["A bank. The river bank.", "Mud."])


@pytest.fixture
def run(embedded, tmp_path):
    return bs.open_run(shutil.copytree(embedded.path, tmp_path / "run"))


def commit(run, name, rows, table=SENSES, needs=(), **options):
    stored = stored_run(run.path)
    draft = new_draft(stored, name)
    manifest = draft.commit([draft.write(table, rows)], options=options, needs=needs)
    stored.save_views()
    return manifest


def rewrite(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def from_views_file(run):
    connection = duckdb.connect()
    connection.execute(f"SET file_search_path = '{run.path}'")
    return connection.execute((run.path / "views.sql").read_text())


def test_one_connection_serves_a_run_and_select_makes_only_its_views(run, monkeypatch):
    made, connect = [], duckdb.connect
    monkeypatch.setattr(duckdb, "connect", lambda **given: made.append(connect(**given)) or made[-1])

    def views():
        return dict(made[0].sql("SELECT view_name, view_oid FROM duckdb_views WHERE NOT internal").fetchall())

    run.select(word="bank")
    first = views()
    assert first.keys() == {"word_index", "forms_True"}
    run.select(word="river")
    assert views() == first
    run.table("types")
    assert views().keys() == {*first, "types"}
    run.sql("FROM types")
    assert views().keys() == {"forms_True", *(table.name for table in TABLES)} and len(made) == 1


def test_a_users_statements_last_and_do_not_reach_select(run):
    expected = run.select(word="bank")
    run.sql("CREATE TEMP TABLE words AS FROM words LIMIT 2; SET default_order = 'DESC'")
    assert len(run.sql("FROM words")) == 2 and len(expected) == 2
    with pytest.raises(bs.InputError):
        run.sql("BEGIN; SELECT error('no')")
    assert run.select(word="bank").identical(expected)


def test_the_connection_follows_a_result_as_it_comes_changes_and_goes(run, capsys):
    run.sql("CREATE VIEW mine AS SELECT sense FROM senses")
    assert run.table("senses").empty and "and so empty: senses" in capsys.readouterr().err
    for sense in (1, 2, 3):
        commit(run, "first", [{"sense": sense, "token_id": 2}])
        assert run.sql("FROM mine").sense.tolist() == [sense]
    assert run.select(where="token_id IN (SELECT token_id FROM senses)").token_id.values.tolist() == [2]
    (run.path / "tables/first.json").unlink()
    assert run.sql("FROM mine").empty


def test_a_run_follows_a_store_that_is_replaced(run, tiny):
    assert len(run.select(word="bank")) == len(run.table("documents")) == 2
    embed_here((), run.path, tiny, texts="One bank.", overwrite=True)
    assert len(run.select(word="bank")) == len(run.table("documents")) == 1


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[20] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    "opened_before, target, spoil, cause",
    [
        (False, "first/*/*.parquet", flip_a_bit, "checksum"),
        (True, "first/*/*.parquet", flip_a_bit, "checksum"),
        (False, "first/*/*.parquet", lambda file: file.write_bytes(file.read_bytes()[:-9]), "bytes, not"),
        (True, "first/*/*.parquet", lambda file: file.unlink(), "is missing"),
        (True, "first.json", lambda file: file.write_text("{"), "is damaged"),
    ],
    ids=["altered", "altered since", "cut", "missing", "manifest"],
)
def test_damage_blocks_just_the_queries_that_read_it(run, opened_before, target, spoil, cause):
    rows = [{"layer": 2, "word": "bank", "sense": 1, "token_id": 2}]
    commit(run, "first", rows)
    commit(run, "second", rows)
    if opened_before:
        assert len(run.table("senses")) == 2
    spoil(*(run.path / "tables").glob(target))
    with run.connect() as own:
        for query in READS[: 2 if opened_before else None]:  # every cause gives the same view
            with pytest.raises(DamageError, match=f"{cause}.*again, or delete tables/first.json"):
                run.sql(query)
            with pytest.raises(duckdb.Error, match=f"{cause}.*again, or delete tables/first.json"):
                own.execute(query)
        assert own.sql("SELECT count(*) FROM sentences").fetchall() == [(3,)]
    with pytest.raises(DamageError, match=cause):
        run.select(where="token_id IN (SELECT token_id FROM senses)")
    assert len(run.select(word="bank", where="text <> 'senses'")) == 2
    assert len(run.sql("SELECT text AS senses FROM sentences")) == 3
    assert set(run.sql("SHOW TABLES").name) >= {table.name for table in TABLES}
    commit(run, "first", rows)
    assert len(run.table("senses")) == 2


def test_what_rests_on_a_damaged_manifest_is_blocked_too_and_in_the_views_file(run):
    other = next(table for table in TABLES if table.name == "sense_clusters")
    commit(run, "second", [{"sense": 1}], needs=[commit(run, "first", [{"sense": 1}], other)])
    (run.path / "tables/first.json").write_text("")
    with pytest.raises(DamageError, match="first.json is damaged"):
        run.table("senses")
    stored_run(run.path).save_views()
    with from_views_file(run) as plain:
        for query in [*READS, "FROM sense_clusters"]:
            with pytest.raises(duckdb.Error, match="is damaged"):
                plain.execute(query)
        assert plain.sql("SELECT count(*) FROM sentences").fetchall() == [(3,)]


def test_the_views_file_does_not_take_a_lost_file_for_an_empty_table(run):
    commit(run, "first", [{"sense": 1}])
    next((run.path / "tables").glob("first/*/*.parquet")).unlink()
    with pytest.raises(duckdb.Error, match="senses-0.parquet"):
        from_views_file(run).execute("FROM senses")


def test_a_damaged_table_of_the_corpus_blocks_select(run):
    assert len(run.select(word="bank")) == 2
    flip_a_bit(*(run.path / "tables").glob("corpus/*/word_index-*"))
    with pytest.raises(DamageError, match="checksum.*bertspace embed"):
        run.select(word="bank")
    assert len(run.table("sentences")) == 3


def test_a_table_that_a_run_lacks_is_empty_with_its_declared_columns(run):
    with run.connect() as connection:
        for table in TABLES:
            found = connection.table(table.name)
            assert list(zip(found.columns, map(str, found.types), strict=True)) == [
                (column.name, column.type) for column in table.columns
            ]
        assert connection.sql("FROM senses").fetchall() == []


@pytest.mark.parametrize("older", ["a", "z"])
def test_a_column_that_a_result_lacks_is_null_and_an_unknown_one_is_left_out(run, older):
    """Either name, since DuckDB takes the columns from the first file unless it is told otherwise."""
    (last,) = (column for column in SENSES.columns if column.name == "y")
    columns = [column for column in SENSES.columns if column != last]
    other = replace(SENSES, columns=(replace(last, name="later"), *reversed(columns)))
    commit(run, older, [{"sense": 1, "x": 0.5, "later": 9.0}], other)
    query = "SELECT sense, x, y FROM senses ORDER BY sense"
    assert run.connect().sql(query).fetchall() == [(1, 0.5, None)]
    commit(run, "m", [{"sense": 2, "x": 1.5, "y": 2.5}])
    for connection in (run.connect(), from_views_file(run)):
        assert connection.sql(query).fetchall() == [(1, 0.5, None), (2, 1.5, 2.5)]
        assert connection.sql("SELECT sense FROM senses WHERE y IS NULL").fetchall() == [(1,)]
    assert list(run.table("senses").columns) == [column.name for column in SENSES.columns]


def test_fields_that_a_manifest_or_header_lacks_have_defaults_and_unknown_ones_are_passed_over(run):
    def in_manifest(manifest):
        del manifest["notes"], manifest["version"], manifest["created"]
        manifest["later"] = manifest["parts"][0]["later"] = 1

    commit(run, "first", [{"sense": 1}], seed=3)
    rewrite(run.path / "tables/first.json", in_manifest)
    header = run.path / "store.zarr/zarr.json"
    rewrite(header, lambda root: root["attributes"].update(later=1, format_version="1.7"))
    assert run.table("senses").sense.tolist() == [1]
    first = run._stored.results()["first"]
    assert (first.options, first.created, first.notes) == ({"seed": 3}, "", ())
    rewrite(header, lambda root: root["attributes"].pop("complete"))
    with pytest.raises(bs.StoreError, match="is incomplete"):
        bs.open_run(run.path)


@pytest.mark.parametrize("table, condition", [("tokens", "type_id = 2924"), ("senses", "sense = 2")])
def test_filters_and_columns_reach_the_scan_of_the_files(run, table, condition):
    for sense in (1, 2):
        commit(run, f"result{sense}", [{"sense": sense, "token_id": sense}])
    plan = run.sql(f"EXPLAIN (FORMAT json) SELECT token_id FROM {table} WHERE {condition}").iloc[0, 1]
    (node,) = json.loads(plan)
    while node["children"]:
        (node,) = node["children"]
    assert "PARQUET" in node["name"].upper() and node["extra_info"]["Projections"] == "token_id"
    assert node["extra_info"]["Filters"].replace(" ", "").strip("()") == condition.replace(" ", "")


def test_threads_get_their_own_answers(embedded):
    def ask(run, word):
        found = run.sql("SELECT word FROM words WHERE lower(word) = $word", word=word).word
        return found.tolist(), run.select(word=word).values.tolist()

    words, fresh = ["bank", "river", "mud", "the"], bs.open_run(embedded.path)
    expected = [ask(embedded, word) for word in words]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, [fresh] * 12, words * 3)) == expected * 3
    assert all(np.size(vectors) for _, vectors in expected)
