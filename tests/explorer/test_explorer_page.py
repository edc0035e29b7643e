"""What needs real Chromium in looking at words. test_explorer_maps.py holds the numbers against oracles."""

import functools
import io
import json
import re
import shutil
from urllib.parse import urljoin

import numpy as np
import pandas as pd
import pytest
from exploring import USES, tab_on
from PIL import Image, ImageColor
from playwright.sync_api import expect
from processes import wait_for
from scipy.spatial import KDTree, procrustes
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import bertspace as bs
from bertspace.analysis.clustering import THRESHOLDS
from bertspace.analysis.mapp.settings import _DEFAULTS
from bertspace.compute.progress import progress

_PACKED = """async (places) => {
    const [{ pack, unpack }, tokens] = [await import("./packing.js"), [...Array(6000).keys()]];
    const text = pack(new Set(JSON.parse(places)), tokens);
    return [text, JSON.stringify([...unpack(text, tokens)])];
}"""

_IS_ZOOMED_IN_ADDRESS = """(plot) => {
    const zoom = new URLSearchParams(location.hash).get("zoom")?.split("_");
    return zoom?.every((text, at) => Math.abs(text - plot.zoom()[at]) < 1e-3);
}"""


@pytest.fixture(scope="module")
def run(demo_run, tmp_path_factory):
    return bs.open_run(shutil.copytree(demo_run, tmp_path_factory.mktemp("page") / "run"))


@pytest.fixture(scope="module")
def shared_tab(browser, run):
    with run.explore(port=0, no_browser=True) as server, tab_on(browser, server.url) as tab:
        yield tab


@pytest.fixture
def tab(shared_tab):
    """The tab shows the start page, so that a test's first map is drawn anew."""
    expect(shared_tab.open("")["#start"]).to_be_visible()
    size = shared_tab.page.viewport_size
    yield shared_tab
    if shared_tab.page.viewport_size != size:
        shared_tab.page.set_viewport_size(size)


@pytest.fixture(scope="module")
def bank(run):
    return run.sql(USES, word="bank")


def test_words_are_found_and_added_and_their_sentences_stay_text(tab, run, bank):
    expect(tab["#lists code"].last).to_have_text(f"bertspace geometry {run.path}")
    tab["#run-facts .explain"].first.click()
    expect(tab["#explanation"]).to_contain_text("cuts any other word into pieces")
    tab["#lists a"].first.click()
    the = run.sql(USES, word="the").token_id.tolist()
    assert tab.listed() == the[:100]
    tab["#next"].click()
    assert tab.listed() == the[100:200]

    tab["#typed"].fill("ban")
    expect(tab["#suggestions li"].first).to_have_text(f"bank{len(bank)}")
    tab["#suggestions li"].first.click()
    expect(tab["#terms"]).to_have_text("bank")
    assert tab.listed() == list(tab.drawn()) == bank.token_id.tolist()
    assert tab["#lines li div[dir]"].all_text_contents() == bank.text.tolist()
    for fields, use in zip(tab["#lines .fields"].all_text_contents(), bank.itertuples(), strict=True):
        assert f"genre: {use.genre}year: {use.year}" in fields
    tab["#colour"].select_option("genre")
    expect(tab["#legend"]).to_contain_text("<i>odd</i>")
    assert "<img" in bank.text.iloc[-1] and tab["main img, main i"].count() == 0

    tab["#typed"].fill("the riv")
    expect(tab["#suggestions bdi"].first).to_have_text("the river")
    tab["#typed"].press("ArrowDown")
    tab["#typed"].press("Shift+Enter")
    expect(tab["#legend label"]).to_have_count(2)
    phrases = run.sql(
        "SELECT sum(len(regexp_extract_all(lower(text), 'the river\\b'))) AS n FROM sentences"
    ).n[0]
    assert tab["#legend label"].all_text_contents() == [f"bank({len(bank)})", f"the river({phrases:.0f})"]
    assert len({tuple(point[3:]) for point in tab.drawn().values()}) == 2
    tab.page.get_by_label("Remove the river").click()
    expect(tab["#legend label"]).to_have_count(1)
    tab.page.go_back()
    expect(tab["#legend label"]).to_have_count(2)

    tab["#typed"].fill("bankk")
    tab["#typed"].press("Enter")
    expect(tab["#messages"]).to_contain_text("Similar words that do: bank")
    assert tab.address().startswith("word=bank&word=the+river")
    expect(tab["#typed"]).to_have_value("bankk")
    tab["#typed"].press("Backspace")
    tab["#typed"].press("Enter")
    expect(tab["#typed"]).to_be_empty()
    expect(tab["#messages"]).to_be_empty()


