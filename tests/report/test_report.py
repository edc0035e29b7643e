"""report.html: its text through lxml, and its layout in a real browser."""

import io
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from lxml import html
from PIL import Image
from scipy.spatial import procrustes
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from bertspace import embed, open_run
from bertspace.analysis.analyze import segments_section as segments
from bertspace.analysis.compare import section as compare
from bertspace.analysis.examples import lines_for
from bertspace.analysis.senses import section as senses_section
from bertspace.api.runner import report_put_off
from bertspace.report.blocks import Line
from bertspace.report.charts import lay_out
from bertspace.report.facts import Facts
from bertspace.report.glossary import new_terms
from bertspace.report.numbers import Estimate, number, p_value
from bertspace.wording import percent

pytestmark = pytest.mark.report

HOSTILE = "<script>alert(1)<\\script>$\\frac$ '; DROP"
FIGURES = {"silhouettes", "segment_mse", "cosine_p_values", "segment_gap_by_frequency", "segments_by_layer"}


@pytest.fixture(scope="module")
def studied(demo_run, tmp_path_factory):
    """A run whose report has a section of most kinds."""
    run = open_run(shutil.copytree(demo_run, tmp_path_factory.mktemp("studied") / "run"))
    with report_put_off():
        run.geometry()
        run.cohesion(by="genre")
        run.change(by="genre", min_count=5, permutations=19, show=1)
        run.analyze(reencode=4)
        run.senses(["bank", ".", ","], clusters=2, by="genre")
    run.report()
    return run


@pytest.fixture(scope="module")
def hostile(command, tiny, tmp_path_factory):
    """What `run` printed, and its folder, for a corpus of markup, repeats and unknown signs."""
    folder = tmp_path_factory.mktemp("hostile")
    text = "<b>bank</b> $ $ \N{OTTER} \N{OTTER} \N{OTTER}.\n\n" * 6
    (folder / f"{HOSTILE}.txt").write_text(text, encoding="utf-8")
    return command("run", folder / f"{HOSTILE}.txt", "--out", folder / "run", "--model", tiny), folder / "run"


def parsed(folder):
    return html.fromstring((folder / "report.html").read_text(encoding="utf-8")).body


def texts(node, path):
    """The text of each element at this XPath, with its white space as a browser shows it."""
    return [" ".join(found.text_content().split()) for found in node.xpath(path)]


def test_it_is_whole_and_its_sentences_have_the_runs_figures(studied):
    page = parsed(studied.path)
    assert texts(page, "//h2")[:2] == ["Findings", "Cohesion"] and set(page.xpath("//figure/@id")) >= FIGURES
    assert {link[1:] for link in page.xpath("//a/@href") if link[0] == "#"} <= set(page.xpath("//@id"))
    (mean,) = studied.sql("SELECT avg(silhouette) AS mean FROM silhouettes WHERE layer = 2")["mean"]
    (main,) = texts(page, "//main")
    assert f"the mean silhouette is {number(mean)}" in main and "The settings differ from the paper's" in main


def test_a_users_text_stays_text_and_warnings_stand_above_the_findings(hostile):
    done, folder = hostile
    page = parsed(folder)
    assert HOSTILE in texts(page, "//h1")[0] and not page.xpath("//body//script | //b")
    assert "<b>bank</b>" in texts(page, "//main")[0]
    assert texts(page, "//h2")[:2] == ["Warnings", "Findings"]
    unknown, repeats = warnings = texts(page, "//*[@id='warnings']//li")
    assert "[UNK]" in unknown and "5 of 6 sentences repeat" in repeats
    assert done.out.split("\n\n")[:2] == warnings
    (findings,) = texts(page, "//*[@id='findings']")
    assert "Warning" not in findings and "95% interval" not in findings


def test_what_cannot_be_measured_is_said(tiny):
    run = embed(texts=["<b>bold</b> $ $ " * 12], model=tiny)
    run.analyze()
    page = parsed(run.report().parent)
    assert "The segment effect: the run has no pair inputs" in texts(page, "//*[@id='missing']")[0]
    assert "the mean silhouette is" in texts(page, "//main")[0]


