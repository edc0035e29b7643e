"""The plan's memory follows its longest record, and not the number of them."""

import json
import tracemalloc

import pytest

from bertspace.compute.cluster import computing
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.pipeline import plan
from bertspace.pipeline.options import EmbedOptions
from bertspace.pipeline.recipe import make_recipe
from bertspace.pipeline.write_plan import write_plan
from bertspace.store.layout import Store
from bertspace.store.location import Location

KINDS = {
    "lines": ("a long line " * 100 + "\n", 10),
    "jsonl": (json.dumps({"text": "Go.", "more": {"page": "x" * 50_000}}) + "\n", 10),
}


@pytest.mark.parametrize("format", KINDS)
def test_ten_times_the_records_take_no_more(tiny, tmp_path, monkeypatch, format):
    """With blocks that are small, so that the corpus can be."""
    monkeypatch.setattr(plan, "PART_SIZE", 2000)
    monkeypatch.setattr(plan, "GROUP_SIZE", 4000)
    record, count = KINDS[format]

    def peak(records):
        (path := tmp_path / f"{records}.txt").write_text(record * records)
        options = EmbedOptions(model=tiny, shard_rows=256)
        recipe = make_recipe(open_corpus([str(path)], ReadOptions(format=format)), options)
        tracemalloc.start()
        try:
            with computing(options):
                run = Location.of(tmp_path / str(records))
                planned = plan.read_corpus(recipe, run / "parts", print)
                header = write_plan(planned, Store(run, planned.header(print)), is_new=True).header
            assert header.provenance["counts"]["sentences"] == records
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # what is imported and cached
    assert peak(10 * count) < 1.5 * peak(count)
