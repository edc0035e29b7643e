"""The named queries against direct computations on the vectors and the text."""

import re
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from small_runs import embed_here, rows, stored, stored_run, write_records

from bertspace import open_run
from bertspace.analysis.analyze.centroids import swapped
from bertspace.sql.named import bound, named_queries


def named_rows(run, name, **given):
    frame = run.sql(name=name, **given)
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.fixture(scope="module")
def run(sample_run):
    return open_run(sample_run)


@pytest.fixture(scope="module")
def direct(run):
    """Columns for the tokens that are not special."""
    found = rows(
        run,
        "FROM tokens JOIN sentences USING (sentence_id) JOIN inputs USING (input_id) "
        "WHERE NOT special ORDER BY token_id",
    )
    table = {name: np.array([one[name] for one in found]) for name in found[0]}
    vectors = stored(run)[table["token_id"]]
    types, own, counts = np.unique(table["type"], return_inverse=True, return_counts=True)
    distances = cdist(vectors, [vectors[own == at].mean(axis=0) for at in range(len(types))])
    cohesion, count = distances[np.arange(len(own)), own], counts[own]
    distances[np.arange(len(own)), own] = np.inf
    separation = distances.min(axis=1)
    left_out = cohesion * count / np.where(count > 1, count - 1, np.nan)
    return table | {
        "vector": vectors,
        "count": count,
        "nearest": types[distances.argmin(axis=1)],
        "silhouette": (separation - cohesion) / np.maximum(separation, cohesion),
        "loo": (separation - left_out) / np.maximum(separation, left_out),
    }


@pytest.mark.parametrize("name, sign", [("least_coherent", 1), ("most_coherent", -1)])
def test_coherence(run, direct, name, sign):
    means = {
        one: direct["loo"][direct["type"] == one].mean() for one in set(direct["type"][direct["count"] >= 7])
    }
    expected = sorted(means, key=lambda one: sign * means[one])[:12]
    found = named_rows(run, name, min_count=7, limit=12)
    assert [one["type"] for one in found] == expected
    assert [one["loo_mean_silhouette"] for one in found] == pytest.approx(
        [means[one] for one in expected], abs=1e-5
    )


def test_segment_shifts(run, direct):
    def gap(ours, second):
        if second[ours].all() or not second[ours].any():
            return np.nan
        return (
            (direct["vector"][ours & second].mean(0) - direct["vector"][ours & ~second].mean(0)) ** 2
        ).sum()

    second, excess = direct["segment"] == 1, {}
    for name in set(direct["type"]):
        ours = (direct["type"] == name) & (direct["kind"] == "pair")
        if min((ours & second).sum(), (ours & ~second).sum()) >= 10:
            nulls = [gap(ours, second ^ swapped(direct["input_id"], 0, draw)) for draw in range(10)]
            excess[name] = gap(ours, second) - np.nanmean(nulls)
    expected = sorted(excess, key=excess.get, reverse=True)[:8]
    found = named_rows(run, "segment_shifts", limit=8)
    assert len(found) == 8 and [one["type"] for one in found] == expected
    assert [one["excess"] for one in found] == pytest.approx([excess[one] for one in expected], abs=1e-4)


@pytest.mark.parametrize(
    "name, column", [("silhouette_by_frequency", "count"), ("silhouette_by_position", "position")]
)
def test_silhouettes_by_bin(run, direct, name, column):
    found = named_rows(run, name)
    assert sum(one["tokens"] for one in found) == len(direct["type"])
    for one in found:
        values = direct["silhouette"][
            (one[f"{column}_low"] <= direct[column]) & (direct[column] <= one[f"{column}_high"])
        ]
        assert (one["tokens"], one["mean_silhouette"]) == (
            len(values),
            pytest.approx(values.mean(), abs=1e-5),
        )


