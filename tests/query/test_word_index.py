"""The table by which a word is looked up."""

import re

import pytest

import bertspace as bs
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
