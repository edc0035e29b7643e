"""The scan and its tallies against NumPy on every vector, however the store is cut."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import direct
import numpy as np
import pytest
from small_runs import embed_here, stored_run

from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.query import scan as scanning
from bertspace.query.scan import GroupSums, TableRows, scan, together
from bertspace.store.arrays import ShardedArray
from bertspace.store.results import new_draft, read_parts
from bertspace.store.schema import Column, Table

TEXTS = [f"The {'very ' * (at * 7 % 11)}steep bank fell {at} feet." for at in range(15)]
TEXTS.insert(6, "Far " + "down by the river bank " * 12 + "it lay.")
# Shard rows, stored type, and the most tasks.
CUTS = {
    "one shard": (8192, "float16", 2048),
    "a few inputs a shard": (64, "float32", 2048),
    "shards shorter than an input": (7, "float16", 2048),
    "several blocks a task": (16, "float32", 3),
}
LENGTHS = Table("lengths", "a token", (Column("token_id", "BIGINT", ""), Column("length", "DOUBLE", "")))


@pytest.fixture(scope="module", params=CUTS)
def store(request, tiny, tmp_path_factory):
    shard_rows, dtype, tasks = CUTS[request.param]
    folder, options = tmp_path_factory.mktemp("scan"), {"shard_rows": shard_rows, "dtype": dtype}
    embed_here((), folder, tiny, texts=[" ".join(TEXTS)], layers="0,2", **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "_MOST_TASKS", tasks)
        yield stored_run(folder)


@pytest.fixture(scope="module")
def tokens(store):
    return direct.read_tokens(Path(store.location.url), 0)


def scanned(store, statistic):
    with computing(ComputeOptions()):
        return scan("trial", store, 0, statistic)


def total(block):
    return block.vectors().sum(axis=0, dtype=np.float64)


def by_type(block):
    return GroupSums.of(block.column("type_id"), block.vectors())


def lengths(draft, block):
    columns = {"token_id": block.rows, "length": np.linalg.norm(block.vectors(), axis=1)}
    return TableRows.of(draft, LENGTHS, block, columns)


def test_blocks_are_whole_inputs_and_hold_each_row_once_in_order(store, tokens):
    blocks = scanned(store, lambda block: [block])
    assert (len(blocks) > 1) == (store.header.shard_rows < 8192)
    np.testing.assert_array_equal(np.concatenate([one.rows for one in blocks]), tokens.token_id)
    np.testing.assert_array_equal(np.concatenate([one.vectors() for one in blocks]), tokens.vectors)
    for block in blocks:
        assert block.start < block.stop and tokens.position[block.start] == 0
        np.testing.assert_array_equal(block.column("input_id"), tokens.input_id[block.rows])


def test_numbers_arrays_and_nested_tuples_are_added_up(store, tokens):
    class Tally(NamedTuple):
        rows: int
        rest: tuple

    found = scanned(
        store, lambda block: Tally(len(block.rows), (total(block), block.column("special").sum()))
    )
    assert (found.rows, found.rest[1]) == (len(tokens.vectors), tokens.special.sum())
    np.testing.assert_allclose(found.rest[0], tokens.vectors.sum(axis=0), atol=1e-10)


@pytest.mark.parametrize("kind", [np.int64, str, object])
def test_whole_vectors_are_added_up_by_group(store, tokens, kind):
    """As strings, the keys sort in another order, and have another width in each block."""

    def keys_of(ids):
        return ids if kind is np.int64 else np.array([f"type {one}" for one in ids], kind)

    found = scanned(store, lambda block: GroupSums.of(keys_of(block.column("type_id")), block.stored))
    keys = keys_of(tokens.type_id)
    assert found.keys.tolist() == sorted(set(keys.tolist()))
    expected = [tokens.vectors[keys == key].sum(axis=0) for key in found.keys]
    np.testing.assert_allclose(found.sums, expected, atol=1e-10)


def test_a_block_may_have_no_row_for_any_group(store, tokens):
    def late(block):
        kept = block.column("position") > 60
        return GroupSums.of(block.column("segment")[kept], np.ones((kept.sum(), 1), bool))

    found, expected = scanned(store, late), Counter(tokens.segment[tokens.position > 60].tolist())
    assert expected and dict(zip(found.keys.tolist(), found.sums[:, 0], strict=True)) == expected


def test_an_undefined_value_spoils_only_its_own_sum():
    one = GroupSums.of(np.array([5, 3, 5]), np.array([[1, np.nan], [2, 3], [4, 5]]))
    np.testing.assert_array_equal((one + one).sums, [[4, 6], [10, np.nan]])


def test_each_task_writes_its_rows_as_one_file(store, tokens):
    found = scanned(store, partial(lengths, new_draft(store, "trial")))
    table = read_parts(store.location, found.parts)
    np.testing.assert_array_equal(table["token_id"], tokens.token_id)
    np.testing.assert_allclose(table["length"], np.linalg.norm(tokens.vectors, axis=1), rtol=1e-6)
    assert not found.unwritten
    assert len(found.parts) == min(len(scanned(store, lambda block: [block])), scanning._MOST_TASKS)


def test_statistics_together_read_each_vector_once_and_give_what_they_give_apart(store, tokens, monkeypatch):
    statistics = total, by_type, partial(lengths, new_draft(store, "trial"))
    apart, read, gather = [scanned(store, one) for one in statistics], [], ShardedArray.gather

    def watched(array, rows):
        read.extend(rows if array.row_shape else [])
        return gather(array, rows)

    monkeypatch.setattr(ShardedArray, "gather", watched)
    found = scanned(store, together(*statistics))
    assert read == tokens.token_id.tolist()
    np.testing.assert_array_equal(found[0], apart[0])
    np.testing.assert_equal(vars(found[1]), vars(apart[1]))
    assert found[2].parts == apart[2].parts
