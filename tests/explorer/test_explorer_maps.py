"""What the explorer shows, through its calls. The numbers are held against SQL and scikit-learn."""

import base64
import io
import shutil
from contextlib import ExitStack, closing

import numpy as np
import pandas as pd
import pytest
from exploring import USES
from scipy.spatial import procrustes
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from sklearn.preprocessing import normalize

import bertspace as bs
from bertspace.analysis.mapp.settings import _DEFAULTS
from bertspace.explorer.browser import Browser
from bertspace.explorer.labelling import Labelling
from bertspace.explorer.terms import Term
from bertspace.query.options import WordOptions

BANK = (Term("word", "bank"),)


@pytest.fixture(scope="module")
def run(demo_run, tmp_path_factory):
    return bs.open_run(shutil.copytree(demo_run, tmp_path_factory.mktemp("maps") / "run"))


@pytest.fixture(scope="module")
def opened():
    """Gives a run's `Browser`, with these options."""
    with ExitStack() as stack:
        yield lambda run, **given: Browser(
            run, stack.enter_context(closing(Labelling(run))), WordOptions(**given)
        )


@pytest.fixture(scope="module")
def page(run, opened):
    return opened(run)


@pytest.fixture(scope="module")
def bank(run):
    return run.sql(USES, word="bank")


def standardized(run, layer):
    """The unit vector of every piece of the text by its token, from the definition of the default space."""
    every = run.select(layer=layer, where="NOT special")
    vectors = pd.DataFrame(every.values.astype(np.float64), index=every.token_id.values)
    centred = vectors - vectors.groupby(every.segment.values).transform("mean")
    return pd.DataFrame(normalize(centred / centred.std(ddof=0)), index=vectors.index)


def points(page, terms=BANK, layer=2, method="pca"):
    found = page.points(terms, layer, method)
    return np.column_stack([found["x"], found["y"]])


def coloured(page, terms):
    """Each use's value in each of the map's colourings."""
    facets = page.uses(terms)["facets"] + page.marks(terms)["facets"]
    return pd.DataFrame({facet["name"]: np.take(facet["values"], facet["codes"]) for facet in facets})


def test_the_start_pages_lists_are_the_named_queries(run, page):
    commands = [found["command"] for found in page.lists() if not found["rows"]]
    assert commands[:3] == [
        f"bertspace change {run.path} --by year --bins 2",
        f"bertspace senses {run.path} --by year --bins 12",
        f"bertspace analyze {run.path}",
    ]
    run.change(by="genre", min_count=5, permutations=19, show=1), run.geometry(), run.analyze()
    shown = page.lists()
    lists = {found["title"]: [row["text"] for row in found["rows"]] for found in shown}
    changed = run.sql("FROM changed_words ORDER BY rank LIMIT 12")
    assert lists["Words that stand out"] == changed.word.tolist() != [] and not changed.stands_out.any()
    assert shown[0]["about"].startswith("No word stands out by genre")
    counts = (
        run.sql("SELECT lower(word) AS word, count(*) AS uses FROM words GROUP BY 1").set_index("word").uses
    )
    for title, query in (("Least coherent", "least_coherent"), ("Most context-bound", "context_bound")):
        pieces = run.sql(name=query, limit=400)
        whole = pieces[pieces.type.str.isalpha() & (pieces.tokens == pieces.type.map(counts))]
        assert lists[title] == whole.type.tolist()[:12] != []
    assert lists["Frequent"] == run.sql(name="frequent_words", limit=12).word.tolist()
    for found in shown[2:]:
        first = found["rows"][0]
        assert f"{page.uses((Term(**first['term']),))['total']:,}" == first["cells"][0]

    run.change(by="year", bins=[1935], min_count=20, permutations=19, show=0)
    halves = page.lists()[0]
    assert "between 1900–1934 and 1935–1970" in halves["about"] and halves["headings"] == ["score", "q"]


@pytest.mark.parametrize("layer", [1, 2])
def test_a_layers_points_are_its_principal_components_in_the_default_space(run, page, bank, layer):
    pca = PCA(2).fit(vectors := standardized(run, layer).loc[bank.token_id])
    assert procrustes(pca.transform(vectors), points(page, layer=layer))[2] < 1e-6
    assert f"{pca.explained_variance_ratio_.sum():.1%} of their" in page.points(BANK, layer, "pca")["caveat"]