def test_each_section_asks_answers_and_defines_before_it_leans(studied):
    page = parsed(studied.path)
    sections = page.xpath("//section[starts-with(@id, 'section-')]")
    assert len(sections) > 9 and len(page.xpath("//dd/svg")) == 1
    for section in sections:
        question, answer = texts(section, "h2/following-sibling::*[1][@class='answer']/p")
        assert question.endswith("?") and answer.endswith(".")
    assert page.xpath("//a[.='Mickus et al. (2020)']/@href")[0].startswith("https://doi")
    for node in page.xpath("//nav | //h1 | //h2 | //table | //*[@class='tip'] | //*[@popover]"):
        node.drop_tree()
    (text,) = texts(page, ".")
    for term in ("type", "segment", "centroid", "silhouette", "cosine", "null"):
        first = re.search(rf"\b{term}s?\b", text)
        assert text[first.start() :].startswith(f"{term}:"), text[first.start() - 80 : first.end()]
    assert text.index(" d: Cohen's d") < text.index("Cohen's d is")
    assert text.index("Mickus et al. (2020), What do you mean") < text.index("the paper")
    text_tokens = studied.sql("SELECT count(*) AS n FROM tokens WHERE NOT special").n[0]
    assert f"{text_tokens:,} are text" in text and f"Over {text_tokens:,} tokens" in text


def test_nothing_is_left_in_the_programs_own_notation(studied):
    page = parsed(studied.path)
    assert not re.search(r"`|\w\(s\)|\{'|\bNone\b[,;]|\[\]", page.text_content())
    commands = [code for code in texts(page, "//code") if code.startswith("bertspace")]
    assert commands and all(" RUN" in code for code in commands)
    names = {file.stem for file in (studied.path / "figures").iterdir()}
    assert {"senses_bank_layer_2", "senses_sign_layer_2", "senses_sign_layer_2_2", "groups_by_genre"} < names
    assert not [name for name in names if re.search("[0-9a-f]{6}", name)]


def test_a_tables_words_lead_to_their_sentences_groups_and_maps(studied):
    uses = studied.occurrences()
    sentences = uses.left + uses.word + uses.right
    page = parsed(studied.path)
    tables = page.xpath("//table[.//button]")
    assert len(tables) == 7 and not page.xpath("//td[@data-heading='Word' and not(..//button)]")
    grouped = 0
    for table in tables:
        button = table.xpath(".//button")[0]
        word, examples = button.text_content(), page.get_element_by_id(button.get("popovertarget"))
        assert len(examples.find_class("point")) >= len(examples.xpath(".//*[@class='lines']/p")) >= 4
        for line in examples.find_class("tip"):
            found = uses[sentences.str.contains(line.find("bdi").text_content().strip("… "), regex=False)]
            (marked,) = texts(line, ".//mark")
            assert len(found) and (marked.lower() == word.removeprefix("##") or word in found.genre.values)
            if examples.find_class("legend")[0].text_content().startswith("genre:"):
                grouped += 1
                assert line.findtext("small") in found.genre.values
    assert grouped


def test_a_words_small_map_is_the_pca_of_its_uses_and_has_their_senses(studied):
    uses = studied.find("bank")
    expected = PCA(2).fit_transform(normalize(studied.space(2, transform="standardized")[uses]))
    settings = {"layer": 2, "space": "standardized", "key": "word.word", "unit": "words"}
    (examples,) = senses_section._examples(Facts(uses.run, uses.run.contents()), settings, ["bank"]).values()
    lines = lines_for(uses.run, uses.table)
    order = [lines.index(use.line) for use in examples.uses]
    assert len(order) == 32 and procrustes(expected[order], [use.point for use in examples.uses])[2] < 1e-6
    assert [int(use.mark.group.partition(":")[0]) for use in examples.uses] == list(uses["cluster"][order])


def test_no_term_is_left_unexplained(studied):
    text = parsed(studied.path).text_content()
    assert not re.findall("residual connection|equation 3|The spectrum|embedding layer", text)
    terms = {term.name for term in new_terms("R² is 0.4 in the control task.\nq\n3 nats, from a probe", ())}
    assert terms >= {"R²", "control task", "q", "surprisal"} and "probe" not in terms


