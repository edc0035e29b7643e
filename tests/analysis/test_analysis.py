"""Every statistic of `analyze` against a direct computation, however the work is cut."""

from dataclasses import dataclass
from importlib.resources import files

import direct
import numpy as np
import pytest
from scipy import stats

import bertspace as bs
from bertspace.analysis.analyze import centroids
from bertspace.analysis.analyze.centroids import swapped

SEED, DRAWS = 7, 3
# Shard rows, stored type, further flags, and whether the first pass is cut into many tasks.
CUTS = {
    "one shard": (8192, "float16", [], False),
    "shards shorter than a sentence": (19, "float32", [], True),
    "special tokens kept": (192, "float16", ["--keep-special"], True),
}


@dataclass
class Case:
    run: bs.Run
    everything: direct.Tokens
    tokens: direct.Tokens

    def table(self, name, order):
        found = self.run.sql(f"FROM {name} WHERE layer = 2 ORDER BY {order}")
        return {name: found[name].to_numpy() for name in found}

    def holds(self, experiment, expected, rtol=1e-5):
        rows = self.table("summary", "metric")
        ours = rows["experiment"] == experiment
        found = dict(zip(rows["metric"][ours], rows["value"][ours], strict=True))
        assert {name: found[name] for name in expected} == pytest.approx(expected, rel=rtol, abs=1e-7)