def test_the_options_choose_the_uses_the_groups_and_the_space(run, opened, bank):
    page = opened(run, where="year >= 1905", by=["year"], bins="decade", space="raw")
    kept, uses = bank[bank.year >= 1905], page.uses(BANK)
    assert uses["tokens"] == kept.token_id.tolist() and "year >= 1905" in uses["notes"][0]
    assert coloured(page, BANK)[uses["colour"]].tolist() == [f"{year // 10}0s" for year in kept.year]
    raw = normalize(run.select(word="bank", where="year >= 1905").values.astype(np.float64))
    assert procrustes(PCA(2).fit_transform(raw), points(page))[2] < 1e-6
    assert page.suggest("bank")[0] == {"kind": "word", "text": "bank", "count": len(kept)}


def test_tsne_keeps_more_neighbours_and_says_what_it_hides(run, page, bank):
    vectors = standardized(run, 2).loc[bank.token_id]
    pca, tsne = (trustworthiness(vectors, points(page, method=way), n_neighbors=3) for way in ("pca", "tsne"))
    assert tsne > pca and "It hides how large the groups are" in page.points(BANK, 2, "tsne")["caveat"]


def test_a_use_counts_once_however_many_terms_find_it(page, bank):
    for other in (Term("word", "Bank"), Term("piece", "bank"), Term("find", "bank")):
        uses = page.uses((*BANK, other))
        assert uses["tokens"] == bank.token_id.tolist() and uses["total"] == len(bank)


def test_past_the_limit_the_commoner_word_is_sampled_and_that_is_said(run, page, monkeypatch):
    monkeypatch.setattr("bertspace.analysis.maps.word_map.MOST_POINTS", 50)
    of, pitch = (set(run.sql(USES, word=word).token_id) for word in ("of", "pitch"))
    uses = page.uses((Term("word", "of"), Term("word", "pitch")))
    assert set(uses["tokens"]) == pitch | set(run.find("of").sample(50 - len(pitch))["token_id"])
    assert uses["notes"][0].startswith(
        f"“of” has {len(of)} occurrences. A random sample of {50 - len(pitch)}"
    )
    assert page.uses((Term("word", "of"), Term("piece", "of")))["total"] == len(of)


def test_lines_are_sorted_by_their_words_and_download_with_their_points(run, page, bank):
    uses = run.occurrences("bank")
    wanted = uses.sort_values("right", key=lambda side: side.str.strip().str.lower(), kind="stable")
    assert page.order(BANK, "right") == wanted.index.tolist()
    rows = pd.read_csv(io.BytesIO(base64.b64decode(page.csv(BANK, [1, 5], 1, "pca"))))
    assert rows.year.tolist() == bank.year[[1, 5]].tolist()
    assert rows[["x", "y"]].values == pytest.approx(points(page, layer=1)[[1, 5]], abs=1e-4)


def test_the_nearest_pieces_are_those_of_brute_force_in_the_maps_space(run, page, bank):
    vectors = standardized(run, 1)
    best = (vectors @ vectors.loc[bank.token_id[4]]).sort_values(ascending=False).iloc[1:21]
    lines = page.nearest(BANK, 4, 1)
    assert [line["token"] for line in lines] == best.index.tolist()
    assert [line["cosine"] for line in lines] == pytest.approx(best.tolist(), abs=1e-5)


def test_a_typed_sentence_of_the_corpus_falls_on_its_own_point(page, bank):
    placed = page.place(BANK, bank.text.iloc[-1], 1, "pca")  # alone in its input, as a typed one is
    assert [placed["x"], placed["y"]] == pytest.approx(points(page, layer=1)[-1], abs=5e-3)
    with pytest.raises(bs.InputError, match="The sentence lacks bank"):
        page.place(BANK, "Nothing of the kind.", 1, "pca")


