"""What the explorer's messages, legends and pictures say. None of this needs a web browser."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

import bertspace as bs
from bertspace.analysis.maps.scatter import colour_groups
from bertspace.analysis.maps.word_map import WordMap
from bertspace.analysis.senses.steps import _on_slots
from bertspace.explorer.messages import for_the_page
from bertspace.query.finding import absence
from bertspace.query.marked import only_targets
from bertspace.query.options import WordOptions
from bertspace.report.charts import chart_style
from bertspace.sql.corpus_size import unlisted_note


@pytest.fixture(scope="module")
def run(demo_run):
    return bs.open_run(demo_run)


def test_the_librarys_messages_lose_their_flags_and_keep_their_cause(run):
    causes = {
        absence(run.find("bank", where="year < 0"), "bank"): "started with: 'year < 0'.",
        unlisted_note(run._stored, "bank"): "so the corpus may have more of it.",
        only_targets(run._stored): "none for other words or for pieces.",
        next(_on_slots([{"word": "bank", "segment_share": 1}])): "so they may not be senses.",
        "--pool first: it is unknown. Lower --min-count. Or wait.": "“pool” first: it is unknown. Or wait.",
    }
    for message, cause in causes.items():
        assert "--" in message
        assert for_the_page(message).endswith(cause) and not re.search("--|variance", for_the_page(message))


@pytest.mark.parametrize(
    "message",
    ["The run's word '--well' is odd. So is “a. --by b”.", "Wait. Run `bertspace label RUN --restore 2`."],
)
def test_a_users_text_and_a_command_to_copy_stay_whole(message):
    assert for_the_page(message) == message


@pytest.mark.parametrize("written", ["{}", "{}-03-01", "{}s"])
@pytest.mark.parametrize("late_uses", [1, 3, 50])
def test_no_shade_joins_two_periods(written, late_uses):
    sizes = dict.fromkeys(range(1810, 1861), 2) | dict.fromkeys(range(1970, 2011), late_uses)
    names = list(map(written.format, sizes))
    groups = SimpleNamespace(
        names=names,
        sizes=sizes,
        ordered=True,
        grouping=SimpleNamespace(name="year"),
        codes=np.arange(len(sizes)),
    )
    shades = np.array(colour_groups(groups).style_of)
    early = np.array(list(sizes)) < 1900
    assert not set(shades[early]) & set(shades[~early]) and len(set(shades)) == 7


def test_a_picture_tells_the_words_the_given_labels_and_the_filter(run):
    found = WordMap.of(run._stored, ["bank", "pitch"], WordOptions(where="year > 1900"))
    is_bank = found.uses["word_number"] == 0
    sources = zip(found.uses["token_id"][is_bank].tolist(), ["given"] * 2 + ["spread"] * 3, strict=False)
    labels = {token: SimpleNamespace(label="river", source=source) for token, source in sources}
    with chart_style():
        figure = found.figure(found.colouring("label", labels), "pca", filters=["genre: not money"])
    assert "Filter: year > 1900; genre: not money" in figure.axes[0].get_xlabel()
    legend = [text.get_text().strip() for text in figure.legends[0].texts]
    assert legend == ["river, given (2)", "river, spread (3)", f"(none) ({len(is_bank) - 5})"]
    bank, pitch = figure.axes[0].child_axes
    assert (bank.get_title(), pitch.get_title()) == ("bank", "pitch") and bank.get_xlim() == pitch.get_xlim()
    points = found.projection().points
    given, spread, _ = bank.collections
    assert np.array_equal(spread.get_offsets(), points[is_bank][2:5])
    assert len(given.get_facecolors()) == 1 and len(spread.get_facecolors()) == 0
    assert np.array_equal(pitch.collections[2].get_offsets(), points[~is_bank])
