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
The values in `stored.json` were read with pyarrow and zarr, not through bertspace.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from release_1 import DATA, call, digest, json_of, leaves, outline, pinned

from bertspace import open_run

TABLES, METRICS, QUERIES, STORED = map(pinned, ("tables", "metrics", "queries", "stored"))
OPTIONS = ("--null-draws", 2, "--reencode", 4, "--model", "random-bert")


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """Only read it. It has the runs `first`, `run` and `single`."""
    folder = tmp_path_factory.mktemp("version-1")
    shutil.unpack_archive(DATA / "version-1.tar.xz", folder / "first", filter="data")
    shutil.unpack_archive(DATA / "version-1-more.tar.xz", folder, filter="data")
    return folder


@pytest.fixture
def copied(kept, tmp_path, monkeypatch):
    """A copy that a test may change, which is also the current folder."""
    folder = Path(shutil.copytree(kept, tmp_path / "copy"))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("BERTSPACE_CACHE", str(tmp_path / "cache"))
    return folder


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
    results = json_of("info", kept / run)["results"]
    assert set(was["results"]) <= results.keys()


def test_info_keeps_its_keys_and_values(kept):
    found, was = leaves(json_of("info", kept / "first")), leaves(pinned("info"))
    assert {key: found[key] for key in was} == was


def test_named_queries_keep_their_parameters():
    found = {row["name"]: set(row["parameters"].split()) for row in json_of("sql", "--list")}
    for name, query in QUERIES.items():
        was = set(query["parameters"].split())
        assert {one.strip("[]") for one in was} <= {one.strip("[]") for one in found[name]}, name
        assert {one for one in found[name] if not one.startswith("[")} <= was, f"{name} requires more"


@pytest.mark.parametrize("name", QUERIES)
def test_named_queries_keep_their_rows(kept, name):
    columns = QUERIES[name]["columns"].split()
    for case in QUERIES[name]["cases"]:
        given = [f"--param={one}" for one in case["given"].split()]
        rows = json_of("sql", kept / case["run"], "--name", name, *given)
        assert len(rows) == case["rows"], case
        assert all([key for key in row if key in columns] == columns for row in rows)
        exact, sums = outline(rows, columns)
        assert exact == case["digest"] and sums == pytest.approx(case["sums"], rel=1e-9, abs=1e-12), case


@pytest.mark.parametrize(
    "words",
    [
        ["RUN", "--format", "csv", "SELECT 1 AS one"],
        ["--format=csv", "RUN", "SELECT 1 AS one"],
        ["RUN", "SELECT 1 AS one", "--format", "json", "--format", "csv"],
        ["--format", "csv", "--", "RUN", "SELECT 1 AS one"],
        ["--format", "csv", "RUN", "--", "--comment\nSELECT 1 AS one"],
        ["RUN", "-- a comment\nSELECT 1 AS one", "--format", "csv"],
        ["RUN", "--format", "csv", "-- a comment, with x=1\nSELECT 1 AS one"],
        ["RUN", "--format", "csv", "--comment\nSELECT 1 AS one"],
        ["RUN", "--param", "a=x=", "SELECT len($a || $b) - 2 AS one", "--param=b=y", "--format", "csv"],
    ],
)
def test_ways_to_write_a_query(kept, words):
    done = call("sql", *(kept / "run" if word == "RUN" else word for word in words))
    assert (done.status, done.out.split()) == (0, ["one", "1"]), done.err


REPEATED = {
    "--words": ("own.tsv", []),
    "--sentences": ("pairs.tsv", []),
    "--sentence-vectors": ("mine.npy", ["--sentences", "pairs.tsv"]),
    "--sentence-encoder": ("random-bert", ["--sentences", "pairs.tsv"]),
    "--lexicon": ("lexicon.csv", ["--rescore"]),
    "--by": ("topic", ["bank"]),
}
TARGETS = {"run": ["corpus.jsonl", "--out", "new", "--model", "random-bert"], "mapp": ["--out", "run"]}


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        (name, flag)
        for name, flags in pinned("commands").items()
        for flag, one in flags.items()
        if one.get("repeatable") and flag != "--param"
    ],
)
def test_every_value_of_a_repeated_flag_is_used(copied, command, name, flag):
    Path("own.tsv").write_text("bank\triver\t3\nbank\tmoney\t4\nriver\tmoney\t1\n")
    good, needed = REPEATED[flag]
    for first, second in (("./not-there", good), (good, "./not-there")):
        done = command(name, *TARGETS.get(name, ["run"]), *needed, flag, first, flag, second, status=2)
        assert "not-there" in done.err


def test_analysing_again_replaces_the_analysis_and_keeps_the_rest(copied, command):
    run = copied / "run"
    stored, figures, results = contents(run), summary(run), json_of("info", run)["results"]
    others = {name: one for name, one in results.items() if name not in ("analysis", "reencoding")}

    for seed in (0, 1):
        command("analyze", run, *OPTIONS, "--seed", seed)
        found = summary(run)
        assert figures.keys() <= found.keys()
        moved = [key for key, was in figures.items() if not np.allclose(found[key], was, 1e-4, 1e-6, True)]
        assert bool(moved) == (seed != 0), moved
        for name, rows in contents(run).items():
            assert len(set(map(json.dumps, rows))) == len(rows), f"{name} has a row twice"
            assert name == "summary" or len(rows) == len(stored[name]), name
            if name.startswith(("similarity", "word2vec", "sense", "mapp", "pseudowords")):
                assert rows == stored[name], name
        results = json_of("info", run)["results"]
        assert {name: results.get(name) for name in others} == others


def test_results_that_need_the_analysis_outlive_it_only_if_its_options_are_the_same(copied, command):
    run = copied / "first"
    stored = contents(run)
    for seed in (0, 1):
        command("analyze", run, "--null-draws", 2, "--reencode", 0, "--seed", seed)
        found = contents(run)
        for name in ("polysemy_model", "polysemy_sample", "reencoding"):
            assert found[name] == (stored[name] if seed == 0 else []), name


def test_new_results_have_every_column_and_metric(copied, command):
    run = copied / "run"
    Path("counts.tsv").write_text("bank\t3\nriver\t1\nboat\t1\nin\t4\nthe\t1\non\t2\nmoney\t1\ntown\t2\n")
    command("analyze", run, *OPTIONS, "--seed", 1, "--sense-counts", "counts.tsv")
    command("similarity", run, "--word2vec", "vectors.txt", "--seed", 1)
    assert_columns(run)
    assert_metrics(run)
    assert "skipped-polysemy" not in json_of("info", run)["results"]


def test_a_lost_shard_is_found_and_repaired(copied, command):
    run = copied / "run"
    stored, vectors = contents(run), xr.open_zarr(run / "store.zarr").embedding.values
    (run / "store.zarr/embedding/c/0/1/0").unlink()
    command("verify", run, "--sample", 0, status=1)
    settings = ("--model", "random-bert", "--dtype", "float32", "--shard-rows", 64)
    command("embed", "corpus.jsonl", "--out", run, *settings)
    command("verify", run, "--model", "random-bert")
    np.testing.assert_allclose(xr.open_zarr(run / "store.zarr").embedding.values, vectors, atol=1e-4)
    assert contents(run) == stored


@pytest.mark.report
def test_the_report_tells_of_every_result_and_of_what_was_skipped(copied, command):
    command("report", copied / "run")
    page = (copied / "run/report.html").read_text(encoding="utf-8")
    for text in ("benchmark men was skipped", "polysemy model was skipped", "mine.npy", "temporal", "1901"):
        assert text in page, text