def test_a_pseudowords_predictions_are_the_librarys_and_a_poor_fit_is_told(tiny, opened, monkeypatch):
    text, on = "The dinner is on Monday.", (Term("word", "on"),)
    page = opened(bs.embed(texts=[text], model=tiny))
    mask = next(word["span"] for word in page.maskable(on, 0) if word["word"] == "Monday")
    fit = bs.fit_pseudoword(text, "on", "Monday", model=tiny)
    wanted = bs.decode(fit.vector, "The dinner is on [MASK].", "on", model=tiny, top=10)
    shown = page.pseudoword(on, 0, mask)
    assert [word for word, _ in shown["pseudoword"]] == [word for word, _ in wanted] and not shown["is_poor"]

    monkeypatch.setitem(_DEFAULTS, "lbfgs", (1, 1))  # a fit that ends where it begins
    assert page.pseudoword(on, 0, mask)["is_poor"]
    chosen, shown = bs.fit_pseudoword(text, "on", model=tiny), page.pseudoword(on, 0, None)
    assert (shown["frame"], shown["masked_word"]) == (chosen.frame, chosen.masked_word)


def test_colours_are_the_groups_of_every_command_and_repeats_do_not_decide_the_axes(tiny, opened):
    rows = [("A steep bank.", 1950, "1.1", "14.03.1995"), ("The bank shut.", "1950.0", "1.10", "02.01.2001")]
    rows += [("No bank lends.", "NA", "1.2", "01.12.1999")] + [("We bank on it.", 999, "1.1", "")] * 9
    run = bs.embed(
        texts=pd.DataFrame(rows, columns=["text", "year", "part", "day"]), model=tiny, inputs="single"
    )
    page = opened(run)
    values = {facet["name"]: facet["values"] for facet in page.uses(BANK)["facets"]}
    assert values["year"] == ["999", "1950", "(none)"] and values["part"] == ["1.1", "1.2", "1.10"]
    assert values["day"] == ["1995-03-14", "1999-12-01", "2001-01-02", "(none)"]
    vectors = normalize(run.space()[run.find("bank")])
    assert procrustes(PCA(2).fit(vectors[:4]).transform(vectors), points(page))[2] < 1e-6


def test_a_lemma_is_mapped_and_clustered_as_one_word(tiny, tmp_path, opened):
    sentences = [("They/they/PRON", "ran/run/VERB"), ("Good/good/ADJ", "runs/run/NOUN")]
    sentences.append(("We/we/PRON", "run/run/VERB"))
    with open(tmp_path / "run.conllu", "w") as file:
        for words in sentences:
            for number, word in enumerate(words, 1):
                print(number, *word.split("/"), *"_" * 6, sep="\t", file=file)
            print(file=file)
    run = bs.embed(tmp_path / "run.conllu", model=tiny)
    page, lemma = opened(run), (Term("lemma", "run"),)
    assert page.suggest("ru")[0] == {"kind": "lemma", "text": "run", "count": 3}
    assert coloured(page, lemma).pos.tolist() == ["VERB", "NOUN", "VERB"]
    assert coloured(page, (*lemma, Term("word", "ran"))).word.tolist() == [
        "ran",
        "run (lemma)",
        "run (lemma)",
    ]
    page.cluster(lemma, 2)
    assert run.table("sense_words")[["word", "occurrences"]].values.tolist() == [["run", 3]]
    assert page.lists()[-1]["rows"][0]["term"] == {"kind": "lemma", "text": "run"}
    assert page.uses((Term("key", "run"),))["total"] == 3
    assert opened(run, key="lemma,pos").uses((Term("find", "run, VERB"),))["total"] == 2


def test_marked_targets_are_what_a_named_word_means(tiny, opened):
    texts = [{"text": "A bank by a bank.", "span": (2, 6)}, {"text": "The bank shut.", "span": (4, 8)}]
    run = bs.embed(texts=texts, span_column="span", model=tiny)
    page = opened(run, words=["bank"])
    terms = tuple(Term(**term) for term in page.overview()["terms"])
    assert page.uses(terms)["tokens"] == run.find("bank")["token_id"].tolist()
    assert (page.uses(terms)["total"], page.uses(BANK)["total"]) == (2, 3)
    page.cluster(terms, 2)
    assert run.table("sense_words").occurrences.tolist() == [2]
