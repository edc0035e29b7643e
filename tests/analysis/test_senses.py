"""`senses`: named words and the inventory, with their shares, dates, lines and maps."""

import re
import shutil
from collections import Counter
from contextlib import chdir

import duckdb
import numpy as np
import pytest
import statsmodels.api as sm
from pandas.testing import assert_frame_equal
from sklearn.preprocessing import normalize
from small_runs import embed_here, rows, stored_run, write_records

import bertspace as bs
from bertspace import open_run
from bertspace.analysis.clustering import cluster_uses, explained_share
from bertspace.analysis.maps.projection import project
from bertspace.analysis.maps.word_map import WordMap
from bertspace.analysis.senses import assigning
from bertspace.analysis.senses import steps as method
from bertspace.analysis.senses.tables import TABLES
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.query.options import WordOptions


def test_explained_share_is_adjusted_r_squared():
    generator = np.random.default_rng(0)
    labels = generator.integers(3, size=50)
    values = labels + generator.normal(size=50)
    assert explained_share(values, labels) == pytest.approx(
        sm.OLS(values, np.eye(3)[labels]).fit().rsquared_adj
    )


def test_river_and_money_are_told_apart(tmp_path):
    documents = open_corpus(["sample"], ReadOptions()).documents(print)
    texts = [sentence.text for document in documents for sentence in document.sentences]
    texts = [text for text in texts if re.search(r"\bbank\b", text)]
    run = embed_here((), tmp_path, "google-bert/bert-base-uncased", texts=texts, split=False, inputs="single")
    result = run.senses("bank")
    found = rows(run, "FROM senses JOIN tokens USING (token_id) JOIN sentences USING (sentence_id)")
    river = Counter(row["sense"] for row in found if re.search("river|stream|water|mud|reeds", row["text"]))
    money = Counter(row["sense"] for row in found if re.search("money|loan|cash|account|borrow", row["text"]))
    assert river.total() >= 10 and money.total() >= 10
    assert not river.keys() & money.keys() and not result.notes
    substitutes = {row["sense"]: row["substitutes"] for row in rows(run, "FROM sense_clusters")}
    assert "shore" in substitutes[river.most_common()[0][0]]
    assert "shore" not in substitutes[money.most_common()[0][0]]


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
    assert [tuple(row.values()) for row in shares] == [
        ("990", [6, 0], [1, 0]),
        ("1900", [6, 6], [0.5, 0.5]),
        ("990, <b>novel</b>", [6, 0], [1, 0]),
        ("1900, news", [0, 6], [0, 1]),
    ]
    assert "leave out 6 uses with no year, genre/kind" in done.err
    assert re.search(r"1900 +12( +50.0%( \(\d+–\d+\))?){2}", done.out) and "records.jsonl#18" in done.out
    nearest = rows(run, "FROM senses WHERE sense = 2 ORDER BY distance LIMIT 5")
    lines = re.findall(r"\n +2 +(\d+) .* the central +bank +for a loan", done.out)
    assert list(map(int, lines)) == [row["token_id"] for row in nearest]
    page = (folder / "report.html").read_text()
    assert "&lt;b&gt;novel" in page and "<b>novel" not in page and "<mark>bank</mark> in the $mud$" in page
    figures = sorted(file.name for file in folder.glob("figures/senses_*.png"))
    assert figures == ["senses_bank_layer_2.png", "senses_bank_layer_2_shares.png"]
    assert f"Map of “bank”: {folder / 'figures' / figures[0]}" in done.out
    assert re.search(r"\n +2 +first +1900 .* central \[bank\] for a loan", done.out)
    for row in rows(run, "FROM sense_clusters"):
        assert row["name"] in done.out and f"{row['sense']}: {row['name']}" in page


def test_words_accumulate_and_a_word_is_replaced(folder):
    run = open_run(folder)
    run.senses(["bank", "once", "BANK"], clusters=3)
    run.senses(["bank"], clusters=2)
    run.senses(["bank"], clusters=1, layer=0)
    found = rows(run, "SELECT word, layer, count(*), max(sense) FROM senses GROUP BY ALL ORDER BY ALL")
    assert [tuple(row.values()) for row in found] == [
        ("bank", 0, 18, 1),
        ("bank", 2, 18, 2),
        ("once", 2, 1, 1),
    ]


