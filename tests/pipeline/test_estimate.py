"""The estimate before a long job, and the refusal of one that the disk cannot hold."""

import gzip
import json
import lzma
import random
import re
import shutil
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bertspace as bs
from bertspace.api.store_writing import corpus_for
from bertspace.errors import StoreError
from bertspace.inputs.corpus import excerpts, formats
from bertspace.pipeline import estimate
from bertspace.pipeline.options import EmbedOptions
from bertspace.pipeline.recipe import make_recipe

WORDS = ["river", "bank", "money", "house", "green", "walked", "under", "seven", "old", "king", "at"]
# With its capital, its full stop and half of a pair's three special tokens.
SENTENCE_PIECES = 10 + 1 + 1.5


def paragraphs(count):
    draw = random.Random(0)
    return [" ".join(f"The {' '.join(draw.choices(WORDS, k=9))}." for _ in range(4)) for _ in range(count)]


def write_corpus(path, texts):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"text": texts}), path)
        return path
    if ".jsonl" in path.name:
        content = "\n".join(json.dumps({"text": text, "note": "x" * 300}) for text in texts)
    elif ".csv" in path.name:
        content = "year,text\n" + "".join('1900,"{}"\n'.format(text.replace(". ", ".\n")) for text in texts)
    elif ".xml" in path.name:
        content = "".join(f'<p rend="{"x" * 300}">{text}</p>\n' for text in texts)
        content = f"<TEI><text><body>{content}</body></text></TEI>"
    else:
        content = "\n\n".join(texts)
    pack = {".gz": lambda data: gzip.compress(data, 1), ".xz": lambda data: lzma.compress(data, preset=0)}
    path.write_bytes(pack.get(path.suffix, bytes)(content.encode()))
    return path


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@pytest.fixture
def small_trials(monkeypatch):
    monkeypatch.setattr(estimate, "TRIED_BYTES", 1000)
    monkeypatch.setattr(excerpts, "_EXCERPT_BYTES", 1000)
    monkeypatch.setattr(excerpts, "_HEAD_BYTES", 40_000)


@pytest.fixture
def disk(monkeypatch, tmp_path):
    """A disk that holds only the folder `run`, and whose `total` a test can set."""
    disk = SimpleNamespace(total=10**12)

    def usage(folder):
        return SimpleNamespace(total=disk.total, free=disk.total - size_of(tmp_path / "run"))

    monkeypatch.setattr(shutil, "disk_usage", usage)
    return disk


def estimate_of(path, model, **options):
    options = EmbedOptions(path, model=model, **options)
    return estimate.estimate_corpus(make_recipe(corpus_for(options), options))


@pytest.mark.parametrize(
    "name", ["a.txt", "a.txt.gz", "a.jsonl", "a.jsonl.xz", "a.csv", "a.xml", "a.parquet"]
)
def test_pieces_are_estimated_through_compression_and_markup(tmp_path, tiny, small_trials, name):
    found = estimate_of(write_corpus(tmp_path / name, paragraphs(2000)), tiny)
    pieces = 2000 * 4 * SENTENCE_PIECES
    assert 0.8 * pieces < found.pieces < 1.1 * pieces
    assert 0.3 * pieces < found.certain * found.pieces < pieces


def test_a_limit_and_a_list_of_words_lower_the_estimate(tmp_path, tiny, small_trials):
    texts = ["A cat sat. " * 20] * 200 + paragraphs(2000)
    plain, packed = (write_corpus(tmp_path / name, texts) for name in ("a.txt", "a.txt.gz"))
    assert estimate_of(plain, tiny, limit=100).inputs == 100
    for path in (plain, packed):  # the word is only at the beginning
        found = estimate_of(path, tiny, only_words=["cat"])
        assert found.certain * found.pieces <= 200 * 20 * 5.5


def test_a_corpus_that_cannot_fit_is_refused_unread(tmp_path, tiny, small_trials, disk, monkeypatch):
    corpus = write_corpus(tmp_path / "a.txt", paragraphs(2000))
    monkeypatch.setattr(formats, "file_sha256", lambda path: pytest.fail("the corpus was read"))
    disk.total = 10_000_000
    with pytest.raises(StoreError, match=r"about 100,000 pieces.*`--limit \d+`") as refusal:
        bs.embed(corpus, tmp_path / "run", model=tiny)
    assert "--layers" not in str(refusal.value) and "--dtype" not in str(refusal.value)


def test_the_counted_plan_is_refused_before_anything_is_replaced(tmp_path, tiny, disk, capsys, monkeypatch):
    corpus, out = write_corpus(tmp_path / "a.txt", paragraphs(100)), tmp_path / "run"
    options = {"model": tiny, "dtype": "float32", "overwrite": True}
    run = bs.embed(corpus, out, layers=0, **options)
    assert "of disk" not in capsys.readouterr().err
    header = run._stored.header
    beside = size_of(out / "tokenizer") + size_of(out / "marks")
    assert estimate.run_bytes(header) == pytest.approx(size_of(out) - beside, rel=0.03)

    disk.total = size_of(out) + 200_000
    with pytest.raises(StoreError, match=r"5,000 pieces.*`--layers 2` \(") as refusal:
        bs.embed(corpus, out, layers="all", **options)
    assert "`--dtype float16 --layers 1,2`" in str(refusal.value)
    assert bs.open_run(out).verify(sample=0)

    # It fits only because the run that it replaces is removed.
    monkeypatch.setattr(estimate, "LONG_BYTES", 1_000_000)
    bs.embed(corpus, out, layers=2, **options)
    assert re.search(r"5,000 pieces to encode.* MB of disk. The model will take", capsys.readouterr().err)

    more = write_corpus(tmp_path / "b.txt", paragraphs(50))
    with pytest.raises(StoreError, match="2,500 new pieces"):
        bs.embed(more, out, append=True)
    assert bs.open_run(out).info()["tokens"] == 5000


def test_a_stopped_run_needs_room_only_for_what_it_lacks(tmp_path, tiny, disk, monkeypatch):
    corpus, out = write_corpus(tmp_path / "a.txt", paragraphs(40)), tmp_path / "run"
    options = {"model": tiny, "shard_rows": 512}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("bertspace.pipeline.embed.index_and_publish", interrupt)
        bs.embed(corpus, out, **options)
    (out / "store.zarr/embedding/c/0/1/0").unlink()
    disk.total = size_of(out) + 50_000
    with pytest.raises(StoreError, match="512 are still to be encoded"):
        bs.embed(corpus, out, **options)
    disk.total += 400_000
    assert bs.embed(corpus, out, **options).info()["tokens"] == 2000


def interrupt(*arguments):
    raise KeyboardInterrupt
