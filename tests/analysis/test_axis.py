"""`axis` against plain NumPy, where *bank* turns from rivers to money, and its tests' rates."""

import random

import numpy as np
import pytest
from direct import cosines_between
from scipy import stats

import bertspace as bs
from bertspace.analysis.axis.section import _finding, _Tables
from bertspace.analysis.axis.shifts import Placed, Shift, beyond_usual
from bertspace.analysis.controls import Term

WATER, MONEY = ["river", "stream", "lake"], ["money", "loan", "cash"]
POLES = {"from_": WATER, "to": MONEY}
PEOPLE = ["doctor", "farmer", "girl", "uncle", "teacher", "stranger", "king", "soldier", "sister", "poet"]
VERBS = [
    "saw",
    "liked",
    "painted",
    "described",
    "praised",
    "remembered",
    "found",
    "mentioned",
    "wanted",
    "chose",
]
THINGS = ["table", "horse", "song", "window", "garden", "letter", "road", "shirt", "apple", "candle"]
PAIR = ((0,), (1,))


def records():
    pick = random.Random(0).choice
    for number in range(24):
        late, sentences = number >= 12, []
        for _ in range(3):
            place = f"for a {pick(MONEY)}" if late else f"of the muddy {pick(WATER)}"
            sentences += [
                f"The {pick(PEOPLE)} {pick(VERBS)} the bank {place} in {number}.",
                f"The {pick(PEOPLE)} {pick(VERBS)} a {pick(THINGS)} and the {pick(WATER + MONEY)}.",
                f"A {pick(PEOPLE)} {pick(VERBS)} the chair and the {pick(THINGS)} in {number}.",
            ]
        text = " ".join(dict.fromkeys(sentences))
        yield {"text": text, "period": 1900 if late else 1800, "genre": "ab"[number % 2]}


@pytest.fixture(scope="module")
def run(tiny):
    return bs.embed(texts=list(records()), model=tiny, inputs="single", dtype="float32")


@pytest.fixture(scope="module")
def result(run):
    return run.axis(["bank", "chair", "Cash"], from_="river,stream, lake", to=MONEY, by="period")


def test_scores_and_intervals_equal_a_direct_computation(run, result):
    space, found = run.space(), {}
    for word in ["bank", *WATER, *MONEY]:
        uses = run.find(word)
        found[word] = space[uses].astype(float), uses["document_id"]

    def score(word, chosen, to=MONEY, without=-1):
        means = {name: vectors[documents != without].mean(0) for name, (vectors, documents) in found.items()}
        axis = np.mean([means[name] for name in to], 0) - np.mean([means[name] for name in WATER], 0)
        return cosines_between(found[word][0][chosen], [axis]).mean()

    rows, documents = result.table("axis").set_index(["word", "name"]), found["bank"][1]
    row = rows.loc["bank", "1900"]
    assert row.score == pytest.approx(score("bank", documents >= 12), abs=1e-6)
    own = np.array([score("bank", (documents >= 12) & (documents != left)) for left in range(12, 24)])
    of_poles = np.array([score("bank", documents >= 12, without=left) for left in range(24)])
    error = np.sqrt(11 * own.var() + 23 * of_poles.var())
    assert stats.t.ppf(0.975, 34) < (row.high - row.score) / error < stats.t.ppf(0.975, 11)
    # A pole's own word is placed, and checked, on the axis of the others.
    others, documents = ["money", "loan"], found["cash"][1]
    assert rows.score["cash", "1900"] == pytest.approx(score("cash", documents >= 12, others), abs=1e-6)
    checked = result.table("axis_poles").set_index("word").score
    assert checked["cash"] == pytest.approx(score("cash", documents >= 0, others), abs=1e-6)


def test_a_planted_shift_is_found_and_told(result):
    rows = result.table("axis").set_index(["word", "name"])
    shift = result.table("axis_shifts").set_index("word").loc["bank"]
    assert shift["shift"] == pytest.approx(rows.score["bank", "1900"] - rows.score["bank", "1800"])
    assert shift.low > 0 and rows.q_value["bank"].max() < 0.05 < rows.p_value["chair"].min()
    assert "holds together" in result.findings[0]
    assert "“bank” from 1800 to 1900 towards “money, loan, cash”" in result.findings[1]
    assert len(result.plot().axes[0].get_yticks()) == 3


def test_an_axis_that_does_not_hold_together_is_told_first(run):
    result = run.axis("bank", from_=["river", "money"], to=["stream", "loan"])
    assert "does not hold together" in result.findings[0]
    assert result.table("axis").p_value.equals(result.table("axis").p_lean)