def test_each_point_is_drawn_where_the_pointer_finds_it_and_moves_with_the_layer(tab, run, bank, monkeypatch):
    drawn = tab.open("word=bank&colour=genre").drawn()
    pixels = np.array([tab.pixel(token) for token in drawn])
    alone = np.sort(cdist(pixels, pixels))[:, 1] > 20
    tab.page.mouse.move(0, 0)
    picture = Image.open(io.BytesIO(tab.page.screenshot())).convert("RGB")
    assert alone.sum() > 5
    for (token, *_, colour, _), pixel in zip(
        np.array(list(drawn.values()), object)[alone], pixels[alone], strict=True
    ):
        wanted = 0.85 * np.array(ImageColor.getrgb(colour)) + 0.15 * 255
        assert np.abs(np.array(picture.getpixel(tuple(pixel))) - wanted).max() < 12, token

    use = bank.iloc[-2]
    tab.page.mouse.move(*tab.pixel(use.token_id))
    expect(tab["#tip"]).to_contain_text(use.text)
    expect(tab.row(use.token_id)).to_have_class(re.compile("pointed"))
    expect(tab.row(use.token_id)).to_be_in_viewport()
    tab.row(bank.token_id[3]).hover()
    ring = tab[".pin.pointed"].bounding_box()
    assert [ring["x"] + 10, ring["y"] + 10] == pytest.approx(tab.pixel(bank.token_id[3]), abs=1)

    tab.page.emulate_media(reduced_motion="no-preference")
    for layer in (2, 1):
        vectors = normalize(run.space(layer)[run.find("bank")])
        pca = PCA(2).fit(vectors)
        assert procrustes(pca.transform(vectors), tab.points())[2] < 1e-6
        expect(tab["#caveat"]).to_contain_text(f"shows {pca.explained_variance_ratio_.sum():.0%} of their")
        tab["#layer"].press("ArrowLeft")
        expect(tab["#plot"]).to_have_attribute("aria-busy", "true")
    tab.page.emulate_media(reduced_motion="reduce")
    tab.settled()["#play"].click()
    expect(tab["#layer-name"]).to_have_text("2 of 2")
    expect(tab["#play"]).to_have_attribute("aria-pressed", "false")

    # Slow work shows its progress, and stops when it is cancelled.
    stopped = []

    def endless(*given):
        try:
            with progress("turning", 2, "turns") as reach:
                wait_for(lambda: reach(1))
        except KeyboardInterrupt:
            stopped.append(True)
            raise

    tab.settled()
    monkeypatch.setattr("bertspace.analysis.maps.word_map.project", endless)
    tab["#projection"].select_option("tsne")
    expect(tab["#jobs"]).to_contain_text("turning")
    expect(tab["#jobs progress"]).to_have_attribute("value", "0.5")
    tab.page.get_by_role("button", name="Cancel").click()
    expect(tab["#projection"]).to_have_value("pca")
    assert wait_for(lambda: stopped) and "tsne" not in tab.page.url


def test_colours_and_filters_agree_with_sql_and_a_view_has_its_own_address(tab, run, bank):
    styles = [tuple(point[3:]) for point in tab.open("word=bank&colour=genre").drawn().values()]
    assert len(set(zip(styles, bank.genre, strict=True))) == len(set(styles)) == bank.genre.nunique()
    tab["#legend"].get_by_label("money").uncheck()
    assert list(tab.drawn()) == (kept := bank[bank.genre != "money"]).token_id.tolist()
    tab["#filter"].select_option("year")
    tab["#filter-panel [name=from]"].fill("1905")
    tab["#filter-panel [name=from]"].press("Enter")
    tab["#filter"].select_option("segment")
    tab["#filter-panel input[data-key='0']"].uncheck()
    second = run.sql("SELECT token_id FROM tokens WHERE segment = 1").token_id
    wanted = kept[(kept.year >= 1905) & kept.token_id.isin(second)].token_id.tolist()
    assert tab.listed() == wanted != []
    expect(tab["#count"]).to_have_text(f"{len(wanted)} of {len(bank)} occurrences")
    before = tab.drawn()
    tab.page.set_viewport_size({"width": 390, "height": 850})
    tab.page.reload()
    assert tab.drawn() == before
    assert tab["main"].evaluate("(main) => main.scrollWidth") <= 390
    tab.page.get_by_label("Remove the filter on year").click()
    assert tab.listed() == kept[kept.token_id.isin(second)].token_id.tolist()
    tab.open("word=bank")["#order"].select_option("right")
    following = run.occurrences("bank").sort_values("right", key=lambda side: side.str.strip().str.lower())
    expect(tab["#lines li"].first).to_have_attribute("data-token", str(following.token_id.iloc[0]))
    tab["#order"].select_option("corpus")


