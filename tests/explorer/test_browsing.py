"""The explorer's calls that change a run, without a web browser. Nothing that was given may be lost."""

import base64
import io
import shutil
from contextlib import closing

import pandas as pd
import pytest
from processes import wait_for

import bertspace as bs
from bertspace.explorer.browser import Browser
from bertspace.explorer.labelling import Labelling
from bertspace.explorer.terms import Term
from bertspace.store.header import ROOT
from bertspace.store.location import Location
from bertspace.store.lock import writing

BANK, PITCH = (Term("word", "bank"),), (Term("word", "pitch"),)


@pytest.fixture
def run(request, tmp_path):
    original = request.getfixturevalue("spread_run" if "spread" in request.fixturenames else "demo_run")
    return bs.open_run(shutil.copytree(original, tmp_path / "run"))


@pytest.fixture
def labelling(run, monkeypatch):
    monkeypatch.setattr("bertspace.explorer.labelling._RETRY_SECONDS", 0.1)
    with closing(Labelling(run)) as labelling:
        yield labelling


@pytest.fixture
def page(run, labelling):
    return Browser(run, labelling)


def test_find_clusters_keeps_a_saved_result_and_its_settings(run, labelling, page):
    run.senses("bank", layer=1, clusters=5, by="genre")
    shares = run.table("sense_shares")
    said = page.cluster((Term("word", "Bank"), *PITCH), 1)
    assert "has saved clusters in layer 1" in said[0]
    pd.testing.assert_frame_equal(run.table("sense_shares"), shares)
    assert run.sql("FROM sense_words ORDER BY word").word.tolist() == ["bank", "pitch"]
    clusters = page.marks(BANK + PITCH)["facets"][2]
    wanted = run.sql("FROM senses JOIN sense_clusters USING (word, sense) ORDER BY token_id")
    names = [clusters["values"][code] for code in clusters["codes"]]
    assert clusters["name"] == "cluster.1"
    assert names == [f"{use.word} {use.sense}: {use.name}" for use in wanted.itertuples()]
    rows = pd.read_csv(
        io.BytesIO(base64.b64decode(page.csv(BANK + PITCH, list(range(len(names))), 1, "pca")))
    )
    assert rows.cluster.tolist() == wanted.sense.tolist() and set(rows.cluster_layer) == {1}
    assert said[1].startswith("The uses of “pitch” form") and "ilhouette" not in " ".join(said)

    # The CSV has the clusters that are shown, whatever the map's layer. `pitch` has none in layer 2.
    run.senses("bank", layer=2, clusters=2)
    for shown in (1, 2):
        saved = page.csv(BANK + PITCH, list(range(len(names))), 3 - shown, "pca", cluster_layer=shown)
        rows = pd.read_csv(io.BytesIO(base64.b64decode(saved))).dropna(subset="cluster")
        wanted = run.sql("FROM senses WHERE layer = $layer ORDER BY token_id", layer=shown)
        assert rows[["token_id", "cluster"]].values.tolist() == wanted[["token_id", "sense"]].values.tolist()
        assert set(rows.cluster_layer) == {shown}

    run.append(texts=[{"text": "One more bank.", "genre": "money"}])
    Browser(run, labelling).cluster(BANK, 1)
    grown = run.table("sense_shares")
    assert grown.sense.max() == 5 and grown["count"].sum() == shares["count"].sum() + 1


def test_a_page_that_is_opened_in_the_midst_of_an_append_goes_on_working(run, labelling, page, monkeypatch):
    more = len(run.occurrences("more"))
    before, midway, write = page.uses(BANK)["total"], [], Location.write_bytes

    def write_and_open_a_page(file, content):
        write(file, content)
        if file == Location.of(run.path) / ROOT:
            midway.append(Browser(run, labelling))
            midway[-1].uses(BANK)

    monkeypatch.setattr(Location, "write_bytes", write_and_open_a_page)
    bs.open_run(run.path).append(texts=["One more bank."])
    assert len(midway) > 1
    for opened in midway:
        assert opened.uses(BANK)["total"] == before + 1 == len(opened.points(BANK, 2, "pca")["x"])
        assert opened.lines(BANK, [before])[0]["left"] == "One more " and opened.overview()["warnings"] == []
    # A call that began before the append ends on the run as it was.
    assert page.overview()["stamp"] != midway[0].stamp and page.uses((Term("word", "more"),))["total"] == more


