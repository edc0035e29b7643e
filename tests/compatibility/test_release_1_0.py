"""Runs that release 1.0 wrote: their tables and queries, and further work on them.

Never make `data/version-1-more.tar.xz` again. It has the results that `version-1.tar.xz` lacks, with the
random BERT of 8 dimensions and every file that they were made from. Its two runs were made offline by:

    run corpus.jsonl --out run --model random-bert --dtype float32 --shard-rows 64 --null-draws 2
        --reencode 4 --words men --sense-counts wordnet
    similarity run --sentences pairs.tsv --sentence-encoder random-bert --sentence-vectors mine.npy
        --word2vec vectors.txt
    senses run bank --clusters 2 --by topic,year --by document
    mapp --out run --query QUERY --starts 2 --evaluations 20 --lexicon lexicon.csv --replace-lexicon
    embed corpus.jsonl --out single --model random-bert --inputs single --only-words words.txt --shard-rows 64
    analyze single --keep-special --null-draws 2

MaPP was then judged again with `--rescore`. The report and the files that this replaced were left out.
The values in `version-1-more.json` were read with pyarrow and zarr, not through bertspace.

`data/version-1-readings.tar.xz` has three corpora, and in `runs/` what 1.0's `embed CORPUS --model
random-bert --shard-rows 16` made of each. Today's readers give `same` the same text, but not `changed`.
"""

import hashlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from bertspace import open_run
from bertspace.query.rates import corpus_words
from bertspace.sql.corpus_size import listed_words

DATA = Path(__file__).parents[1] / "data"
TABLES, METRICS, STORED = (
    json.loads((DATA / f"version-1-{name}.json").read_text()) for name in ("columns", "metrics", "more")
)
OPTIONS = ("--null-draws", 2, "--reencode", 4, "--model", "random-bert")


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """Only read it. It has the runs `first`, `run` and `single`."""
    folder = tmp_path_factory.mktemp("version-1")
    shutil.unpack_archive(DATA / "version-1.tar.xz", folder / "first", filter="data")
    shutil.unpack_archive(DATA / "version-1-more.tar.xz", folder, filter="data")
    shutil.unpack_archive(DATA / "version-1-readings.tar.xz", folder, filter="data")
    return folder


@pytest.fixture
def copied(kept, tmp_path, monkeypatch):
    """A copy that a test may change, which is also the current folder."""
    folder = Path(shutil.copytree(kept, tmp_path / "copy"))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("BERTSPACE_CACHE", str(tmp_path / "cache"))
    return folder


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def contents(run):
    """Each table's rows in 1.0's columns, sorted."""
    with open_run(run).connect() as connection:
        return {
            name: sorted(connection.table(name).select(*map(json.dumps, columns)).fetchall(), key=json.dumps)
            for name, columns in TABLES.items()
        }


def summary(run):
    with open_run(run).connect() as connection:
        rows = connection.execute(
            "SELECT layer, experiment, metric, value, low, high FROM summary"
        ).fetchall()
    found = {row[:3]: np.array(row[3:], float) for row in rows}
    assert len(found) == len(rows), "a metric is there twice"
    return found


def assert_columns(run):
    with open_run(run).connect() as connection:
        for name, columns in TABLES.items():
            found = [row[:2] for row in connection.execute(f"DESCRIBE {name}").fetchall()]
            assert [one for one in found if one[0] in columns] == list(columns.items()), name


def assert_metrics(run):
    wanted = {(experiment, metric) for experiment, names in METRICS.items() for metric in names.split()}
    assert wanted - {key[1:] for key in summary(run)} == set()


@pytest.mark.parametrize("run", ["first", "run", "single"])
def test_every_table_has_its_columns_even_if_it_is_empty(kept, run):
    assert_columns(kept / run)


def test_summary_has_every_metric(kept):
    assert_metrics(kept / "first")


