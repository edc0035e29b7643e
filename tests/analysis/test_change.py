"""`change` against brute force, on a small corpus in which *bank* turns from rivers to money."""

import itertools
import random
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from direct import cosines_between, in_space
from scipy.spatial.distance import jensenshannon
from scipy.stats import false_discovery_control, t
from small_runs import miniature, stored, stored_run

import bertspace as bs
from bertspace.analysis.change import section
from bertspace.query import vocabulary
from bertspace.report.facts import Facts

WHO = ["She", "My uncle", "The old man", "A stranger", "The girl", "Our doctor", "Nobody", "His wife"]
RIVER = ["fished from the muddy bank of the river", "swam to the steep bank of the stream"]
MONEY = ["paid money into the bank for a loan", "owed the bank interest on a mortgage"]
WHEN = ["today", "last year", "at noon", "on Monday", "again", "in spring", "that night", "too"]


def records(documents=8):
    pick = random.Random(0)
    for year, money in ((1800, 0.05), (1850, 0.1), (1900, 0.95)):
        for number in range(documents):
            sentences = [
                f"{pick.choice(WHO)} {pick.choice(MONEY if pick.random() < money else RIVER)} "
                f"{pick.choice(WHEN)} {year + number}. "
                f"{pick.choice(WHO)} didn't see the hedgerow {pick.randrange(9000)}."
                for _ in range(3 + number % 3)
            ]
            yield {"text": " ".join(sentences), "year": year, "genre": "ab"[number % 2], "number": number}


@pytest.fixture(scope="module")
def run(tiny):
    return bs.embed(texts=list(records()), model=tiny, inputs="single", dtype="float32", shard_rows=256)


@pytest.fixture
def own_run_of_years(run, tmp_path):
    return bs.open_run(shutil.copytree(run.path, tmp_path / "run"))


def uses_of(run, word, space="standardized"):
    uses = run.occurrences(word, vectors=True)
    reference = stored(run)[~run.table("tokens").sort_values("token_id").special.to_numpy()]
    return uses, in_space(np.stack(uses.vector).astype(float), reference, space)


def brute_force(vectors, first, second, units, drift=None):
    cosines, apart = cosines_between(vectors, vectors), units[:, None] != units
    between = cosines[np.ix_(first, second)].mean()
    within = [cosines[np.ix_(one, one)][apart[np.ix_(one, one)]].mean() for one in (first, second)]
    prt = 1 - cosines_between([vectors[first].mean(0)], [vectors[second].mean(0)])[0, 0]
    gap = np.mean(within) - between
    if drift is not None:
        directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        moved = directions[second].mean(0) - directions[first].mean(0)
        without = moved - np.clip(moved @ drift / (drift @ drift), 0, 1) * drift
        gap -= (moved @ moved - without @ without) / 2
    shift = (1 - between) * gap / max(np.mean(within), 0.1)
    return pd.Series({"shift": shift, "apd": 1 - between, "prt": prt})


