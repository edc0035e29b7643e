"""A word's senses in the explorer are those of `senses`. test_explorer_page.py has them in a browser."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest

import bertspace as bs
from bertspace.analysis.clustering import THRESHOLDS
from bertspace.api.runner import report_put_off
from bertspace.explorer import senses
from bertspace.explorer.browser import Browser
from bertspace.explorer.labelling import Labelling
from bertspace.explorer.terms import Term
from bertspace.store.location import Location
from bertspace.store.lock import writing

BANK = Term("word", "bank")


@pytest.fixture(autouse=True)
def finer_senses(monkeypatch):
    """The tiny model tells no senses apart at the real thresholds."""
    monkeypatch.setitem(THRESHOLDS, "fine", 0.05)


@pytest.fixture
def run(own_demo):
    with report_put_off():
        yield bs.open_run(own_demo)


@pytest.fixture
def page(run):
    with closing(Labelling(run)) as labelling:
        yield Browser(run, labelling)


def test_senses_are_the_commands_whether_they_are_stored_or_not(run, page, monkeypatch):
    with writing(Location.of(run.path)), ThreadPoolExecutor() as server:  # another command holds the run
        shown = server.submit(page.senses, BANK, 2, "fine").result()
    assert run.sql("FROM sense_words").empty
    sheet = pd.read_csv(io.BytesIO(base64.b64decode(page.csv((BANK,), [5, 2], 2, "pca"))))
    assert sheet["finer senses"].tolist() == [
        shown["facet"]["values"][shown["facet"]["codes"][at]] for at in (5, 2)
    ]

    run.senses("bank", layer=2, grain="fine", by="year", bins="12")
    clusters = run.sql("FROM sense_clusters JOIN sense_dates USING (sense) ORDER BY sense")
    assert len(clusters) > 1
    described = [(sense["name"], sense["share"], sense["first"]["when"]) for sense in shown["senses"]]
    assert described == list(zip(clusters.name, clusters.share, clusters["first"], strict=True))
    members = run.sql("FROM senses ORDER BY token_id")
    assert [code + 1 for code in shown["facet"]["codes"]] == members.sense.tolist()
    nearest = members.loc[members.groupby("sense").distance.idxmin()].token_id.tolist()
    assert [sense["typical"][0]["token"] for sense in shown["senses"]] == nearest
    shares = [(period["name"], part["share"]) for period in shown["periods"] for part in period["shares"]]
    assert shares == list(
        run.sql("SELECT value, share FROM sense_shares ORDER BY place, sense").itertuples(False)
    )

    monkeypatch.setattr(senses.Senses, "_time", None)  # stored senses are only read
    stored = page.senses(Term("word", "Bank"), 2)
    assert stored.pop("facet")["name"] == "cluster.2" and shown.pop("facet")["name"] == "finer senses"
    assert stored == shown


def test_a_sense_that_is_taken_as_a_label_counts_as_the_models_and_can_be_undone(run, page):
    run.senses("bank", layer=2, clusters=2)
    shown = page.senses(BANK, 2)
    assert shown["grain"] is None and shown["field"] == "year"
    own, *others = [place for place, code in enumerate(shown["facet"]["codes"]) if code == 0]
    page.label((BANK,), [own], "mine")
    with pytest.raises(bs.InputError, match="have changed"):
        page.label_sense(BANK, 2, None, "earlier", 1, "river")

    step = page.label_sense(BANK, 2, None, shown["identity"], 1, "river")
    assert f"{len(others)} uses" in step["what"]
    sources = {place: source for place, source in enumerate(page.marks((BANK,))["sources"]) if source}
    assert sources == {own: "given"} | dict.fromkeys(others, "spread")
    page.undo(step["number"])
    assert list(filter(None, page.marks((BANK,))["sources"])) == ["given"]


def test_the_start_page_and_a_words_page_read_the_inventory(run, page, monkeypatch):
    run.senses(min_count=24, grain="fine", by="year", bins="3", show=0)
    words = run.sql("FROM sense_words WHERE clusters > 1 ORDER BY function_word, ambiguity DESC")
    ambiguous = page.lists()[1]
    assert [row["text"] for row in ambiguous["rows"]] == words.word.tolist()[:12] != []

    monkeypatch.setattr(senses.Senses, "_time", None)  # stored senses are only read
    shown = page.senses(Term(**ambiguous["rows"][0]["term"]), 2)
    assert (len(shown["senses"]), shown["grain"], len(shown["periods"])) == (words.clusters[0], "fine", 3)
