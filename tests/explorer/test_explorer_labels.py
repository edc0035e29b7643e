"""Labelling in real Chromium. Nothing that was given may be lost."""

import re
import shutil
import uuid

import pandas as pd
import pytest
from exploring import USES, tab_on
from playwright.sync_api import expect

import bertspace as bs

_DENY_STORAGE = """Object.defineProperty(window, "sessionStorage", {
    get() { throw new DOMException("Access is denied for this document.", "SecurityError"); }
})"""


@pytest.fixture(scope="module")
def run(demo_run, tmp_path_factory):
    return bs.open_run(shutil.copytree(demo_run, tmp_path_factory.mktemp("labels") / "run"))


@pytest.fixture(scope="module")
def server(run):
    with pytest.MonkeyPatch.context() as patch:  # the server outlives each test's own patch
        patch.setattr("bertspace.api.runner.write_report", lambda run, sources: [])
        with run.explore(port=0, no_browser=True) as server:
            yield server


@pytest.fixture(scope="module")
def tab(browser, server):
    with tab_on(browser, server.url) as tab:
        yield tab


@pytest.fixture(scope="module")
def framed(browser, server):
    """A second tab, which is denied storage as a notebook's frame may be."""
    with tab_on(browser, server.url) as tab:
        tab.page.add_init_script(_DENY_STORAGE)
        yield tab


@pytest.fixture(autouse=True)
def afresh(run, server, tab):
    """Each test begins at the start page, with no label and nothing to undo."""
    if (run.path / "given-labels.csv").exists():
        tab.open("")
        with server._labelling.turn():
            run.label(restore=0)
        server._labelling.session = uuid.uuid4().hex


@pytest.fixture(scope="module")
def senses(run):
    uses = run.sql(USES, word="bank")
    return uses[uses.genre == "nature"].token_id.tolist(), uses[uses.genre == "money"].token_id.tolist()


def in_file(run):
    return sorted(pd.read_csv(run.path / "given-labels.csv").label)


def given(run, server):
    server._labelling.catch_up()
    return dict(run.sql("SELECT token_id, label FROM given_labels").values)


def caught_up(tab):
    expect(tab["#label-state"]).to_contain_text("Saved")
    expect(tab["#label-state"]).not_to_contain_text("Updating")


def test_label_spread_correct_and_undo(tab, run, server, senses):
    river, money = senses
    tab.open("word=bank").label(river[:3], "=river <b>")
    assert in_file(run) == ["'=river <b>"] * 3
    tab.label(money[:3], "money")
    tab["#lines"].press("End")
    tab["#spread"].click()
    expect(tab["#label-state"]).to_contain_text("hidden in turn")
    spread = run.sql(
        "FROM labels WHERE source = 'spread' AND confidence NOT NULL ORDER BY confidence, token_id"
    )
    (accuracy,) = run.table("labelled_words").accuracy
    expect(tab["#label-state"]).to_contain_text(f"6 given by you, {len(spread)} spread")
    expect(tab["#label-state"]).to_contain_text(f"the model gets {accuracy:.0%} right")
    assert [token for token in tab.listed() if token in spread.token_id.values] == spread.token_id.tolist()
    expect(tab["#legend"]).to_contain_text("Pale: the model's guesses")
    least = spread.iloc[0]
    expect(tab["#lines li"].first).to_be_in_viewport()
    expect(tab.row(least.token_id)).to_contain_text(
        f"{least.label} (spread, confidence {least.confidence:.2f})"
    )

    before = given(run, server)
    tab.label([least.token_id], "other")
    caught_up(tab)
    assert given(run, server) == before | {least.token_id: "other"}
    assert "other" in run.table("labels").label.values
    tab.page.reload()
    tab.settled()["#undo"].click()
    expect(tab["#legend"]).not_to_contain_text("other")
    tab.row(money[0]).locator(".tick").click()
    tab["#unlabel"].click()
    expect(tab["#label-state"]).to_contain_text("5 given by you")
    tab["#undo"].click()
    expect(tab["#label-state"]).to_contain_text("6 given by you")
    tab["#undo"].click()
    expect(tab["#label-state"]).to_contain_text("6 given by you, 0 spread")
    expect(tab["#label-done"]).to_contain_text(re.compile("Undone: .*spread.*bank"))
    tab["#undo"].click()
    expect(tab["#label-state"]).to_contain_text("3 given by you")
    tab["#undo"].click()
    expect(tab["#label-state"]).to_be_empty()
    assert given(run, server) == {} and run.table("labels").empty