def test_a_shift_goes_stale_with_the_table_of_its_units(run):
    def number_units(count):
        run.map(lambda vectors: {"part": np.arange(len(vectors)) % count}, name="parts")

    number_units(12)
    run.axis("bank", **POLES, by="genre", resample="part", permutations=99)
    number_units(13)
    assert run.sql("FROM axis WHERE field = 'genre'").empty


def test_comparable_words_are_not_claimed_where_there_were_none():
    row = {"word": "bank", "group_a": "a", "group_b": "b", "shift": 0.2, "low": 0.1, "high": 0.3}
    settings = {"field": "genre", "from": WATER, "to": MONEY}
    for usual in (None, 0.01):
        finding = _finding(_Tables(settings, [], [row | {"q_value": 0.01, "usual_shift": usual}], []))
        assert "beyond chance" in finding and ("comparable words" in finding) == (usual is not None)


def test_one_word_at_each_pole_and_a_control(command, run):
    shown = command(
        "axis", run.path, "bank", "--from", "river", "--to", "loan", "--by", "period", "--control", "genre"
    )
    assert "cannot be checked" in shown.out and "1 is shown" in shown.out


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"to": ["money", "zloty"]}, "'zloty' does not occur"),
        ({"words": ["bank", "zloty"]}, "'zloty' does not occur"),
        ({"to": ["money", "River"]}, "'river' is in both"),
        ({"to": ["bank"]}, "'bank' is its pole's only word"),
        ({"from_": ","}, "--from has none"),
        ({"control": "genre"}, "needs a --by"),
    ],
)
def test_bad_poles_are_refused(run, changed, message):
    with pytest.raises(bs.InputError, match=message):
        run.axis(**{"words": "bank"} | POLES | changed)


def test_a_marked_target_is_not_measured_against_its_own_uses(tiny):
    text = "The bank by the river kept the money and the cash."
    marked = bs.embed(
        texts=[{"text": text, "span": "4:8", "lemma": "bank_nn"}], span_column="span", model=tiny
    )
    with pytest.raises(bs.InputError, match="'bank' is a word of a pole"):
        marked.axis("bank_nn", from_=["bank", "river"], to=["money", "cash"])
    with pytest.raises(bs.InputError, match="Give --span-column span again"):
        bs.embed(texts=[{"text": "A bank.", "Span": "2:6"}], out=marked.path, append=True)


def simulated(generator, codes, effects, held=()):
    """A word with one to five uses in each document, which has a topic of its own and one of `effects`."""
    units = np.repeat(np.arange(len(codes)), generator.integers(1, 6, len(codes)))
    scores = (effects + generator.normal(size=len(codes)))[units] + generator.normal(size=len(units))
    terms = [Term(values[units], False) for values in held]
    return Shift(Placed(scores[:, None], codes[units], units, np.ones(len(units)), terms), 0, PAIR)


def p_deals(test):
    test.permute(199)
    return test.p_values[0]


def test_one_random_deal_in_twenty_is_significant():
    generator, codes = np.random.default_rng(0), np.repeat([0, 1], [8, 24])
    p_values = np.array([p_deals(simulated(generator, codes, 0)) for _ in range(400)])
    assert 0.02 < (p_values < 0.05).mean() < 0.08


def test_a_control_takes_away_what_the_other_field_does():
    generator, genre = np.random.default_rng(0), np.repeat([0, 1], 20)
    codes = np.repeat([0, 1, 0, 1], [16, 4, 4, 16])
    plain, held = (
        np.mean([p_deals(simulated(generator, codes, 4 * genre, fields)) < 0.05 for _ in range(100)])
        for fields in ([], [genre])
    )
    assert plain > 0.8 and held < 0.1


def test_a_change_of_style_is_no_shift_of_a_word():
    generator, codes = np.random.default_rng(0), np.repeat([0, 1], 30)
    words = [simulated(generator, codes, codes * generator.normal(2, 0.7)) for _ in range(200)]
    assert np.mean([p_deals(word) < 0.05 for word in words]) > 0.8
    assert np.mean([beyond_usual(word, words[:100])[1] < 0.05 for word in words[100:]]) < 0.08
    stays, shifts = (simulated(generator, codes, codes * size) for size in (0, 6))
    assert beyond_usual(shifts, words)[1] < 0.02 < 0.3 < beyond_usual(stays, words)[1]