def places_of(run, terms, genre):
    genres = run.occurrences([term.text for term in terms]).genre
    return genres.index[genres == genre].tolist()


def label_two_senses(run, page, terms):
    """Three examples for each of the word's two commonest genres, under their names."""
    for genre in run.occurrences(terms[0].text).genre.value_counts().index[:2]:
        page.label(terms, places_of(run, terms, genre)[:3], genre)


def shown(page, terms=BANK):
    """Each use's label and source, as the page gets them."""
    facets = page.marks(terms)["facets"][:2]
    return pd.DataFrame({facet["role"]: [facet["values"][at] for at in facet["codes"]] for facet in facets})


def stored(run, page, word="bank"):
    """The same from the tables, once they have followed."""
    page.catch_up()
    found = run.occurrences(word)[["token_id"]].merge(run.table("labels"), how="left")
    return found[["label", "source"]].fillna("(none)").rename(columns={"source": "label_source"})


@pytest.fixture(scope="module")
def spread_run(demo_run, tmp_path_factory):
    """The folder of a run in which the labels of `bank` have been spread. Only read it."""
    run = bs.open_run(shutil.copytree(demo_run, tmp_path_factory.mktemp("spread") / "run"))
    with closing(Labelling(run)) as labelling:
        page = Browser(run, labelling)
        label_two_senses(run, page, BANK)
        page.spread(BANK)
    return run.path


@pytest.fixture
def spread(page):
    """What the page shows at first. A test that asks for this gets a copy of `spread_run`."""
    return shown(page)


def test_selecting_all_and_typing_makes_no_guess_the_users(run, page, spread):
    accuracy = run.table("labelled_words")[["given", "tested", "accuracy"]]
    chosen = spread[spread.label == "nature"]
    guesses = chosen.index[chosen.label_source == "spread"].tolist()
    for label in ("nature", "river"):
        assert page.label(BANK, chosen.index.tolist(), label)["guesses"] == guesses != []
        assert stored(run, page).label_source.tolist() == spread.label_source.tolist()
    pd.testing.assert_frame_equal(run.table("labelled_words")[["given", "tested", "accuracy"]], accuracy)
    assert page.label(BANK, guesses, "river")["number"] is None


def test_a_guess_is_corrected_confirmed_or_removed_even_while_guesses_are_made_anew(
    run, labelling, page, spread
):
    wrong, right, neither = spread.index[spread.label_source == "spread"][:3].tolist()
    assert page.confirm(BANK, [right], shown=["an earlier guess"])["number"] is None
    with labelling.turn():
        (run.path / "tables/labels.json").unlink()  # the tables have no guesses in the midst of spreading
        page.confirm(BANK, [right], shown=[spread.label[right]])
        page.remove(BANK, [neither])
    page.label(BANK, [wrong], "other", read=[wrong])
    wanted = [["other", "given"], [spread.label[right], "given"], ["(none)", "(none)"]]
    for found in (shown(page), stored(run, page)):
        assert found.loc[[wrong, right, neither]].values.tolist() == wanted
        assert (found.label_source == "given").sum() == 8


def test_renaming_and_merging_keep_sources_and_other_words(run, page, spread):
    page.label(PITCH, [0], "nature")
    page.rename(BANK, "nature", "river")
    assert stored(run, page).values.tolist() == spread.replace("nature", "river").values.tolist()
    page.rename(BANK, "money", "river")
    merged = stored(run, page)
    assert merged[spread.label_source == "given"].values.tolist() == [["river", "given"]] * 6
    assert (merged.label_source == "given").sum() == 6 and shown(page, PITCH).label[0] == "nature"


def test_spread_takes_only_the_words_on_the_map_and_is_undone_and_redone(run, page):
    label_two_senses(run, page, BANK)
    label_two_senses(run, page, PITCH)
    by_hand, step = shown(page), page.spread(BANK)
    guessed = stored(run, page)
    assert step["terms"] == [{"kind": "word", "text": "bank"}] and "spread" in guessed.label_source.values
    page.label(PITCH, [1], "another")
    assert "spread" not in stored(run, page, "pitch").label_source.values

    undone = page.undo(step["number"])
    assert shown(page).values.tolist() == by_hand.values.tolist() == stored(run, page).values.tolist()
    page.undo(undone["number"])
    assert stored(run, page).values.tolist() == guessed.values.tolist()