def test_the_legend_keeps_a_range_and_hides_no_word_that_is_added(tab, run, bank):
    def years(word):
        return run.sql(USES, word=word).set_index("token_id").year

    tab.open("word=bank&colour=year&from.year=1905")
    expect(tab["#legend input"].first).to_be_disabled()
    entry = tab["#legend label"].nth(3)
    least, most = map(int, entry.locator("bdi").inner_text().split(" to "))
    entry.locator("input").uncheck()
    expect(tab["#active-filters"]).to_contain_text(f"year: from 1905, not {least} to {most}")
    tab["#typed"].fill("the")
    tab["#typed"].press("Shift+Enter")
    both = pd.concat([years("bank"), years("the")]).sort_index()
    expect(tab["#terms"]).to_contain_text("the")
    assert list(tab.drawn()) == both[(both >= 1905) & ~both.between(least, most)].index.tolist()

    tab.open("word=bank&word=pitch&word=river")
    for word in ("pitch", "river"):
        tab["#legend"].get_by_label(word).uncheck()
    tab.page.get_by_label("Remove river").click()
    expect(tab["#legend label"]).to_have_count(2)
    tab["#typed"].fill("river")
    tab["#typed"].press("Shift+Enter")
    expect(tab["#legend label"]).to_have_count(3)
    assert list(tab.drawn()) == sorted([*bank.token_id, *years("river").index])


def test_the_address_has_the_selection_the_order_and_the_zoom(tab, bank):
    tab.open("word=bank")["#order"].select_option("right")
    expect(tab["#senses-summary"]).to_contain_text("one sense")
    box = tab["#plot"].bounding_box()
    tab.circle(box["x"] + 4, box["y"] + 38, box["x"] + box["width"] / 2, box["y"] + box["height"] - 4)
    expect(tab["#page"]).to_contain_text("circled")
    listed = tab.listed()
    tab.row(listed[1]).locator(".tick").click()
    for key in ("+", "ArrowLeft"):
        tab["#plot"].press(key)
    pixel = tab.pixel(listed[0])
    # The address follows in a pause, and may have the first key's zoom until then.
    address = tab.until(_IS_ZOOMED_IN_ADDRESS, tab.page.evaluate_handle('import("./plot.js")')).address()

    tab["#typed"].fill("of")
    tab["#typed"].press("Shift+Enter")
    tab.page.wait_for_url(re.compile("#word=bank&word=of&order=right$"))
    expect(tab["#messages"]).to_be_empty()
    tab.open(address.replace("bank", "the"))
    expect(tab["#messages"]).to_contain_text("a selection of other uses")
    expect(tab["#give"]).to_be_disabled()
    tab.open("word=pitch")
    expect(tab["#order"]).to_have_value("corpus")
    tab.open(address)
    expect(tab["#give"]).to_have_text(f"Label {len(listed) - 1} ticked")
    expect(tab["#senses-summary"]).to_contain_text("one sense")
    assert tab.listed() == listed and tab.pixel(listed[0]) == pytest.approx(pixel, abs=0.5)
    expect(tab["#lines [aria-selected=false]"]).to_have_attribute("data-token", str(listed[1]))

    random = np.random.default_rng(0)
    for share in (0.001, 0.5, 1):
        places = np.flatnonzero(random.random(6000) < share).tolist()
        text, unpacked = tab.page.evaluate(_PACKED, json.dumps(places))
        assert json.loads(unpacked) == places and len(text) < (1300 if share == 0.5 else 40)


def test_a_low_window_has_room_for_the_map_a_message_covers_nothing_and_a_panel_opens_in_sight(tab):
    tab.page.set_viewport_size({"width": 1300, "height": 700})
    assert tab.open("word=bank")["#plot"].bounding_box()["height"] > 280
    tab["#caveat .explain"].click()
    expect(tab["#explanation"]).to_contain_text("The axes have no meaning")
    tab.open("word=bank&colour=absent")
    for width, height in ((1300, 850), (390, 420)):
        tab.page.set_viewport_size({"width": width, "height": height})
        page, message = tab["main"].bounding_box(), tab["#messages .notice"].bounding_box()
        assert page["y"] + page["height"] <= message["y"] + 0.5 < height
    tab["#filter"].evaluate("(select) => select.scrollIntoView({ block: 'end' })")
    tab["#filter"].select_option("year")
    expect(tab["#filter-panel"]).to_be_in_viewport(ratio=0.95)


