"""`run.map` and `run.batches`, against the vectors as plain xarray reads them."""

import contextlib
import json
import shutil
import threading

import duckdb
import numpy as np
import pandas as pd
import pytest
import torch
from small_runs import GPT2, miniature, stored
from torch.utils.data import DataLoader

import bertspace as bs

TEXTS = [
    {"text": f"The bank of {name} was unfathomably low. We left the bank at {hour}.", "year": 1900 + hour}
    for hour, name in enumerate(["Avon", "England", "Thames", "Tyne", "Spain", "Severn"] * 4)
]


def lengths(vectors):
    return {"length": np.linalg.norm(vectors, axis=1)}


@pytest.fixture(scope="module")
def embedded(tiny):
    """It is temporary, and has several blocks."""
    return bs.embed(texts=TEXTS, model=tiny, layers=[0, 2], shard_rows=64)


@pytest.fixture
def run(embedded, tmp_path):
    return bs.open_run(shutil.copytree(embedded.path, tmp_path / "run"))


def test_the_columns_come_through_every_door(run, command, tmp_path):
    uses = run.find("unfathomably")  # found before the table exists
    run.map(lengths, name="lengths")
    right = np.linalg.norm(stored(run), axis=1)
    table = run.table("lengths")
    assert table.token_id.tolist() == list(range(len(right)))
    assert np.allclose(table.length, right)
    assert (uses["token_count"] > 1).all() and np.allclose(uses["length"], right[uses["token_id"]])

    words = run.find()["token_id"]
    bound = right[words].mean()
    assert run.find(where=f"length > {bound}")["token_id"].tolist() == words[right[words] > bound].tolist()
    sizes = sorted(len(group) for _, group in run.find().groupby(f"lengths.length > {bound}"))
    assert sizes == sorted(np.bincount(right[words] > bound))

    query = "SELECT sum(length) FROM lengths"
    assert float(command("sql", run.path, query, "--format", "csv").out.split()[-1]) == pytest.approx(
        right.sum()
    )
    with contextlib.chdir(run.path), duckdb.connect() as plain:
        plain.execute((run.path / "views.sql").read_text())
        assert plain.execute(query).fetchone()[0] == pytest.approx(right.sum())
    command("export", run.path, "--word", "bank", "--out", tmp_path / "bank.parquet")
    exported = pd.read_parquet(tmp_path / "bank.parquet")
    assert np.allclose(exported.length, right[exported.token_id])
    command("export", run.path, "--table", "lengths", "--out", tmp_path / "all.parquet")
    assert np.allclose(pd.read_parquet(tmp_path / "all.parquet").length, right)

    run.map(lengths, name="length", layer=0)
    with pytest.raises(bs.InputError, match=r'"length\.length" or "lengths\.length"'):
        run.find(where="length > 1")
    first_layer = np.linalg.norm(stored(run, 0), axis=1)
    assert np.allclose(uses["length.length"], first_layer[uses["token_id"]])
    assert np.allclose(run.occurrences("unfathomably")["lengths.length"], right[uses["token_id"]])


def test_tensors_text_lists_and_a_function_that_changes_its_block(run):
    before = stored(run)
    calls = []

    def kinds(vectors):
        calls.append(vectors.dtype)
        late = len(calls) > 1
        weights = torch.ones(2, requires_grad=True)
        vectors *= 2
        return {
            "PC1": torch.from_numpy(vectors)[:, :2] @ weights,
            "half": vectors[:, 0].astype(np.float16),
            "sign": np.where(vectors[:, 0] > 0, "up", "it's down"),
            "positive": vectors[:, 0] > 0,
            "top": np.argsort(vectors, axis=1)[:, :3],
            "pair": vectors[:, :2],
            "rare": [7 if late else None] * len(vectors),
            "found": [[0.5] if late else []] * len(vectors),
        }

    table = run.map(kinds, name="kinds").table("kinds")
    assert len(calls) > 2 and set(calls) == {np.dtype("float32")}
    assert np.array_equal(stored(run), before)
    assert np.allclose(table.PC1, 2 * before[:, :2].sum(axis=1), atol=1e-5)
    assert np.array_equal(table.half, 2 * before[:, 0])
    assert (table.sign == "up").tolist() == table.positive.tolist() == (before[:, 0] > 0).tolist()
    assert np.array_equal(np.stack(table.pair), 2 * before[:, :2])
    assert np.array_equal(np.take_along_axis(before, np.stack(table.top), 1), np.sort(before)[:, :3])
    assert pd.isna(table.rare[0]) and table.rare.iloc[-1] == 7
    assert list(table.found[0]) == [] and list(table.found.iloc[-1]) == [0.5]
    uses = run.find(where="pair[1] > 0")
    assert len(uses) and set(uses["sign"]) == {"up"}


