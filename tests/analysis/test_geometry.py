"""`geometry` against brute force and IsoScore's own package."""

import numpy as np
import pandas as pd
import pytest
from direct import cosines_between, in_space, read_tokens
from IsoScore.IsoScore import IsoScore

import bertspace as bs


def figures_of(result, layer=2):
    return result.table("geometry").query(f"layer == {layer}").set_index("metric")


def mean_of_pairs(vectors):
    return cosines_between(vectors, vectors)[np.triu_indices(len(vectors), 1)].mean()


@pytest.mark.parametrize("shard_rows, space", [(64, "raw"), (200, "centered"), (8192, "standardized")])
def test_every_figure_is_that_of_brute_force(tiny, shard_rows, space):
    run = bs.embed("sample", model=tiny, layers=[0, 2], limit=30, shard_rows=shard_rows)
    result = run.geometry(min_count=3, space=space)
    for layer in run.layers:
        tokens = read_tokens(run.path, layer)
        tokens = tokens.where(~tokens.special)
        x = in_space(tokens.vectors, tokens.vectors, space)
        types, counts = np.unique(tokens.type_id, return_counts=True)
        own = [mean_of_pairs(x[tokens.type_id == one]) for one in types[counts >= 3]]
        sentences = [x[tokens.sentence_id == one] for one in np.unique(tokens.sentence_id)]
        intra = np.mean([cosines_between(one, [one.mean(axis=0)]).mean() for one in sentences])
        norms, anisotropy = np.linalg.norm(x, axis=1), mean_of_pairs(x)
        expected = {
            "tokens": len(x),
            "sentences": len(sentences),
            "types": len(own),
            "anisotropy": anisotropy,
            "self_similarity": np.mean(own),
            "intra_sentence": intra,
            "adjusted_self_similarity": np.mean(own) - anisotropy,
            "adjusted_intra_sentence": intra - anisotropy,
            "isoscore": float(IsoScore(x)),
            "mean_norm": norms.mean(),
            "sd_norm": norms.std(ddof=1),
            "long_tokens": 0,
            "long_token_weight": 0,
        }
        assert figures_of(result, layer).value.to_dict() == pytest.approx(expected, abs=1e-6)

        def table(name, layer=layer):
            return result.table(name).query(f"layer == {layer} and space == '{space}'")

        direction = (x / norms[:, None]).mean(axis=0)
        dimensions = [
            x.mean(0),
            x.std(0, ddof=1),
            direction**2 / (direction @ direction),
            x.var(0) / x.var(0).sum(),
        ]
        found = table("dimensions")[["mean", "sd", "cosine_share", "variance_share"]]
        np.testing.assert_allclose(found.T, dimensions, atol=1e-5)
        np.testing.assert_allclose(
            table("spectrum").variance, np.linalg.eigvalsh(np.cov(x.T))[::-1], atol=1e-5
        )
        assert table("self_similarity").type_id.tolist() == types[counts >= 3].tolist()
        np.testing.assert_allclose(table("self_similarity").self_similarity, own, atol=1e-9)
        bins = table("norm_histogram")
        assert bins["count"].tolist() == np.histogram(norms, [*bins.bin_low, bins.bin_high.max()])[0].tolist()


def test_the_interval_is_as_wide_as_resampling_sentences_makes_it(sample_run, own_run):
    tokens = read_tokens(sample_run, 2)
    tokens = tokens.where(~tokens.special)
    units = pd.DataFrame(tokens.vectors / np.linalg.norm(tokens.vectors, axis=1, keepdims=True))
    sums, counts = units.groupby(tokens.input_id).sum().values, np.bincount(tokens.input_id)
    drawn = np.random.default_rng(0).multinomial(len(counts), np.ones(len(counts)) / len(counts), 2000)
    means = drawn @ sums / (drawn @ counts)[:, None]
    found = figures_of(bs.open_run(own_run).geometry())
    assert found.high.anisotropy - found.low.anisotropy == pytest.approx(
        3.92 * (means**2).sum(1).std(), rel=0.15
    )
    assert ((found.low < found.value) & (found.value < found.high)).sum() == 7


def test_repeats_do_not_narrow_the_intervals(tiny, sample_run):
    texts = bs.open_run(sample_run).table("sentences").text.drop_duplicates().tolist()[:60]
    once, often = (
        figures_of(bs.embed(texts=texts * copies, model=tiny, split=False).geometry()) for copies in (1, 4)
    )
    widths = (often.high - often.low) / (once.high - once.low)
    assert widths.dropna().min() > 0.9 and len(widths.dropna()) == 7


@pytest.mark.parametrize(
    "texts, unmeasured",
    [
        (["The bank was shut."] * 20, []),
        (["bank"], ["anisotropy", "isoscore", "intra_sentence", "self_similarity"]),
        (["bank"] * 6, ["isoscore", "intra_sentence"]),
    ],
)
def test_one_distinct_input_has_no_interval_and_the_finding_says_so(tiny, texts, unmeasured):
    result = bs.embed(texts=texts, model=tiny).geometry()
    found = figures_of(result)
    assert found.low.isna().all() and found.value[unmeasured].isna().all()
    assert "cannot be measured" in result.findings[0]


def test_the_section_has_the_profile_the_dimensions_and_the_words(own_run):
    result = bs.open_run(own_run).geometry()
    assert {"geometry_by_layer", "isoscore_by_layer", "spectrum", "vector_lengths"} <= set(result.figures)
    [*_, dimensions, most, least] = result._sections[0].blocks
    top = result.table("dimensions").query("layer == 2").nlargest(1, "cosine_share")
    assert dimensions.rows[0][0] == str(top.dim.item())
    assert most.rows[0][3] < most.rows[-1][3] <= least.rows[-1][3] < least.rows[0][3]
    assert all(word.lower() == piece for word, piece, *_ in most.rows + least.rows)
    for listing in (most, least):
        pieces = [row[1] for row in listing.rows]
        examples = listing.leads[1](pieces)
        assert all({use.line.parts[1].lower() for use in examples[piece].uses} == {piece} for piece in pieces)


def test_only_geometry_shows_a_figure_as_the_anisotropy(sample_run):
    run = bs.open_run(sample_run)
    headlines = run.sql(name="headlines").set_index("metric").value
    stored = run.table("summary").query("layer == 2").set_index("metric").value
    assert "anisotropy" not in headlines and headlines["baseline_cosine"] == stored["anisotropy"]
