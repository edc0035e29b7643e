"""`compare`, against brute force."""

import math
import shutil
from hashlib import md5

import numpy as np
import pandas as pd
import pytest
from direct import cosines_between, in_space
from safetensors.numpy import load_file, save_file
from small_runs import GPT2, miniature, plain_tokenizer, stored

import bertspace as bs
from bertspace.analysis.compare import measures
from bertspace.analysis.geometry import steps as geometry
from bertspace.encoder.source import find_model


@pytest.fixture(scope="module")
def texts(sample_run):
    return bs.open_run(sample_run).table("sentences").text.drop_duplicates().tolist()[:50]


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    return miniature(GPT2, tmp_path_factory.mktemp("decoder"), 512, layers=2)


def embed(texts, model, out=None, **options):
    return bs.embed(texts=texts, out=out, model=model, split=False, **options)


def words_in(run, layer, pool, space):
    words, x = run.sql("FROM words JOIN sentences USING (sentence_id)"), stored(run, layer)
    x = in_space(x, x[~run.table("tokens").special], space)
    words["vector"] = [
        pool(x[one.token_start : one.token_start + one.token_count]) for one in words.itertuples()
    ]
    return words


def gram_cka(first, second):
    """From the centered Gram matrices, as Kornblith et al. define it."""
    center = np.eye(len(first)) - 1 / len(first)
    k, m = (center @ one @ one.T @ center for one in (first, second))
    return np.vdot(k, m) / np.linalg.norm(k) / np.linalg.norm(m)


@pytest.mark.parametrize("shard_rows, space", [(64, "raw"), (8192, "standardized")])
def test_two_tokenizers_and_two_orders_agree_with_brute_force(
    tiny, decoder, texts, monkeypatch, shard_rows, space
):
    monkeypatch.setattr(measures, "_BLOCK_WORDS", 200)
    monkeypatch.setattr(measures, "_BLOCK_TYPES", 16)
    run = embed(texts[:45], tiny, layers=[0, 2], shard_rows=shard_rows)
    other = embed(texts[:4:-1], decoder, layers="all", shard_rows=shard_rows)
    result = run.compare(other, top=4, space=space)
    rows = result.table("comparison")
    assert len(rows) == 6 and rows.dropna()[["layer", "other_layer"]].values.tolist() == [[0, 0], [2, 2]]
    for row in rows.itertuples():
        ours = words_in(run, row.layer, lambda pieces: pieces.mean(axis=0), space)
        theirs = words_in(other, row.other_layer, lambda pieces: pieces[-1], space)
        both = ours.merge(theirs, on=["text", "word_start", "word_end", "word"])
        first, second = np.stack(both.vector_x), np.stack(both.vector_y)
        assert (row.words, row.cka) == (len(both), pytest.approx(gram_cka(first, second), abs=1e-5))
    assert f"{len(both)} words could be aligned in the 40 shared sentences" in result.notes[0]
    shuffled = [gram_cka(first, np.random.default_rng(seed).permutation(second)) for seed in range(12)]
    assert row.chance_cka == pytest.approx(np.mean(shuffled), rel=0.1)

    spelling = both.word.str.lower().str.replace("’", "'")
    kept = (counts := spelling.value_counts().sort_index())[counts >= 3].index
    means = [pd.DataFrame(one).groupby(spelling).mean().loc[kept].values for one in (first, second)]
    found = result.table("word_shifts").query("layer == 2").set_index("word")
    assert found["count"].to_dict() == counts[kept].to_dict()
    for at, word in enumerate(kept):
        profiles = [pd.Series(cosines_between(one[[at]], one)[0], kept).drop(word) for one in means]
        nearest = [one.nlargest(4).index for one in profiles]
        assert found.overlap[word] == len(nearest[0].intersection(nearest[1])) / 4
        assert found["shift"][word] == pytest.approx(1 - profiles[0].corr(profiles[1]), abs=1e-5)
        assert [found.neighbors[word], found.other_neighbors[word]] == list(map(" ".join, nearest))
    assert row.overlap == pytest.approx(found.overlap.mean())