def test_circled_points_download_and_one_use_can_be_asked_about(tab, bank, monkeypatch):
    monkeypatch.setitem(_DEFAULTS, "lbfgs", (1, 1))  # a fit that ends at once
    monkeypatch.setattr("bertspace.explorer.probing._POOR_MISS", 0)
    tab.open("word=bank")
    box, pixels = tab["#plot"].bounding_box(), np.array([tab.pixel(token) for token in bank.token_id])
    middle = np.sort(pixels[:, 0])[10:12].mean()
    tab.circle(box["x"] + 4, box["y"] + 38, middle, box["y"] + box["height"] - 4)
    expect(tab["#page"]).to_contain_text("circled")
    inside = bank[pixels[:, 0] < middle]
    assert tab.listed() == inside.token_id.tolist()
    rows = pd.read_csv(tab.download("#csv").path())
    assert (rows.token_id.tolist(), rows.year.tolist()) == (inside.token_id.tolist(), inside.year.tolist())
    assert (svg := tab.download("#svg")).suggested_filename == "bank_layer_2_pca.svg"
    assert svg.path().read_text().count("<use ") >= len(bank)
    assert Image.open(tab.download("#png").path()).width > 1000
    before = tab.pixel(bank.token_id[0])
    tab["#tool-move"].click()
    tab.page.mouse.move(box["x"] + 100, box["y"] + 100)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + 180, box["y"] + 100, steps=8)
    tab.page.mouse.up()
    assert tab.pixel(bank.token_id[0])[0] > before[0] + 50
    tab["#zoom-fit"].click()
    assert tab.pixel(bank.token_id[0]) == pytest.approx(before)
    tab["#tool-select"].click()

    tab.page.mouse.click(*tab.pixel(bank.token_id[4]))
    expect(tab["#opened"]).to_contain_text(bank.text[4])
    tab["#find-nearest"].click()
    expect(tab["#nearest li"]).to_have_count(20)
    tab["#pseudoword"].click()
    tab["#predict"].click()
    expect(tab["#predictions table"].last.locator("td:first-child")).to_have_count(10)
    assert tab["#masked-word"].inner_text() in bank.text[4]
    expect(tab["#predictions .warnings"]).to_contain_text("imitates this use poorly")
    alone = bank.iloc[-1]  # in its input, as a typed sentence is
    tab["#own-sentence"].fill(alone.text)
    tab["#own-sentence"].press("Enter")
    expect(tab["#own-placed"]).to_contain_text(alone.text)
    star = tab[".pin.own"].bounding_box()
    assert [star["x"] + 10, star["y"] + 10] == pytest.approx(tab.pixel(alone.token_id), abs=2)
    tab["#cluster"].click()
    expect(tab["#colour"]).to_have_value("cluster.2")


def test_a_search_by_example_gives_what_the_library_does_and_learns_from_marks(tab, run, bank):
    search = functools.cache(run.search)

    def expect_hits(*like, **options):
        wanted = search(like, top=20, **options)
        expect(tab["#hits .fields b"]).to_have_text([f"cosine {cosine:.3f}" for cosine in wanted.cosine])
        tokens = tab["#hits li"].evaluate_all("(rows) => rows.map((row) => Number(row.dataset.token))")
        assert tokens == wanted.token_id.tolist()
        return tokens

    tab["#to-examples"].click()
    tab["#example"].fill("We sat <i>by</i> the shore.")
    tab["#example"].press("Enter")
    tab["#example-error"].get_by_role("button", name="shore").click()
    typed = "We sat <i>by</i> the [shore]."
    hits = expect_hits(typed)
    expect(tab["#like-examples"]).to_contain_text("We sat <i>by</i> the shore.")
    tab["#hits [data-mark=like]"].nth(2).click()
    tab["#hits [data-mark=unlike]"].nth(0).click()
    tab["#example"].fill("A [bracket alone.")
    tab["#example"].press("Enter")
    expect(tab["#example-error"]).to_contain_text("a bracket without its partner")
    tab["#again"].click()
    expect_hits(typed, hits[2], unlike=hits[0])
    expect(tab["#example-error"]).to_be_hidden()
    tab["#example-layer"].select_option("1")
    expect_hits(typed, hits[2], unlike=hits[0], layer=1)
    tab.page.go_back()  # so the address holds the whole search
    best = expect_hits(typed, hits[2], unlike=hits[0])[0]
    tab["#hits a"].first.click()
    expect(tab.row(best)).to_have_class(re.compile("opened"))
    expect(tab["#examples"]).to_be_hidden()

    tab.open(f"word=bank&layer=1&token={bank.token_id[4]}")
    expect(tab["#opened"]).to_contain_text(bank.text[4])
    tab["#search-from"].click()
    expect_hits(int(bank.token_id[4]), layer=1)
    tab["#found .explain"].press("Enter")
    expect(tab["#explanation"]).to_contain_text("How alike the model finds two uses")
    tab.page.keyboard.press("Escape")
    expect(tab["#explanation"]).to_be_hidden()
    tab["#typed"].fill("river")
    tab["#typed"].press("Enter")
    expect(tab["#terms"]).to_have_text("river")
    assert "like" not in tab.page.url