def test_too_few_or_equal_vectors_limit_the_clusters(command, folder):
    done = command("senses", folder, "once", "--layer", 0)
    assert "'once' has 1 distinct use: too few" in done.err
    assert "once: 1 occurrence in 1 cluster" in done.out
    done = command("senses", folder, "bank", "--layer", 0, "--clusters", 5, "--where", "segment = 0")
    assert "'bank' has too few distinct vectors for 5 clusters" in done.err


@pytest.mark.parametrize(
    ("texts", "inputs"),
    [
        (
            ["a b c d e f bank", "g", "a b c d", "e bank", "a b c d e f g bank", "h", "a b c d e", "f bank"],
            "pairs",
        ),
        (["bank", "a " * 40 + "bank", "a bank", "a " * 41 + "bank"], "single"),
    ],
)
def test_clusters_pass_over_the_segment_and_are_flagged_for_position(tiny, tmp_path, texts, inputs):
    """In layer 0, a word's vectors differ by segment and position alone."""
    run = embed_here((), tmp_path, tiny, texts=["\n\n".join(texts * 3)], layers="0", inputs=inputs)
    notes = " ".join(run.senses("bank", clusters=2, space="raw").notes)
    assert "follow position" in notes and "follow segment" not in notes


def test_a_frequent_word_is_fitted_on_a_sample_and_assigned_in_blocks(own_run, monkeypatch):
    monkeypatch.setattr(method, "FITTED", 60)
    monkeypatch.setattr(assigning, "_READ_USES", 50)
    run = open_run(own_run)
    run.senses("the", clusters=3, seed=5)
    found, the = rows(run, "FROM senses ORDER BY token_id"), run.find("the")
    assert [row["token_id"] for row in found] == the["token_id"].tolist()
    assert rows(run, "SELECT occurrences, fitted FROM sense_words") == [
        {"occurrences": len(the), "fitted": 60}
    ]
    clusters = cluster_uses(the.sample(60, seed=5), run.space(), 3, seed=5)
    senses, distances = clusters.assign(normalize(run.space()[the].astype(float)))
    assert [row["sense"] for row in found] == (senses + 1).tolist()
    np.testing.assert_allclose([row["distance"] for row in found], distances, atol=1e-6)
    points = [[row["x"], row["y"]] for row in found]
    np.testing.assert_allclose(points, project(the, run.space()).points, atol=1e-6)


@pytest.mark.report
def test_all_words_get_the_senses_that_they_get_when_named(folder, scheduler, monkeypatch):
    monkeypatch.setattr("bertspace.query.vocabulary.BATCH_USES", 50)
    run, asked = open_run(folder), {"clusters": 2, "by": "year"}
    whole = run.senses(min_count=12, show=1, scheduler=scheduler, **asked)
    counts = Counter(word for record in RECORDS for word in re.findall(r"\w\w+", record["text"].lower()))
    expected = {word: count for word, count in counts.items() if count >= 12}
    assert run.table("senses").word.value_counts().to_dict() == expected
    ranked = whole.table("sense_words").set_index("word")
    assert set(ranked.index[ranked.function_word]) == {"in", "the", "to"}
    top = ranked[~ranked.function_word].ambiguity.idxmax()
    assert set(run.table("senses").dropna(subset="x").word) == {top}
    assert f"{top}: {expected[top]} occurrences in 2 clusters" in (folder / "report.html").read_text()
    assert len(run.find(where="cluster = 2")) == run.table("sense_clusters").query("sense == 2")["size"].sum()

    alike = "COLUMNS(lambda name: name NOT IN ('of_inventory', 'q_value'))"
    queries = [f"SELECT {alike} FROM {table.name} ORDER BY ALL" for table in TABLES]
    before = list(map(run.sql, queries))
    run.senses(top, **asked)
    assert rows(run, "SELECT word FROM sense_words WHERE of_inventory IS NULL") == [{"word": top}]
    for query, table in zip(queries, before, strict=True):
        assert_frame_equal(run.sql(query), table, atol=1e-6)


