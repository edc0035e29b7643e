"""The rule that turns figures into findings, and each section's words. Most figures here are made up."""

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from bertspace.analysis.analyze import cohesion_section
from bertspace.analysis.analyze import cosines_section as cosines
from bertspace.analysis.analyze import polysemy_section as polysemy
from bertspace.analysis.analyze import reencoding_section as reencoding
from bertspace.analysis.analyze import segments_section as segments
from bertspace.analysis.analyze.centroids import SegmentMoments
from bertspace.analysis.analyze.polysemy import polysemy_statistics
from bertspace.analysis.analyze.section import layers_answer
from bertspace.analysis.analyze.segments import SegmentEffect
from bertspace.analysis.intervals import share_intervals
from bertspace.analysis.label import section as label
from bertspace.analysis.mapp import section as mapp
from bertspace.analysis.similarity import section as similarity
from bertspace.analysis.similarity.agreement import Dependence, spearman
from bertspace.report.numbers import Estimate
from bertspace.report.verdicts import COHENS_D, NOT_SHOWN, SHARE, SHOWN, judge, size_in_words, unmeasurable

CANNOT = "cannot be measured here: "
UNMEASURED = unmeasurable("there is too little")


@pytest.mark.parametrize(
    ("estimate", "options", "outcome"),
    [
        (Estimate(0.3, 0.1, 0.5), {}, "shown"),
        (Estimate(0.3, -0.1, 0.7), {"possible": COHENS_D}, "not shown"),
        (Estimate(0.6, 0.45, 0.7), {"chance": 0.5}, "not shown"),
        (None, {}, "cannot be measured"),
        (Estimate(np.nan, 0.1, 0.5), {}, "cannot be measured"),
        (Estimate(1.3), {}, "cannot be measured"),
        (Estimate(1.3, -0.9, 3), {"possible": COHENS_D}, "cannot be measured"),
        (Estimate(0.5, 0.05, 1), {"possible": SHARE}, "cannot be measured"),
        (Estimate(0.3, 0.1, 0.5), {"units": (9, "documents")}, "cannot be measured"),
    ],
)
def test_the_three_outcomes(estimate, options, outcome):
    verdict = judge(estimate, **options)
    assert verdict.outcome == outcome and bool(verdict.reason) == (outcome == "cannot be measured")
    assert (size_in_words(estimate, verdict) is not None) == (outcome == "shown")


def test_a_size_is_that_of_the_intervals_ends():
    assert size_in_words(Estimate(1.3, 0.3, 2.3), SHOWN) == "small to large"
    assert size_in_words(Estimate(-1.3, -1.5, -1.1), SHOWN) == "large"


SEGMENTS = {
    "cohens_d": Estimate(-2.7),
    "null_cohens_d": Estimate(-2.1),
    "log10_p": Estimate(-9),
    "unbiased_gap": Estimate(5),
    "real_gap_share": Estimate(0.3, 0.2, 0.4),
}
NULL_GAPS = np.linspace(-1, 1, 10)


def test_a_null_figure_or_few_units_never_read_as_no_segment_effect():
    assert segments.judged(SEGMENTS, 50, 50, NULL_GAPS).shown
    without_share = {name: figure for name, figure in SEGMENTS.items() if name != "real_gap_share"}
    for given in ((without_share, 50, 50), (SEGMENTS, 3, 50), (SEGMENTS, 50, 1)):
        assert not segments.judged(*given, NULL_GAPS).measured
    for gap in (1.1, -5):  # just past the greatest draw, as one in eleven is by chance; and below them all
        assert segments.judged(SEGMENTS | {"unbiased_gap": Estimate(gap)}, 50, 50, NULL_GAPS) == NOT_SHOWN


def segment_verdict(generator, shift, pairs=40, length=8, types=20, dim=6, draws=10):
    """Judge vectors that are a token's own noise, its sentence's noise, and a shift in second sentences."""
    words = np.eye(types)[generator.integers(types, size=(pairs, 2, length))]
    vectors = generator.normal(size=(pairs, 2, length, dim)) + generator.normal(size=(pairs, 2, 1, dim))
    vectors[:, 1] += shift
    swapped = np.column_stack([np.zeros(pairs, int), generator.integers(2, size=(pairs, draws))])
    labels = np.eye(2)[swapped[:, None] ^ np.arange(2)[:, None]]
    counts = np.einsum("pht,phls->tsl", words.sum(axis=2), labels)
    means = np.einsum("phtd,phls->tsld", words.swapaxes(2, 3) @ vectors, labels) / counts[..., None]
    squares = np.einsum("phwt,phw,phls->tsl", words, (vectors**2).sum(axis=3), labels)
    deviations = squares - counts * (means**2).sum(axis=3)
    moves = means[:, 1] - means[:, 0]
    noise = (deviations / (counts - 1) / counts).sum(axis=1)
    moments = SegmentMoments(
        np.arange(types), counts, deviations, (moves**2).sum(axis=2), noise, moves.sum(0)
    )
    effect = SegmentEffect(moments)
    found = {metric.name: Estimate(metric.value, *metric.interval) for metric in effect.metrics(seed=0)}
    return segments.judged(found, pairs, types, effect.unbiased_gaps[:, 1:].mean(axis=0))


