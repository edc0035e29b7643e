"""`change` against brute force, on a small corpus in which *bank* turns from rivers to money."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest
from direct import cosines_between, in_space
from scipy.spatial.distance import jensenshannon
from scipy.stats import false_discovery_control, t
from small_runs import miniature, stored

import bertspace as bs
from bertspace.analysis.change import ledger
from bertspace.analysis.change.groups import arrange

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


@pytest.mark.parametrize("space", ["raw", "centered", "standardized"])
@pytest.mark.parametrize("word", ["bank", "hedgerow"])
def test_scores_and_intervals_equal_brute_force(run, word, space):
    found = scores(run.change(word, by="year", space=space), word, "1850", "1900")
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


def test_jsd_is_that_of_the_shares_shown(run):
    result = run.change("bank", by="year")
    shares = result.table("change_senses").pivot(index="sense", columns="name", values="share")
    expected = jensenshannon(shares["1800"], shares["1900"], base=2)
    assert scores(result, "bank", "1800", "1900").score["jsd"] == pytest.approx(expected) and expected > 0.5


def test_p_values_equal_those_of_every_split_of_the_documents(run):
    where = "(metadata->>'number')::INT < 4 AND metadata->>'year' <> '1900'"
    found = scores(run.change("bank", by="year", where=where, permutations=40_000), "bank", "1800", "1850")
    uses, vectors = uses_of(run, "bank")
    kept, units = ((uses.number < 4) & (uses.year < 1900)).to_numpy(), uses.document_id.to_numpy()
    splits = (np.isin(units, some) for some in itertools.combinations(sorted(set(units[kept])), 4))
    null = pd.DataFrame(brute_force(vectors, first, kept & ~first, units) for first in splits)
    np.testing.assert_allclose(found.p_value[null.columns], (null >= null.iloc[0] - 1e-9).mean(), atol=0.01)


def test_the_whole_vocabulary(run):
    result = run.change(by="year", min_count=20)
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
    whole = run.change(**options, show=1).table("change")
    monkeypatch.setattr(ledger, "BATCH_USES", 70)
    columns = ["word", "method", "score", "low", "high"]
    pd.testing.assert_frame_equal(run.change(**options, show=2).table("change")[columns], whole[columns])


def test_few_documents_and_few_uses_are_named(run):
    where = "(metadata->>'number')::INT < 2 OR metadata->>'year' = '1800'"
    result = run.change(["bank", "river", "zebra"], by="year", where=where, min_count=5)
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


@pytest.mark.parametrize(
    ("values", "bins", "names", "ordered"),
    [
        (["10", "9", "9.0"], None, ["9", "10"], True),
        (["b", "a", "10"], None, ["10", "a", "b"], False),
        (["1700", "1799", "1800", "1950"], "1800,1900", ["1700–1799", "1800", "1950"], True),
        (["1700", "1799", "1800", "1900"], 2, ["1700–1799", "1800–1900"], True),
        (["1790-03-01", "1810-01-01"], "1800", ["1790", "1810"], True),
    ],
)
def test_groups(values, bins, names, ordered):
    assert arrange(values, bins, "year")[1:] == (names, ordered)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "decade"}, "decade.*genre"),
        ({"by": "genre", "bins": 2}, "needs numbers"),
        ({"by": "year", "bins": "early"}, "give a count"),
        ({"by": "year", "where": "metadata->>'year' = '1800'"}, "1 group"),
        ({"by": "year", "min_count": 9000}, "No word has 9000 uses"),
        ({"by": "year", "words": ["zebra"]}, "zebra"),
        ({"by": "label"}, "no current labels"),
    ],
)
def test_refusals(run, options, message):
    with pytest.raises(bs.InputError, match=message):
        run.change(**options)


def test_the_command(command, run):
    printed = command("change", run.path, "bank", "--by", "year", "--bins", "1875").out
    assert "1800–1850 | 1900" in printed and "[bank]" in printed


@pytest.mark.parametrize(("layers", "default"), [("all", 3), ("0,4", 4), ("1,2,4", 4), ("0,1", 1)])
def test_the_default_layer_is_three_quarters_up(tiny, tmp_path, layers, default):
    run = bs.embed(texts=list(records(2)), model=miniature(tiny, tmp_path, 64, layers=4), layers=layers)
    assert set(run.change("bank", by="year", permutations=0, show=0).table("change").layer) == {default}