def test_a_named_word_supersedes_the_inventory_in_every_table(folder):
    run = open_run(folder)
    run.senses("bank", clusters=3)
    result = run.senses(min_count=18, clusters=2, by="year", show=0)
    assert "words that were named keep their own results: bank" in result.findings[0]
    assert run.table("sense_words").set_index("word").clusters.to_dict() == {"bank": 3, "the": 2, "to": 2}
    assert set(run.table("sense_shares").word) == set(run.table("sense_dates").word) == {"the", "to"}
    assert run.find("bank").groupby("cluster").names == ("1", "2", "3")
    (colouring,) = WordMap.of(stored_run(folder), ["bank"], WordOptions()).cluster_colourings()
    named = rows(run, "FROM sense_clusters WHERE word = 'bank' ORDER BY sense")
    assert colouring.values == [f"{row['sense']}: {row['name']}" for row in named]
    with chdir(folder), duckdb.connect() as plain:
        plain.execute((folder / "views.sql").read_text())
        assert plain.sql("SELECT count(*) FROM senses WHERE word = 'bank'").fetchall() == [(18,)]


def test_results_by_cluster_are_stale_once_a_word_gets_other_clusters(folder):
    run = open_run(folder)
    run.senses(min_count=18, clusters=2, show=0)
    run.senses("to", clusters=1, by="cluster")
    run.cohesion("bank", by="cluster")
    assert not run.info()["stale"]
    run.senses("bank", clusters=3)
    assert sorted(run.info()["stale"]) == [
        "cohesion bank --by cluster",
        "senses to --clusters 1 --by cluster",
    ]
    assert not run.refresh().failed and not run.info()["stale"]


def test_a_new_sense_is_dated_by_its_year_and_not_its_bin(tiny, tmp_path):
    records = [
        {"text": f"On day {year} we swam to the river bank.", "year": year} for year in range(1860, 1950, 2)
    ]
    records += [{"text": f"Bank loans rose by {year}.", "year": year} for year in range(1917, 1950)]
    run = embed_here(
        write_records(tmp_path / "years.jsonl", records), tmp_path / "run", tiny, inputs="single"
    )
    result = run.senses("bank", clusters=2, by="year", bins="century")
    river, loans = rows(run, "FROM sense_dates ORDER BY sense")
    assert [(row["new"], row["lost"]) for row in (river, loans)] == [(False, False), (True, False)]
    assert int(loans["first"]) == 1917 + loans["doubtful_before"] < 1925 and loans["documents"] == 33
    (line,) = rows(run, "FROM sense_examples WHERE sense = 2 AND kind = 'first'")
    assert (line["match"], line["after"]) == ("Bank", f" loans rose by {loans['first']}.")
    assert f"is new: attested from {loans['first']}" in result.findings[0]


def test_an_inventory_keeps_to_the_listed_words(tiny, tmp_path):
    texts = [record["text"] for record in RECORDS]
    run = embed_here((), tmp_path, tiny, texts=texts, only_words=["river", "once"])
    words = run.senses(show=0).table("sense_words")
    assert words.set_index("word").occurrences.to_dict() == {"river": 12, "once": 1}