def test_the_word_that_tuning_moved_comes_first(tiny, texts, tmp_path):
    tuned = shutil.copytree(find_model(tiny).folder, tmp_path / "tuned")
    weights, ids = load_file(tuned / "model.safetensors"), plain_tokenizer(tiny).vocab
    table = weights["bert.embeddings.word_embeddings.weight"]
    table[ids["was"]] = table[ids["river"]]
    save_file(weights, tuned / "model.safetensors", metadata={"format": "pt"})
    result = embed(texts, tiny).compare(embed(texts, tuned))
    assert "Moved most: was," in result.findings[0] and 0.8 < result.table("comparison").cka[0] < 1


def test_figures_stand_side_by_side_and_follow_the_analyses(tiny, decoder, texts, tmp_path):
    run, other = embed(texts, tiny), embed(texts, decoder, tmp_path / "gpt")
    expected = [
        one.geometry().table("geometry").set_index("metric").value["isoscore"] for one in (run, other)
    ]
    theirs = other.analyze().table("summary").set_index("metric").value["mean_silhouette"]
    files = {file: file.stat().st_mtime_ns for file in other.path.rglob("*")}
    found = run.compare(other).table("compared_figures").set_index("metric")
    assert files == {file: file.stat().st_mtime_ns for file in other.path.rglob("*")}
    assert [found.value.isoscore, found.other_value.isoscore] == pytest.approx(expected)
    assert np.isnan(found.value.mean_silhouette) and found.other_value.mean_silhouette == theirs
    ours = run.analyze().table("summary").set_index("metric").value["mean_silhouette"]
    assert run.compare(other).table("compared_figures").set_index("metric").value.mean_silhouette == ours
    run.analyze(keep_special=True)
    assert set(run.table("compared_figures").experiment) == {"geometry"}


def test_a_geometry_that_a_run_holds_is_not_measured_again(tiny, decoder, texts, monkeypatch):
    run, other = embed(texts, tiny), embed(texts, decoder)
    run.geometry()
    other.geometry(min_count=2)  # not the default, so of no use
    measured, measure = [], geometry.geometry_of
    monkeypatch.setattr(geometry, "geometry_of", lambda *given: measured.append(given[0]) or measure(*given))
    found = run.compare(other).table("compared_figures").set_index("metric")
    assert [store.header.dim for store in measured] == [16]
    expected = [each.geometry().table("geometry").set_index("metric").value for each in (run, other)]
    assert len(found) == 7
    np.testing.assert_allclose(found[["value", "other_value"]].T, [side[found.index] for side in expected])


def test_two_runs_of_one_name_are_both_kept(tiny, decoder, texts, tmp_path):
    run = embed(texts, tiny)
    for folder, model in (("a", tiny), ("b", decoder), ("a", tiny)):
        run.compare(embed(texts, model, tmp_path / folder / "run"))
    found = run.table("comparison").sort_values("other")
    assert [name[:5] for name in found.other] == ["run", "run ("]
    assert found.cka.tolist()[0] == pytest.approx(1) and found.cka.tolist()[1] < 0.9


def test_a_repeated_sentence_is_aligned_once_for_each_copy_and_a_sample_is_noted(tiny, texts):
    run, other = embed([*texts, texts[0], texts[0]], tiny), embed([texts[0], *texts], tiny)
    assert run.compare(other).table("comparison").words[0] == len(other.table("words"))
    result = run.compare(other, sample=300)
    order = sorted(range(52), key=lambda number: md5(f"0:{number}".encode()).digest()[::-1])
    words = run.table("words").sentence_id.value_counts()
    drawn = [number for number in order if number != 51][: math.ceil(300 * 52 / words.sum())]
    assert result.table("comparison").words[0] == words[drawn].sum()
    assert 200 < result.table("comparison").words[0] < 400 and "a random" in result.notes[0]


def test_runs_of_different_text_are_refused(command, tiny, texts, tmp_path):
    run, other = embed(texts[:30], tiny), embed(texts[20:], tiny)
    assert "runs of different text: they share 10" in command("compare", run.path, other.path, status=2).err
    assert str(tmp_path) in command("compare", run.path, tmp_path, status=2).err
    assert run.table("comparison").empty
