"""Which scores a run and a `Result` hold, as files and baselines change."""

import numpy as np
import pytest

import bertspace as bs

PAIRS = [("bank", "money"), ("bank", "river"), ("money", "river"), ("water", "river")]


def rate(path, ratings):
    path.write_text("".join(f"{a}\t{b}\t{rating}\n" for (a, b), rating in zip(PAIRS, ratings, strict=True)))
    return path


def vectors(path, seed):
    rows = zip(
        ("bank", "money", "river", "water"), np.random.default_rng(seed).normal(size=(4, 3)), strict=True
    )
    path.write_text("4 3\n" + "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows))
    return path


def test_a_hidden_score_of_an_old_file_does_not_return_with_its_word2vec(own_run, tmp_path):
    run, pairs = bs.open_run(own_run), rate(tmp_path / "pairs.tsv", (1, 2, 3, 4))
    first, second = (vectors(tmp_path / f"{seed}.txt", seed) for seed in (0, 1))
    run.similarity(words=pairs, word2vec=first)
    run.similarity(word2vec=second)
    run.similarity(words=rate(pairs, (4, 3, 2, 1)))
    run.similarity(word2vec=first)
    assert run.sql("SELECT DISTINCT rating FROM similarity_pairs WHERE pair_id = 0").rating.tolist() == [4]


def test_the_result_is_the_same_whether_the_run_had_to_be_analysed_or_not(tiny, tmp_path):
    run, pairs = bs.embed("sample", model=tiny, limit=30), rate(tmp_path / "pairs.tsv", (1, 2, 3, 4))
    for _ in range(2):
        assert set(run.similarity(words=pairs).tables) == {"similarity", "similarity_pairs"}
    assert len(run.table("silhouettes"))


def test_damaged_centroids_are_named_and_not_replaced_with_the_defaults(own_run, tmp_path):
    (own_run / "tables/analysis.json").write_text("{")
    with pytest.raises(bs.StoreError, match="analysis.json is damaged"):
        bs.open_run(own_run).similarity(words=rate(tmp_path / "pairs.tsv", (1, 2, 3, 4)))
