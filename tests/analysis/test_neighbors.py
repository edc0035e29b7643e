"""`neighbors` against SciPy on every vector."""

import json

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from small_runs import rows, stored

from bertspace import embed, open_run
from bertspace.analysis import occurrences
from bertspace.analysis.neighbors import search as kernel
from bertspace.query import scan


@pytest.fixture(scope="module")
def run(sample_run):
    return open_run(sample_run)


@pytest.fixture(scope="module")
def tokens(run):
    return rows(run, "SELECT t.*, text FROM tokens t JOIN sentences USING (sentence_id) ORDER BY token_id")


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(scan, "_BLOCK_SHARDS", 1)
    monkeypatch.setattr(kernel, "_BLOCK_ROWS", 200)
    monkeypatch.setattr(occurrences, "BLOCK", 16)


def spans_of(run, word):
    found = run.sql("FROM words WHERE lower(word) = $word ORDER BY token_start", word=word)
    return list(map(range, found.token_start, found.token_start + found.token_count))


@pytest.mark.parametrize("word, analysed", [("bank", True), ("bank", False), ("banknote", True)])
def test_nearest_types(command, run, tokens, own_run, small_tasks, word, analysed):
    vectors, names = stored(run, 0), np.array([one["type"] for one in tokens])
    mean = np.mean([vectors[span].mean(axis=0) for span in spans_of(run, word)], axis=0)
    types = sorted(set(names) - {word, "[CLS]", "[SEP]"})
    cosines = 1 - cdist([mean], [vectors[names == name].mean(axis=0) for name in types], "cosine")[0]
    best = np.argsort(-cosines)[:15]
    if not analysed:
        (own_run / "tables/analysis.json").unlink()
    found = json.loads(command("neighbors", own_run, word, "--layer", 0, "--top", 15, "--format", "json").out)
    assert [(one["type"], one["count"]) for one in found] == [
        (types[at], (names == types[at]).sum()) for at in best
    ]
    np.testing.assert_allclose([one["cosine"] for one in found], cosines[best], atol=1e-6)


def test_an_analysis_changes_no_neighbour(tiny):
    run = embed("sample", model=tiny, shard_rows=512, limit=40)
    before = run.neighbors("bank", top=10_000)
    for keep_special in (False, True):
        run.analyze(keep_special=keep_special, reencode=0, null_draws=2)
        assert len(before) == len(run.table("centroids")) - 1 - 2 * keep_special
        assert_frame_equal(run.neighbors("bank", top=10_000), before, check_exact=True)


@pytest.mark.parametrize("word", [None, "banknote"])
def test_nearest_tokens(run, tokens, small_tasks, word):
    vectors, span = stored(run), spans_of(run, "banknote")[0]
    own = list(span) if word else [span[-1]]
    cosines = 1 - cdist([vectors[own].mean(axis=0)], vectors, "cosine")[0]
    best = [at for at in np.argsort(-cosines) if at not in own and not tokens[at]["special"]][:600]
    found = run.neighbors(word, token=span[-1], top=600).to_dict("records")
    assert [one["token_id"] for one in found] == best
    np.testing.assert_allclose([one["cosine"] for one in found], cosines[best], atol=1e-12)
    for line in found:
        text, start, end = (tokens[line["token_id"]][name] for name in ("text", "char_start", "char_end"))
        assert (line["before"], line["match"], line["after"]) == (
            text[:start][-45:],
            text[start:end],
            text[end:][:45],
        )


@pytest.mark.parametrize("word, by_token", [(None, True), ("banknote", True), ("banknote", False)])
def test_a_cluster_finds_the_same(run, scheduler, word, by_token):
    asked = {"word": word, "token": spans_of(run, "banknote")[0][-1] if by_token else None, "top": 600}
    assert_frame_equal(run.neighbors(**asked, scheduler=scheduler), run.neighbors(**asked), check_exact=True)


def test_ties_go_to_the_earlier_token(run, tokens, small_tasks):
    same = [one["token_id"] for one in tokens if (one["type"], one["position"]) == ("the", 1)]
    assert len(same) > 5 and len(np.unique(stored(run, 0)[same], axis=0)) == 1
    assert run.neighbors(token=same[2], top=4, layer=0).token_id.tolist() == same[:2] + same[3:5]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ((), "needs a WORD"),
        (("bankk",), "Similar words that do: bank"),
        (("bank", "--top", 0), "at least 1"),
        (("bank", "--layer", 1), "It has: 0, 2"),
        (("bank", "--token", 0), "not in that word"),
        (("--token", 10**7), "has tokens 0 to"),
    ],
)
def test_bad_questions_are_refused(command, sample_run, arguments, cause):
    assert cause in command("neighbors", sample_run, *arguments, status=2).err