def test_confusions(sample_run, direct):
    """The sample has hardly a negative silhouette, so all are lowered first."""
    run = open_run(sample_run)
    run.sql(
        "CREATE TEMP TABLE silhouettes AS SELECT * REPLACE (silhouette - 0.2 AS silhouette) FROM silhouettes"
    )

    def confusions(**given):
        text, values = bound(stored_run(run), "confusions", {"limit": 10**6, **given})
        return run.sql(text, **values).to_dict("records")

    below = direct["silhouette"] < 0.2
    expected, found = Counter(zip(direct["type"][below], direct["nearest"][below], strict=True)), confusions()
    assert {(one["type"], one["nearer_type"]): one["tokens"] for one in found} == expected
    assert [one["tokens"] for one in found] == sorted(expected.values(), reverse=True)
    first = found[0]
    assert first["tokens"] > 1
    assert first["share_of_type"] == pytest.approx(first["tokens"] / (direct["type"] == first["type"]).sum())
    assert confusions(type=first["type"]) == [one for one in found if one["type"] == first["type"]]


def test_outliers(run, direct):
    expected = [at for at in np.argsort(direct["silhouette"]) if direct["type"][at] == "bank"][:5]
    found = named_rows(run, "outliers", type="bank", limit=5, width=1000)
    assert [
        (one["token_id"], one["nearest_type"], one["before"] + one["match"] + one["after"]) for one in found
    ] == [(direct["token_id"][at], direct["nearest"][at], direct["text"][at]) for at in expected]


@pytest.mark.parametrize("word", ["BANK", "banknote", "twenty-six", "river bank"])
def test_concordance(run, word):
    expected = [
        (text[: found.start()][-10:], found[0], text[found.end() :][:10])
        for text in (one["text"] for one in rows(run, "FROM sentences ORDER BY sentence_id"))
        for found in re.finditer(rf"\b{word}\b", text, re.IGNORECASE)
    ]
    found = named_rows(run, "concordance", word=word, width=10)
    assert expected and [(one["before"], one["match"], one["after"]) for one in found] == expected
    assert [one["token_id"] for one in found] == run.select(word=word).token_id.values.tolist()


def test_frequent_words(run):
    text = " ".join(one["text"] for one in rows(run, "FROM sentences")).lower()
    expected = sorted(Counter(re.findall("[a-z]+", text)).items(), key=lambda item: (-item[1], item[0]))
    assert [(one["word"], one["count"]) for one in named_rows(run, "frequent_words")] == expected[:20]
    split = {one["word"]: one["pieces"] for one in named_rows(run, "frequent_words", min_pieces=2, limit=999)}
    assert split["banknote"] == 2 and "bank" not in split


def test_metadata_queries(command, tiny, tmp_path):
    records = [
        {"text": "Bank, bank, banknote.", "Year": 1900, "a/b": "x"},
        {"text": "A bank.", "Year": 1900, "a/b": None},
        {"text": "No money", "Year": 990, "a/b": "x"},
    ]
    run = embed_here(write_records(tmp_path / "a.jsonl", records), tmp_path / "run", tiny)

    def values(name, **given):
        return [tuple(one.values()) for one in named_rows(run, name, **given)]

    assert values("word_counts", word="bank", field="YEAR") == [
        ("990", 0, 2, 0),
        ("1900", 3, 9, pytest.approx(1e6 / 3)),
    ]
    assert values("word_counts", word="bank", field="a/b") == [
        ("x", 2, 8, 250_000),
        (None, 1, 3, pytest.approx(1e6 / 3)),
    ]
    assert values("fields") == [("a/b", 2, 1, "x"), ("year", 3, 2, "1900")]
    wrong = command(
        "sql", run.path, "--name", "word_counts", "--param", "word=a", "--param", "field=age", status=2
    )
    assert "no field 'age'. They have: a/b, year" in wrong.err


@pytest.mark.parametrize("name", named_queries())
def test_every_query_is_described_and_declares_its_parameters(name):
    query = named_queries()[name]
    body = re.sub(r"--.*", "", query.text)
    body = body.replace("search.matches", "$word").replace("{field}", "$field").replace("{uses}", "$word")
    used = set(re.findall(r"\$([a-z]\w*)", body))
    assert query.description and used == {one.name for one in query.parameters}
