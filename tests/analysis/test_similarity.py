"""`similarity`, against transformers, gensim and SciPy."""

import json
import shutil
from itertools import combinations

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy import stats
from small_runs import stored_run
from transformers import AutoModel, AutoTokenizer

from bertspace import open_run
from bertspace.analysis.similarity import schemes
from bertspace.analysis.similarity.agreement import Dependence, spearman
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.encoder.pooling import read_pooling
from bertspace.encoder.source import find_model
from bertspace.encoder.tokenizer import load_tokenizer
from bertspace.errors import ModelError
from bertspace.inputs.benchmarks.similarity_sets import Benchmark
from bertspace.pipeline.encode import EncodeJob

SENTENCES = [
    ("The bank was steep.", "The river rose over the bank.", 3.5),
    ("She paid the money in.", "The bank was steep.", 1.0),
    ("Type [SEP] here.", "A dog barks.", 0.2),
    ("A dog barks.", "A dog barks.", 5.0),
    ("the river " * 300, "The water was cold.", 2.0),
    ("He read the letter.", "\u200b", 1.5),
    ("He read the letter.", "She wrote a long letter home.", 3.5),
    ("Rain fell.", "She paid the money in.", 0.4),
]
TOO_LONG, EMPTY = 4, 5


def write_pairs(file, pairs):
    file.write_text("".join(f"{a}\t{b}\t{score}\n" for a, b, score in pairs), encoding="utf-8")
    return file


def rows(run, query, *values):
    with stored_run(run).database.reading(query) as connection:
        return connection.execute(query, values).fetchall()


def cosines(run, dataset, method, layer=None):
    query = "SELECT cosine FROM similarity_pairs WHERE dataset = ? AND method = ? AND layer "
    return np.array(
        rows(run, query + "IS NOT DISTINCT FROM ? ORDER BY pair_id", dataset, method, layer), float
    )[:, 0]


def cos(a, b):
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def with_pooling(source, folder, config, steps=("Transformer", "Pooling")):
    shutil.copytree(source.folder, folder)
    modules = [
        {"path": f"{at}_{step}", "type": f"sentence_transformers.models.{step}"}
        for at, step in enumerate(steps)
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 7}')
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def bert(tiny):
    """Plain transformers: the tokenizer, and a function from its output to (layer, piece, dim)."""
    folder = find_model(tiny).folder
    model = AutoModel.from_pretrained(folder).eval()

    def states(ids, segments=None):
        given = {"input_ids": torch.tensor([ids]), "token_type_ids": segments and torch.tensor([segments])}
        with torch.no_grad():
            return torch.cat(model(**given, output_hidden_states=True).hidden_states).double().numpy()

    return AutoTokenizer.from_pretrained(folder, split_special_tokens=True), states


@pytest.fixture(scope="module")
def sample_run(command, tiny, tmp_path_factory):
    """A short one, since word2vec is trained on all of it, and has its cosines measured there."""
    run = tmp_path_factory.mktemp("short") / "run"
    command("embed", "sample", "--out", run, "--model", tiny, "--layers", "0,2", "--limit", 80)
    command("analyze", run, "--reencode", 0)
    return run


@pytest.fixture(scope="module")
def scored(command, sample_run, tiny, tmp_path_factory):
    """Every method on one run, from two commands."""
    folder = tmp_path_factory.mktemp("similarity")
    run = shutil.copytree(sample_run, folder / "run", ignore=shutil.ignore_patterns("report.html"))
    words = rows(run, "SELECT type FROM types WHERE type ~ '^[a-z]{4,}$' ORDER BY count DESC, type LIMIT 9")
    pairs = [(a.title(), b, at * 7 % 10) for at, ((a,), (b,)) in enumerate(combinations(words, 2))]
    pairs += [("bank", "electron", 1), ("bankish", "bank", 2)]  # not in the corpus; several pieces
    np.save(folder / "own.npy", np.random.default_rng(0).normal(size=(2 * len(SENTENCES), 5)))
    encoder = with_pooling(
        find_model(tiny),
        folder / "pooler",
        {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False},
    )
    command("similarity", run, "--words", write_pairs(folder / "<b>$w$.tsv", pairs), "--word2vec", "train")
    done = command(
        *(
            "similarity",
            run,
            "--sentences",
            write_pairs(folder / "mine.tsv", SENTENCES),
            "--word2vec",
            "train",
        ),
        *("--sentence-encoder", encoder, "--sentence-vectors", folder / "own.npy"),
    )
    return run, pairs, done


