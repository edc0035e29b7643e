"""`change` against brute force, on a small corpus in which *bank* turns from rivers to money."""

import itertools
import random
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


def brute_force(vectors, first, second, units):
    cosines, apart = cosines_between(vectors, vectors), units[:, None] != units
    between = cosines[np.ix_(first, second)].mean()
    within = [cosines[np.ix_(one, one)][apart[np.ix_(one, one)]].mean() for one in (first, second)]
    prt = 1 - cosines_between([vectors[first].mean(0)], [vectors[second].mean(0)])[0, 0]
    shift = (1 - between) * (np.mean(within) - between) / max(np.mean(within), 0.1)
    return pd.Series({"shift": shift, "apd": 1 - between, "prt": prt})


def scores(result, word, *groups):
    rows = result.table("change").query("word == @word").set_index(["group_a", "group_b", "method"])
    return rows.sort_index().loc[groups]


@pytest.mark.parametrize(
    ("word", "space"), [("bank", "raw"), ("bank", "centered"), ("hedgerow", "standardized")]
)
def test_scores_and_intervals_equal_brute_force(run, word, space):
    found = scores(run.change(word, by="year", space=space, show=0), word, "1850", "1900")
    uses, vectors = uses_of(run, word, space)
    units, sides = uses.document_id.to_numpy(), [(uses.year == year).to_numpy() for year in (1850, 1900)]
    expected = brute_force(vectors, *sides, units)
    np.testing.assert_allclose(found.score[expected.index], expected, atol=1e-6)
    assert (found.n_a == sides[0].sum()).all() and (found.unit == "documents").all()
    variances = [
        7
        * pd.DataFrame(
            brute_force(vectors, *(one & (units != unit) for one in sides), units)
            for unit in set(units[side])
        ).var(ddof=0)
        for side in sides
    ]
    total = sum(variances)
    margin = t.ppf(0.975, total**2 / sum(one**2 / 7 for one in variances)) * np.sqrt(total)
    np.testing.assert_allclose(found.high[expected.index], expected + margin, atol=1e-5)


def test_jsd_is_that_of_the_rough_clusters(run):
    result = run.change("bank", by="year", show=0)
    shares = result.table("change_senses").pivot(index="sense", columns="name", values="share")
    expected = jensenshannon(shares["1800"], shares["1900"], base=2)
    assert scores(result, "bank", "1800", "1900").score["jsd"] == pytest.approx(expected) and expected > 0.5
    assert shares.index[0] == "a" and result.table("changed_words").senses.tolist() == ["rough clusters"]


@pytest.mark.parametrize("clusters", [None, 3])
def test_a_shown_word_has_the_clusters_of_senses(own_run_of_years, clusters):
    run, columns = own_run_of_years, ["count", "share", "low", "high", "unit"]
    expected = run.senses("bank", by="year", clusters=clusters).table("sense_shares")
    found = run.change("bank", by="year", permutations=0).table("change_senses")
    assert found.sense.tolist() == expected.sense.astype(str).tolist() and expected.sense.max() > 1
    pd.testing.assert_frame_equal(found[columns], expected[columns])


def test_a_top_word_has_rough_clusters_until_senses_is_run_on_it(own_run_of_years):
    def senses_of_bank():
        shares = own_run_of_years.change(by="year", permutations=0, show=1).table("change_senses")
        return shares.query("word == 'bank'").groupby("sense")["count"].sum().to_dict()

    assert "a" in senses_of_bank()
    sizes = own_run_of_years.senses("bank", clusters=2).table("sense_clusters")["size"]
    assert senses_of_bank() == {"1": sizes[0], "2": sizes[1]}


def test_clusters_that_differ_from_those_of_senses_are_not_numbered(own_run_of_years):
    def senses_shown():
        stored = stored_run(own_run_of_years.path)
        return section.sections(Facts(stored, stored.contents()))[0].blocks

    own_run_of_years.change("bank", by="year", permutations=0)
    assert [row[0] for row in senses_shown()[-1].rows][:2] == ["1", "2"]
    own_run_of_years.senses("bank", clusters=3)
    *_, listing, remark = senses_shown()
    assert [row[0] for row in listing.rows][:2] == ["a", "b"] and "other options" in remark