def test_a_changed_function_and_an_append_leave_nothing_old(run):
    def split_by(dimension):
        run.map(lambda vectors: {"side": vectors[:, dimension] > 0}, name="sides")

    split_by(0)
    run.cohesion(by="side")
    split_by(0)
    assert not run.info()["stale"]
    split_by(1)
    assert run.table("sides").side.tolist() == (stored(run)[:, 1] > 0).tolist()
    assert run.info()["stale"] == ["cohesion --by side"]
    subquery = "token_id IN (SELECT s.token_id FROM sides s WHERE s.side)"
    assert [table.name for table in run.find(where=subquery).results_read()] == ["sides"]

    run.append(texts=["A new bank."])
    assert run.table("sides").empty
    for where in ("side", subquery):
        with pytest.raises(bs.InputError, match=r"out of date.*call run\.map again"):
            run.find(where=where)
    assert "side" not in run.occurrences("bank")
    assert 'run.map(function, name="sides", layer=2)' in run.refresh().failed["map sides"]
    split_by(1)
    assert run.refresh().computed == ["cohesion --by side"]

    assert list(run.map(lengths, name="sides").sql("FROM sides").columns) == ["token_id", "length"]
    (run.path / "tables/map_sides.json").unlink()
    with pytest.raises(bs.InputError, match="sides does not exist"):
        run.sql("FROM sides")


def test_what_is_refused_leaves_the_earlier_table(run):
    def changing(first, later):
        answers = iter([first])

        def function(vectors):
            return {name: [value] * len(vectors) for name, value in next(answers, later).items()}

        return function

    def failing(vectors):
        return {"x": vectors[:, 999]}

    earlier = run.map(lengths, name="lengths").table("lengths")
    for function, message in [
        (lambda vectors: vectors[:, 0], "dict of columns"),
        (lambda vectors: {"x": vectors[1:, 0]}, "values for a block of"),
        (lambda vectors: {"x": vectors.sum()}, "for each vector"),
        (lambda vectors: {"x": vectors[:, :, None]}, "has the shape"),
        (lambda vectors: {"x": [object()] * len(vectors)}, "cannot be stored"),
        (lambda vectors: {"Position": vectors[:, 0]}, "a column of every run"),
        (lambda vectors: {"year": vectors[:, 0]}, "a metadata field"),
        (lambda vectors: {'a"b': vectors[:, 0]}, "plain name"),
        (changing({"x": 1}, {"x": 0.5}), "BIGINT at first, but DOUBLE"),
        (changing({"x": 1}, {"x": [1]}), r"BIGINT at first, but BIGINT\[\]"),
        (changing({"x": 1}, {"y": 1}), "columns x at first, but y"),
        (failing, r"(?s)in failing\n.*vectors\[:, 999\].*IndexError"),
    ]:
        with pytest.raises(bs.InputError, match=message):
            run.map(function, name="lengths")
    for name in ("tokens", "senses", "document_fields", "select", "../up", "my table", 3):
        with pytest.raises(bs.InputError, match="name="):
            run.map(lengths, name=name)
    assert bs.open_run(run.path).table("lengths").equals(earlier)


def test_a_manifest_cannot_bring_sql_of_its_own(run):
    run.map(lengths, name="lengths")
    file = run.path / "tables/map_lengths.json"
    manifest = json.loads(file.read_text())
    manifest["columns"]["lengths"]["length"] = "DOUBLE + 1"
    file.write_text(json.dumps(manifest))
    with pytest.raises(bs.StoreError, match=r"map_lengths\.json is damaged"):
        run.table("lengths")