def test_words_are_scored_by_the_mean_of_their_tokens(scored):
    run, pairs, _ = scored
    for layer in (0, 2):
        words = {word.lower() for pair in pairs[:-2] for word in pair[:2]}
        mean = {word: open_run(run).select(type=word, layer=layer).values.mean(axis=0) for word in words}
        expected = [cos(mean[a.lower()], mean[b]) for a, b, _ in pairs[:-2]] + [np.nan] * 2
        np.testing.assert_allclose(cosines(run, "<b>$w$", "centroids", layer), expected, atol=1e-5)


def test_both_schemes_equal_transformers(scored, bert):
    (run, _, done), (tokenizer, states) = scored, bert

    def alone(text):
        ids = tokenizer(text, add_special_tokens=False).input_ids
        return sum(states([101, *ids[at : at + 510], 102])[:, 1:].sum(1) for at in range(0, len(ids), 510))

    one, two = np.full((2, len(SENTENCES), 3), np.nan)
    for at, (a, b, _) in enumerate(SENTENCES):
        if at != EMPTY:
            one[at] = list(map(cos, alone(a), alone(b)))
        if at not in (EMPTY, TOO_LONG):
            fed = tokenizer(a, b)
            both, cut = states(fed.input_ids, fed.token_type_ids), fed.token_type_ids.index(1)
            two[at] = list(map(cos, both[:, 1:cut].sum(1), both[:, cut:].sum(1)))
    for layer in (0, 2):
        np.testing.assert_allclose(cosines(run, "mine", "one_sentence", layer), one[:, layer], atol=1e-5)
        np.testing.assert_allclose(cosines(run, "mine", "two_sentences", layer), two[:, layer], atol=1e-5)
    assert "one_sentence: 1 sentence over the limit of 512" in done.err
    assert "two_sentences: dropped 2 of 8 pairs" in done.err


def test_scores_accumulate_and_equal_scipy(scored):
    run, pairs, _ = scored
    found = rows(run, "SELECT dataset, method, layer, pairs, dropped, spearman, paper_value FROM similarity")
    assert len(found) == 10
    for dataset, method, layer, kept, dropped, rho, paper in found:
        values = cosines(run, dataset, method, layer)
        ratings = [score for *_, score in (SENTENCES if dataset == "mine" else pairs)]
        assert rho == pytest.approx(stats.spearmanr(values, ratings, nan_policy="omit").statistic)
        assert (kept, dropped, paper) == ((~np.isnan(values)).sum(), np.isnan(values).sum(), None)


def independent(pairs):
    return Dependence.of(range(pairs), [[pair] for pair in range(pairs)])


def test_the_interval_equals_scipys_bootstrap():
    generator = np.random.default_rng(0)
    x = generator.normal(size=200).round(1)
    y = (x + generator.normal(size=200)).round()
    rho, interval = spearman(x, y, independent(200))
    expected = stats.bootstrap(
        (x, y),
        lambda a, b: stats.spearmanr(a, b).statistic,
        paired=True,
        method="percentile",
        n_resamples=1000,
        rng=0,
    )
    assert rho == pytest.approx(stats.spearmanr(x, y).statistic)
    assert interval == pytest.approx(tuple(expected.confidence_interval), abs=0.015)
    assert np.isnan([spearman(x[:count], np.ones(count), independent(count))[0] for count in (0, 1, 9)]).all()


def test_a_sentence_is_encoded_once_whatever_the_tasks(scored, tiny, monkeypatch):
    source, seen = find_model(tiny), []
    tokenizer = load_tokenizer(source)

    class Watched(schemes.Reader):
        def states(self, inputs):
            seen.append(inputs)
            return super().states(inputs)

    monkeypatch.setattr(schemes, "TASK_PIECES", 12)
    reader = Watched(
        EncodeJob(source, "cpu", "float32"), tokenizer.first, (tokenizer.leading, tokenizer.second), 512, (2,)
    )
    with computing(ComputeOptions()):
        found = schemes.one_sentence(
            Benchmark("", *zip(*SENTENCES, strict=True), "", None), tokenizer, reader
        )
    assert len(seen) > 4
    # The empty sentence is no input, and the long one is two.
    assert sum(map(len, seen)) == len({text for pair in SENTENCES for text in pair[:2]})
    np.testing.assert_allclose(found.values[:, 0], cosines(scored[0], "mine", "one_sentence", 2), atol=1e-5)