@pytest.mark.parametrize("run", STORED)
def test_stored_values(kept, run):
    was = STORED[run]
    found = {name: [len(rows), digest(rows)] for name, rows in contents(kept / run).items() if rows}
    assert found == was["tables"]
    vectors = xr.open_zarr(kept / run / "store.zarr").embedding.values
    assert digest(vectors.tolist()) == was["vectors"]
    selected = open_run(kept / run).select(type="bank")
    assert len(selected) and np.array_equal(selected, vectors[-1, selected.token_id.values])
    results = open_run(kept / run).info()["results"]
    assert set(was["results"]) <= results.keys()


def test_an_opened_run_pickles_and_compares_equal(kept):
    run = open_run(kept / "first")
    copy = pickle.loads(pickle.dumps(run))
    assert copy == run == open_run(str(kept / "first")) != open_run(kept / "run")
    assert copy.select(word="bank").identical(run.select(word="bank"))


RUN = "run corpus.jsonl --out new --model random-bert"


@pytest.mark.parametrize(
    ("words", "flag", "good"),
    [
        (RUN, "--words", "own.tsv"),
        (RUN, "--sentences", "pairs.tsv"),
        (f"{RUN} --sentences pairs.tsv", "--sentence-encoder", "random-bert"),
        ("similarity run", "--words", "own.tsv"),
        ("similarity run", "--sentences", "pairs.tsv"),
        ("similarity run --sentences pairs.tsv", "--sentence-vectors", "mine.npy"),
        ("similarity run --sentences pairs.tsv", "--sentence-encoder", "random-bert"),
        ("mapp --out run --rescore", "--lexicon", "lexicon.csv"),
        ("senses run bank", "--by", "topic"),
    ],
)
def test_every_value_of_a_repeated_flag_is_used(copied, command, words, flag, good):
    Path("own.tsv").write_text("bank\triver\t3\nbank\tmoney\t4\nriver\tmoney\t1\n")
    for first, second in (("./not-there", good), (good, "./not-there")):
        assert "not-there" in command(*words.split(), flag, first, flag, second, status=2).err


def test_analysing_again_replaces_the_analysis_and_keeps_the_rest(copied, command):
    run = copied / "run"
    stored, figures, results = contents(run), summary(run), open_run(run).info()["results"]
    others = {name: one for name, one in results.items() if name not in ("analysis", "reencoding")}

    for seed in (0, 1):
        command("analyze", run, *OPTIONS, "--seed", seed)
        found = summary(run)
        assert figures.keys() <= found.keys()
        # The intervals, and the tests that go with them, allow for documents, as those of 1.0 did not.
        values = {key: was[0] for key, was in figures.items() if "clustered" not in key[2]}
        moved = [key for key, was in values.items() if not np.allclose(found[key][0], was, 1e-4, 1e-6, True)]
        assert bool(moved) == (seed != 0), moved
        for name, rows in contents(run).items():
            assert len(set(map(json.dumps, rows))) == len(rows), f"{name} has a row twice"
            assert name == "summary" or len(rows) == len(stored[name]), name
            if name.startswith(("similarity", "word2vec", "sense", "mapp", "pseudowords")):
                assert rows == stored[name], name
        results = open_run(run).info()["results"]
        assert {name: results.get(name) for name in others} == others


def test_results_that_need_the_analysis_are_stale_once_it_is_computed_again(copied, command):
    run = copied / "first"
    command("analyze", run, "--null-draws", 2, "--reencode", 0)
    found = contents(run)
    assert found["polysemy_model"] == found["polysemy_sample"] == found["reencoding"] == []
    assert "--sense-counts" in " ".join(open_run(run).info()["stale"])


def test_new_results_have_every_column_and_metric(copied, command):
    run = copied / "run"
    Path("counts.tsv").write_text("bank\t3\nriver\t1\nboat\t1\nin\t4\nthe\t1\non\t2\nmoney\t1\ntown\t2\n")
    command("analyze", run, *OPTIONS, "--seed", 1, "--sense-counts", "counts.tsv")
    command("similarity", run, "--word2vec", "vectors.txt", "--seed", 1)
    assert_columns(run)
    assert_metrics(run)
    assert "skipped-polysemy" not in open_run(run).info()["results"]