def test_a_placed_sentence_and_the_nearest_uses_follow_the_map(tab, run, bank):
    def place(sentence):
        tab["#own-sentence"].fill(sentence)
        tab["#own-sentence"].press("Enter")

    tab.open(f"word=bank&colour=genre&projection=tsne&token={bank.token_id[4]}")
    place("The [river] ran.")
    expect(tab["#own-unlike"]).to_be_visible()
    place("Nothing of the kind.")
    expect(tab["#own-error"]).to_contain_text("The sentence lacks bank")
    for gone in (".pin.own", "#own-placed", "#own-nearness", "#messages .error"):
        expect(tab[gone]).to_be_hidden()
    field, error = tab["#own-sentence"].bounding_box(), tab["#own-error"].bounding_box()
    assert 0 <= error["y"] - field["y"] - field["height"] < 20
    alone = bank.iloc[-1]  # in its input, as a typed sentence is
    place(alone.text)
    expect(tab["#own-nearness li"].first).to_have_attribute("data-token", str(alone.token_id))
    expect(tab["#own-error"]).to_be_hidden()
    expect(tab["#own-unlike"]).to_be_hidden()

    tab.page.set_viewport_size({"width": 1300, "height": 700})
    tab["#find-nearest"].click()
    expect(tab["#nearest li"]).to_have_count(20)
    expect(tab["#nearest li"].first).to_be_in_viewport(ratio=0.9)
    tab["#layer"].press("ArrowLeft")
    wanted = run.neighbors(token=int(bank.token_id[4]), layer=1, top=20)
    expect(tab["#nearest .fields b"]).to_have_text([f"cosine {cosine:.3f}" for cosine in wanted.cosine])
    other = tab["#nearest li"].filter(has=tab["a"]).last
    token = other.get_attribute("data-token")
    other.locator("a").click()
    expect(tab.row(token)).to_have_class(re.compile("opened"))
    expect(tab["#colour"]).to_have_value("genre")
    expect(tab["#projection"]).to_have_value("tsne")
    expect(tab["#own-placed"]).to_contain_text(alone.text)
    expect(tab[".pin.own"]).to_be_visible()

    tab.page.set_viewport_size({"width": 390, "height": 700})
    tab.open("word=bank")["#lines li div[dir]"].first.click()
    expect(tab["#occurrence"]).to_be_in_viewport(ratio=0.99)


