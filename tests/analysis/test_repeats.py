"""Repeats weigh in the estimates, and narrow no interval: copies of a corpus give the corpus's own."""

import json
import re
import shutil
import zlib
from collections import Counter
from dataclasses import astuple
from importlib.resources import files

import direct
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from small_runs import embed_here, stored_run

import bertspace as bs
from bertspace.analysis.analyze.centroids import swapped
from bertspace.analysis.similarity.agreement import Dependence, spearman
from bertspace.query import repeats as counting

SENTENCES = re.findall(
    r"[A-Z][a-z ,]{20,70}\.", files("bertspace.inputs").joinpath("data/sample.txt").read_text()
)[:40]
COPIES = 3
PLAIN = {"reencode": 0, "sense_counts": None}
# What follows the number of tokens by its definition.
COUNTS = "metric ~ '.*(tokens|pairs_first|pairs_second)'"


@pytest.fixture(scope="module")
def analysed(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("repeats")
    words = sorted(set(re.findall("[a-z]+", " ".join(SENTENCES))))
    (folder / "senses.tsv").write_text(
        "".join(f"{one}\t{zlib.crc32(one.encode()) % 3 + 1}\n" for one in words)
    )

    def make(name, texts, **options):
        run = embed_here((), folder / name, tiny, texts=texts, shard_rows=512)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(counting, "PART_ROWS", 7)
            return run.analyze(**{"null_draws": 3, "sense_counts": str(folder / "senses.tsv")} | options)

    return make


@pytest.fixture(scope="module")
def once(analysed):
    return analysed("once", [" ".join(SENTENCES)], reencode=20)


@pytest.fixture(scope="module")
def copied(analysed):
    return analysed("copied", [" ".join(SENTENCES)] * COPIES, reencode=20 * COPIES)


@pytest.fixture(scope="module")
def shuffled(analysed):
    """The same sentences again and again, with other neighbours and in either slot. One is in capitals."""
    generator = np.random.default_rng(0)
    texts = [" ".join(generator.permutation(SENTENCES[: 40 - at])) for at in range(COPIES)]
    return analysed("shuffled", [" ".join(SENTENCES), *texts, SENTENCES[0].upper(), "A new one."], **PLAIN)


def test_copies_of_a_corpus_have_its_figures_intervals_and_tests(once, copied):
    for query, tolerance in {
        f"FROM summary WHERE NOT {COUNTS} AND experiment <> 'polysemy' AND metric NOT LIKE '%_d'": 3e-3,
        # Their degrees of freedom count tokens.
        f"FROM summary WHERE NOT {COUNTS}": 0.04,
        "SELECT * EXCLUDE (source) FROM polysemy_model WHERE term <> 'intercept'": 0.01,
        "SELECT type, unbiased_gap, null_gap FROM segment_shift": 1e-3,
        "SELECT position_low, chance_shift FROM position_effect": 1e-3,
        "FROM cosine_p_values": 1e-3,
    }.items():
        found, expected = (one.run.sql(f"{query} ORDER BY ALL") for one in (copied, once))
        assert len(expected) > 3
        assert_frame_equal(found, expected, rtol=tolerance, atol=1e-5)
    assert once.table("summary").low.notna().sum() > 25


def test_other_neighbours_do_not_make_a_sentence_new(once, shuffled):
    query = "SELECT high - low AS width FROM summary WHERE metric IN ('mean_silhouette', 'mean_first')"
    assert (shuffled.run.sql(query).width > 0.6 * once.run.sql(query).width).all()
    found = shuffled.table("summary").query("experiment == 'cohesion'").set_index("metric").value
    tokens = once.run.sql("SELECT count(*) AS n FROM silhouettes").n[0]
    assert (found["t"] / found["paired_d"]) ** 2 == pytest.approx(tokens, rel=0.1)


def test_the_census_and_the_table_equal_a_plain_count(shuffled):
    tokens = direct.read_tokens(shuffled.run.path, 2)
    sentences = [tokens.where(tokens.sentence_id == one) for one in np.unique(tokens.sentence_id)]
    texts = [tuple(one.type_id[~one.special]) for one in sentences]
    inputs = [tuple(tokens.type_id[tokens.input_id == one]) for one in np.unique(tokens.input_id)]
    slots = Counter(
        (text, one.segment[0]) for text, one in zip(texts, sentences, strict=True) if one.paired[0]
    )
    expected = [
        (
            *(one.sentence_id[0], one.token_id[0], len(one.token_id), first.input_id[0]),
            one.token_id[~one.special][0] - first.token_id[~first.special][0],
            *(texts.count(text), inputs.count(inputs[one.input_id[0]])),
            *(slots[text, one.segment[0]], slots[text, 1 - one.segment[0]]),
        )
        for text, one in zip(texts, sentences, strict=True)
        if texts.count(text) > 1 and (first := sentences[texts.index(text)])
    ]
    assert list(shuffled.table("repeats").itertuples(index=False, name=None)) == expected
    again = [one for at, one in enumerate(sentences) if texts[at] in texts[:at]]
    assert astuple(counting.census(stored_run(shuffled.run))) == (
        *(len(texts), len(texts) - 41),
        *(len(tokens.type_id), sum(len(one.type_id) for one in again)),
        *(len(inputs), len(inputs) - len(set(inputs))),
        *(21, 20),
    )


def test_the_null_and_the_noise_take_a_sentences_copies_together(shuffled):
    everything = direct.read_tokens(shuffled.run.path, 2)
    tokens, firsts = everything.where(~everything.special), {}
    origin = np.empty(len(tokens.type_id), int)
    for sentence in np.unique(tokens.sentence_id):
        rows = np.flatnonzero(tokens.sentence_id == sentence)
        origin[rows] = firsts.setdefault(tuple(tokens.type_id[rows]), rows)
    draws = [
        direct.segment_errors(tokens, tokens.segment ^ swapped(tokens.input_id[origin], 0, at))
        for at in range(3)
    ]
    np.testing.assert_allclose(
        shuffled.table("segment_null").mean_squared_gap, [draw["gap"].mean() for draw in draws], rtol=1e-5
    )

    found = shuffled.table("segment_shift").dropna(subset="unbiased_gap")
    assert len(found) > 20
    for row in found.itertuples():
        sides = [(tokens.type_id == row.type_id) & tokens.paired & (tokens.segment == at) for at in (0, 1)]
        shares = [np.bincount(origin[side], minlength=len(origin)) / side.sum() for side in sides]
        noise = sum(
            tokens.vectors[side].var(axis=0).sum() / (1 - own @ own) * (own @ (own - other))
            for side, own, other in zip(sides, shares, shares[::-1], strict=True)
        )
        assert row.unbiased_gap == pytest.approx(row.squared_gap - noise, rel=1e-5, abs=1e-6)


def test_repeats_are_counted_first_of_all_and_only_where_there_are_some(once, copied):
    said = "80 of 120 sentences repeat an earlier one (66.7% of the tokens), and 40 of 60 inputs"
    assert said in copied.findings[0] and copied.findings[0].startswith("Warning:")
    assert any(said in note for note in copied.notes)
    assert "repeat" not in " ".join(once.findings + once.notes) and "repeats" not in once.tables


def test_a_few_repeats_get_a_note_and_no_warning(analysed):
    found = analysed("few", [*SENTENCES[:30], SENTENCES[3]], **PLAIN)
    assert found.notes[0].startswith("1 of 31 sentences repeat") and found.findings[0].startswith("Over ")


def test_an_analysis_of_release_1_is_flagged_and_not_kept(command, copied, tmp_path):
    """That release had one result for all three experiments, and no table of repeats."""
    run = shutil.copytree(copied.run.path, tmp_path / "run")
    manifests = {one.stem: json.loads(one.read_text()) for one in run.glob("tables/*.json")}
    parts = [
        part for name in ("analysis", "segments", "cohesion", "cosines") for part in manifests[name]["parts"]
    ]
    for name in manifests.keys() - {"corpus"}:
        (run / f"tables/{name}.json").unlink()
    options = {"keep_special": False, "null_draws": 3, "seed": 0}
    older = manifests["analysis"] | {"version": "1.0.0", "options": options, "parts": parts}
    (run / "tables/analysis.json").write_text(json.dumps(older))
    (tmp_path / "words.tsv").write_text("bank\triver\t3\nriver\tbank\t4\nriver\tthe\t1\nbank\tthe\t2\n")
    (tmp_path / "vectors.txt").write_text("3 2\nbank 1 0\nriver 3 4\nthe 0 1\n")

    done = command(
        "similarity", run, "--words", tmp_path / "words.tsv", "--word2vec", tmp_path / "vectors.txt"
    )
    assert "Release 1.0 computed these results, and took repeats for independent: analysis." in done.out
    assert "1 pair repeats an earlier one" in done.err
    done = command("analyze", run, "--null-draws", 3, "--reencode", 0)
    assert "Release 1.0" not in done.out and "kept: centroids" not in done.err
    assert {"repeats", "cohesion"} <= bs.open_run(run).info()["results"].keys()


def test_copies_of_a_benchmark_have_its_interval():
    generator = np.random.default_rng(0)
    x = generator.normal(size=30)
    y = x + generator.normal(size=30)
    pairs = [(pair,) for pair in range(30)]
    rho, interval = spearman(x, y, Dependence.of(pairs, pairs))
    found = spearman(*(np.tile(one, 9) for one in (x, y)), Dependence.of(pairs * 9, pairs * 9))
    assert (found[0], *found[1]) == pytest.approx((rho, *interval)) and interval[1] - interval[0] > 0.2
    assert np.isnan(spearman(x, x, Dependence.of(pairs, pairs))[1]).all()