def test_the_same_embed_mends_a_lost_shard(copied, command):
    run = copied / "run"
    stored, vectors = contents(run), xr.open_zarr(run / "store.zarr").embedding.values
    (run / "store.zarr/embedding/c/0/1/0").unlink()
    command("verify", run, "--sample", 0, status=1)
    settings = ("--model", "random-bert", "--dtype", "float32", "--shard-rows", 64)
    command("embed", "corpus.jsonl", "--out", run, *settings)
    command("verify", run, "--model", "random-bert")
    np.testing.assert_allclose(xr.open_zarr(run / "store.zarr").embedding.values, vectors, atol=1e-4)
    assert contents(run) == stored


@pytest.mark.parametrize(("old", "new"), [("is deep", "is money"), ("1901", "1801")])
def test_the_same_embed_refuses_files_whose_text_or_metadata_has_changed(copied, command, old, new):
    Path("corpus.jsonl").write_text(Path("corpus.jsonl").read_text().replace(old, new))
    settings = ("--model", "random-bert", "--dtype", "float32", "--shard-rows", 64)
    refused = command("embed", "corpus.jsonl", "--out", "run", *settings, status=2).err
    assert "its files have changed" in refused and "bertspace repair" in refused
    assert not Path("run/.bertspace.staging").exists()
    command("embed", "corpus.jsonl", "--out", "run", *settings, "--overwrite")
    assert new in open_run("run").sql("FROM sentences JOIN documents USING (document_id)").to_csv()


def test_a_run_keeps_a_reading_that_this_release_would_not_give(copied, command):
    stored = contents("runs/changed")
    Path("runs/changed/store.zarr/embedding/c/0/0/0").unlink()
    command("repair", "runs/changed", "--model", "random-bert")
    assert open_run("runs/changed").verify() and contents("runs/changed") == stored


def test_damaged_tables_are_made_again_from_files_that_give_the_same_inputs(copied, command):
    tokens = open_run("runs/same").table("tokens")
    next(Path("runs/same/tables/corpus").glob("*/tokens-0.parquet")).unlink()
    words = ("embed", "same", "--out", "runs/same", "--model", "random-bert", "--shard-rows", 16)
    assert "other settings: the corpus" in command(*words, "--language", "de", status=2).err
    command(*words)
    assert open_run("runs/same").verify() and open_run("runs/same").table("tokens").equals(tokens)


def test_an_append_knows_the_runs_files_by_name_and_gives_what_one_embed_would(copied, command):
    Path("more.txt").write_text("The river rose. The bank shut.")
    files, words = (
        sorted(Path("same").iterdir()),
        ("--out", "runs/same", "--append", "--model", "random-bert"),
    )
    said = command("embed", *files, "more.txt", *words).err
    assert "Already in the run" in said and "goes by the name alone" in said
    assert "nothing to add" in command("embed", "more.txt", files[0], *words).err
    command("embed", *files, "more.txt", "--out", "fresh", "--model", "random-bert")
    grown = open_run("runs/same")
    for query in (
        "FROM tokens",
        "FROM inputs",
        "FROM types",
        "SELECT sentence_id, document_id FROM sentences",
    ):
        assert grown.sql(query).equals(open_run("fresh").sql(query))
    # Only the new words are in `word_index`.
    found = grown.select(word="the")
    assert found.sentence_id[0] < grown.provenance["counts"]["sentences"] - 2 <= found.sentence_id[-1]
    assert len(found) == (grown.table("words").word.str.lower() == "the").sum()


def test_a_run_of_listed_words_has_counts_but_no_rates(kept):
    run = open_run(kept / "single")
    word = listed_words(run.find().run)[0]
    groups = run.find(word).groupby("topic")
    assert set(corpus_words(groups)) == {None}
    counts = run.sql(name="word_counts", word=word, field="topic")
    assert counts["count"].sum() == len(groups.uses) > 0
    assert counts[["words", "per_million"]].isna().all(axis=None)