def test_a_comparisons_axes_name_the_models_and_tell_two_of_one_name_apart():
    rows = [{"layer": 1, "other_layer": 1, "cka": 0.5}]
    labels = []
    for other_model in ("gpt2", "bert"):
        result = SimpleNamespace(options={"other": "news", "other_model": other_model})
        axes = compare._grid(compare.Comparison(result, "bert", rows, rows, rows[0], [])).figure.axes[0]
        labels += [axes.get_xlabel(), axes.get_ylabel()]
    assert labels == [
        "layer of gpt2",
        "layer of\nbert",
        "layer of bert (run news)",
        "layer of\nbert (this run)",
    ]


def test_in_a_browser_it_fits_any_width_offline_and_shows_sentences(studied, hostile, browser, tmp_path):
    page, troubles = browser.new_page(offline=True), []
    page.on("request", lambda request: request.url.startswith("data:") or troubles.append(request.url))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    too_wide = (
        "(all) => all.filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.innerText)"
    )
    for name, folder in (("hostile", hostile[1]), ("studied", studied.path)):
        alone = shutil.copy(folder / "report.html", tmp_path / f"{name}.html").as_uri()
        page.goto(alone)
        assert troubles == [alone]
        troubles.clear()
        for width in (360, 760, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator(".scroll").evaluate_all(too_wide) == []
            assert page.evaluate(
                "[...document.images].every((image) => image.naturalWidth && image.width > 300)"
            )

    page.locator("table button").first.click()
    assert page.locator(":popover-open .lines mark").count() == 6
    for width, height in ((360, 420), (1280, 900)):
        page.set_viewport_size({"width": width, "height": height})
        points = page.locator(":popover-open .point")
        boxes = points.evaluate_all("(all) => all.map((point) => point.getBoundingClientRect().toJSON())")
        for edge in ("right", "bottom"):
            box = max(boxes, key=lambda box: box[edge])
            x, y = box["x"] + 6, box["y"] + 6
            page.mouse.move(x, y)
            tip = page.locator(".tip:visible").bounding_box()
            assert 0 <= tip["x"] <= width - tip["width"] and 0 <= tip["y"] <= height - tip["height"]
            assert tip["x"] - 25 < x < tip["x"] + tip["width"] + 25
            assert min(abs(tip["y"] - y), abs(tip["y"] + tip["height"] - y)) < 25
    page.keyboard.press("Escape")

    figure = page.locator("#senses_bank_layer_2 .frame")
    picture, frame = np.array(Image.open(io.BytesIO(figure.screenshot())).convert("L")), figure.bounding_box()
    boxes = [point.bounding_box() for point in figure.locator(".point").all()]
    places = [(round(box["y"] + 6 - frame["y"]), round(box["x"] + 6 - frame["x"])) for box in boxes]
    assert len(places) == 32 and all(picture[place] < 220 for place in places)
    (text,) = studied.sql(
        "SELECT text FROM senses JOIN tokens USING (token_id) JOIN sentences USING (sentence_id) "
        "WHERE word = 'bank' ORDER BY y DESC LIMIT 1"
    ).text
    figure.locator(".point").nth(places.index(min(places))).hover()
    assert figure.locator(".tip:visible").inner_text() == text and not troubles


def test_a_long_line_is_cut_between_words():
    assert Line.of("one two three ", "bank", " four five six", 10) == "… two three [bank] four five …"


@pytest.mark.parametrize("high", [25, 40, 90, 180, 700, 9000])
def test_a_logarithmic_axis_has_several_labels(high):
    (chart,) = segments._errors([{"count": 2, "mse_own": mse, "mse_other": mse} for mse in (21, high)])
    lay_out(chart.figure)
    axes = chart.figure.axes[0]
    low, high = axes.get_xlim()
    labels = [label for label in axes.get_xticklabels(which="both") if low <= label.get_position()[0] <= high]
    assert sum(bool(label.get_text()) for label in labels) >= 2


def test_figures_are_saved_both_ways(studied):
    for name in FIGURES:
        assert (studied.path / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "<svg" in (studied.path / f"figures/{name}.svg").read_text()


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
