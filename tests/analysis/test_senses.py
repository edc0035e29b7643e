"""`senses`: on planted clusters, on noise, and on the two banks."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from small_runs import embed_here, rows, write_records

from bertspace import open_run
from bertspace.analysis import occurrences
from bertspace.analysis.senses import steps as method
from bertspace.analysis.senses.clustering import explained_share, fit_clusters, single_cloud
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus


def planted(sizes, seed=0):
    generator = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return 8 * np.eye(40)[labels] + generator.normal(size=(len(labels), 40)), labels


@pytest.mark.parametrize("sizes", [(50, 12), (30, 25, 20, 15)])
def test_planted_clusters_are_found(sizes):
    vectors, truth = planted(sizes)
    found = fit_clusters(vectors, None, 0)
    labels, _ = found.assign(found.project(vectors))
    assert adjusted_rand_score(truth, labels) == 1 and found.stability.min() > 0.9
    reference = PCA(32, svd_solver="full").fit(vectors)
    assert found.silhouette == pytest.approx(silhouette_score(reference.transform(vectors), truth))
    assert found.map_share == pytest.approx(reference.explained_variance_ratio_[:2].sum())


def test_a_long_cloud_is_one_cluster_though_its_halves_have_a_high_silhouette():
    clouds = [np.random.default_rng(seed).normal(size=(19, 10)) * [20, *[1] * 9] for seed in range(10)]
    found = [fit_clusters(cloud, None, 0) for cloud in clouds]
    assert min(one.silhouette for one in found) > 0.4
    assert sum(len(one.centres) > 1 for one in found) <= 2  # the test's level is 5%


def test_the_null_keeps_the_covariance():
    points = PCA(32).fit_transform(planted((30, 30))[0])
    np.testing.assert_allclose(
        np.cov(single_cloud(points, np.random.default_rng(0)).T), np.cov(points.T), atol=1e-9
    )


def test_a_forced_split_of_noise_is_unstable():
    found = fit_clusters(np.random.default_rng(0).normal(size=(100, 20)), 4, 0)
    assert len(found.centres) == 4 and found.stability.max() < 0.6


def test_explained_share_is_adjusted_r_squared():
    generator = np.random.default_rng(0)
    labels = generator.integers(3, size=50)
    values = labels + generator.normal(size=50)
    assert explained_share(values, labels) == pytest.approx(
        sm.OLS(values, np.eye(3)[labels]).fit().rsquared_adj
    )


def test_river_and_money_are_told_apart(tmp_path):
    documents = open_corpus(["sample"], ReadOptions()).documents(print)
    texts = [one.text for document in documents for one in document.sentences]
    texts = [text for text in texts if re.search(r"\bbank\b", text)]
    run = embed_here((), tmp_path, "google-bert/bert-base-uncased", texts=texts, split=False, inputs="single")
    result = run.senses("bank")
    found = rows(run, "FROM senses JOIN tokens USING (token_id) JOIN sentences USING (sentence_id)")
    river = Counter(one["sense"] for one in found if re.search("river|stream|water|mud|reeds", one["text"]))
    money = Counter(one["sense"] for one in found if re.search("money|loan|cash|account|borrow", one["text"]))
    assert river.total() >= 10 and money.total() >= 10
    assert {one["sense"] for one in found} == {1, 2} == {river.most_common()[0][0], money.most_common()[0][0]}
    assert len(river) == len(money) == 1 and not result.notes


RECORDS = [
    {
        "text": f"{subject} {action}",
        "Year": year,
        "genre/kind": genre,
    }
    for subject in ("He", "She", "They", "We", "You", "I")
    for action, year, genre in (
        ("swam to the river bank in the $mud$.", 990, "<b>novel</b>"),
        ("swam to the river bank in the rain.", 1900, None),
        ("paid cash to the central bank for a loan.", 1900, "news"),
    )
] + [{"text": "Once.", "Year": 2000}]


@pytest.fixture(scope="module")
def unanalysed(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    embed_here(write_records(folder / "records.jsonl", RECORDS), folder / "run", tiny, layers="0,2")
    return folder / "run"


@pytest.fixture
def folder(unanalysed, tmp_path):
    return shutil.copytree(unanalysed, tmp_path / "run")


@pytest.mark.report
def test_shares_lines_and_report(command, folder):
    done = command(
        "senses",
        folder,
        "Bank",
        "--clusters",
        2,
        "--by",
        "YEAR",
        "--by",
        "year,Genre/Kind",
        "--by",
        "document",
    )
    run = open_run(folder)
    assert rows(run, "SELECT word, sense, size FROM sense_clusters") == [
        {"word": "bank", "sense": 1, "size": 12},
        {"word": "bank", "sense": 2, "size": 6},
    ]
    shares = rows(
        run,
        "SELECT value, list(count ORDER BY sense) AS counts, list(share ORDER BY sense) AS shares "
        "FROM sense_shares WHERE field <> 'document' GROUP BY field, place, value ORDER BY field, place",
    )
    assert [tuple(one.values()) for one in shares] == [
        ("990", [6, 0], [1, 0]),
        ("1900", [6, 6], [0.5, 0.5]),
        ("990, <b>novel</b>", [6, 0], [1, 0]),
        ("1900, news", [0, 6], [0, 1]),
        ("1900, (none)", [6, 0], [1, 0]),
    ]
    assert re.search(r"1900 +12( +50.0%( \(\d+–\d+\))?){2}", done.out) and "records.jsonl#18" in done.out
    nearest = rows(run, "FROM senses WHERE sense = 2 ORDER BY distance LIMIT 5")
    lines = re.findall(r"\n +2 +(\d+) .* the central +bank +for a loan", done.out)
    assert list(map(int, lines)) == [one["token_id"] for one in nearest]
    page = (folder / "report.html").read_text()
    assert "&lt;b&gt;novel" in page and "<b>novel" not in page and "<mark>bank</mark> in the $mud$" in page
    assert sorted(file.suffix for file in folder.glob("figures/senses_*")) == [".png", ".svg"]
    assert f"Map: {next(folder.glob('figures/senses_*.png'))}" in done.out


def test_words_accumulate_and_a_word_is_replaced(folder):
    run = open_run(folder)
    run.senses(["bank", "once", "BANK"], clusters=3)
    run.senses(["bank"], clusters=2)
    run.senses(["bank"], clusters=1, layer=0)
    found = rows(run, "SELECT word, layer, count(*), max(sense) FROM senses GROUP BY ALL ORDER BY ALL")
    assert [tuple(one.values()) for one in found] == [
        ("bank", 0, 18, 1),
        ("bank", 2, 18, 2),
        ("once", 2, 1, 1),
    ]


def test_too_few_or_equal_vectors_make_one_cluster(command, folder):
    done = command("senses", folder, "once", "bank", "--layer", 0)
    assert "'once' has 1 distinct vector: too few" in done.err
    assert "'bank' has 2 distinct vectors: too few" in done.err
    assert "bank: 18 occurrences in 1 cluster" in done.out


@pytest.mark.parametrize(
    "found, said",
    [
        ({"silhouette": 0.1, "null_silhouette": 0.2}, "a single cloud of the same shape reaches 0.200"),
        ({"silhouette": 0.2, "null_silhouette": 0.1}, "no split of it is stable"),
    ],
)
def test_no_evidence_is_said(found, said):
    (note,) = method._evidence("bank", found | {"clusters": 1, "fitted": 50}, None)
    assert note.startswith("There is no evidence for more than one cluster of 'bank'") and said in note


@pytest.mark.parametrize(
    "texts, follows, not_this",
    [
        (
            ["a b c d e f bank", "g", "a b c d", "e bank", "a b c d e f g bank", "h", "a b c d e", "f bank"],
            "segment",
            "position",
        ),
        (["bank", "a " * 40 + "bank", "a bank", "a " * 41 + "bank"], "position", "segment"),
    ],
)
def test_clusters_that_follow_the_slot_are_flagged(tiny, tmp_path, texts, follows, not_this):
    """In layer 0, a word's vectors differ by segment and position alone."""
    inputs = "pairs" if follows == "segment" else "single"
    run = embed_here((), tmp_path, tiny, texts=["\n\n".join(texts * 3)], layers="0", inputs=inputs)
    notes = " ".join(run.senses("bank", clusters=2).notes)
    assert f"follow {follows}" in notes and f"follow {not_this}" not in notes


