"""The table by which a word is looked up."""

import re
import shutil

import pytest
from small_runs import stored_run

import bertspace as bs
from bertspace.pipeline import plan
from bertspace.query.finding import find
from bertspace.sql import word_forms
from bertspace.store.schema import LISTED_PLACES

TEXT = "The sea. " * (LISTED_PLACES + 1) + "A well-worn sea-chest. " * 100 + "THE SEA is wide. The sea."


@pytest.fixture(scope="module")
def run(tiny):
    return bs.embed(texts=[TEXT], model=tiny).append(texts=["The walrus and a well-worn sea."])


def test_it_has_each_row_of_words_but_those_of_a_frequent_one(run):
    place = "sentence_id, word_id, word_start, word_end, token_start, token_count"
    lists = ", ".join(f"unnest({name}) AS {name}" for name in place.split(", "))
    unlisted = run.sql(f"SELECT word, {place} FROM words EXCEPT ALL SELECT word, {lists} FROM word_index")
    assert set(unlisted.word) == {"The", "sea", "."}
    assert run.sql(f"SELECT word, {lists} FROM word_index EXCEPT ALL SELECT word, {place} FROM words").empty
    counts = run.sql("SELECT word, sum(count) AS count FROM word_index GROUP BY word")
    assert dict(counts.values) == run.table("words").word.value_counts().to_dict()


@pytest.mark.parametrize("word", ["sea", "walrus", "well-worn", "sea-chest", "the sea", "a"])
def test_rare_and_frequent_words_are_found_alike(run, word):
    sentences = run.table("sentences").text
    expected = [
        (number, match.start())
        for number, text in enumerate(sentences)
        for match in re.finditer(rf"\b{word}\b", text, re.IGNORECASE)
    ]
    found = run.select(word=word)
    assert expected and list(zip(found.sentence_id.values, found.word_start.values, strict=True)) == expected


@pytest.fixture
def merged(run, tmp_path, monkeypatch):
    """A copy of the run with a merged index in several files, as a large run has."""
    monkeypatch.setattr(word_forms, "MERGED_FROM", 2)
    monkeypatch.setattr(word_forms, "_FILE_ROWS", 150)
    copy = bs.open_run(shutil.copytree(run.path, tmp_path / "a [copy] {1}"))
    word_forms.merge_index(stored_run(copy))
    return copy


def test_the_merged_index_gives_the_same_uses_without_reading_word_index(run, merged):
    rare = ["walrus", "WELL-WORN", "chest", "a", "wide"]
    assert merged.occurrences([*rare, "the sea"]).equals(run.occurrences([*rare, "the sea"]))
    for file in merged.path.glob("tables/corpus/*/word_index-*"):
        file.unlink()
    assert bs.open_run(merged.path).occurrences(rare).equals(run.occurrences(rare))
    assert not len(merged.find("narwhal"))


def test_a_damaged_merged_index_is_passed_over_and_mended(merged):
    assert len(merged.find("walrus")) == 1
    for file in merged.path.glob("tables/word_forms/*/word_places-*"):
        file.write_bytes(file.read_bytes()[::-1])
    assert len(merged.find("walrus")) == 1 and not merged.verify(sample=0)
    assert bs.repair(merged.path).verify(sample=0)


def test_a_repair_that_cuts_the_corpus_into_other_files_renews_the_merged_index(tiny, tmp_path, monkeypatch):
    texts = [f"Here is word{number}." for number in range(12)]
    monkeypatch.setattr(word_forms, "MERGED_FROM", 2)
    monkeypatch.setattr(plan, "GROUP_SIZE", 1)
    for size in (1500, 600):
        monkeypatch.setattr(plan, "PART_SIZE", size)
        run = bs.embed(texts=texts, out=tmp_path, model=tiny)
        files = list(tmp_path.glob("tables/corpus/*/sentences-*"))
        assert len(word_forms.merged_index(stored_run(run)).manifest.options["last_sentences"]) == len(files)
        assert run.occurrences("word11").left.tolist() == ["Here is "]
        files[0].unlink()


def test_an_append_renews_the_merged_index_and_an_earlier_reader_keeps_its_run(merged):
    reader = stored_run(bs.open_run(merged.path))
    assert len(find(reader, "walrus")) == 1
    grown = merged.append(texts=["A walrus met a narwhal."])
    assert word_forms.merged_index(stored_run(grown))
    assert grown.occurrences(["walrus", "narwhal"]).right.tolist()[1:] == [" met a narwhal.", "."]
    assert (len(find(reader, "walrus")), len(find(reader, "narwhal"))) == (1, 0)


def test_neighbors_are_the_same_from_the_means_that_a_large_run_keeps(run, tmp_path, monkeypatch):
    animals = ["cat", "dog", "horse", "whale", "bird", "fish"]
    texts = [f"The {first} saw my {second} there." for first in animals for second in animals]
    large = bs.open_run(shutil.copytree(run.path, tmp_path / "run")).append(texts=texts)
    expected = {space: large.neighbors("cat", space=space) for space in ("raw", "standardized")}
    monkeypatch.setattr(word_forms, "MERGED_FROM", 2)
    word_forms.merge_index(stored_run(large))
    for space, nearest in [*expected.items()] * 2:
        found = large.neighbors("cat", space=space)
        assert len(found) > 5 and found[["type", "count"]].equals(nearest[["type", "count"]])
        assert found.cosine.tolist() == pytest.approx(nearest.cosine.tolist(), abs=1e-6)
    assert len(list(large.path.glob("tables/word_means_*.json"))) == 2