def test_a_lemma_and_a_spelling_stand_side_by_side(tiny):
    texts = [
        {"text": f"{who} {verb} {where}.", "span": [len(who) + 1, len(who) + 1 + len(verb)], "lemma": "run"}
        | {"year": 1900 + 10 * len(who)}
        for who in ("I", "We", "You", "They")
        for verb, where in (("run", "a shop"), ("run", "to the sea"), ("ran", "far away"))
    ]
    run = bs.embed(texts=texts, span_column="span", model=tiny, layers="0,2")
    lemma = run.senses("run", clusters=3, by="year", bins=[1925])
    spelling = run.senses("run", unit="words", clusters=2)
    run.senses("ran", unit="words", clusters=1, layer=0)
    assert lemma.findings[0].startswith("run (lemma, targets): 12 occurrences in 3 clusters")
    assert run.table("sense_shares").groupby("place")["count"].sum().tolist() == [6, 6]
    sizes = "SELECT word_key, count(*) FROM senses WHERE word = 'run' GROUP BY 1 ORDER BY 1"
    assert [tuple(row.values()) for row in rows(run, sizes)] == [("lemma", 12), (None, 8)]
    for result, asked in ((lemma, {}), (spelling, {"unit": "words"})):
        stored = result.table("senses").sort_values("token_id")
        assert run.find("run", **asked)["cluster"].tolist() == stored.sense.tolist()
        lines = run.sql(name="sense_lines", word="run", limit=99, **asked).sort_values("token_id")
        assert lines.sense.tolist() == stored.sense.tolist()
    assert len(run.sql(name="sense_lines", word="ran")) == 4  # in the layer that it was clustered in
    targets = run.senses(clusters=3, show=0).table("senses").sort_values("token_id")
    assert targets.sense.tolist() == lemma.table("senses").sort_values("token_id").sense.tolist()


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (("bank", "zebra"), "'zebra' does not occur"),
        (("bank", "--by", "year,author"), "no field 'author'. They have: genre/kind, year"),
        (("bank", "--clusters", 0), "--clusters 0"),
        (("--min-count", 99), "No word has 99 uses: the commonest has 30"),
        (("bank", "--seed", -1), "--seed -1"),
        (("bank", "--layer", 1), "It has: 0, 2"),
    ],
)
def test_bad_questions_are_refused_before_any_work(command, folder, arguments, cause):
    assert cause in command("senses", folder, *arguments, status=2).err
    assert not open_run(folder).info()["results"]


# A damaged result stops only those who read it.
LEFT_OUT = "The report leaves a"


@pytest.fixture(scope="module")
def whole(tiny, tmp_path_factory):
    texts = [f"{who} {did} the river bank." for who in ("He", "She", "We") for did in ("left", "swam to")]
    run = bs.embed(texts=texts, out=tmp_path_factory.mktemp("whole"), model=tiny)
    run.senses("bank", clusters=2)
    return run


@pytest.fixture(params=["altered table", "missing table", "manifest"])
def damaged(request, whole, tmp_path):
    """The run, and the damaged file's path within it."""
    folder = shutil.copytree(whole.path, tmp_path / "run")
    result = stored_run(folder).contents().holder("senses")
    path = f"tables/{result.name}.json" if request.param == "manifest" else result.parts[0].path
    (folder / path).write_bytes((folder / path).read_bytes()[::-1])
    if request.param == "missing table":
        (folder / path).unlink()
    return bs.open_run(folder), path


@pytest.mark.report
def test_only_those_who_read_it_are_told(command, whole, damaged):
    run, path = damaged
    np.testing.assert_array_equal(run.select(word="bank"), whole.select(word="bank"))
    np.testing.assert_array_equal(run.find("bank").lines(), whole.find("bank").lines())
    with pytest.raises(bs.StoreError, match=path):
        run.table("senses")
    assert str(run.path / path) in command("report", run.path, status=2).err


@pytest.mark.report
@pytest.mark.parametrize("damaged", ["altered table", "manifest"], indirect=True)
def test_another_word_is_clustered_and_shown_and_the_same_word_repairs_it(command, whole, damaged):
    run, path = damaged
    done, page = command("senses", run.path, "river", "--clusters", 1), run.path / "report.html"
    assert "river: 6 occurrences in 1 cluster" in done.out and "Map of “river”:" in done.out
    assert done.err.count(LEFT_OUT) == 1 and path in done.err
    assert "river: 6 occurrences" in page.read_text() and "bank: 6" not in page.read_text()
    assert path in page.read_text() and str(run.path) not in page.read_text()

    assert LEFT_OUT not in command("senses", run.path, "bank", "--clusters", 2).err
    assert_frame_equal(run.sql("FROM senses WHERE word = 'bank'"), whole.table("senses"))
    assert "bank: 6 occurrences" in page.read_text() and "river: 6 occurrences" in page.read_text()
    assert path not in page.read_text()
