"""Labelling in real Chromium. Nothing that was given may be lost."""

import re
import subprocess

import pandas as pd
import pytest
from exploring import USES, exploring, tab_on
from playwright.sync_api import expect
from processes import wait_for

import bertspace as bs
from bertspace.store.location import Location
from bertspace.store.lock import writing


@pytest.fixture
def run(own_demo):
    return bs.open_run(own_demo)


@pytest.fixture
def senses(run):
    uses = run.sql(USES, word="bank")
    return uses[uses.genre == "nature"].token_id.tolist(), uses[uses.genre == "money"].token_id.tolist()


def in_file(run):
    return sorted(pd.read_csv(run.path / "given-labels.csv").label)


def given(run):
    return dict(run.sql("SELECT token_id, label FROM given_labels").values)


def caught_up(tab):
    expect(tab["#label-state"]).to_contain_text("Saved")
    expect(tab["#label-state"]).not_to_contain_text("Updating")


def test_label_spread_correct_and_undo(browser, run, senses):
    river, money = senses
    with exploring(browser, run) as tab:
        tab.open("word=bank").label(river[:3], "=river <b>")
        assert in_file(run) == ["'=river <b>"] * 3
        tab.label(money[:3], "money")
        tab["#spread"].click()
        expect(tab["#label-state"]).to_contain_text("hidden in turn")
        spread = run.sql(
            "FROM labels WHERE source = 'spread' AND confidence NOT NULL ORDER BY confidence, token_id"
        )
        (accuracy,) = run.table("labelled_words").accuracy
        expect(tab["#label-state"]).to_contain_text(f"6 given by you, {len(spread)} spread")
        expect(tab["#label-state"]).to_contain_text(f"the model gets {accuracy:.0%} right")
        assert [one for one in tab.listed() if one in spread.token_id.values] == spread.token_id.tolist()
        least = spread.iloc[0]
        expect(tab.row(least.token_id)).to_contain_text(
            f"{least.label} (spread, confidence {least.confidence:.2f})"
        )

        before = given(run)
        tab.label([least.token_id], "other")
        caught_up(tab)
        assert given(run) == before | {least.token_id: "other"}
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
    assert given(run) == {} and run.table("labels").empty


def test_guesses_stay_the_models_unless_they_are_read_and_a_label_is_renamed(browser, run, senses):
    river, money = senses
    with exploring(browser, run) as tab:
        tab.open("word=bank").label(river[:3], "river")
        tab.label(money[:3], "money")
        tab["#spread"].click()
        expect(tab["#label-state"]).to_contain_text("hidden in turn")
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
    assert given(run).keys() == {*river[:3], *money[:3], guesses[0]} and given(run)[river[0]] == "shore"


def test_undo_keeps_to_the_word_on_screen_and_the_page_says_what_gets_a_label(browser, run, senses):
    ticked, opened = senses[0][:2]
    with exploring(browser, run) as tab:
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


def test_by_keyboard_alone(browser, run, senses):
    with exploring(browser, run) as tab:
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
    assert given(run) == dict.fromkeys([tokens[0], tokens[2], tokens[3]], "river")


def test_two_tabs_see_each_other_and_an_undo_spares_the_others_label(browser, run, senses):
    river, money = senses
    with exploring(browser, run) as one, tab_on(browser, one.url) as other:
        one.open("word=bank"), other.open("word=bank")
        one.label(river[:2], "river")
        other.label([money[0], river[1]], "money")
        expect(one.row(money[0])).to_contain_text("moneygenre")
        one["#undo"].click()
        expect(one["#messages"]).to_contain_text("changed elsewhere")
    assert given(run) == {money[0]: "money", river[1]: "money"}


def test_labels_are_saved_while_a_command_holds_the_run(browser, run, senses, capsys):
    with exploring(browser, run) as tab:
        tab.open("word=bank").label(senses[0][:1], "river")
        caught_up(tab)
        with writing(Location.of(run.path)):
            tab.label(senses[1][:1], "money")
            expect(tab["#label-state"]).to_contain_text("Another command holds the run")
            assert in_file(run) == ["money", "river"] and len(given(run)) == 1
            assert "has changed since the tables of labels were made" in capsys.readouterr().err
            with pytest.raises(bs.InputError, match="has changed since"):
                run.export(run.path.parent / "some.csv", where="label = 'money'")
        assert wait_for(lambda: len(given(run)) == 2)