def test_the_nearest_words_are_those_of_neighbors(run):
    found = run.change("bank", by=["year", "genre"], permutations=0).table("change_neighbors")
    expected = run.neighbors("bank", by=["genre", "year"], top=8)
    found = found.sort_values(["field", "place", "rank"])[["field", "name", "neighbor", "cosine"]]
    assert found.values.tolist() == expected.drop(columns="count").values.tolist() and len(found) == 40


def test_one_word_reads_only_its_own_vectors_and_a_few_of_each_neighbour(run, monkeypatch):
    run.space()
    read, at = [], bs.Space.at
    monkeypatch.setattr(bs.Space, "at", lambda space, ids, counts: read.extend(ids) or at(space, ids, counts))
    monkeypatch.setattr("bertspace.query.space.scan", None)
    run.change("bank", by="genre", show=0, seed=1)
    assert sorted(read) == run.find("bank")["token_id"].tolist()
    run.change("bank", by="genre", seed=1)
    the = run.find("the")["token_id"]
    assert 40 < np.isin(the, read).sum() < 80 and len(the) > 200


def test_p_values_equal_those_of_every_split_of_the_documents(run):
    where = "(metadata->>'number')::INT < 4 AND metadata->>'year' <> '1900'"
    found = scores(
        run.change("bank", by="year", where=where, permutations=40_000, show=0), "bank", "1800", "1850"
    )
    uses, vectors = uses_of(run, "bank")
    kept, units = ((uses.number < 4) & (uses.year < 1900)).to_numpy(), uses.document_id.to_numpy()
    splits = (np.isin(units, some) for some in itertools.combinations(sorted(set(units[kept])), 4))
    null = pd.DataFrame(brute_force(vectors, first, kept & ~first, units) for first in splits)
    np.testing.assert_allclose(found.p_value[null.columns], (null >= null.iloc[0] - 1e-9).mean(), atol=0.01)


def test_the_whole_vocabulary(run):
    result = run.change(by="year", min_count=20, show=1)
    ranked, table = result.table("changed_words").set_index("word"), result.table("change")
    assert set(ranked.index) >= {"bank", "the", "see", "hedgerow"} and not {"didn", "t", "."} & {
        *ranked.index
    }
    assert ranked.index[0] == "bank" and ranked.q_value["bank"] < 0.05 < ranked.q_value["see"]
    assert ranked.loc["bank", ["step_a", "step_b"]].tolist() == ["1850", "1900"]
    assert "The most: bank" in result.findings[0]
    for _, rows in table.groupby("method"):
        np.testing.assert_allclose(rows.q_value, false_discovery_control(rows.p_value))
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
    where = "(metadata->>'number')::INT < 2 OR metadata->>'year' = '1800'"
    result = run.change(["bank", "river", "zebra"], by="year", where=where, min_count=5, show=0)
    notes = " ".join(result.notes)
    assert set(result.table("change").unit) == {"sentences"} and "1850 has 2, 1900 has 2" in notes
    assert "zebra" in notes and "river in 1900 (" in notes


def test_what_else_could_explain_it(tiny):
    early = [f"Bread was {one} good." for one in WHEN]
    late = [f"{one} said that after all the talk of the week there was some bread." for one in WHO]
    texts = [{"text": text, "era": era} for era, own in (("a", early), ("b", late)) for text in own]
    texts += [{"text": " ".join([late[0]] * 20), "era": "b"}]
    run = bs.embed(texts=texts, model=tiny, inputs="single")
    (doubts,) = run.change("bread", by="era").table("changed_words").doubts
    assert [one.split(" (")[0] for one in doubts.split("; ")] == [
        "position",
        "sentence length",
        "spelling",
        "one document",
        "repeats",
    ]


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
