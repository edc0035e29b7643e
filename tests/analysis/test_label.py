"""`label`: spreading against brute force, and that the user's labels are never lost."""

import random
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from direct import cosines_between
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from small_runs import ROBERTA, miniature, stored, write_records

import bertspace as bs

WHO = ["She", "My uncle", "The old man", "A stranger", "The girl", "=Our doctor", "Nobody", "His wife"]
SENSES = {
    "river": ["fished from the muddy bank of the river", "swam to the steep bank of the stream"],
    "money": ["paid money into the bank for a loan", "owed the bank interest on a mortgage"],
}
RECORDS = [
    {"text": f"{who} {phrase} near the hedgerow.", "sense": sense, "era": "old" if at % 3 else "new"}
    for at, who in enumerate(WHO)
    for sense, phrases in SENSES.items()
    for phrase in phrases
]
random.Random(0).shuffle(RECORDS)


@pytest.fixture(scope="module")
def embedded(tiny, tmp_path_factory):
    corpus = write_records(tmp_path_factory.mktemp("labels") / "corpus.jsonl", RECORDS)
    run = bs.embed(
        corpus, corpus.with_name("run"), model=tiny, inputs="single", layers="1,2", dtype="float32"
    )
    run.space(), run.find("bank").origins  # saved once, for all its copies
    return run