def test_segments_stay_quiet_in_noise_that_sentences_share(monkeypatch):
    monkeypatch.setattr("bertspace.analysis.intervals.RESAMPLES", 100)
    generator = np.random.default_rng(0)
    verdicts = [segment_verdict(generator, shift=0) for _ in range(40)]
    assert all(verdict.measured for verdict in verdicts) and sum(verdict.shown for verdict in verdicts) <= 3
    assert segment_verdict(generator, shift=1).shown


def cosine_figures(**changed):
    names = ("mean_first", "mean_second", "mean_difference", "anisotropy")
    found = dict.fromkeys(names, Estimate(0.5)) | dict.fromkeys(
        ("pairs_first", "pairs_second"), Estimate(900)
    )
    return found | {"cohens_d": Estimate(1.3, 0.9, 1.7), "log10_p": Estimate(-5)} | changed


@pytest.mark.parametrize(
    ("changed", "pairs", "reason"),
    [
        ({"pairs_second": Estimate(75)}, 25, "the second sentences are much shorter"),
        (
            {"log10_p": Estimate(np.log10(0.17))},
            25,
            "the means differ, but the cosines' ranks do not (p = 0.17)",
        ),
        ({}, 3, "it takes at least"),
    ],
)
def test_cosines_that_cannot_be_compared_get_no_size(changed, pairs, reason):
    found = cosine_figures(**changed)
    answer = cosines.answer_of(found, pairs, SHOWN)
    (finding,) = cosines.findings_of(found, pairs, SHOWN)
    assert CANNOT + reason in answer and CANNOT + reason in finding and "large" not in answer


@pytest.mark.parametrize("slot", [SHOWN, NOT_SHOWN, UNMEASURED])
def test_later_sections_explain_only_a_segment_effect_that_is_shown(slot):
    found = cosine_figures()
    answer = cosines.answer_of(found, 25, slot)
    for text in (answer, cosines.findings_of(found, 25, slot)[-1]):
        assert ("the sentences themselves" in text) != slot.shown
    shares = {"position_share": Estimate(0.4, 0.3, 0.5), "segment_share": Estimate(0.01, -0.1, 0.1)}
    observed = {"shared_shift": Estimate(3), "null_shared_shift": Estimate(1, 0.5, 1.5)}
    parts = reencoding.judged(shares, observed, slot, 16)
    for text in (reencoding.answer_of(shares, parts), *reencoding.findings_of(shares, parts)):
        assert ("40.0%" in text, CANNOT in text) == (slot.shown, not slot.shown)
    assert "1.0%" not in reencoding.answer_of(shares, parts)


def test_a_difference_only_by_sentence_is_said():
    found = cosine_figures(cohens_d=Estimate(0.01, -0.1, 0.1), sentence_cohens_d=Estimate(0.1, 0.05, 0.15))
    _, by_pair, by_sentence = cosines.findings_of(found, 25, SHOWN)
    assert "is not shown" in by_pair and "higher in first sentences" in by_sentence
    assert "counted once, the cosines are higher in first" in cosines.answer_of(found, 25, SHOWN)


def test_two_sentences_give_no_verdict_on_cosines_or_layers():
    found = {"mean_single": Estimate(0.635, 0.633, 0.636), "anisotropy": Estimate(0.602)}
    assert CANNOT in cosines.answer_of_singles(found, 2)
    assert cosines.answer_of_singles(found, 50).startswith("Yes")
    layers = [
        {"layer": at, "value": at / 100, "low": at / 100 - 0.02, "high": at / 100 + 0.02} for at in (0, 1, 9)
    ]
    assert CANNOT in layers_answer(layers, 2) and layers_answer(layers[:2], 50).startswith("Not shown")
    assert "most in layer 9" in layers_answer(layers, 50)
    alike = {"layer": 2, "value": 1, "low": None, "high": None}
    assert "most in layer 2" in layers_answer([*layers, alike], 50)


def test_polysemy_is_never_judged_by_the_slope_that_types_seen_once_make():
    found = {"senses_slope": Estimate(-0.2, -0.3, -0.1)}
    assert CANNOT in polysemy.answer_of(found, polysemy.judged(found, 50, 50))
    found["loo_senses_slope"] = Estimate(-0.01, -0.05, 0.03)
    effects = polysemy.judged(found, 50, 50)
    assert polysemy.answer_of(found, effects).startswith("Not shown")
    assert "lower" not in " ".join(polysemy.findings_of(found, effects))


