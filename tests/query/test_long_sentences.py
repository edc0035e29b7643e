"""Looking a word up in one long sentence takes no more memory than the corpus warrants."""

import random
import re

import pytest
from small_runs import embed_here, miniature

import bertspace as bs

VOCABULARY = ["the", "the", "of", "café", "река", "well-worn", "北", "𝔞"]
TEXT = " ".join(random.Random(0).choices(VOCABULARY, k=10_000))


@pytest.fixture(scope="module")
def embedded(tiny, tmp_path_factory):
    model = miniature(tiny, tmp_path_factory.mktemp("model"), 128)
    records = [{"text": text, "kind": "a", "notes": "x" * 100_000} for text in (TEXT, "the end")]
    return embed_here((), None, model, texts=records, split=False)


@pytest.fixture(scope="module")
def run(embedded):
    """A copy of the sentence for each occurrence of `the` would not fit."""
    run = bs.open_run(embedded.path)
    with run._stored.database.reading("") as connection:
        connection.execute("SET threads = 1; SET memory_limit = '48MB'; SET temp_directory = ''")
    return run


def lines(word, width):
    return [
        [
            text[max(one.start() - width, 0) : one.start()],
            word,
            text[(end := one.start() + len(word)) : end + width],
        ]
        for text in (TEXT, "the end")
        for one in re.finditer(f"(?={word})", text)
    ]


@pytest.mark.parametrize("word, width", [("the", 45), ("the the", 0), ("река well-worn", 700)])
def test_every_door_gives_the_lines(run, word, width):
    expected = lines(word, width)
    assert len(expected) > 100
    found = run.sql(name="concordance", word=word, width=width)
    assert found[["before", "match", "after"]].values.tolist() == expected
    assert run.occurrences(word, width=width)[["left", "word", "right"]].values.tolist() == expected
    assert run.sql(name="word_counts", word=word, field="kind")["count"].tolist() == [len(expected)]
    chosen = run.select(word=word, where="contains(text, $word)", parameters={"word": word})
    assert chosen.token_id.values.tolist() == found.token_id.tolist()


def test_many_words_that_begin_alike_do_not_multiply_the_rows(run):
    absent = [f"the{space}{n}" for n in range(500) for space in ("", " ")]
    assert len(run.select(word=["of the", *absent])) == len(lines("of the", 0))


def test_a_limit_spares_the_context_of_the_rest(run):
    expected = lines("of the", len(TEXT))[:1]
    found = run.sql(name="concordance", word="of the", width=10**6, limit=1)
    assert found[["before", "match", "after"]].values.tolist() == expected
    assert run.occurrences("of the", limit=1)[["left", "word", "right"]].values.tolist() == expected


def test_the_lines_of_results(run, monkeypatch):
    monkeypatch.setattr("bertspace.analysis.senses.steps.FITTED", 8)
    run.senses("the", clusters=1)
    found = run.sql(name="sense_lines", word="the", width=20, limit=10**6)
    assert sorted(map(tuple, found[["before", "match", "after"]].values)) == sorted(
        set(map(tuple, lines("the", 20)))
    )
    nearest = run.neighbors(token=1, top=2000)
    assert len(nearest) == 2000
    corpus = f"{TEXT}\nthe end"
    assert all(line in corpus for line in nearest.before + nearest.match + nearest.after)
