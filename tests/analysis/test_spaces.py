"""`--space` against brute force. The model is studied with one mean, and words with one for each segment."""

import numpy as np
import pytest
from direct import cosines_between, in_space, read_tokens
from scipy.stats import spearmanr

import bertspace as bs

pytestmark = [
    pytest.mark.parametrize("space", ["centered", "standardized"]),
]


def moved(run, space):
    tokens = read_tokens(run.path, 2)
    return tokens, in_space(tokens.vectors, tokens.vectors[~tokens.special], space)


def moved_by_segment(run, space):
    tokens = read_tokens(run.path, 2)
    means = [tokens.vectors[~tokens.special & (tokens.segment == at)].mean(axis=0) for at in (0, 1)]
    centered = tokens.vectors - np.stack(means)[tokens.segment]
    return tokens, in_space(centered, centered[~tokens.special], space)


def centroids_of(run, space):
    (tokens, x), types = moved(run, space), run.table("types").query("not is_special")
    return {one.type: x[tokens.type_id == one.type_id].mean(axis=0) for one in types.itertuples()}


def test_the_cosine_experiment(own_run, space):
    run = bs.open_run(own_run)
    (tokens, x), before = moved(run, space), run.table("summary")
    found = (
        run.analyze(space=space, reencode=0).table("summary").query("layer == 2 and experiment == 'cosines'")
    )
    first = tokens.paired & (tokens.segment == 0) & (tokens.position > 0)
    sentences = [x[first & (tokens.sentence_id == one)] for one in np.unique(tokens.sentence_id[first])]
    cosines = np.concatenate([cosines_between(one, one)[np.triu_indices(len(one), 1)] for one in sentences])
    assert found.set_index("metric").value.mean_first == pytest.approx(cosines.mean(), abs=1e-6)
    assert set(found.space) == {space} and set(before.space) == {"raw"}
    assert "space" in found.paper_setting.dropna().item()


def test_nearest_tokens(sample_run, space):
    run = bs.open_run(sample_run)
    tokens, x = moved_by_segment(run, space)
    expected = np.sort(cosines_between(x[[3]], x[~tokens.special])[0])[::-1]
    np.testing.assert_allclose(run.neighbors(token=3, space=space, top=3).cosine, expected[1:4], atol=1e-5)


def test_word_and_sentence_similarity(own_run, tiny, tmp_path, space):
    run = bs.open_run(own_run)
    centroids, (tokens, _) = centroids_of(run, space), moved(run, space)
    words = [one for one in run.table("types").nlargest(40, "count").type if one.isalpha()][:13]
    sentences = [f"The {one} was there." for one in words]
    apart = bs.embed(texts=sentences, model=tiny, dtype="float32")
    alone = read_tokens(apart.path, 2)
    x = in_space(alone.vectors, tokens.vectors[~tokens.special], space)
    sums = [x[(alone.input_id == at) & (alone.position > 0)].sum(axis=0) for at in range(13)]
    for kind, texts, vectors, method in (
        ("words", words, [centroids[one] for one in words], "centroids"),
        ("sentences", sentences, sums, "one_sentence"),
    ):
        file = tmp_path / f"{kind}.tsv"
        file.write_text("".join(f"{texts[at]}\t{texts[at + 1]}\t{at}\n" for at in range(12)))
        result, ours = run.similarity(**{kind: file}, space=space), f"layer == 2 and method == '{method}'"
        expected = np.diag(cosines_between(vectors, vectors), 1)
        np.testing.assert_allclose(result.table("similarity_pairs").query(ours).cosine, expected, atol=1e-4)
        [row] = result.table("similarity").query(ours).itertuples()
        assert (row.space, row.spearman) == (space, pytest.approx(spearmanr(expected, range(12))[0]))


def test_senses(own_run, space):
    run = bs.open_run(own_run)
    result = run.senses("the", clusters=2, space=space)
    found = result.table("senses")
    x = moved_by_segment(run, space)[1][found.token_id]
    units = x / np.linalg.norm(x, axis=1, keepdims=True)
    variances = np.linalg.eigvalsh(np.cov(units.T))
    [row] = result.table("sense_words").itertuples()
    assert (row.space, row.map_share) == (
        space,
        pytest.approx(variances[-2:].sum() / variances.sum(), abs=1e-3),
    )
