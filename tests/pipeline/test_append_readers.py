"""Whoever reads a run during an append, or after one was killed, sees the old run or the grown one."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from small_runs import stored_run

import bertspace as bs
from bertspace.errors import DamageError
from bertspace.pipeline.options import VerifyOptions
from bertspace.pipeline.verify import verify_run
from bertspace.store.layout import COLUMNS, INDEX

TEXTS = [f"The bank shut on day {day}. We sat by the river bank. A {bird} came." for day, bird in
         enumerate(["heron", "duck", "swan", "crow", "gull", "wren"])]  # fmt: skip
COUNTS = """SELECT (SELECT count(*) FROM tokens) AS tokens, (SELECT sum(count) FROM types) AS pieces,
    (SELECT string_agg(text ORDER BY sentence_id) FROM sentences) AS text"""


@pytest.fixture(scope="module")
def first(tiny):
    return bs.embed(texts=TEXTS[:3], model=tiny, shard_rows=32, dtype="float32")


@pytest.fixture
def run(first, tmp_path):
    return bs.open_run(shutil.copytree(first.path, tmp_path / "run"))


def everything(stored):
    """What a reader with this header gets from every array and from SQL."""
    arrays = [*map(stored.column, COLUMNS), *map(stored.index, INDEX), stored.offsets, stored.vectors()]
    return [array.read(0, array.rows) for array in arrays], stored.database.rows(COUNTS)


def assert_reads(stored, expected):
    (*arrays, vectors), rows = everything(stored)
    assert rows == expected[1]
    assert all(map(np.array_equal, arrays, expected[0]))
    np.testing.assert_allclose(vectors, expected[0][-1], atol=1e-4)  # a last shard is encoded again


@contextmanager
def before_each_file_operation(monkeypatch, action):
    """A kill leaves the files as `action` finds them."""
    busy = []

    def watched(operation):
        def call(*given, **named):
            if not busy:
                busy.append(True)
                action()
                busy.clear()
            return operation(*given, **named)

        return call

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


def test_every_reader_is_right_between_any_two_file_operations(run, monkeypatch):
    ahead = bs.open_run(shutil.copytree(run.path, run.path.with_name("ahead"))).append(texts=TEXTS[3:5])
    old, grown = stored_run(run.path), stored_run(ahead.path)
    expected = {stored.header.tokens: everything(stored) for stored in (old, grown)}
    readers, seen = [old], []

    def read():
        now = stored_run(run.path)
        if now not in readers:
            readers.append(now)
        seen.append(now.header.aside)
        for stored in readers:
            assert_reads(stored, expected[stored.header.tokens])
        for stored in readers[-2:] if len(readers) > 1 else ():
            assert not verify_run(stored, VerifyOptions(sample=0)).problems

    with before_each_file_operation(monkeypatch, read):
        run.append(texts=TEXTS[3:5])
    assert [stored.header.aside for stored in readers] == [False, True, False] and sum(seen) > 40

    run.append(texts=TEXTS[5:]).append(texts=["One more bank."])
    for stored in readers:
        assert_reads(stored, expected[stored.header.tokens])


def test_an_append_that_ends_between_a_shards_mark_and_its_file_is_not_damage(run, monkeypatch):
    old = stored_run(run.path)
    expected, size = everything(old), type(old.location).size

    def append_first(file):
        monkeypatch.undo()
        run.append(texts=TEXTS[3:])
        return size(file)

    monkeypatch.setattr(type(old.location), "size", append_first)
    assert_reads(old, expected)
    assert stored_run(run.path).header.tokens > old.header.tokens


def test_an_earlier_reader_still_finds_damage_and_is_told_of_a_replacement(run, tiny):
    old = stored_run(run.path)
    run.append(texts=TEXTS[3:])
    (run.path / "store.zarr/index/row/c/0").write_bytes(b"")
    with pytest.raises(DamageError, match="index/row/c/0 has 0 bytes"):
        old.offsets.read(0, 2)
    bs.embed(texts=["Another."], out=run.path, model=tiny, overwrite=True)
    with pytest.raises(bs.StoreError, match="replaced by another run"):
        old.vectors().read(0, 1)
    assert len(list(run.path.glob("tables/corpus/*"))) == 1


def test_the_sql_prompt_goes_on_with_the_grown_run(run, command, monkeypatch):
    def typed():
        yield "SELECT count(*) AS n FROM documents;"
        run.append(texts=TEXTS[3:])
        yield "SELECT count(*) AS n FROM documents;"
        yield "quit"

    lines = typed()
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda prompt: next(lines))
    assert command("sql", run.path, "--format", "csv").out == "n\n3\nn\n6\n"