def test_polysemy_stays_quiet_when_the_dictionary_is_random():
    generator = np.random.default_rng(0)
    counts = 2 + 100 // np.arange(1, 81)
    types = np.arange(80).repeat(counts)
    shown = 0
    for _ in range(100):
        scores = (generator.normal(size=80)[types] + generator.normal(size=len(types))) / 10
        sample = {"type_id": types, "count": counts[types], "senses": generator.integers(1, 6, 80)[types]}
        _, metrics = polysemy_statistics(sample | {"silhouette": scores, "loo_silhouette": scores})
        found = {metric.name: Estimate(metric.value, *metric.interval) for metric in metrics}
        shown += polysemy.judged(found, 50, 80)["loo_senses_slope"].shown
    assert shown <= 8


def score(generator, pairs, agreement=0):
    ratings = generator.normal(size=pairs)
    apart = Dependence.of(range(pairs), [[pair] for pair in range(pairs)])
    rho, (low, high) = spearman(agreement * ratings + generator.normal(size=pairs), ratings, apart)
    row = {"dataset": "mine", "unit": "word", "method": "centroids", "pairs": pairs, "dropped": 7}
    row |= {"spearman": rho, "low": low, "high": high, "quoted": False}
    return row | {"verdict": similarity.judged(row, pairs)}


def test_similarity_stays_quiet_on_random_ratings():
    generator = np.random.default_rng(0)
    assert sum(": yes" in similarity.answer_of([score(generator, 30)]) for _ in range(40)) <= 3
    assert CANNOT in similarity.answer_of([score(generator, 5, agreement=3)])
    agreeing = [score(generator, 30, agreement=3)]
    assert (
        ": yes" in similarity.answer_of(agreeing) and "30 of 37 pairs" in similarity.findings_of(agreeing)[0]
    )


def labelled(right, baseline=0.5):
    low, high = share_intervals(np.column_stack([right, ~right]).astype(float))
    row = {"word": "bank", "tested": len(right), "baseline": baseline}
    return row | {"accuracy": right.mean(), "low": low[0], "high": high[0]}


def test_labels_stay_quiet_when_the_model_guesses():
    generator = np.random.default_rng(0)
    assert sum(label.judged(labelled(generator.random(20) < 0.5)).shown for _ in range(200)) <= 10
    assert "yes" in label.answer_of(labelled(np.ones(20, bool)))
    assert "not shown" in label.answer_of(labelled(np.zeros(20, bool)))
    assert CANNOT in label.answer_of(labelled(np.ones(2, bool)))
    assert CANNOT in label.answer_of(labelled(np.ones(20, bool), baseline=1))


def test_a_pseudowords_gain_is_shown_past_a_paired_test_whatever_the_unjudged_words_are():
    def verdict(gains, unjudged=0):
        return mapp.judged_gain([{"least": gain - unjudged, "most": gain + unjudged} for gain in gains])[1]

    generator = np.random.default_rng(0)
    samples = (generator.binomial(5, 0.4, (200, 12)) - generator.binomial(5, 0.4, (200, 12))) / 5
    shown = [verdict(gains).shown for gains in samples]
    assert shown == list(ttest_1samp(samples, 0, axis=1).pvalue < 0.05) and sum(shown) <= 16
    better = [0.2, 0.4] * 6
    assert verdict(better).shown and verdict(better, unjudged=0.3) == NOT_SHOWN
    assert not verdict(better, unjudged=0.9).measured and not verdict([1]).measured


def test_a_range_of_nearly_everything_is_no_finding():
    bounds = {0: (0.7, 0.8), 0.2: (0.3, 0.5), 1.8: (0, 1)}
    accuracy = [
        {"epsilon": at, "probes": 1, "lower": low, "upper": high} for at, (low, high) in bounds.items()
    ]
    voids = [{"epsilon": at, "vectors": 10, "lower": 0, "upper": 0.95} for at in bounds]
    finding = mapp.perturbation_finding(accuracy, voids)
    assert "30.0% to 50.0%" in finding and "100.0%" not in finding and f"voids {CANNOT}" in finding


@pytest.mark.parametrize(
    ("away", "inputs", "opening"),
    [
        (Estimate(0), 2, "That cannot be measured"),
        (Estimate(0.02, 0.01, 0.03), 2, "That cannot be measured"),
        (Estimate(0.02), 50, "That cannot be measured"),
        (Estimate(0.4, 0.2, 0.6), 50, "Not shown"),
        (Estimate(0.2, 0.1, 0.3), 50, "Mostly."),
        (Estimate(0), 50, "Yes."),
    ],
)
def test_cohesion_gets_a_yes_only_from_enough_inputs(away, inputs, opening):
    found = {"loo_negative_token_share": away, "loo_mean_silhouette": Estimate(0.6, 0.4, 0.8)}
    answer = cohesion_section.answer(found, inputs)
    assert answer.startswith(opening) and "separated" not in answer