def test_guesses_stay_the_models_unless_they_are_read_and_a_label_is_renamed(
    tab, run, server, senses, tmp_path
):
    river, money = senses
    labels = pd.DataFrame({"token_id": river[:3] + money[:3], "label": ["river"] * 3 + ["money"] * 3})
    labels.to_csv(tmp_path / "labels.csv", index=False)
    with server._labelling.turn():
        run.label(tmp_path / "labels.csv")
    expect(tab.open("word=bank")["#label-state"]).to_contain_text("hidden in turn")
    guesses = run.sql("FROM labels WHERE source = 'spread' ORDER BY token_id").token_id.tolist()
    tab["#label-state"].get_by_text("spread by the model").click()
    expect(tab["#lines li"]).to_have_count(len(guesses))
    assert sorted(tab.listed()) == guesses

    tab["#select-all"].click()
    tab["#label"].fill("river")
    tab["#label"].press("Enter")
    expect(tab["#label-guesses"]).to_contain_text(f"label {len(guesses)} too")
    assert in_file(run) == ["money"] * 3 + ["river"] * 3
    tab["#label-guesses"].click()
    expect(tab["#label-state"]).to_contain_text(f"{6 + len(guesses)} given by you")
    tab["#undo"].click()
    expect(tab["#label-state"]).to_contain_text(f"6 given by you, {len(guesses)} spread")

    tab["#renaming"].click()
    tab["#old-label"].select_option("river")
    tab["#new-label"].fill("money")
    expect(tab["#rename"]).to_have_text("Merge")
    tab["#new-label"].fill("shore")
    tab["#new-label"].press("Enter")
    expect(tab["#legend"]).to_contain_text("shore")
    expect(tab["#label-state"]).to_contain_text(f"6 given by you, {len(guesses)} spread")
    tab.row(guesses[0]).locator(".tick").click()
    tab["#confirm"].click()
    expect(tab["#label-state"]).to_contain_text("7 given by you")
    labels = given(run, server)
    assert labels.keys() == {*river[:3], *money[:3], guesses[0]} and labels[river[0]] == "shore"


def test_undo_keeps_to_the_word_on_screen_and_the_page_says_what_gets_a_label(framed, run, senses):
    tab = framed
    ticked, opened = senses[0][:2]
    tab.open("word=bank").row(opened).locator("mark").click()
    expect(tab["#give"]).to_have_text("Label the open use")
    tab.row(ticked).locator(".tick").click()
    expect(tab["#label-targets"]).to_have_text("For the 1 ticked use, and not the one that is open.")
    tab["#label"].fill("river")
    tab["#label"].press("Enter")
    expect(tab.row(ticked)).to_contain_text("rivergenre")

    tab.open("word=pitch")
    expect(tab["#terms"]).to_have_text("pitch")
    expect(tab["#undo"]).to_be_disabled()
    tab.label(tab.listed()[:1], "field")
    tab.open("word=bank")
    expect(tab["#terms"]).to_have_text("bank")
    tab["#label"].press("Control+z")
    expect(tab["#label-done"]).to_contain_text(re.compile("Undone: .*bank.*river"))
    assert in_file(run) == ["field"]
    tab["#label"].press("Control+Shift+Z")
    expect(tab["#label-done"]).to_contain_text("Redone")
    tab["#label"].press_sequentially("typo")
    tab["#label"].press("Control+z")
    expect(tab["#label"]).not_to_have_value(re.compile("typo"))
    assert in_file(run) == ["field", "river"]


def test_labelling_by_keyboard_shows_in_another_tab_and_the_page_tells_of_an_append(tab, framed, run, server):
    """This is the last test, since it leaves the tabs out of date."""
    other = framed
    other.open("")
    # The other tab is in the middle of some work, on a list that the new labels would shorten.
    before = other.open("word=bank&only.label=(none)").listed()
    other.row(before[2]).locator(".tick").click()
    other["#filter"].select_option("year")
    other["#filter-panel [name=from]"].press_sequentially("19")
    other.row(before[4]).hover()
    pointed = other.row(before[4]).bounding_box()
    expect(tab.open("")["#lists"]).to_contain_text("Frequent")
    keys = tab.page.keyboard
    keys.press("/")
    keys.type("bank\n")
    tokens = tab.listed()
    for _ in range(40):
        keys.press("Tab")
        if tab.page.evaluate("document.activeElement.id") == "lines":
            break
    for key in ("Space", "ArrowDown", "ArrowDown", "Shift+ArrowDown", "Enter"):
        keys.press(key)
    expect(tab["#occurrence"]).to_be_visible()
    while tab.page.evaluate("document.activeElement.id") != "label":
        keys.press("Shift+Tab")
    keys.type("river\n")
    caught_up(tab)
    expect(other.row(tokens[0])).to_contain_text("rivergenre")
    assert given(run, server) == dict.fromkeys([tokens[0], tokens[2], tokens[3]], "river")
    assert other.listed() == before
    assert other.row(before[4]).bounding_box() == pytest.approx(pointed, abs=1)
    expect(other["#filter-panel [name=from]"]).to_have_value("19")
    expect(other["#give"]).to_have_text("Label 1 ticked")
    other["#relist"].click()
    expect(other["#lines li"]).to_have_count(len(before) - 3)
    expect(other["#give"]).to_be_disabled()
    run.append(texts=["One more bank."])
    expect(tab["#messages"]).to_contain_text("Reload it")
