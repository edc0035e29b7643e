"""Looking at words in real Chromium. What is shown is held against SQL and scikit-learn."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from exploring import USES, exploring, tab_on
from PIL import Image, ImageColor
from playwright.sync_api import expect
from scipy.spatial import KDTree, procrustes
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from sklearn.preprocessing import normalize

import bertspace as bs


@pytest.fixture(scope="module")
def run(demo_run, tmp_path_factory):
    run = bs.open_run(shutil.copytree(demo_run, tmp_path_factory.mktemp("page") / "run"))
    run.change(by="genre", min_count=5, permutations=19, show=1)
    run.geometry()
    return run


@pytest.fixture(scope="module")
def shared_tab(browser, run):
    with exploring(browser, run) as tab:
        yield tab


@pytest.fixture
def tab(shared_tab):
    expect(shared_tab.open("")["#start"]).to_be_visible()
    return shared_tab


@pytest.fixture(scope="module")
def bank(run):
    return run.sql(USES, word="bank")


def unit_vectors(run, layer):
    return normalize(run.select(word="bank", layer=layer).values.astype(np.float64))


def test_the_start_page_has_the_ranked_lists_and_says_how_to_get_the_others(tab, run):
    def section(title):
        return tab["#lists section"].filter(has=tab.page.get_by_role("heading", name=title))

    changed = run.sql("SELECT word FROM changed_words ORDER BY rank LIMIT 12").word.tolist()
    expect(section("Most changed").locator("a")).to_have_text(changed)
    bound = run.sql(
        "SELECT type FROM self_similarity WHERE layer = 2 AND tokens >= 10 AND regexp_matches(type, '[a-z]') "
        "ORDER BY self_similarity LIMIT 12"
    )
    expect(section("Most context-bound").locator("a")).to_have_text(bound.type.tolist())
    expect(section("Least coherent").locator("code")).to_have_text(f"bertspace analyze {run.path}")
    section("Most changed").locator("a").first.click()
    assert tab.listed() == run.sql(USES, word=changed[0]).token_id.tolist()[:100]
    expect(tab["#colour"]).to_have_value("genre")


def test_a_typed_word_has_suggestions_a_map_and_whole_sentences_that_stay_text(tab, bank):
    tab["#typed"].fill("ban")
    expect(tab["#suggestions li"].first).to_have_text(f"bank{len(bank)}")
    tab["#suggestions li"].first.click()
    assert tab.listed() == list(tab.drawn()) == bank.token_id.tolist()
    assert tab["#lines li div[dir]"].all_text_contents() == bank.text.tolist()
    for fields, use in zip(tab["#lines .fields"].all_text_contents(), bank.itertuples(), strict=True):
        assert f"genre: {use.genre}year: {use.year}" in fields
    tab["#colour"].select_option("genre")
    expect(tab["#legend"]).to_contain_text("<i>odd</i>")
    assert "<img" in bank.text.iloc[-1] and tab["main img, main i"].count() == 0


def test_a_phrase_and_several_words_share_a_map(tab, run, bank):
    tab.open("word=bank")
    tab["#typed"].fill("the riv")
    expect(tab["#suggestions bdi"].first).to_have_text("the river")
    tab["#typed"].press("ArrowDown")
    tab["#typed"].press("Shift+Enter")
    expect(tab["#legend label"]).to_have_count(2)
    phrases = run.sql(
        "SELECT sum(len(regexp_extract_all(lower(text), 'the river\\b'))) AS n FROM sentences"
    ).n[0]
    assert tab["#legend label"].all_text_contents() == [f"bank({len(bank)})", f"the river({phrases:.0f})"]
    assert len({tuple(one[3:]) for one in tab.drawn().values()}) == 2
    tab.page.get_by_label("Remove the river").click()
    expect(tab["#legend label"]).to_have_count(1)
    tab.page.go_back()
    expect(tab["#legend label"]).to_have_count(2)


def test_a_word_that_is_absent_is_said_and_the_map_stays(tab):
    tab.open("word=bank")
    tab["#typed"].fill("bankk")
    tab["#typed"].press("Enter")
    expect(tab["#messages"]).to_contain_text("Similar words that do: bank")
    assert tab.page.url.partition("#")[2].startswith("word=bank&") and tab["#terms"].inner_text() == "bank"


def test_each_layers_points_are_its_principal_components_and_they_glide(tab, run):
    tab.open("word=bank")
    for layer in (2, 1):
        pca = PCA(2).fit(vectors := unit_vectors(run, layer))
        assert procrustes(pca.transform(vectors), tab.points())[2] < 1e-6
        expect(tab["#caveat"]).to_contain_text(f"{pca.explained_variance_ratio_.sum():.1%} of their variance")
        tab["#layer"].press("ArrowLeft")
        expect(tab["#plot"]).to_have_attribute("aria-busy", "true")
    tab.settled()["#play"].click()
    expect(tab["#layer-name"]).to_have_text("2 of 2")
    expect(tab["#play"]).to_have_attribute("aria-pressed", "false")


def test_the_other_projection_keeps_neighbours_and_says_what_it_hides(tab, run):
    vectors, flat = unit_vectors(run, 2), tab.open("word=bank").points()
    tab["#projection"].select_option("tsne")
    expect(tab["#caveat"]).to_contain_text("It hides how large the groups are")
    assert trustworthiness(vectors, tab.points(), n_neighbors=3) > trustworthiness(
        vectors, flat, n_neighbors=3
    )


def test_the_canvas_has_each_point_where_the_pointer_finds_it(tab, bank):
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


def test_pointing_at_either_shows_the_other(tab, bank):
    use = bank.iloc[-2]
    tab.open("word=bank").page.mouse.move(*tab.pixel(use.token_id))
    expect(tab["#tip"]).to_contain_text(use.text)
    expect(tab.row(use.token_id)).to_have_class(re.compile("pointed"))
    expect(tab.row(use.token_id)).to_be_in_viewport()
    tab.row(bank.token_id[3]).hover()
    ring = tab[".pin.pointed"].bounding_box()
    assert [ring["x"] + 10, ring["y"] + 10] == pytest.approx(tab.pixel(bank.token_id[3]), abs=1)


def test_colours_and_filters_agree_with_sql_and_a_view_has_its_own_address(tab, browser, run, bank):
    styles = [tuple(one[3:]) for one in tab.open("word=bank&colour=genre").drawn().values()]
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
    with tab_on(browser, tab.url, width=390) as phone:
        assert phone.open(tab.page.url.partition("#")[2]).drawn() == tab.drawn()
        assert phone.page.evaluate("document.documentElement.scrollWidth") <= 390
    tab.page.get_by_label("Remove the filter on year").click()
    assert tab.listed() == kept[kept.token_id.isin(second)].token_id.tolist()


def test_the_concordance_has_pages_and_sorts(tab, run):
    the = run.sql(USES, word="the").token_id.tolist()
    assert tab.open("word=the").listed() == the[:100]
    tab["#next"].click()
    assert tab.listed() == the[100:200]
    tab.open("word=bank")["#order"].select_option("right")
    uses = run.occurrences("bank").sort_values(
        "right", key=lambda one: one.str.strip().str.lower(), kind="stable"
    )
    expect(tab["#lines li"].first).to_have_attribute("data-token", str(uses.token_id.iloc[0]))
    assert tab.listed() == uses.token_id.tolist()
    tab["#order"].select_option("corpus")


def test_circled_points_download_as_csv_and_the_map_as_pictures(tab, bank):
    tab.open("word=bank")
    box, pixels = tab["#plot"].bounding_box(), np.array([tab.pixel(one) for one in bank.token_id])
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


def test_the_nearest_uses_are_those_of_brute_force(tab, run, bank):
    token = bank.token_id[4]
    tab.open("word=bank&layer=1").page.mouse.click(*tab.pixel(token))
    expect(tab["#opened"]).to_contain_text(bank.text[4])
    tab["#find-nearest"].click()
    every = run.select(layer=1, where="NOT special")
    cosines = normalize(every.values) @ normalize(every.values[every.token_id == token])[0]
    best = np.argsort(-cosines)[1:21]
    expect(tab["#nearest b"]).to_have_text([f"{one:.3f}" for one in cosines[best]])
    shown = tab["#nearest li"].evaluate_all("(rows) => rows.map((one) => Number(one.dataset.token))")
    assert shown == every.token_id.values[best].tolist()


def test_a_pseudowords_predictions_are_the_librarys(tab, tiny, bank):
    tab.open(f"word=bank&token={bank.token_id[0]}")["#pseudoword"].click()
    tab["#mask"].select_option("river")
    tab["#predict"].click()
    fit = bs.fit_pseudoword(bank.text[0], "bank", "river", model=tiny)
    wanted = [
        word
        for word, _ in bs.decode(
            fit.vector, bank.text[0].replace("river", "[MASK]"), "bank", model=tiny, top=10
        )
    ]
    expect(tab["#predictions table"].last.locator("td:first-child")).to_have_text(wanted)


def test_a_typed_sentence_of_the_corpus_falls_on_its_own_point(tab, bank):
    use = bank.iloc[-1]  # alone in its input, as a typed one is
    tab.open("word=bank&layer=1")["#own-sentence"].fill(use.text)
    tab["#own-sentence"].press("Enter")
    expect(tab["#own-placed"]).to_contain_text(use.text)
    star = tab[".pin.own"].bounding_box()
    assert [star["x"] + 10, star["y"] + 10] == pytest.approx(tab.pixel(use.token_id), abs=2)
    tab["#own-sentence"].fill("Nothing of the kind.")
    tab["#own-sentence"].press("Enter")
    expect(tab["#messages"]).to_contain_text("The sentence lacks bank")


def test_slow_work_shows_its_progress_and_stops_when_cancelled(tab, monkeypatch):
    from processes import wait_for

    from bertspace.analysis.maps import old_word_map as word_map
    from bertspace.compute.progress import progress

    stopped = []

    def endless(*given):
        try:
            with progress("turning", 2, "turns") as reach:
                wait_for(lambda: reach(1))
        except KeyboardInterrupt:
            stopped.append(True)
            raise

    tab.open("word=field")
    monkeypatch.setattr(word_map, "lay_out", endless)
    tab["#projection"].select_option("tsne")
    expect(tab["#jobs"]).to_contain_text("turning")
    expect(tab["#jobs progress"]).to_have_attribute("value", "0.5")
    tab.page.get_by_role("button", name="Cancel").click()
    expect(tab["#projection"]).to_have_value("pca")
    assert wait_for(lambda: stopped) and "tsne" not in tab.page.url


def test_past_the_limit_a_sample_is_drawn_and_said(tab, run, monkeypatch):
    monkeypatch.setattr("bertspace.analysis.maps.uses.MOST_POINTS", 50)
    of, pitch = (set(run.sql(USES, word=word).token_id) for word in ("of", "pitch"))
    drawn = set(tab.open("word=of&word=pitch").drawn())
    assert len(drawn) == 50 and pitch < drawn < of | pitch
    expect(tab["#notes"]).to_contain_text(
        f"“of” has {len(of)} occurrences. A random sample of {50 - len(pitch)}"
    )


def test_a_treebanks_lemmas_and_tags(browser, tiny, tmp_path):
    sentences = [
        ("They/they/PRON", "ran/run/VERB"),
        ("Good/good/ADJ", "runs/run/NOUN"),
        ("We/we/PRON", "run/run/VERB"),
    ]
    lines = [
        "".join("\t".join([str(at), *word.split("/"), *"_" * 6]) + "\n" for at, word in enumerate(words, 1))
        for words in sentences
    ]
    (tmp_path / "bank.conllu").write_text("\n".join(lines) + "\n")
    run = bs.embed(tmp_path / "bank.conllu", model=tiny)
    with exploring(browser, run) as tab:
        expect(tab.open("")["#lists"]).to_contain_text("Frequent")
        tab["#typed"].fill("ru")
        tab["#suggestions li"].filter(has_text="lemma").click()
        assert (
            tab.listed() == run.sql("SELECT token_start FROM words WHERE lemma = 'run'").token_start.tolist()
        )
        tab["#colour"].select_option("pos")
        expect(tab["#legend label"]).to_have_text(["NOUN(1)", "VERB(2)"])


def test_a_crowd_is_drawn_as_dots_until_few_are_in_view(browser, tiny, tmp_path):
    words = np.random.default_rng(0).choice(["bank", "river", "money", "of", "cold", "ran"], (400, 30))
    run = bs.embed(texts=list(map(" ".join, words)), out=tmp_path / "run", model=tiny)
    count = int(np.isin(words, ["bank", "of"]).sum())
    every_pixel = """async () => {
        const [{ pixelOf }, { state }] = await Promise.all([import("./plot.js"), import("./state.js")]);
        return state.shown.map(pixelOf);
    }"""
    with exploring(browser, run) as tab:
        assert tab.open("word=bank&word=of").drawn() == {}
        pixels, box = np.array(tab.page.evaluate(every_pixel)), tab["#plot"].bounding_box()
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
            pixels = np.array(tab.page.evaluate(every_pixel))
        expect(tab["#dots"]).to_be_hidden()
        assert 0 < len(tab.drawn()) == pytest.approx(inside.sum(), abs=10)
