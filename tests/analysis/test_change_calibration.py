"""How often `change` finds what is not there: on Wikipedia articles, and on made-up vectors."""

import random
import re

import numpy as np
import pandas as pd
import pytest

import bertspace as bs
from bertspace.analysis.change.controlled import ControlledComparison
from bertspace.analysis.change.ranking import add_q_values
from bertspace.analysis.change.scores import Comparison, GroupUses
from bertspace.analysis.controls import Term
from bertspace.query.numerics import numbered, unit

pytestmark = pytest.mark.xdist_group("change_calibration")

PLANTED = {"time": "that", "first": "which"}
QUICK = {"permutations": 199, "show": 0, "sample": 300}


@pytest.fixture(scope="module")
def articles(public_data):
    (file,) = (public_data / "wikitext-2").glob("*test*")
    text = re.sub(r" @(.)@ ", r"\1", file.read_text(encoding="utf-8"))
    return [article[:8_000] for article in re.split(r"(?m)^ = [^=].* = $", text)[1:]]


@pytest.fixture(scope="module")
def run(articles, tiny):
    """The later half is in a chatty style, and two words there take others' places too.

    *Year* takes *with*'s in both halves. One party wrote most of the later texts, and differs in nothing.
    """
    pick = random.Random(0)
    texts = []
    for year, text in enumerate(pick.sample(articles, len(articles)), 1900):
        late = year > 1930
        for word, other in ({"year": "with"} | (PLANTED if late else {})).items():
            text = re.sub(rf"\b{other}\b", word, text)
        if late:
            text = re.sub(" ", lambda _: " , uh , " if pick.random() < 0.08 else " ", text)
        party = "ab"[late != (year % 5 == 0)]
        texts.append({"text": text, "year": year, "late": late, "party": party})
    return bs.embed(texts=texts, model=tiny)


def words(run, by, **options):
    table = run.change(by=by, **QUICK | options).table("changed_words")
    return table.dropna(subset="p_value").set_index("word")


def dealt(groups, deal):
    return f"'g' || hash(document_id * 100 + {deal}) % {groups}"


def test_two_groups_dealt_at_random_give_few_findings(run):
    results = [run.change(by=dealt(2, deal), min_count=10, **QUICK) for deal in range(3)]
    tests = pd.concat(result.table("change") for result in results).dropna(subset="p_value")
    for method, rows in tests.groupby("method"):
        share = (rows.p_value < 0.05).mean()
        # Nearly all these words have one cluster, and so a `jsd` of 0 in every permutation.
        assert len(rows) > 500 and share < 0.075 and (share > 0.01 or method == "jsd"), method
        assert (rows.q_value < 0.05).mean() < 0.005, method
    tests = tests.query("is_default").dropna(subset="low")
    assert ((tests.p_value < 0.05) == (tests.low > 0)).all()
    for result in results:
        differing = set(result.table("changed_words").query("q_value < 0.05").word)
        assert set(result.table("change_examples").dropna(subset="name").word) == differing
    # The corpus is a real trial: shuffling its sentences mistakes topics for change.
    assert (words(run, dealt(2, 0), resample="sentences").p_value < 0.05).mean() > 0.2


def test_eight_groups_dealt_at_random_give_few_findings(run):
    found = words(run, dealt(8, 0), min_count=12)
    assert len(found) > 40 and (found.p_value < 0.05).mean() < 0.08 and not (found.q_value < 0.05).any()


def test_copies_of_documents_are_no_evidence(articles, tiny):
    """Each group has ten articles, three times over."""
    texts = [{"text": text[:4000], "side": "ab"[at % 2]} for at, text in enumerate(articles[:20])] * 3
    found = words(bs.embed(texts=texts, model=tiny), "side", min_count=12)
    assert len(found) > 50 and (found.p_value < 0.05).mean() < 0.1 and not (found.q_value < 0.05).any()


def test_planted_changes_stand_out_from_a_change_of_style(run):
    found = words(run, "late", min_count=10)
    # The style is a real trial: a score that keeps what all words share takes it for change.
    assert (run.table("change").query("field == 'late' and method == 'prt'").p_value < 0.05).mean() > 0.2
    content = found[~found.function_word]
    assert content.index[0] == "time" and found.stands_out[list(PLANTED)].all()
    others = found.drop(list(PLANTED))
    assert len(others) > 150 and others.stands_out.mean() <= 0.05
    assert found.score["year"] < found.score[list(PLANTED)].min() / 3
    assert found.function_word[["the", "of"]].all() and found.function_word.is_monotonic_increasing
    named = words(run, "late", words=["time"], min_count=10)
    assert (
        named.loc["time", ["score", "threshold"]].tolist()
        == found.loc["time", ["score", "threshold"]].tolist()
    )