def test_labels_outlast_a_killed_server(browser, executable, run, senses):
    words = [executable, "explore", str(run.path), "--no-browser", "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            with tab_on(browser, server.stdout.readline().strip()) as tab, writing(Location.of(run.path)):
                tab.open("word=bank").label(senses[0][:2], "river")
                server.kill()
                server.wait()
                tab["#layer"].press("ArrowLeft")
                expect(tab["#messages"]).to_contain_text("The server does not answer")
        finally:
            server.kill()
    with exploring(browser, run) as tab:
        expect(tab.open("word=bank").row(senses[0][1])).to_contain_text("rivergenre")
    assert given(run) == dict.fromkeys(senses[0][:2], "river")


def test_clusters_are_found_kept_and_drawn(browser, run):
    run.senses("bank", layer=2, clusters=5)
    with exploring(browser, run) as tab:
        tab.open("word=bank&word=pitch&layer=1")["#cluster"].click()
        expect(tab["#colour"]).to_have_value("cluster.1")
        found = run.sql(
            "SELECT word || ' ' || sense || '(' || count(*) || ')' AS entry FROM senses WHERE layer = 1 "
            "GROUP BY word, sense ORDER BY 1"
        )
        assert tab["#legend label"].all_text_contents() == found.entry.tolist()
        rows = pd.read_csv(tab.download("#csv").path())
        wanted = run.sql("FROM senses WHERE layer = 1 ORDER BY token_id")
        assert rows.cluster.tolist() == wanted.sense.tolist() and set(rows.cluster_layer) == {1}
        tab["#colour"].select_option(label="cluster in layer 2")
        expect(tab["#legend label"]).to_have_count(6)


@pytest.mark.report
def test_the_report_follows_in_a_pause_and_at_the_end(browser, tiny, tmp_path, monkeypatch):
    run = bs.embed(
        texts=["The bank was steep.", "The bank was shut.", "A bank failed."],
        out=tmp_path / "run",
        model=tiny,
    )
    report, tokens = run.report(), run.occurrences("bank").token_id
    with exploring(browser, run) as tab:
        with monkeypatch.context() as patch:
            patch.setattr("bertspace.explorer.labelling._QUIET_SECONDS", 0)
            tab.open("word=bank").label(tokens[:1], "riverside")
            tab["#spread"].click()
            assert wait_for(lambda: "riverside" in report.read_text(), seconds=120)
        monkeypatch.setattr("bertspace.explorer.labelling._QUIET_SECONDS", 3600)
        tab.label(tokens[1:2], "lender")
        caught_up(tab)
        assert "lender" in given(run).values() and "lender" not in report.read_text()
    assert "lender" in report.read_text()


def test_labelling_in_a_notebooks_frame_that_is_denied_storage(browser, run, senses):
    with exploring(browser, run) as tab:
        tab.page.add_init_script("""Object.defineProperty(window, "sessionStorage", {
            get() { throw new DOMException("Access is denied for this document.", "SecurityError"); }
        })""")
        tab.open("word=bank").label(senses[0][:2], "river")
        tab["#undo"].click()
        expect(tab["#label-state"]).to_be_empty()


def test_words_that_share_a_token_are_said_to_share_a_label(browser, tiny, tmp_path):
    rows = [("1", "va"), ("2-3", "au"), ("2", "à"), ("3", "le"), ("4", "parc")]
    (tmp_path / "fr.conllu").write_text("".join("\t".join([*row, *"_" * 8]) + "\n" for row in rows) + "\n")
    with exploring(browser, bs.embed(tmp_path / "fr.conllu", model=tiny)) as tab:
        tab.label(tab.open("word=le").listed(), "article")
        expect(tab["#messages"]).to_contain_text("The words of “au” share one vector, and so one label")


def test_an_open_page_tells_of_an_append(browser, run):
    with exploring(browser, run) as tab:
        tab.open("word=bank")
        run.append(texts=["One more bank."])
        expect(tab["#messages"]).to_contain_text("Reload it")
