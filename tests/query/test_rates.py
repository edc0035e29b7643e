"""A rate's divisor is the whole corpus's words, whatever was encoded and whichever uses are asked for."""

import random
from collections import Counter

import pytest

from bertspace import embed
from bertspace.query.rates import corpus_words
from bertspace.sql.corpus_size import listed_words

TAGS = {"the": "DET", "bank": "NOUN", "river": "NOUN", "runs": "VERB", "unbankable": "ADJ", ".": "PUNCT"}


def sentences():
    """Year, party and words of each sentence. Odd years have no `bank`, and some sentences need windows."""
    chance = random.Random(0)
    for year in range(1848, 1864):
        for party in ("left", "right"):
            for _ in range(3):
                words = chance.choices(["the", "river", "runs", "unbankable"], k=chance.choice([2, 3, 20]))
                if year % 2 == 0 and chance.random() < 0.5:
                    words.append("bank")
                yield year, party, [*words, "."]


def vertical_file(path, years):
    lines = []
    for year in years:
        lines.append(f'<text id="t{year}" year="{year}">')
        for _, party, words in (row for row in sentences() if row[0] == year):
            lines += [f'<speech party="{party}" held="{year}">', "<s>"]
            lines += [*(f"{word}\t{TAGS[word]}\t{word}" for word in words), "</s>", "</speech>"]
        lines.append("</text>")
    path.write_text("\n".join(lines) + "\n")
    return path


def counted(name_of, allows=lambda year, party: True):
    totals = Counter()
    for year, party, words in sentences():
        totals[name_of(year, party)] += len(words) * allows(year, party)
    return totals


@pytest.fixture(scope="module")
def runs(tiny, tmp_path_factory):
    """The corpus whole, and with --only-words in two goes."""
    folder = tmp_path_factory.mktemp("rates")
    early = vertical_file(folder / "early.vrt", range(1848, 1856))
    late = vertical_file(folder / "late.vrt", range(1856, 1864))
    full = embed([early, late], out=folder / "full", model=tiny, max_length=24)
    embed(early, out=folder / "listed", model=tiny, max_length=24, only_words=["bank"])
    return {"full": full, "listed": embed(late, out=folder / "listed", append=True)}


def totals(run, by, bins=None, **search):
    groups = run.find("bank", **search).groupby(by, bins)
    assert len(groups) > 1
    return dict(zip(groups.names, corpus_words(groups), strict=True))


@pytest.mark.parametrize("kind", ["full", "listed"])
@pytest.mark.parametrize(
    ("by", "bins", "name_of"),
    [
        ("year", "decade", lambda year, party: f"{year // 10}0s"),
        ("party", None, lambda year, party: party),
        ("year,party", None, lambda year, party: f"{year}, {party}"),
        ("party,pos", None, lambda year, party: f"{party}, NOUN"),
    ],
)
def test_a_group_has_all_the_words_of_its_texts(runs, kind, by, bins, name_of):
    assert totals(runs[kind], by, bins).items() <= counted(name_of).items()


@pytest.mark.parametrize("kind", ["full", "listed"])
@pytest.mark.parametrize(
    ("where", "allows"),
    [
        ("pos = 'NOUN' AND contains(text, 'river')", lambda year, party: True),
        ("year > $least AND (pos = 'NOUN' AND held < 1861)", lambda year, party: 1851 < year < 1861),
        ("year > 1851 OR pos = 'NOUN'", lambda year, party: True),
        ("NOT (year > 1859 OR word = 'river')", lambda year, party: year <= 1859),
    ],
)
def test_only_the_conditions_on_texts_narrow_it(runs, kind, where, allows):
    values = {"least": 1851} if "$" in where else {}
    found = totals(runs[kind], "party", where=where, parameters=values)
    assert found == counted(lambda year, party: party, allows)


@pytest.mark.parametrize("kind", ["full", "listed"])
@pytest.mark.parametrize(("by", "suffix"), [("year", ""), ("held", ""), ("year,pos", ", NOUN")])
def test_a_bin_has_the_texts_in_which_no_use_meets_the_condition(runs, kind, by, suffix):
    expected = counted(lambda year, party: ("1848–1855" if year < 1856 else "1856–1863") + suffix)
    assert totals(runs[kind], by, 2, where="lemma = 'bank'") == expected


def test_a_grouping_of_words_gives_each_group_every_word(runs):
    found = totals(runs["listed"], "position > 5", where="year BETWEEN 1850 AND 1859")
    assert set(found.values()) == {counted(lambda year, party: year // 10)[185]}


def test_each_sentence_has_the_words_that_a_full_run_gives_it(runs):
    full = runs["full"].sql("SELECT sentence_id, count(*) FROM words GROUP BY ALL ORDER BY 1")
    listed = runs["listed"].sql("SELECT sentence_id, word_count FROM sentence_sizes ORDER BY 1")
    assert listed.values.tolist() == full.values.tolist()
    assert len(runs["listed"].table("sentences")) < len(full) / 2
    assert [listed_words(run.find().run) for run in runs.values()] == [(), ("bank",)]


def test_word_counts_gives_a_listed_word_the_full_runs_rates(runs):
    full, listed = (run.sql(name="word_counts", word="Bank", field="year") for run in runs.values())
    assert listed.equals(full) and 0 in listed["count"].tolist()
    assert listed["words"].tolist() == list(counted(lambda year, party: year).values())


def test_a_word_that_was_not_listed_has_no_rate(runs, capsys):
    assert runs["listed"].sql(name="word_counts", word="river", field="year")["per_million"].isna().all()
    assert "not among this run's --only-words" in capsys.readouterr().err
