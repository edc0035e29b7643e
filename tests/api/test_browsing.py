"""The explorer's calls, without a web browser."""

from contextlib import closing

import pandas as pd
import pytest

import bertspace as bs
from bertspace.analysis.maps.uses import Term
from bertspace.api.browsing.browser import Browser
from bertspace.api.browsing.labelling import Labelling
from bertspace.store.header import ROOT
from bertspace.store.location import Location

BANK, PITCH = (Term("word", "bank"),), (Term("word", "pitch"),)


@pytest.fixture
def run(own_demo, no_report):
    return bs.open_run(own_demo)


@pytest.fixture
def labelling(run):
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

    run.append(texts=[{"text": "One more bank.", "genre": "money"}])
    Browser(run, labelling).cluster(BANK, 1)
    grown = run.table("sense_shares")
    assert grown.sense.max() == 5 and grown["count"].sum() == shares["count"].sum() + 1


def test_a_page_that_is_opened_in_the_midst_of_an_append_goes_on_working(run, labelling, page, monkeypatch):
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
    with pytest.raises(bs.StoreError, match="Reload it"):
        page.uses(BANK)
