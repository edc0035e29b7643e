"""The explorer's search by example and its nearest lines, through its calls."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize

import bertspace as bs
from bertspace.explorer.browser import Browser
from bertspace.explorer.labelling import Labelling
from bertspace.explorer.likeness import nearness
from bertspace.explorer.terms import Term
from bertspace.query.options import WordOptions


class GivenVectors:
    """A space in which the test says what each token's vector is."""

    def __init__(self, vectors):
        self.vectors = vectors

    def __getitem__(self, uses):
        return self.vectors[uses["token_id"]]


@pytest.fixture(scope="module")
def run(demo_run):
    return bs.open_run(demo_run)


def as_map(uses):
    return uses.with_columns(word_number=np.zeros(len(uses), int))


@pytest.mark.parametrize("spread", [0.2, 1.5])
def test_ordinary_uses_are_seldom_called_unlike_and_a_new_sense_is(run, spread):
    """Ordinary uses of the loose word are further apart than a new sense is from the tight word."""
    uses, random = as_map(run.find("the").head(59)), np.random.default_rng(0)
    alarms = {"ordinary": [], "new": []}
    for _ in range(60):
        shared, *senses = random.normal(size=(4, 200))
        centres = shared + np.array(senses)
        vectors = np.zeros((uses["token_id"].max() + 1, 200))
        vectors[uses["token_id"]] = centres[np.arange(59) % 2] + spread * random.normal(size=(59, 200))
        for kind, centre in (("ordinary", centres[0]), ("new", centres[2])):
            typed = centre + spread * random.normal(size=200)
            alarms[kind].append(nearness(uses, GivenVectors(vectors), typed).is_unlike)
    assert np.mean(alarms["ordinary"]) <= 0.1 and np.mean(alarms["new"]) >= 0.95


def test_the_nearest_lines_and_the_usual_cosine_are_those_of_brute_force(run):
    uses, space = as_map(run.find("the").distinct().head(40)), run.space(1)
    vectors, typed = normalize(space[uses]), space[run.find("a").head(1)][0]
    cosines = vectors @ typed / np.linalg.norm(typed)
    found = nearness(uses, space, typed)
    assert [place for place, _ in found.nearest] == np.argsort(-cosines)[:3].tolist()
    assert found.nearest[0][1] == pytest.approx(cosines.max(), abs=1e-5)
    apart = uses["sentence_id"][:, None] != uses["sentence_id"]
    assert found.usual == pytest.approx(np.median(np.where(apart, vectors @ vectors.T, -1).max(1)), abs=1e-5)
    assert nearness(uses[:8], space, typed).is_unlike is None


def test_a_search_keeps_the_explorers_options_and_a_use_outside_the_targets_widens_it(tiny):
    texts = ["The bank shut.", "A river bank.", "My bank lends money.", "The cold bank of a river."]
    spans = [f"{text.index('bank')}:{text.index('bank') + 4}" for text in texts]
    table = pd.DataFrame({"text": texts, "span": spans, "year": [1, 2, 3, 4]})
    run = bs.embed(texts=table, model=tiny, span_column="span")
    bank, river = (int(run.find(word, unit="words")["token_id"][0]) for word in ("bank", "river"))
    options = {"where": "year != 3", "space": "raw"}
    with closing(Labelling(run)) as labelling:
        page = Browser(run, labelling, WordOptions(**options))
        for token, all_words, unit in ((bank, False, None), (bank, True, "words"), (river, False, "words")):
            found = page.search([token], [], 2, 5, all_words=all_words)
            wanted = run.search(token, layer=2, top=5, unit=unit, **options)
            assert [hit["token"] for hit in found["hits"]] == wanted.token_id.tolist()
            assert [hit["cosine"] for hit in found["hits"]] == pytest.approx(wanted.cosine.tolist())
        # A word that is added to the map does not take the sentence over.
        both = (Term("word", "bank"), Term("word", "river"))
        assert page.place(both, "A river bank.", 2, "pca")["word"] == "bank"