def test_a_words_page_leads_with_senses_that_are_picked_and_taken_as_a_label(tab, bank, monkeypatch):
    monkeypatch.setitem(THRESHOLDS, "fine", 0.05)  # the tiny model tells no senses apart at the real one
    ambiguous = tab["#lists section"].filter(has_text="Most ambiguous")
    expect(ambiguous).to_contain_text(re.compile("Not computed yet.*bertspace senses .* --by year"))
    tab.open("word=bank")
    expect(tab["#senses-summary"]).to_contain_text("one sense")
    tab["#senses [data-key=fine]"].click()
    names = tab[".sense-name"]
    expect(names.nth(1)).to_be_visible()
    expect(tab["#legend bdi"]).to_have_text(names.all_text_contents())
    periods = np.minimum((bank.year - 1900) * 12 // 70, 11)  # the corpus's 70 years, in 12 parts
    expect(tab["#sense-chart .periods > div"]).to_have_count(periods.nunique())
    expect(tab[".sense-first"].first).to_contain_text("from 19")
    everything = len(tab.drawn())

    name = names.nth(1).text_content()
    names.nth(1).click()
    expect(tab["#active-filters"]).to_contain_text(name)
    members = list(tab.drawn())
    assert 0 < len(members) < everything and tab.listed() == members[:100]
    tab["#sense-label"].fill("<i>second</i>")
    tab["#sense-label"].press("Enter")
    expect(tab["#label-state"]).to_contain_text(f"0 given by you, {len(members)} spread")
    expect(tab.row(members[0])).to_contain_text("<i>second</i>")
    tab["#undo"].click()
    expect(tab["#label-state"]).to_be_empty()

    tab["#senses [data-key=usual]"].click()
    expect(tab["#senses-summary"]).to_contain_text("one sense")
    assert len(tab.drawn()) == everything
    tab.open("word=the+river")
    expect(tab["#senses-summary"]).to_contain_text("Too few uses")


def test_the_page_opens_as_the_options_say_and_tells_when_the_server_is_gone(shared_tab, run, bank):
    with run.explore("bank", by="year", bins=[1920], layer=1, port=0, no_browser=True) as server:
        tab = shared_tab.visit(server.url)
        expect(tab["#layer-name"]).to_have_text("1 of 2")
        early = (bank.year < 1920).sum()
        expect(tab["#legend label"]).to_contain_text([f"1900–1919({early})", f"({len(bank) - early})"])
        server.stop()
        tab["#layer"].press("ArrowLeft")
        expect(tab["#messages"]).to_contain_text("The server does not answer")


def test_a_crowd_is_drawn_as_dots_until_few_are_in_view_and_a_shade_of_dates_is_a_range(
    shared_tab, tiny, tmp_path
):
    words = np.random.default_rng(0).choice(["bank", "of", "cold"], (125, 30), p=[0.45, 0.45, 0.1])
    words[1::2][words[1::2] == "cold"] = "ran"  # so `cold` lacks every other day
    days = pd.date_range("1995-03-14", periods=len(words)).strftime("%Y-%m-%d")
    texts = pd.DataFrame({"text": map(" ".join, words), "day": days})
    run = bs.embed(texts=texts, out=tmp_path / "run", model=tiny)
    count = int(np.isin(words, ["bank", "of"]).sum())
    every_pixel = """async () => {
        const [{ pixelOf }, { state }] = await Promise.all([import("./plot.js"), import("./state.js")]);
        return JSON.stringify(state.shown.map(pixelOf));
    }"""
    with run.explore(port=0, no_browser=True) as server:
        tab = shared_tab.visit(f"{server.url}#word=bank&word=of")
        assert tab.drawn() == {}
        pixels, box = np.array(json.loads(tab.page.evaluate(every_pixel))), tab["#plot"].bounding_box()
        tab["#tools"].evaluate("(tools) => tools.style.opacity = 0")
        picture = np.array(Image.open(io.BytesIO(tab["#plot"].screenshot())).convert("RGB"), int)
        red, _, blue = picture[pixels[:, 1].astype(int), pixels[:, 0].astype(int)].T
        is_bank = run.occurrences(["bank", "of"]).sort_values("token_id").word.values == "bank"
        assert len(pixels) == count > 3000 and (np.abs(blue - red) > 50).all()
        assert ((blue > red) == is_bank).all() or ((blue < red) == is_bank).all()
        inked = np.argwhere(np.ptp(picture[3:-3, 3:-3], axis=2) > 50)[:, ::-1] + 3
        assert KDTree(pixels).query(inked)[0].max() < 6

        while (inside := ((pixels > 0) & (pixels < [box["width"], box["height"]])).all(axis=1)).sum() > 3000:
            tab["#plot"].press("ArrowLeft")
            pixels = np.array(json.loads(tab.page.evaluate(every_pixel)))
        expect(tab["#dots"]).to_be_hidden()
        assert 0 < len(tab.drawn()) == pytest.approx(inside.sum(), abs=10)

        entry = tab.visit(urljoin(server.url, "/#word=cold&colour=day"))["#legend label"].nth(3)
        first, last = entry.locator("bdi").inner_text().split(" to ")
        entry.locator("input").uncheck()
        expect(tab["#active-filters"]).to_contain_text(f"day: not {first} to {last}")
        tab["#typed"].fill("ran")
        tab["#typed"].press("Shift+Enter")
        counts = np.isin(words, ["cold", "ran"]).sum(axis=1)
        expect(tab["#count"]).to_contain_text(f"{counts[(days < first) | (days > last)].sum()} of")