def test_the_tables_follow_once_a_passing_fault_has_gone(run, labelling, page):
    page.label(BANK, [0], "river")
    with labelling.turn():
        page.label(BANK, [1], "river")
        manifest = (run.path / "tables/corpus.json").rename(run.path / "away")
    page.catch_up()
    assert "corpus.json is missing" in labelling.trouble
    manifest.rename(run.path / "tables/corpus.json")
    assert wait_for(lambda: not labelling.trouble) and len(run.table("given_labels")) == 2


def test_a_label_on_a_temporary_run_is_kept_before_the_page_shows_it(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    run = bs.embed(texts=["A steep bank."], model=tiny)
    with closing(Labelling(run)) as labelling, labelling.turn():
        Browser(run, labelling).label(BANK, [0], "river")
        kept = {file.name: file.read_bytes() for file in tmp_path.rglob("given-labels*")}
    assert kept == {file.name: file.read_bytes() for file in run.path.glob("given-labels*")}
    assert len(kept) == 2 and b"river" in kept["given-labels.csv"]


def test_an_undo_spares_a_label_that_was_changed_elsewhere(run, page, capsys):
    step = page.label(BANK, [0, 1], "river")
    page.label(BANK, [1, 2], "money")
    page.undo(step["number"])
    assert "changed elsewhere" in capsys.readouterr().err
    assert stored(run, page).label[:3].tolist() == ["(none)", "money", "money"]


def test_labels_are_read_again_only_once_their_file_or_their_tables_change(run, labelling, spread):
    before = labelling.labels()
    assert labelling.labels() is before
    file = run.path / "given-labels.csv"
    file.write_bytes(file.read_bytes().replace(b"nature", b"shore"))
    assert {label.label for label in labelling.labels().values()} == {"money", "shore"}
    assert ("shore", "spread") not in {(label.label, label.source) for label in labelling.labels().values()}
    bs.open_run(run.path).label(tables_only=True)
    assert ("shore", "spread") in {(label.label, label.source) for label in labelling.labels().values()}


def test_labels_are_saved_while_a_command_holds_the_run(run, labelling, page):
    page.label(BANK, [0], "river")
    page.catch_up()
    with writing(Location.of(run.path)):
        page.label(BANK, [1], "money")
        assert "Another command holds the run" in wait_for(lambda: page.marks(BANK)["trouble"])
        assert pd.read_csv(run.path / "given-labels.csv").label.tolist() == ["river", "money"]
        assert shown(page).label[:2].tolist() == ["river", "money"]
        assert len(page.points(BANK, 0, "pca")["x"]) == len(shown(page))
        with pytest.raises(bs.InputError, match="has changed since"):
            run.export(run.path.parent / "some.csv", where="label = 'money'")
    assert wait_for(lambda: not labelling.trouble) and len(run.table("given_labels")) == 2


@pytest.mark.report
def test_the_report_follows_in_a_pause_and_at_the_end(tiny, tmp_path, monkeypatch):
    texts = ["The bank was steep.", "The bank was shut.", "A bank failed."]
    run = bs.embed(texts=texts, out=tmp_path / "run", model=tiny)
    report = run.report()
    with closing(Labelling(run)) as labelling:
        page = Browser(run, labelling)
        monkeypatch.setattr("bertspace.explorer.labelling._QUIET_SECONDS", 0)
        page.label(BANK, [0], "riverside")
        page.spread(BANK)
        assert wait_for(lambda: "riverside" in report.read_text(), seconds=120)
        monkeypatch.setattr("bertspace.explorer.labelling._QUIET_SECONDS", 3600)
        page.label(BANK, [1], "lender", read=[1])
        assert stored(run, page).label[1] == "lender" and "lender" not in report.read_text()
    assert "lender" in report.read_text()


def test_words_that_share_a_token_are_two_points_and_share_a_label(tiny, tmp_path, capsys):
    rows = [("1", "va"), ("2-3", "au"), ("2", "à"), ("3", "le"), ("4", "parc")]
    (tmp_path / "fr.conllu").write_text("".join("\t".join([*row, *"_" * 8]) + "\n" for row in rows) + "\n")
    run = bs.embed(tmp_path / "fr.conllu", model=tiny)
    with closing(Labelling(run)) as labelling:
        page = Browser(run, labelling)
        assert page.uses((Term("word", "à"), Term("word", "le")))["total"] == 2
        page.label((Term("word", "le"),), [0], "article")
    assert "The words of “au” share one vector, and so one label" in capsys.readouterr().err
