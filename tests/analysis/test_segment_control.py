"""The segment null on synthetic vectors, where the truth is known."""

import shutil

import numpy as np
import pytest
from small_runs import stored_run

from bertspace.analysis.analyze.segments_section import section
from bertspace.report.charts import chart_style
from bertspace.report.facts import Facts
from bertspace.store.ownership import remove_result

SHIFT = 3.0


@pytest.fixture(scope="module")
def planted(command, sample_run, tmp_path_factory):
    """Layer 0 has no segment effect, and layer 2 the same vectors with second sentences shifted.

    A vector is its type's centre, plus noise of its own, plus noise that its whole sentence shares.
    """
    folder = shutil.copytree(sample_run, tmp_path_factory.mktemp("planted") / "run")
    run, generator = stored_run(folder), np.random.default_rng(5)
    rows, dim = run.header.tokens, run.header.dim
    types, sentences, segments = (
        run.column(name).read(0, rows) for name in ("type_id", "sentence_id", "segment")
    )
    vectors = (
        generator.normal(size=(run.header.vocabulary, dim))[types] + generator.normal(size=(rows, dim)) / 2
    )
    vectors += generator.normal(size=(sentences.max() + 1, dim))[sentences] / 5
    for layer, size in ((0, 0), (2, SHIFT)):
        array, moved = run.vectors(layer), vectors + segments[:, None] * size / np.sqrt(dim)
        for shard in range(array.shards):
            array.write(shard, moved[slice(*array.span(shard))])
    # The results are of the vectors that were there before, and would be kept.
    for name in run.results().keys() - {"corpus"}:
        remove_result(run.location, name)
    command("analyze", folder, "--null-draws", 40, "--reencode", 0)
    return run


def segments(run, layer):
    with run.database.reading("summary") as database:
        query = "SELECT metric, value, low, high FROM summary WHERE experiment = 'segments' AND layer = ?"
        return {name: figures for name, *figures in database.execute(query, [layer]).fetchall()}


def test_without_an_effect_the_papers_test_finds_one_and_the_control_none(planted):
    found = segments(planted, 0)
    assert found["cohens_d"][0] < -1 and found["p_value"][0] < 1e-20
    for name in ("cohens_d", "mean_squared_gap", "unbiased_gap", "shared_shift"):
        assert found[f"null_{name}"][1] < found[name][0] < found[f"null_{name}"][2], name
    assert found["real_gap_share"][1] < 0 < found["real_gap_share"][2]


def test_a_planted_shift_is_recovered(planted):
    found = segments(planted, 2)
    assert found["unbiased_gap"][0] == pytest.approx(SHIFT**2, rel=0.15)
    assert found["shared_shift"][0] == pytest.approx(SHIFT, rel=0.05)
    assert found["mean_squared_gap"][0] > 4 * SHIFT**2, "the raw gap is mostly noise"
    assert found["cohens_d"][0] < found["null_cohens_d"][1]
    assert found["real_gap_share"][0] == pytest.approx(SHIFT**2 / found["mean_squared_gap"][0], rel=0.15)


def test_the_report_says_which_of_the_two_it_is(planted, monkeypatch):
    def verdict(layer):
        monkeypatch.setattr(Facts, "layer", layer)
        with chart_style():
            return section(Facts(planted, planted.contents())).findings[-1]

    assert "cannot be told from sampling noise" in verdict(0) and "is real" in verdict(2)