def drift_of(run, space):
    """The mean way from one genre's uses to the other's, over the words that have five in each."""
    uses, vectors = uses_of(run, None, space)
    directions = pd.DataFrame(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    cells = directions.groupby([uses.word.str.lower(), uses.genre])
    means = cells.mean()[cells.size() >= 5]
    moved = (means.xs("b", level=1) - means.xs("a", level=1)).dropna()
    return moved[moved.index.str.fullmatch("[a-z]{2,}") & (moved.index != "didn")].mean().to_numpy()


def scores(result, word, *groups):
    rows = result.table("change").query("word == @word").set_index(["group_a", "group_b", "method"])
    return rows.sort_index().loc[groups]


@pytest.mark.parametrize(
    ("word", "space"), [("bank", "raw"), ("bank", "centered"), ("hedgerow", "standardized")]
)
def test_scores_and_intervals_equal_brute_force(run, word, space, monkeypatch):
    monkeypatch.setattr("bertspace.analysis.change.study.DRAWN_USES", 10_000)
    monkeypatch.setattr("bertspace.analysis.ordinary._AGREEMENT", -1)
    found = scores(run.change(word, by="genre", space=space, show=0), word, "a", "b")
    uses, vectors = uses_of(run, word, space)
    units, sides = uses.document_id.to_numpy(), [(uses.genre == genre).to_numpy() for genre in "ab"]
    drift = drift_of(run, space)
    expected = brute_force(vectors, *sides, units, drift)
    np.testing.assert_allclose(found.score[expected.index], expected, atol=1e-6)
    assert (found.n_a == sides[0].sum()).all() and (found.unit == "documents").all()
    variances = [
        11
        * pd.DataFrame(
            brute_force(vectors, *(one & (units != unit) for one in sides), units, drift)
            for unit in set(units[side])
        ).var(ddof=0)
        for side in sides
    ]
    total = sum(variances)
    margin = t.ppf(0.975, total**2 / sum(one**2 / 11 for one in variances)) * np.sqrt(total)
    np.testing.assert_allclose(found.high[expected.index], expected + margin, atol=1e-5)


def test_jsd_is_that_of_the_clusters(run):
    result = run.change("bank", by="year", show=0)
    shares = result.table("change_senses").pivot(index="sense", columns="name", values="share")
    expected = jensenshannon(shares["1800"], shares["1900"], base=2)
    assert scores(result, "bank", "1800", "1900").score["jsd"] == pytest.approx(expected) and expected > 0.5
    assert result.table("changed_words").senses.tolist() == ["clusters"]


@pytest.mark.parametrize("clusters", [None, 3])
def test_a_shown_word_has_the_clusters_of_senses(own_run_of_years, clusters):
    run, columns = own_run_of_years, ["count", "share", "low", "high", "unit"]
    expected = run.senses("bank", by="year", clusters=clusters).table("sense_shares")
    found = run.change("bank", by="year", permutations=0).table("change_senses")
    assert found.sense.tolist() == expected.sense.astype(str).tolist() and expected.sense.max() > 1
    pd.testing.assert_frame_equal(found[columns], expected[columns])


def test_a_change_is_told_in_the_senses_of_the_inventory(tiny):
    """*Bank* is of rivers until 1850, and then of money too."""
    pick = random.Random(0)
    texts = [
        {"text": f"{pick.choice(WHO)} {sense[0]} {pick.choice(WHEN)} {year}.", "year": year}
        for year in range(1800, 1900, 2)
        for sense in ([RIVER, MONEY] if year >= 1850 else [RIVER])
    ]
    run = bs.embed(texts=texts, model=tiny, inputs="single")
    inventory = run.senses(by="year", bins=[1870], clusters=2, show=0)
    senses = inventory.table("sense_clusters").query("word == 'bank'")
    result = run.change(by="year", bins=[1870], show=30)
    found = result.table("change_senses").query("word == 'bank'").groupby("sense")
    assert found["count"].sum().tolist() == senses["size"].tolist() == [50, 25]
    assert found.sense_name.first().tolist() == senses.name.tolist()
    dates = inventory.table("sense_dates").query("word == 'bank' and new")
    how = result.table("changed_words").set_index("word").how
    assert f"gains “{senses.name.iloc[1]}”, first in {dates['first'].item()}" in how["bank"]
    assert int(dates["first"].item()) in range(1850, 1857)


def test_clusters_that_differ_from_those_of_senses_are_said_to(own_run_of_years):
    def last_block():
        stored = stored_run(own_run_of_years.path)
        sections = section.sections(Facts(stored, stored.contents()))
        return next(
            found for found in sections if found.title == "Change by year, of the words named"
        ).blocks[-1]

    own_run_of_years.senses("bank")
    own_run_of_years.change("bank", by="year", permutations=0)
    assert last_block().caption.startswith("A typical use of each sense")
    own_run_of_years.senses("bank", clusters=3)
    assert "other options" in last_block()


def test_the_nearest_words_are_those_of_neighbors(run):
    found = run.change("bank", by=["year", "genre"], permutations=0).table("change_neighbors")
    expected = run.neighbors("bank", by=["genre", "year"], top=8)
    found = found.sort_values(["field", "place", "rank"])[["field", "name", "neighbor", "cosine"]]
    assert found.values.tolist() == expected.drop(columns="count").values.tolist() and len(found) == 40


def test_one_word_reads_its_own_vectors_and_only_some_of_each_other_word(run, monkeypatch):
    run.space()
    read, at = [], bs.Space.at
    monkeypatch.setattr(bs.Space, "at", lambda space, ids, counts: read.extend(ids) or at(space, ids, counts))
    monkeypatch.setattr("bertspace.query.space.scan", None)
    monkeypatch.setattr("bertspace.analysis.change.study.DRAWN_USES", 100)
    run.change("bank", by="genre", seed=1, show=0)
    the = run.find("the")["token_id"]
    assert np.isin(run.find("bank")["token_id"], read).all()
    assert 80 < np.isin(the, read).sum() < 120 and len(the) > 200


def test_p_values_equal_those_of_every_split_of_the_documents(run):
    where = "(metadata->>'number')::INT < 4 AND metadata->>'year' <> '1900'"
    found = scores(
        run.change("bank", by="year", where=where, permutations=40_000, show=0), "bank", "1800", "1850"
    )
    uses, vectors = uses_of(run, "bank")
    kept, units = ((uses.number < 4) & (uses.year < 1900)).to_numpy(), uses.document_id.to_numpy()
    splits = (np.isin(units, some) for some in itertools.combinations(sorted(set(units[kept])), 4))
    null = pd.DataFrame(brute_force(vectors, first, kept & ~first, units) for first in splits)
    null = null[["apd", "prt"]]
    np.testing.assert_allclose(found.p_value[null.columns], (null >= null.iloc[0] - 1e-9).mean(), atol=0.01)


def test_the_whole_vocabulary(run):
    result = run.change(by="year", min_count=20, show=1)
    ranked, table = result.table("changed_words").set_index("word"), result.table("change")
    assert set(ranked.index) >= {"bank", "the", "see", "hedgerow"} and not {"didn", "t", "."} & {
        *ranked.index
    }
    assert ranked.index[0] == "bank" and ranked.q_value["bank"] < 0.05 < ranked.q_value["see"]
    assert ranked.loc["bank", ["step_a", "step_b"]].tolist() == ["1850", "1900"]
    assert "The most: bank" in result.findings[0] and ranked.stands_out["bank"]
    simes = table.query("is_default").groupby("word").p_value.agg(lambda p: false_discovery_control(p).min())
    np.testing.assert_allclose(ranked.p_value[simes.index], simes)
    np.testing.assert_allclose(ranked.q_value, false_discovery_control(ranked.p_value))
    examples = result.table("change_examples").query("word == 'bank' and name == '1900'")
    texts = run.table("sentences").set_index("sentence_id").text[examples.sentence_id]
    assert len(texts) == 3 and all("loan" in one or "mortgage" in one for one in texts)
    near = result.table("change_neighbors").query("word == 'bank'").groupby("name").neighbor.agg(set)
    assert {"loan", "mortgage"} & near["1900"] and {"river", "stream"} & near["1800"]


def test_the_numbers_do_not_depend_on_the_batches(run, monkeypatch):
    options = {"by": "genre", "min_count": 10, "permutations": 50}
    whole = run.change(**options, show=0).table("change")
    monkeypatch.setattr(vocabulary, "BATCH_USES", 70)
    columns = ["word", "method", "score", "low", "high"]
    pd.testing.assert_frame_equal(run.change(**options, show=1).table("change")[columns], whole[columns])


def test_few_documents_and_few_uses_are_named(run):
    where = "number < 2 AND year > 1800"
    result = run.change(["bank", "river", "zebra"], by="year", where=where, min_count=5, show=0)
    notes = " ".join(result.notes)
    assert set(result.table("change").unit) == {"documents"} and result.table("change").p_value.min() > 0.25
    assert "1850 has 2, 1900 has 2" in notes and "zebra" in notes and "river in 1900 (" in notes


def test_one_document_a_group_is_ranked_and_not_tested(run):
    options = {"by": "year", "where": "number = 2 AND year > 1800", "min_count": 5, "show": 0}
    result = run.change(**options)
    ranked = result.table("changed_words")
    assert ranked.word[0] == "bank" and ranked[["low", "p_value", "q_value"]].isna().all(axis=None)
    assert "cannot be measured here" in result.findings[0] and "--resample sentences" in " ".join(
        result.notes
    )
    assert run.change("bank", resample="sentences", **options).table("changed_words").p_value[0] < 0.05


def test_one_author_a_group_is_not_tested(tiny):
    texts = [row | {"author": f"of {row['year']}"} for row in records(4) if row["year"] > 1800]
    run = bs.embed(texts=texts, model=tiny)
    result = run.change("bank", by="year", show=0)
    assert result.table("changed_words").q_value.isna().all() and "only one author" in " ".join(result.notes)
    assert (
        run.change("bank", by="year", resample="documents", show=0).table("changed_words").q_value[0] < 0.05
    )


def test_rates_are_of_the_whole_corpus(run, tiny):
    def rates(run, **options):
        uses = run.change(by="year", permutations=0, show=0, min_count=2, **options).table("change_uses")
        return uses.query("corpus_uses > 0")[["word", "name", "corpus_uses", "per_million"]].values.tolist()

    words = run.find().to_pandas()
    expected = [
        ["river", str(year), count, pytest.approx(1e6 * count / (words.year == year).sum())]
        for year, count in words.query("word == 'river'").groupby("year").size().items()
    ]
    assert rates(run, words=["river"]) == rates(run, words=["river"], where="position > 3") == expected
    assert (
        rates(bs.embed(texts=list(records()), model=tiny, inputs="single", only_words=["river"])) == expected
    )


def test_a_doubt_is_given_only_where_it_explains_the_score(tiny):
    """Later sentences are longer, and have *bank* and *bread* later. Only *bank* has changed."""
    pick = random.Random(0)

    def text(late):
        lead = "and so " * pick.choice((5, 9, 12, 12) if late else (0, 0, 1, 5))
        sense = pick.choice(MONEY if late else RIVER)
        return f"Well {lead}they ate bread {pick.choice(WHEN)}. Well {lead}we {sense} {pick.choice(WHEN)}."

    texts = [{"text": text(late), "late": late} for late in (0, 1) * 20]
    found = bs.embed(texts=texts, model=tiny, inputs="single").change(["bank", "bread"], by="late", show=0)
    doubts = found.table("changed_words").set_index("word").doubts
    assert pd.isna(doubts["bank"]) and re.match(r"position \(\d+ against \d+ word pieces", doubts["bread"])


def test_one_document_is_doubted_if_the_score_rests_on_it(tiny):
    texts = [{"text": f"{who} {RIVER[0]} {era}.", "era": era} for who in WHO for era in ("then", "now")]
    texts += [
        {"text": " ".join(f"{who} {MONEY[1]} {when}." for who in WHO for when in WHEN[:2]), "era": "now"}
    ]
    texts += [{"text": f"We {MONEY[1]}.", "era": "now"}]
    run = bs.embed(texts=texts, model=tiny, inputs="single")
    (doubts,) = run.change("bank", by="era", resample="sentences", show=0).table("changed_words").doubts
    assert "one document (64% of the uses in now)" in doubts


def test_marked_targets_are_words_by_their_lemma(tiny):
    texts = [
        {"text": f"{who} {verb} {when}.", "span": [len(who) + 1, len(who) + 1 + len(verb)]}
        | {"lemma": "run_vb", "era": era}
        for era, verb in (("old", "ran"), ("new", "runs"))
        for who, when in zip(WHO, WHEN, strict=True)
    ]
    table = (
        bs.embed(texts=texts, span_column="span", model=tiny).change(by="era", min_count=8).table("change")
    )
    assert table[["word", "n_a", "n_b"]].drop_duplicates().values.tolist() == [["run_vb", 8, 8]]


def test_a_lemma_does_not_change_by_being_plural_more_often(tiny):
    """*Bank* is singular early and plural late, in the same sentences. *Loan* changes its meaning."""
    pick, texts = random.Random(0), []
    for late in (0, 1) * 30:
        ending = "s" if pick.random() < (0.85 if late else 0.15) else ""
        for lemma, verb in (("bank", "saw the"), ("loan", "fished from the muddy" if late else "repaid the")):
            before = f"{pick.choice(WHO)} {verb} "
            text, span = (
                f"{before}{lemma}{ending} {pick.choice(WHEN)}.",
                [len(before), len(before + lemma + ending)],
            )
            texts.append({"text": text, "span": span, "lemma": lemma, "late": late})
    run = bs.embed(texts=texts, span_column="span", model=tiny)
    p_values = run.change(by="late", show=0).table("change").set_index(["word", "method"]).p_value
    assert (
        p_values["bank", "prt"] < 0.01
        and p_values["loan", "shift"] < 0.01
        and p_values["bank", "shift"] > 0.05
    )


# In each of these fields the first four uses are the earlier ones.
EARLY_AND_LATE = {
    "dots": ["14.03.1995", "25.11.1996", "02.01.1997", "30.06.1998"]
    + ["14.03.2015", "25.11.2016", "02.01.2017", "30.06.2018"],
    "around_march": ["2019-10-01", "2019-12-01", "2020-01-20", "2020-03-14"]
    + ["2020-03-15", "2020-06-01", "2020-11-01", "2021-02-01"],
    "one_year": [f"2020-{month:02}-11" for month in (1, 2, 3, 4, 9, 10, 11, 12)],
    "unix": [1230800000 + 9_000_000 * step for step in (0, 1, 2, 3, 30, 31, 32, 33)],
    "with_na": [1900] * 4 + [2000] * 4,
}


@pytest.fixture(scope="module")
def dated_run(tiny):
    texts = [f"{who} saw the bank {when}." for who, when in zip(WHO, WHEN, strict=True)]
    frame = pd.DataFrame(EARLY_AND_LATE | {"text": texts}).astype(str)
    frame.loc[8] = {"text": "A bank.", "with_na": "NA"}
    return bs.embed(texts=frame, model=tiny)


@pytest.mark.parametrize(
    ("field", "bins"),
    [("dots", "2005"), ("around_march", "2020-03-15"), ("one_year", 2), ("unix", "2014"), ("with_na", None)],
)
def test_dates_and_missing_values_give_the_groups_that_were_meant(dated_run, field, bins):
    result = dated_run.change("bank", by=field, bins=bins, min_count=2, show=0)
    assert result.table("change_uses").uses.tolist() == [4, 4]
    assert f"This leaves out 1 use with no {field}." in result.notes


def test_attributes_of_speeches_can_group(tiny, tmp_path):
    speeches = [
        f'<speech party="{"Green" if number < 4 else "Blue"}">\n<s>\n'
        + "".join(f"{word}\t{word}\n" for word in f"{who} saw the bank".split())
        + "</s>\n</speech>\n"
        for number, who in enumerate(WHO)
    ]
    (tmp_path / "debate.vert").write_text("".join(speeches))
    result = bs.embed(tmp_path / "debate.vert", model=tiny).change("bank", by="party", min_count=2, show=0)
    assert result.table("change_uses")[["name", "uses"]].values.tolist() == [["Blue", 4], ["Green", 4]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "decade"}, "decade.*genre"),
        ({"by": "genre", "bins": 2}, "needs numbers"),
        ({"by": "year", "bins": "early"}, "give a count"),
        ({"by": "year", "where": "metadata->>'year' = '1800'"}, "1 group"),
        ({"by": "year", "min_count": 9000}, "No word has 9000 uses"),
        ({"by": "year", "words": ["zebra"]}, "zebra"),
        ({}, "needs a --by"),
        ({"by": "label"}, "labels"),
    ],
)
def test_refusals(run, options, message):
    with pytest.raises(bs.InputError, match=message):
        run.change(**options)


def test_the_command(command, run):
    printed = command("change", run.path, "bank", "--by", "year", "--bins", "1875").out
    assert "1800–1850 | 1900" in printed and "[bank]" in printed


@pytest.mark.parametrize(("layers", "default"), [("all", 3), ("1,2,4", 4)])
def test_the_default_layer_is_three_quarters_up(tiny, tmp_path, layers, default):
    run = bs.embed(texts=list(records(2)), model=miniature(tiny, tmp_path, 64, layers=4), layers=layers)
    assert set(run.change("bank", by="year", permutations=0, show=0).table("change").layer) == {default}
