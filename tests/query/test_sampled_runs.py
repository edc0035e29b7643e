"""A sample of a corpus gives the corpus's counts and shares, and each word a fair sample of its uses."""

import random
from collections import Counter

import numpy as np
import pytest

import bertspace as bs
from bertspace.analysis.change.scores import Comparison, GroupUses
from bertspace.explorer.start import ranked_lists
from bertspace.query.numerics import unit
from bertspace.query.options import WordOptions
from bertspace.query.weights import sample_weights
from bertspace.report.methods import methods_paragraph
from bertspace.store.description import describe

PER_WORD = 30
FILLERS = ["old", "house", "water", "people", "long", "night", "small", "road"]
LINES = {"bank": ["bank", "banks"], "river": ["river"], "well-worn": ["well-worn"]}


def records():
    """Two early years have six texts each, and two late ones have thirty. Early sentences are about money.

    No word's use depends on the party.
    """
    chance = random.Random(0)
    for year, texts in ((1801, 6), (1802, 6), (1901, 30), (1902, 30)):
        for number in range(texts):
            sentences = []
            for _ in range(8):
                words = [
                    *chance.choices(FILLERS, k=3),
                    chance.choice(["bank", "banks", "well-worn"]),
                    "river",
                ]
                if year < 1900:
                    words += ["of", "money", "and", "loans", "that", "he", "paid"]
                sentences.append(f"The {' '.join(words)}.")
            yield {"text": " ".join(sentences), "year": year, "party": "ab"[number % 2]}


def plain_count(forms, name_of):
    counts = Counter()
    for record in records():
        counts[name_of(record)] += sum(word in forms for word in record["text"].replace(".", "").split())
    return counts


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    listed = [" ".join(forms) for forms in LINES.values()]
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ORDINARY_WORDS", "ORDINARY_LEAST_WORDS"):
            patch.setattr(f"bertspace.pipeline.sample.{name}", 500)
        return bs.embed(
            texts=list(records()),
            out=tmp_path_factory.mktemp("sampled") / "run",
            model=tiny,
            only_words=listed,
            per_word=PER_WORD,
            per="year",
            bins="century",
        )


def test_a_listed_word_has_its_drawn_uses_and_no_others(run):
    drawn = run.table("sampled_uses")
    assert len(run.sql("FROM words WHERE word = 'river'")) > 4 * PER_WORD
    for name, forms in LINES.items():
        uses = run.find(name)
        assert uses["token_id"].tolist() == sorted(drawn[drawn.word == name].token_id)
        assert set(uses["query"]) == {name} and set(uses["word"]) == set(forms)
        assert list(uses.groupby("year", "century").sizes.values()) == [PER_WORD, PER_WORD]
        assert run.sql(name="concordance", word=name).token_id.tolist() == uses["token_id"].tolist()
    everything = run.find()
    assert Counter(everything["query"])["bank"] == len(run.find("bank")) == 2 * PER_WORD
    assert len(run.find("banks")) == (run.find("bank")["word"] == "banks").sum()


def test_another_word_has_the_uses_of_the_ordinary_sentences(run, capsys):
    ordinary = sorted(run.table("ordinary_sentences").sentence_id)
    assert len(ordinary) < len(run.table("sentences"))
    assert run.find("the")["sentence_id"].tolist() == ordinary
    assert "sample of ordinary text" in capsys.readouterr().err
    assert run.sql(name="frequent_words").set_index("word")["count"]["the"] == len(ordinary)
    (frequent,) = (
        shown for shown in ranked_lists(run.find().run, WordOptions()) if shown["title"] == "Frequent"
    )
    assert {row["text"]: row["cells"] for row in frequent["rows"]}["the"] == (str(len(ordinary)),)
    assert (
        run.sql(name="word_counts", word="the", field="year")[["count", "per_million"]].isna().all(axis=None)
    )


def test_the_space_is_that_of_the_ordinary_sentences(run):
    pieces = run.find(unit="pieces", where="NOT special AND sentence_id IN (FROM ordinary_sentences)")
    vectors = run.space()[pieces]
    assert np.allclose(vectors.mean(axis=0), 0, atol=1e-3) and np.allclose(vectors.std(axis=0), 1, atol=1e-3)


@pytest.mark.parametrize(("word", "forms"), [("Bank", ["bank", "banks"]), ("banks", ["banks"])])
def test_word_counts_are_the_corpus_s(run, word, forms):
    counts = run.sql(name="word_counts", word=word, field="year").set_index("value")["count"]
    assert counts.to_dict() == plain_count(forms, lambda record: str(record["year"]))


def test_change_is_quiet_with_nothing_to_find_and_has_the_corpus_s_counts(run):
    result = run.change(by="party", where="year > 1801", min_count=10, show=0)
    words, uses = result.table("changed_words"), result.table("change_uses")
    assert set(words.word) == set(LINES) and words.q_value.min() > 0.05
    for name, forms in LINES.items():
        expected = plain_count(forms, lambda record: record["party"] if record["year"] > 1801 else None)
        rows = uses[uses.word == name]
        assert rows.corpus_uses.tolist() == [expected["a"], expected["b"]]
        assert rows.uses.sum() < 2 * PER_WORD


def test_counts_that_were_never_made_are_withheld(run):
    uses = run.change("bank", by="party", where="position > 2", show=0, permutations=0).table("change_uses")
    assert uses[["corpus_uses", "per_million"]].isna().all(axis=None)


def test_shares_are_weighted_to_the_corpus_s(run):
    uses = run.find("river")
    is_early = uses["year"] < 1900
    assert np.allclose(sample_weights(uses.run).of(uses), np.where(is_early, 12 * 8, 60 * 8) / PER_WORD)

    result = run.senses("river", clusters=2, by="party")
    is_first = run.find("river")["cluster"] == 1
    weights = np.where(is_early, 1, 5)
    assert abs(np.average(is_first, weights=weights) - is_first.mean()) > 0.05
    assert result.table("sense_clusters").share[0] == pytest.approx(np.average(is_first, weights=weights))
    in_a = uses["party"] == "a"
    share = result.table("sense_shares").query("value == 'a' and sense == 1").share.item()
    assert share == pytest.approx(np.average(is_first[in_a], weights=weights[in_a]))


def test_a_weighted_use_scores_as_that_many_copies():
    generator = np.random.default_rng(0)
    weighted, copied = [], []
    for _ in range(2):
        directions = unit(generator.normal(1, 1, (30, 8)))
        senses, units = np.eye(2, dtype=bool)[generator.integers(2, size=30)], np.arange(30) // 3
        weights = generator.integers(1, 5, 30)
        weighted.append(GroupUses([directions] * 2, senses, units, weights.astype(float)))
        rows = np.repeat(np.arange(30), weights)
        copied.append(GroupUses([directions[rows]] * 2, senses[rows], units[rows]))
    first, second = (Comparison(groups, np.zeros(8), generator).scores for groups in (weighted, copied))
    assert np.allclose(first, second)


def test_the_description_and_the_methods_say_how_it_was_drawn(run):
    stored = run.find().run
    uses = sum(plain_count(forms, lambda record: 0)[0] for forms in LINES.values())
    for text in (describe(stored)["sample"], methods_paragraph(stored, [])):
        assert "at most 30 uses of each listed word for each bin of year" in text
        assert f"{uses:,} uses of 3 listed words" in text