@pytest.fixture(scope="module", params=CUTS)
def case(request, command, tiny, tmp_path_factory):
    """Two documents, with an odd last sentence and one so long that it is cut into windows."""
    shard_rows, dtype, flags, finely = CUTS[request.param]
    folder = tmp_path_factory.mktemp("analysis")
    sample = files("bertspace.inputs").joinpath("data/sample.txt").read_text()
    (folder / "a.txt").write_text(sample[:4500])
    (folder / "b.txt").write_text(
        "The bank fell. It rose. " + "Far " + "down by the river bank " * 104 + "it lay."
    )
    run = folder / "run"
    options = ["--model", tiny, "--shard-rows", shard_rows, "--dtype", dtype]
    command("embed", folder / "a.txt", folder / "b.txt", "--out", run, *options)
    with pytest.MonkeyPatch.context() as patch:
        if finely:
            patch.setattr(centroids, "TASK_BYTES", 100_000)
            patch.setattr(centroids, "SCAN_SHARDS", 600 // shard_rows)
        command("analyze", run, "--seed", SEED, "--null-draws", DRAWS, *flags)
    everything = direct.read_tokens(run, 2)
    assert 0 < everything.paired.mean() < 1
    return Case(
        bs.open_run(run), everything, everything.where(~everything.special | ("--keep-special" in flags))
    )


@pytest.fixture(scope="module")
def scores(case):
    return direct.silhouettes(case.tokens)


def close(found, expected):
    np.testing.assert_allclose(found.astype(float), expected, rtol=1e-5, atol=2e-6)


def test_centroids_and_silhouettes(case, scores):
    close(np.stack(case.table("centroids", "type_id")["centroid"]), scores["centroids"])
    found = case.table("silhouettes", "token_id")
    np.testing.assert_array_equal(found["token_id"], case.tokens.token_id)
    for name in ("cohesion", "separation", "silhouette", "loo_silhouette", "nearest_type_id"):
        close(found[name], scores[name])
    counts = case.table("silhouette_histogram", "bin_low")["count"]
    np.testing.assert_array_equal(counts, np.histogram(found["silhouette"], 200, (-1, 1))[0])


def test_the_cohesion_summary(case, scores):
    score, loo, types = scores["silhouette"], scores["loo_silhouette"], case.tokens.type_id
    test = stats.ttest_rel(scores["cohesion"], scores["separation"])
    differences, repeated = scores["cohesion"] - scores["separation"], ~np.isnan(loo)
    case.holds(
        "cohesion",
        {
            "tokens": len(score),
            "types_seen_once": (~repeated).sum(),
            "mean_silhouette": score.mean(),
            "median_silhouette": np.median(score),
            "negative_token_share": (score < 0).mean(),
            "all_negative_type_share": np.mean([(score[types == one] < 0).all() for one in np.unique(types)]),
            "mean_cohesion": scores["cohesion"].mean(),
            "mean_separation": scores["separation"].mean(),
            "cohens_d": direct.pooled_d(scores["cohesion"], scores["separation"]),
            "paired_d": differences.mean() / differences.std(ddof=1),
            "t": test.statistic,
            "p_value": test.pvalue,
            "loo_mean_silhouette": np.nanmean(loo),
            "loo_negative_token_share": (loo[repeated] < 0).mean(),
            "loo_all_negative_type_share": np.mean(
                [(loo[types == one] < 0).all() for one in np.unique(types[repeated])]
            ),
        },
    )


def test_cohesion_by_type_frequency_and_position(case, scores):
    tokens, score = case.tokens, scores["silhouette"]
    types, own, counts = np.unique(tokens.type_id, return_inverse=True, return_counts=True)
    close(
        case.table("type_cohesion", "type_id")["mean_silhouette"],
        [score[tokens.type_id == t].mean() for t in types],
    )
    for table, key, values in (
        ("cohesion_by_frequency", "count", counts[own]),
        ("position_effect", "position", tokens.position),
    ):
        found = case.table(table, f"{key}_low")
        bins = [
            (values >= low) & (values <= high)
            for low, high in zip(found[f"{key}_low"], found[f"{key}_high"], strict=True)
        ]
        assert found["tokens"].tolist() == [one.sum() for one in bins] and found["tokens"].sum() == len(score)
        close(found["mean_silhouette"], [score[one].mean() for one in bins])
    offsets = tokens.vectors - scores["centroids"][own]
    shifts = np.array([(offsets[one].mean(axis=0) ** 2).sum() for one in bins])
    close(found["squared_shift"], shifts)
    case.holds("cohesion", {"position_variance_share": shifts @ found["tokens"] / (offsets**2).sum()})


def test_segment_errors(case):
    expected, found = (
        direct.segment_errors(case.tokens, case.tokens.segment),
        case.table("segment_mse", "type_id, segment"),
    )
    for name in ("type_id", "count", "mse_own", "mse_other"):
        close(found[name], expected[name])
    shifts = case.table("segment_shift", "type_id")
    close(shifts["squared_gap"], expected["gap"][::2])
    close(shifts["unbiased_gap"], expected["unbiased"][::2])
    weights = 1 / (1 / expected["count"]).reshape(-1, 2).sum(axis=1)
    shared = np.average(expected["step"][::2], axis=0, weights=weights)
    close(case.table("segment_direction", "layer")["shift"][0], shared)
    test = stats.ttest_rel(expected["mse_own"], expected["mse_other"])
    case.holds(
        "segments",
        {
            "types": len(weights),
            "cohens_d": direct.pooled_d(expected["mse_own"], expected["mse_other"]),
            "t": test.statistic,
            "log10_p": np.log10(test.pvalue),
            "mean_squared_gap": expected["gap"].mean(),
            "unbiased_gap": np.nanmean(expected["unbiased"]),
            "shared_shift": np.linalg.norm(shared),
        },
    )


def test_the_segment_null(case):
    tokens = case.tokens
    draws = [
        direct.segment_errors(tokens, tokens.segment ^ swapped(tokens.input_id, SEED, at))
        for at in range(DRAWS)
    ]
    sizes = [direct.pooled_d(draw["mse_own"], draw["mse_other"]) for draw in draws]
    close(case.table("segment_null", "draw")["cohens_d"], sizes)
    observed = direct.segment_errors(tokens, tokens.segment)
    unbiased = np.mean([np.nanmean(draw["unbiased"]) for draw in draws])
    case.holds(
        "segments",
        {
            "null_cohens_d": np.mean(sizes),
            "null_cohens_d_sd": np.std(sizes, ddof=1),
            "null_mean_squared_gap": np.mean([draw["gap"].mean() for draw in draws]),
            "null_unbiased_gap": unbiased,
            "real_gap_share": (np.nanmean(observed["unbiased"]) - unbiased) / observed["gap"].mean(),
        },
    )


def test_segment_gaps_by_frequency(case):
    errors, found = (
        direct.segment_errors(case.tokens, case.tokens.segment),
        case.table("segment_by_frequency", "count_low"),
    )
    counts, gaps = errors["count"].reshape(-1, 2).sum(axis=1), errors["gap"][::2]
    bins = [
        (counts >= low) & (counts <= high)
        for low, high in zip(found["count_low"], found["count_high"], strict=True)
    ]
    assert found["types"].sum() == len(gaps)
    close(found["squared_gap"], [gaps[one].mean() for one in bins])


def test_cosines(case):
    by_sentence = direct.sentence_cosines(case.everything)
    first, second = map(np.concatenate, by_sentence)
    means = [np.array([one.mean() for one in side]) for side in by_sentence]
    kept = case.everything.vectors[case.everything.type_id != direct.CLS]
    units = kept / np.linalg.norm(kept, axis=1, keepdims=True)
    case.holds(
        "cosines",
        {
            "pairs_first": len(first),
            "pairs_second": len(second),
            "mean_first": first.mean(),
            "mean_second": second.mean(),
            "cohens_d": direct.pooled_d(first, second),
            "sentence_mean_first": means[0].mean(),
            "sentence_cohens_d": direct.pooled_d(*means),
            "anisotropy": (units @ units.T)[np.triu_indices(len(units), 1)].mean(),
        },
        rtol=1e-4,
    )
    test = stats.ranksums(first, second)
    case.holds("cosines", {"z": test.statistic, "log10_p": np.log10(test.pvalue)}, rtol=1e-3)
    counts = case.table("cosine_histogram", "segment, bin_low")["count"].reshape(2, -1)
    for found, cosines in zip(counts, (first, second), strict=True):
        # Rounding may carry a cosine over a bin's edge.
        assert found.sum() == len(cosines)
        assert np.abs(np.cumsum(found - np.histogram(cosines, len(found), (-1, 1))[0])).max() <= 2