def test_on_dasks_workers(run, scheduler):
    main = {"__name__": "__main__", "np": np, "direction": np.arange(128.0)}
    exec("def project(vectors): return {'along': vectors @ direction}", main)
    run.map(main["project"], name="projected", scheduler=scheduler)
    assert np.allclose(run.table("projected").along, stored(run) @ main["direction"])
    lock = threading.Lock()
    for function, message in [
        (lambda vectors: 1 / 0, r"(?s)1 / 0.*ZeroDivisionError"),
        (lambda vectors: lock, "cannot be sent"),
    ]:
        with pytest.raises(bs.InputError, match=message):
            run.map(function, name="projected", scheduler=scheduler)


def epoch(batches, name="token_id"):
    return np.concatenate([batch[name] for batch in batches])


def test_batches_have_each_vector_once_in_a_seeded_order(embedded):
    tokens = embedded.table("tokens")
    batches = embedded.batches(50, layer=0, buffer_mb=0.05)
    ids = epoch(batches)
    assert sorted(ids) == tokens.token_id[~tokens.special].tolist()
    assert np.array_equal(epoch(batches, "vectors"), stored(embedded, 0)[ids])
    assert {len(batch["vectors"]) for batch in list(batches)[:-1]} == {50}
    assert np.array_equal(ids, epoch(embedded.batches(7, buffer_mb=0.05)))
    assert not np.array_equal(ids, epoch(embedded.batches(50, seed=1, buffer_mb=0.05)))
    assert np.ptp(ids[:50]) > len(tokens) / 3 and np.mean(np.diff(ids) == 1) < 0.05
    assert sorted(epoch(embedded.batches(50, special=True))) == tokens.token_id.tolist()


def test_batches_bring_columns_and_hold_documents_out_in_a_data_loader(embedded):
    right = embedded.sql(
        "SELECT token_id, word, 1900 + document_id AS year FROM tokens "
        "JOIN words USING (sentence_id, word_id) "
        "JOIN sentences USING (sentence_id) WHERE document_id % 5 != 0 ORDER BY token_id"
    )
    batches = embedded.batches(32, columns=["word", "year"], where="document_id % 5 != 0", buffer_mb=0.05)
    loaded = list(DataLoader(batches, batch_size=None, num_workers=2))
    order = np.argsort(epoch(loaded))
    for name in right:
        assert epoch(loaded, name)[order].tolist() == right[name].tolist()
    assert loaded[0]["vectors"].dtype == torch.float32
    for keywords in ({"size": 0}, {"size": 8, "columns": "nothing"}, {"size": 8, "where": "year < 0"}):
        with pytest.raises(bs.InputError):
            list(embedded.batches(**keywords))


def test_a_decoder_and_a_temporary_run(tmp_path):
    run = bs.embed(texts=TEXTS[:2], model=miniature(GPT2, tmp_path / "model", 64))
    uses = run.map(lambda vectors: {"lead": vectors[:, 0]}, name="leads").find("unfathomably")
    assert (uses["token_count"] > 1).all()
    assert np.array_equal(uses["lead"], run.space(-1, transform="raw")[uses][:, 0])
    tokens = run.table("tokens")
    batches = run.batches(8)
    del run, uses
    assert sorted(epoch(batches)) == tokens.token_id[~tokens.special & (tokens.position > 0)].tolist()


def test_a_treebanks_tags_come_in_batches_and_its_features_keep_their_names(tiny, tmp_path):
    treebank = tmp_path / "tiny.conllu"
    treebank.write_text(
        "1\tBanks\tbank\tNOUN\t_\tNumber=Plur\t2\tnsubj\t_\t_\n2\tfail\tfail\tVERB\t_\t_\t0\troot\t_\t_\n\n"
    )
    run = bs.embed(treebank, model=tiny)
    [batch] = run.batches(8, columns=["word", "pos", "Number"])
    rows = set(zip(batch["word"], batch["pos"], batch["Number"], strict=True))
    assert rows == {("Banks", "NOUN", "Plur"), ("fail", "VERB", None)}
    with pytest.raises(bs.InputError, match="a feature of the treebank"):
        run.map(lambda vectors: {"number": vectors[:, 0]}, name="numbers")