@pytest.fixture
def run(embedded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return embedded.save("run")


def give(run, count=3, name="labels.csv", word="bank"):
    some = run.occurrences(word).groupby("sense").head(count)
    some.assign(label=some.sense)[["token_id", "label"]].to_csv(name, index=False)
    return name


def given_of(run):
    return run.sql(
        "SELECT text, label FROM labels JOIN tokens USING (token_id) JOIN sentences USING (sentence_id) "
        "WHERE source = 'given' ORDER BY ALL"
    ).values.tolist()


@pytest.mark.parametrize(
    "options", [{}, {"layer": [1, 2]}, {"layer": [1], "space": "raw", "pool": "last"}], ids=str
)
def test_spreading_equals_brute_force(run, options):
    word = "hedgerow"
    result = run.label(give(run, word=word), label_all=True, **options)
    uses = run.occurrences(word)
    assert uses.token_count.min() > 1
    text_rows = run.sql("SELECT token_id FROM tokens WHERE NOT special").token_id
    vectors = 0
    for layer in options.get("layer", [2]):
        pieces = stored(run, layer)
        if "space" not in options:
            pieces = (pieces - pieces[text_rows].mean(axis=0)) / pieces[text_rows].std(axis=0)
        words = [pieces[start : start + count] for start, count in uses[["token_id", "token_count"]].values]
        vectors += np.array([rows[-1] if "pool" in options else rows.mean(axis=0) for rows in words])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    given, names = (uses.groupby("sense").cumcount() < 3).to_numpy(), np.array(sorted(SENSES))

    def distances(examples):
        return 1 - cosines_between(
            vectors, [vectors[examples & (uses.sense == one)].mean(0) for one in names]
        )

    found, expected = result.table("labels").set_index("token_id").loc[uses.token_id], distances(given)
    assert found.label.tolist() == np.where(given, uses.sense, names[expected.argmin(axis=1)]).tolist()
    assert ((found.source == "given") == given).all()
    confidence = np.where(given, 1, 1 - expected.min(axis=1) / expected.max(axis=1))
    np.testing.assert_allclose(found.confidence, confidence, atol=1e-4)


def test_the_accuracy_leaves_each_example_out(run):
    some = pd.read_csv(give(run, 5))
    wrong = some.label[0]
    some.loc[0, "label"] = (other := next(one for one in SENSES if one != wrong))
    some.to_csv("labels.csv", index=False)
    result = run.label("labels.csv")
    assert result.table("labelled_words")[["tested", "accuracy", "baseline"]].values.tolist() == [
        [10, 0.9, 0.6]
    ]
    confused = result.table("label_confusions").query("label != predicted")
    assert confused[["label", "predicted", "count"]].values.tolist() == [[other, wrong, 1]]


def test_a_use_unlike_every_example_stays_unlabelled(run):
    run.append(texts=["Bank!", "Jets bank sharply, pilots eject."])
    run.label(give(run, 6))
    uses = run.occurrences("bank", where="label IS NULL")
    assert (uses.left + uses.word + uses.right).tolist() == ["Bank!", "Jets bank sharply, pilots eject."]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_filled_in(command, run, suffix):
    command("label", "run", "--sheet", f"sheet.{suffix}", "--word", "bank", "--size", 32)
    read = {"csv": pd.read_csv, "xlsx": partial(pd.read_excel, engine="openpyxl")}[suffix]
    sheet = read(f"sheet.{suffix}").astype({"label": object})
    assert len(sheet) == 32 and set(sheet.word) == {"bank"}
    if suffix == "xlsx":
        book = openpyxl.load_workbook("sheet.xlsx")
        assert {cell.data_type for row in book.active.iter_rows() for cell in row} == {"s", "n"}
        for row in book.active.iter_rows(min_row=2):
            row[0].value = "river" if " of the " in row[-1].value else "money"
        book.save("sheet.xlsx")
    else:
        assert sheet.text.str.startswith("'=").sum() == 4
        sheet.assign(label=np.where(sheet.text.str.contains(" of the "), "river", "money")).to_csv(
            "sheet.csv"
        )
    assert "32 have a given label" in command("label", "run", f"sheet.{suffix}").out
    assert given_of(run) == sorted([one["text"], one["sense"]] for one in RECORDS)
    assert (
        "name a new file"
        in command("label", "run", "--sheet", f"sheet.{suffix}", "--word", "bank", status=2).err
    )


def test_a_sheet_is_varied_and_then_asks_about_the_least_sure(run):
    run.label(sheet="first.csv", word="bank", size=4)
    assert pd.read_csv("first.csv").right.nunique() == 4
    labels = run.label(give(run), label_all=True).table("labels").query("source == 'spread'")
    run.label(sheet="next.csv", word="bank", size=3)
    assert pd.read_csv("next.csv").token_id.tolist() == labels.nsmallest(3, "confidence").token_id.tolist()


def test_a_sheet_is_shared_among_groups_and_asks_about_no_repeat(run):
    run.append(texts=[record | {"era": "newest"} for record in RECORDS[:2] * 3])
    eras = run.occurrences("bank").set_index("token_id").era
    run.label(sheet="eras.csv", word="bank", by="era", size=9)
    assert eras[pd.read_csv("eras.csv").token_id].value_counts().to_dict() == {
        "new": 4,
        "newest": 2,
        "old": 3,
    }
    run.label(column="sense", word="bank", where="era = 'old' AND sense = 'river'", no_spread=True)
    assert len(run.table("labels")) == 10
    run.label(sheet="rest.csv", word="bank", size=100)
    assert len(sheet := pd.read_csv("rest.csv")) == sheet.text.nunique() == 22
    run.label(sheet="new.csv", word="bank", where="era = 'new'")
    assert eras[pd.read_csv("new.csv").token_id].tolist() == ["new"] * 12
    with pytest.raises(bs.InputError, match="--where is for --sheet or --column"):
        run.label(where="era = 'new'")


def test_any_piece_names_its_word_and_a_label_can_be_taken_away(run):
    first, second = run.occurrences("hedgerow").token_id[:2]
    pd.DataFrame({"token_id": [first + 1, second], "label": ["007", "b"]}).to_csv("a.csv", index=False)
    pd.DataFrame({"token_id": [second], "label": ["(none)"]}).to_csv("b.csv", index=False)
    run.label("a.csv")
    given = run.label("b.csv").table("labels").query("source == 'given'")
    assert given[["token_id", "word", "label"]].values.tolist() == [[first, "hedgerow", "007"]]


@pytest.mark.parametrize(
    ("row", "message"),
    [("0,x", "line 3"), ("99999,x", "line 3"), ("1.5e3,x", "line 3.*whole number"), ("{},x", "line 2 gives")],
)
def test_a_bad_row_is_refused_and_nothing_changes(run, tmp_path, row, message):
    run.label(give(run))
    before, token = (run.path / "given-labels.csv").read_bytes(), run.occurrences("bank").token_id.iloc[-1]
    (tmp_path / "bad.csv").write_text(f"token_id,label\n{token},river\n{row.format(token)}\n")
    with pytest.raises(bs.InputError, match=f"(?s)bad.csv.*{message}"):
        run.label("bad.csv")
    assert (run.path / "given-labels.csv").read_bytes() == before


def test_labels_survive_an_append_damage_and_an_overwrite(run, embedded, tiny):
    run.label(give(run))
    given = given_of(run)
    run.append(texts=["The bank paid interest on the loan."])
    assert given_of(run) == given and set(run.table("labels").source) == {"given"}
    for file in (run.path / "tables").rglob("*labels*/**/*.parquet"):
        file.write_bytes(b"")
    assert len(run.label(label_all=True).table("labels")) == 33 and given_of(run) == given
    again = bs.embed(texts=[one["text"] for one in RECORDS[::-1]], out="run", model=tiny, overwrite=True)
    again.label()
    assert given_of(again) == given


def test_labels_go_to_another_models_run(run, tmp_path):
    run.label(give(run))
    other = bs.embed(texts=RECORDS[::-1], model=miniature(ROBERTA, tmp_path / "model", 66))
    other.label(run.path / "given-labels.csv")
    assert given_of(other) == given_of(run)
    fewer = bs.embed(texts=RECORDS[:2], model=tmp_path / "model")
    with pytest.raises(bs.InputError, match="--skip-missing"):
        fewer.label(run.path / "given-labels.csv")
    assert len(fewer.label(run.path / "given-labels.csv", skip_missing=True).table("given_labels")) == 2


def test_labels_are_a_grouping_everywhere(run):
    run.label(column="sense", word="bank")
    groups = run.cohesion(by="label").table("group_cohesion").query("layer == 2")
    assert groups.set_index("name").words.to_dict() == {"money": 16, "river": 16}
    assert run.change("bank", by="label").table("changed_words").q_value[0] < 0.01
    shares = run.change("bank", by="era").table("change_senses")
    assert set(shares.sense) == set(SENSES) and set(shares.share) == {0.5}
    run.label(column="era", word="bank")
    assert run.table("group_cohesion").empty


def test_clusters_are_scored_against_labels_and_can_be_named(run):
    clusters = run.senses("bank", clusters=3).table("senses").sort_values("token_id").sense.to_numpy()
    named = run.label(name_cluster=["bank:1=one", "bank:2=two"]).table("labels")
    assert set(named.source) == {"spread"} and (named.label == "one").sum() >= (clusters == 1).sum()
    run.label(column="sense", word="bank")
    truth, (found,) = run.occurrences("bank").sense, run.sql(name="sense_agreement").itertuples()
    assert found.adjusted_rand == pytest.approx(adjusted_rand_score(truth, clusters))
    assert found.purity == pytest.approx(contingency_matrix(truth, clusters).max(axis=0).sum() / 32)


def test_a_named_cluster_is_of_one_clustering(run):
    by_spelling = run.senses("bank", clusters=2).table("senses")
    run.senses("bank", key="lower(word)", clusters=5)
    run.label(name_cluster="bank:2=two", no_spread=True)
    assert sorted(run.table("given_labels").token_id) == sorted(by_spelling.token_id[by_spelling.sense == 2])


def test_labelled_occurrences_are_probed(run):
    run.label(give(run))
    probes = run.mapp(labelled="bank", per_label=2, experiments="specialization", evaluations=5).table(
        "mapp_probes"
    )
    assert sorted(probes.sense) == ["money", "money", "river", "river"]
