"""report.html, in a real browser."""

import io
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from bertspace import open_run
from bertspace.analysis.analyze import segments_section as segments
from bertspace.report.blocks import Line
from bertspace.report.charts import lay_out
from bertspace.report.numbers import Estimate, number, p_value
from bertspace.wording import percent

pytestmark = pytest.mark.report

HOSTILE = "<script>alert(1)<\\script>$\\frac$ '; DROP"
FIGURES = {"silhouettes", "segment_mse", "cosine_p_values", "segment_gap_by_frequency", "segments_by_layer"}


@pytest.fixture(scope="module")
def reported(command, sample_run, tmp_path_factory):
    run = shutil.copytree(sample_run, tmp_path_factory.mktemp("report") / "run")
    assert command("report", run).out.strip() == str(run / "report.html")
    return run


@pytest.fixture(scope="module")
def one_sentence(command, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    (folder / f"{HOSTILE}.txt").write_text("<b>bold</b> $ $ " * 12)
    command("run", folder / f"{HOSTILE}.txt", "--out", folder / "run", "--model", tiny)
    return folder / "run"


def visit(browser, run, folder, width):
    """The report alone in a folder, with no network."""
    page, troubles = browser.new_page(viewport={"width": width, "height": 900}, offline=True), []
    page.on("request", lambda request: request.url.startswith("data:") or troubles.append(request.url))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    address = (folder / "alone.html").as_uri()
    shutil.copy(run / "report.html", folder / "alone.html")
    page.goto(address)
    assert troubles == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (
        page.locator(".scroll").evaluate_all(
            "(all) => all.filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.innerText)"
        )
        == []
    )
    return page


@pytest.mark.parametrize("width", [1280, 760, 360])
def test_it_shows_whole_and_offline(reported, browser, tmp_path, width):
    page = visit(browser, reported, tmp_path, width)
    assert page.locator("h2").all_inner_texts()[:2] == ["Findings", "Cohesion"]
    assert set(page.evaluate("[...document.querySelectorAll('figure[id]')].map(one => one.id)")) >= FIGURES
    assert page.evaluate("[...document.images].every(one => one.naturalWidth > 0 && one.width > 300)")
    assert page.evaluate("[...document.links].every(one => !one.hash || document.querySelector(one.hash))")


def test_its_sentences_have_the_runs_figures(reported, browser, tmp_path):
    with open_run(reported).connect() as database:
        (mean,) = database.execute("SELECT avg(silhouette) FROM silhouettes WHERE layer = 2").fetchone()
    page = visit(browser, reported, tmp_path, 1280)
    assert f"the mean silhouette is {mean:.3f}" in page.inner_text("main")
    assert "The settings differ from the paper's" in page.inner_text("main")


def test_a_users_text_stays_text_and_what_is_absent_is_said(one_sentence, browser, tmp_path):
    page = visit(browser, one_sentence, tmp_path, 360)
    assert HOSTILE in page.inner_text("h1") and page.locator("script, b").count() == 0
    assert "The segment effect: too few types" in page.inner_text("#missing")
    assert "the mean silhouette is" in page.inner_text("main")


def test_warnings_stand_above_the_findings(command, tiny, browser, tmp_path):
    (tmp_path / "text.txt").write_text("<b>bank</b> \N{OTTER} \N{OTTER} \N{OTTER}.\n\n" * 6, encoding="utf-8")
    done = command("run", tmp_path / "text.txt", "--out", tmp_path / "run", "--model", tiny)
    page = visit(browser, tmp_path / "run", tmp_path, 360)
    assert page.locator("h2").all_inner_texts()[:2] == ["Warnings", "Findings"]
    unknown, repeats = warnings = page.locator("#warnings li").all_inner_texts()
    assert "[UNK]" in unknown and "5 of 6 sentences repeat" in repeats
    assert done.out.split("\n\n")[:2] == warnings
    assert "Warning" not in page.inner_text("#findings") and "95% interval" not in page.inner_text(
        "#findings"
    )
    assert "<b>bank</b>" in page.inner_text("main") and page.locator("b").count() == 0


@pytest.fixture(scope="module")
def studied(demo_run, tmp_path_factory):
    """With a section of most kinds."""
    run = open_run(shutil.copytree(demo_run, tmp_path_factory.mktemp("studied") / "run"))
    run.geometry(), run.cohesion(by="genre"), run.change(by="genre", min_count=5, permutations=19, show=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bertspace.api.runner.write_report", lambda run, sources: [])
        run.analyze(reencode=4), run.senses(["bank", ".", ","], clusters=2, by="genre")
    run.report()
    return run


def test_each_section_asks_answers_and_defines_before_it_leans(studied, browser, tmp_path):
    page = visit(browser, studied.path, tmp_path, 390)
    sections = page.locator("section[id^=section-]").all()
    assert len(sections) > 9
    for section in sections:
        question, answer = section.locator("h2 + .answer p").all_inner_texts()
        assert question.endswith("?") and answer.endswith(".")
    page.locator("nav, h2, table, h1").evaluate_all("(all) => all.forEach((one) => one.remove())")
    text = page.inner_text("body")
    for term in ("type", "segment", "centroid", "silhouette", "cosine", "null"):
        first = re.search(rf"\b{term}s?\b", text)
        assert text[first.start() :].startswith(f"{term}:"), text[first.start() - 80 : first.end()]
    assert text.index("\nd: Cohen's d") < text.index("Cohen's d is") and page.locator("dd svg").count() == 1
    assert text.index("Mickus et al. (2020), What do you mean") < text.index("the paper")
    assert (
        page.get_by_role("link", name="Mickus et al. (2020)")
        .first.get_attribute("href")
        .startswith("https://doi")
    )
    text_tokens = studied.sql("SELECT count(*) AS n FROM tokens WHERE NOT special").n[0]
    assert f"{text_tokens:,} are text" in text and f"Over {text_tokens:,} tokens" in text


def test_nothing_is_left_in_the_programs_own_notation(studied, browser, tmp_path):
    page = visit(browser, studied.path, tmp_path, 1280)
    assert not re.search(r"`|\w\(s\)|\{'|\bNone\b[,;]|\[\]", page.inner_text("body"))
    commands = [one for one in page.locator("code").all_inner_texts() if one.startswith("bertspace")]
    assert commands and all(" RUN" in one for one in commands)
    names = {file.stem for file in (studied.path / "figures").iterdir()}
    assert {"senses_bank_layer_2", "senses_sign_layer_2", "senses_sign_layer_2_2", "groups_by_genre"} < names
    assert not [one for one in names if re.search("[0-9a-f]{6}", one)]


def test_a_tables_words_lead_to_their_sentences(studied, browser, tmp_path):
    page, sentences = visit(browser, studied.path, tmp_path, 1280), studied.occurrences()
    tables = page.locator("table:has(button)").all()
    assert len(tables) == 6
    for table in tables:
        (button := table.locator("button").first).click()
        word, shown = button.inner_text(), page.locator(":popover-open p:has(mark)")
        lines = list(zip(shown.locator("mark").all_inner_texts(), shown.all_inner_texts(), strict=True))
        assert len(lines) == 4
        for marked, line in lines:
            own = sentences[
                (sentences.left + sentences.word + sentences.right).str.contains(
                    line.strip("… "), regex=False
                )
            ]
            assert len(own) and (marked.lower() == word.removeprefix("##") or word in own.genre.values)
        page.keyboard.press("Escape")


def test_a_point_of_a_map_shows_its_own_sentence(studied, browser, tmp_path):
    figure = visit(browser, studied.path, tmp_path, 1280).locator("#senses_bank_layer_2 .frame")
    picture, frame = np.array(Image.open(io.BytesIO(figure.screenshot())).convert("L")), figure.bounding_box()
    points = [one.bounding_box() for one in figure.locator(".point").all()]
    places = [(round(one["y"] + 6 - frame["y"]), round(one["x"] + 6 - frame["x"])) for one in points]
    assert len(places) == 32 and all(picture[place] < 220 for place in places)
    (text,) = studied.sql(
        "SELECT text FROM senses JOIN tokens USING (token_id) JOIN sentences USING (sentence_id) "
        "WHERE word = 'bank' ORDER BY y DESC LIMIT 1"
    ).text
    figure.locator(".point").nth(places.index(min(places))).hover()
    assert figure.locator(".tip:visible").inner_text() == text


def test_a_long_line_is_cut_between_words():
    assert Line.of("one two three ", "bank", " four five six", 10) == "… two three [bank] four five …"


@pytest.mark.parametrize("high", [25, 40, 90, 180, 700, 9000])
def test_a_logarithmic_axis_has_several_labels(high):
    (chart,) = segments._errors([{"count": 2, "mse_own": one, "mse_other": one} for one in (21, high)])
    lay_out(chart.figure)
    axes = chart.figure.axes[0]
    low, high = axes.get_xlim()
    labels = [one for one in axes.get_xticklabels(which="both") if low <= one.get_position()[0] <= high]
    assert sum(bool(one.get_text()) for one in labels) >= 2


def test_figures_are_saved_both_ways(reported):
    for name in FIGURES:
        assert (reported / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "<svg" in (reported / f"figures/{name}.svg").read_text()


def test_numbers_are_written_for_people():
    values = (1753000, 0.2164, -1.8712, 84.04, 0.0, -0.0, 0.000123456, 3e-9, float("nan"))
    written = ["1,753,000", "0.216", "−1.87", "84.0", "0", "0", "0.000123", "3.00e−09", "undefined"]
    assert list(map(number, values)) == written
    assert list(map(percent, (0.259, 0, 1e-5, 0.99999))) == ["25.9%", "0.0%", "under 0.1%", "over 99.9%"]
    assert (p_value(-2), p_value(-1234.4)) == ("p = 0.01", "log₁₀ p = −1,234")
    assert Estimate(1, 0.5, 2).excludes(0) and not Estimate(1).excludes(0)


def test_copies_that_differ_by_rounding_do_not_stretch_the_axis_of_errors():
    rows = [{"count": 2, "mse_own": own, "mse_other": own + 30} for own in (0, 2e-7, 20, 90)]
    (chart,) = segments._errors(rows)
    assert 10 < chart.figure.axes[0].get_xlim()[0] < 20
    assert "2 with an own MSE near 0" in chart.caption