def test_a_confounder_is_held_fixed(run):
    assert words(run, "party", words=["time"]).q_value["time"] < 0.05
    result = run.change(by="party", control="year", min_count=10, **QUICK)
    found = result.table("changed_words").dropna(subset="p_value")
    assert len(found) > 100 and (found.p_value < 0.05).mean() < 0.09 and not found.stands_out.any()
    effects = result.table("change_effects").query("word == 'time'").set_index("term")
    assert effects.p_value["party"] > 0.05 > effects.q_value["year"]
    assert effects.low["party"] <= 0 < effects.low["year"]
    with pytest.raises(bs.InputError, match="late and year cannot be told apart"):
        run.change(by="late", control="year")


def made_up(generator, group, uses, effect=0.0, trend=0.0):
    """Return directions and their documents. Each document has a topic, and `trend` moves it too."""
    documents = np.repeat(np.arange(len(group)), generator.geometric(1 / uses, len(group)))
    centres = 0.05 * generator.normal(size=(len(group), 32))
    centres[:, 0], centres[:, 1], centres[:, 2] = 1, centres[:, 1] + effect * group, centres[:, 2] + trend
    return unit(centres[documents] + 0.18 * generator.normal(size=(len(documents), 32))), documents


def compared(generator, group, directions, documents, year=None):
    if year is None:
        sides = (group[documents] == side for side in (0, 1))
        no_senses = np.zeros((len(documents), 0), bool)
        uses = [GroupUses([directions[on]] * 2, no_senses[on], numbered(documents[on])) for on in sides]
        test = Comparison(uses, np.zeros(32), generator)
    else:
        terms = [Term(group[documents], False), Term(year[documents], True)]
        test = ControlledComparison(directions, documents, terms, np.zeros(32), generator)
    test.permute(99)
    low, high = test.intervals()
    return {"score": test.scores[0], "p": test.p_values[0], "low": low[0], "high": high[0]}


def test_a_word_that_is_rare_in_one_group_does_not_pass_for_changed():
    generator, group = np.random.default_rng(0), np.repeat([0, 1], [12, 30])
    uses = np.where(group, 20, 2)
    found = pd.DataFrame(compared(generator, group, *made_up(generator, group, uses)) for _ in range(200))
    assert 0.01 < (found.p < 0.05).mean() < 0.08


@pytest.mark.parametrize("effect", [0, 0.5])
@pytest.mark.parametrize("shape", [lambda year: 1.5 * year, lambda year: year > 0.5], ids=["line", "step"])
def test_a_controlled_score_is_that_of_a_world_without_the_confounder(shape, effect):
    generator, held, free = np.random.default_rng(0), [], []
    for _ in range(120):
        year = generator.random(40)
        group = (generator.random(40) < np.where(year > 0.5, 0.75, 0.25)).astype(int)
        trend = 0.5 * (shape(year) - np.mean(shape(year)))
        held.append(compared(generator, group, *made_up(generator, group, 4, effect, trend), year))
        free.append(compared(generator, group, *made_up(generator, group, 4, effect)))
    held, free = pd.DataFrame(held), pd.DataFrame(free)
    truth = free.score.mean()
    assert held.score.mean() == pytest.approx(truth, abs=0.002, rel=0.1)
    for found in (held, free):
        assert (found.p < 0.05).mean() > 0.95 if effect else (found.p < 0.05).mean() < 0.1
        assert ((found.low <= truth) & (truth <= found.high)).mean() > 0.87


def test_the_correction_is_over_words():
    """A tenth of the words differ in most of their 28 pairs, which would loosen a correction by test."""
    generator = np.random.default_rng(0)
    p_values = generator.random((2000, 28))
    p_values[:200, :20] = 1e-7
    rows = [
        {"word": word, "method": "shift", "is_default": True, "p_value": p}
        for word, of_word in enumerate(p_values)
        for p in of_word
    ]
    reported = np.array([word for word, row in add_q_values(rows).items() if row["q_value"] < 0.05])
    assert (reported < 200).sum() == 200 and 0.02 < (reported >= 200).mean() < 0.08
    assert {row["word"] for row in rows if row["q_value"] < 0.05} == set(reported)