def test_a_frequent_word_is_fitted_on_a_sample_and_assigned_in_blocks(own_run, scheduler, monkeypatch):
    monkeypatch.setattr(method, "FITTED", 60)
    monkeypatch.setattr(occurrences, "BLOCK", 50)
    run = open_run(own_run)
    run.senses("the", clusters=3, seed=5, scheduler=scheduler)
    found, the = rows(run, "FROM senses ORDER BY token_id"), run.select(word="the")
    assert [one["token_id"] for one in found] == the.token_id.values.tolist()
    assert rows(run, "SELECT occurrences, fitted FROM sense_words") == [
        {"occurrences": len(the), "fitted": 60}
    ]
    vectors = the.values / np.linalg.norm(the.values.astype(float), axis=1, keepdims=True)
    sample = np.random.default_rng(5).permutation(len(the))[:60]
    points = PCA(32, svd_solver="full").fit(vectors[sample]).transform(vectors)
    labels = np.array([one["sense"] for one in found])
    distances = cdist(points, [points[sample][labels[sample] == sense].mean(axis=0) for sense in (1, 2, 3)])
    assert (distances.argmin(axis=1) + 1).tolist() == labels.tolist()
    np.testing.assert_allclose([one["distance"] for one in found], distances.min(axis=1), atol=1e-6)
    np.testing.assert_allclose([[one["x"], one["y"]] for one in found], points[:, :2], atol=1e-6)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (("bank", "zebra"), "'zebra' does not occur"),
        (("bank", "--by", "year,author"), "no field 'author'. They have: document, genre/kind, year"),
        (("bank", "--clusters", 0), "--clusters 0"),
        (("bank", "--seed", -1), "--seed -1"),
        (("bank", "--layer", 1), "It has: 0, 2"),
    ],
)
def test_bad_questions_are_refused_before_any_work(command, folder, arguments, cause):
    assert cause in command("senses", folder, *arguments, status=2).err
    assert not open_run(folder).info()["results"]