def test_word2vec_equals_gensim_on_the_runs_sentences(scored, bert):
    from gensim.models import Word2Vec

    run, query = (
        scored[0],
        "SELECT list({} ORDER BY token_id), segment FROM tokens {} "
        "GROUP BY input_id, segment ORDER BY min(token_id)",
    )
    corpus = [pieces for pieces, _ in rows(run, query.format("type", "WHERE NOT special"))]
    learnt = Word2Vec(corpus, sg=1, vector_size=300, min_count=1, workers=1, seed=0).wv
    stored = dict(rows(run, "SELECT type, vector FROM word2vec"))
    assert stored.keys() == learnt.key_to_index.keys()
    np.testing.assert_allclose(list(stored.values()), learnt[list(stored)], atol=1e-5)

    sums = [sum(learnt[one] for one in bert[0].tokenize(text) if one in learnt) for text in SENTENCES[1][:2]]
    assert cosines(run, "mine", "word2vec")[1] == pytest.approx(cos(*sums), abs=1e-5)

    within = [], []
    for pieces, segment in rows(
        run, query.format("type", "JOIN inputs USING (input_id) WHERE NOT special AND kind = 'pair'")
    ):
        units = learnt[pieces] / np.linalg.norm(learnt[pieces], axis=1, keepdims=True)
        within[segment].extend((units @ units.T)[np.triu_indices(len(pieces), 1)].tolist())
    first, second = map(np.array, within)
    pooled = np.sqrt((first.var() * len(first) + second.var() * len(second)) / (len(first) + len(second) - 2))
    found = dict(rows(run, "SELECT metric, value FROM summary WHERE experiment = 'word2vec_cosines'"))
    assert found["pairs_first"] == len(first)
    assert found["cohens_d"] == pytest.approx((first.mean() - second.mean()) / pooled, abs=1e-4)
    assert rows(run, "SELECT count(*) > 0 FROM cosine_p_values WHERE method = 'word2vec'") == [(True,)]
    assert rows(run, "SELECT DISTINCT layer FROM cosine_histogram ORDER BY 1") == [(0,), (2,)]


def test_a_sentence_encoder_is_pooled_and_cut_as_it_declares(scored, bert):
    def vector(text):
        last = bert[1](bert[0](text, truncation=True, max_length=7).input_ids)[-1]
        return np.concatenate([last[0], last.max(axis=0)])

    expected = [
        np.nan if at == EMPTY else cos(vector(a), vector(b)) for at, (a, b, _) in enumerate(SENTENCES)
    ]
    np.testing.assert_allclose(cosines(scored[0], "mine", "encoder:pooler"), expected, atol=1e-5)


def test_pooling_that_is_not_implemented_is_refused(tiny, tmp_path):
    source, config = find_model(tiny), {"pooling_mode": "cls"}
    assert read_pooling(find_model(str(with_pooling(source, tmp_path / "new", config)))).modes == ("cls",)
    other = with_pooling(source, tmp_path / "other", config, ("Transformer", "Pooling", "LayerNorm"))
    with pytest.raises(ModelError, match="LayerNorm.*--sentence-vectors"):
        read_pooling(find_model(str(other)))


def test_a_dense_step_follows_the_pooling(tiny, tmp_path):
    steps = ("Transformer", "Pooling", "Dense")
    folder = with_pooling(find_model(tiny), tmp_path / "dense", {"pooling_mode": "mean"}, steps)
    with pytest.raises(ModelError, match="files of its step 2_Dense are missing"):
        read_pooling(find_model(str(folder)))
    (folder / "2_Dense").mkdir()
    (folder / "2_Dense/config.json").write_text('{"activation_function": "torch.nn.modules.activation.Tanh"}')
    linear, states = torch.nn.Linear(128, 8), torch.randn(5, 128)
    save_file(linear.state_dict(prefix="linear."), folder / "2_Dense/model.safetensors")
    found = read_pooling(find_model(str(folder)))(states.numpy())
    np.testing.assert_allclose(found, linear(states.mean(0)).tanh().detach(), atol=1e-6)


def test_sentence_vectors_follow_the_printed_sentences(command, scored):
    run = scored[0]
    lines = command("similarity", run, "--sentences", run.parent / "mine.tsv", "--print-sentences").out
    assert lines.splitlines() == [text.strip() for pair in SENTENCES for text in pair[:2]]
    vectors = np.load(run.parent / "own.npy")
    np.testing.assert_allclose(
        cosines(run, "mine", "vectors:own"), list(map(cos, vectors[::2], vectors[1::2]))
    )


def test_a_rerun_redoes_only_what_changed_or_is_damaged(command, scored, tmp_path):
    run = shutil.copytree(scored[0], tmp_path / "run")
    before = {
        one.options.get("method", name): one
        for name, one in stored_run(run).results().items()
        if one.options.get("unit") != "word"
    }
    (run / before["two_sentences"].parts[0].path).write_bytes(b"")
    command("similarity", run, "--sentences", scored[0].parent / "mine.tsv", "--word2vec", "train")
    after = stored_run(run).results()
    assert {key for key, one in before.items() if one != after[one.name]} == {"two_sentences"}


def test_a_changed_file_leaves_no_score_of_the_old_one_and_an_upgrade_keeps_the_analysis(
    command, own_run, tmp_path
):
    file, manifest = tmp_path / "mine.txt", own_run / "tables/analysis.json"
    file.write_text("bank river 7\nbank money 8\nriver money 1\n")
    command("similarity", own_run, "--words", file, "--word2vec", "train")
    file.write_text("bank river 1\nbank money 8\nriver money 7\n")
    manifest.write_text(older := json.dumps(json.loads(manifest.read_text()) | {"version": "0.9"}))
    assert "mine, word2vec: removed" in command("similarity", own_run, "--words", file).err
    assert rows(own_run, "SELECT DISTINCT method FROM similarity") == [("centroids",)]
    assert manifest.read_text() == older


def test_two_encoders_of_one_name_are_refused(command, own_run, tiny, tmp_path):
    flags = ["--sentences", write_pairs(tmp_path / "mine.tsv", SENTENCES)]
    for parent in "ab":
        flags += ["--sentence-encoder", shutil.copytree(find_model(tiny).folder, tmp_path / parent / "final")]
    assert "two folders are called final" in command("similarity", own_run, *flags, status=2).err


@pytest.mark.report
def test_the_report_shows_names_as_text(command, scored):
    command("report", scored[0])
    page = (scored[0] / "report.html").read_text()
    assert "word pairs of &lt;b&gt;$w$" in page and "<b>$w$" not in page
    assert "dropped 2 of 8 pairs" in page and "encoder:pooler" in page


def test_a_public_set_gets_the_papers_figures_and_a_file_of_vectors(command, own_run, public_data, tmp_path):
    (own_run / "tables/analysis.json").unlink()
    men, query = (
        public_data / "men/MEN_dataset_natural_form_full",
        "SELECT method, layer, paper_value, quoted, spearman IS NULL FROM similarity",
    )
    assert "analysed first" in command("similarity", own_run, "--words", men).err
    ours = {("centroids", 0, None, False, False), ("centroids", 2, 0.705, False, False)}
    assert set(rows(own_run, query)) == ours | {("word2vec", None, 0.669, True, True)}
    (file := tmp_path / "v.txt").write_text("4 2\nsun 1 0\nsunlight 3 4\ncar 0 1\nautomobile 0 2\n")
    command("similarity", own_run, "--words", men, "--word2vec", file)
    assert {row[:4] for row in rows(own_run, query)} == {row[:4] for row in ours} | {
        ("word2vec", None, 0.669, False)
    }
    found = rows(
        own_run, "SELECT text1, cosine FROM similarity_pairs WHERE method = 'word2vec' AND pair_id < 2"
    )
    assert dict(found) == pytest.approx({"sun": 0.6, "automobile": 1})


def test_bad_input_is_refused_before_any_work(command, own_run, tmp_path):
    pairs, before = write_pairs(tmp_path / "p.tsv", SENTENCES), stored_run(own_run).results()
    (tmp_path / "other").mkdir()
    np.save(tmp_path / "short.npy", np.ones((3, 2)))
    np.save(tmp_path / "nan.npy", np.full((16, 2), np.nan))
    np.save(tmp_path / "pickle.npy", np.array([{}] * 16))
    for *arguments, cause in [
        ("--words", tmp_path / "absent.csv", "absent.csv: no such file"),
        ("--word2vec", tmp_path / "absent.bin", "absent.bin: no such file"),
        ("--word2vec", pairs, "p.tsv: not a word2vec file"),
        ("--sentence-vectors", tmp_path / "short.npy", "(16, dimensions)"),
        ("--sentence-vectors", tmp_path / "nan.npy", "row 0"),
        ("--sentence-vectors", tmp_path / "pickle.npy", "pickle.npy: not an array"),
        ("--sentences", write_pairs(tmp_path / "other/p.tsv", SENTENCES), "two files are called p"),
        ("--sentence-encoder", tmp_path / "nowhere", "no such model folder"),
    ]:
        assert cause in command("similarity", own_run, "--sentences", pairs, *arguments, status=2).err
    assert "Name something to score" in command("similarity", own_run, status=2).err
    assert stored_run(own_run).results() == before
