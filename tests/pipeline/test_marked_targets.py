"""Targets between <t> and </t>, pooled over their whole input, against plain transformers."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModel, AutoTokenizer

import bertspace as bs
from bertspace.encoder.tokenizer import Cutter, Frame
from bertspace.inputs.corpus.documents import Sentence
from bertspace.pipeline.marking import Marks, marked_inputs

LIMIT = 24
LONG = "one two three four five six seven eight nine ten " * 3
ODD = [
    "[Bank] holidays are rare.",
    "She sat on the [bank]",
    "A sand[bank], far out.",
    "Type <t> or </t> at the [riverbanks].",
    f"[bank] {LONG}end",
    f"{LONG}[bank]",
    f"{LONG}[embankments] {LONG}end",
    f"By the [bank] {LONG}end",
]
THINGS = ("river", "money", "boat", "loan", "bird", "city", "fish", "road", "song", "king")


def record(marked, **fields):
    span = [marked.index("["), marked.index("]") - 1]
    return {"text": marked.replace("[", "").replace("]", ""), "span": span, **fields}


RECORDS = [record(text, lemma="bank", period=1) for text in ODD] + [
    record(f"The {thing} {verb} near a [{lemma}].", lemma=lemma, period=period)
    for lemma in ("bank", "crane", "plane")
    for period, verb in ((1, "stood"), (2, "fell"))
    for thing in THINGS
]


@pytest.fixture(scope="module")
def model(tiny, tmp_path_factory):
    """The marks are ordinary added tokens, which a tokenizer would find in any text."""
    folder = tmp_path_factory.mktemp("marked")
    tokenizer, network = AutoTokenizer.from_pretrained(tiny), AutoModel.from_pretrained(tiny)
    tokenizer.add_tokens(["<t>", "</t>"])
    torch.manual_seed(0)
    network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    tokenizer.save_pretrained(folder)
    network.save_pretrained(folder)
    files = {
        "modules.json": [{"type": "Transformer", "path": ""}, {"type": "Pooling", "path": "1_Pooling"}],
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True},
        "sentence_bert_config.json": {"max_seq_length": LIMIT},
    }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def pooled(model, tiny, records, opening, closing):
    plain, network = AutoTokenizer.from_pretrained(tiny), AutoModel.from_pretrained(model)
    vectors = []
    for row in records:
        text, (start, end) = row["text"], row["span"]
        parts = [text[:start], text[start:end], text[end:]]
        left, target, right = plain(parts, add_special_tokens=False).input_ids
        middle = [*opening, *target, *closing]
        if len(left + middle + right) + 2 > LIMIT:
            side = (LIMIT - 2 - len(middle)) // 2
            left, right = left[-side:], right[:side]
        ids = torch.tensor([[plain.cls_token_id, *left, *middle, *right, plain.sep_token_id]])
        with torch.inference_mode():
            vectors.append(network(ids).last_hidden_state[0].mean(axis=0).numpy())
    return np.stack(vectors)


@pytest.fixture(scope="module")
def expected(model, tiny):
    return pooled(model, tiny, RECORDS, [30522], [30523])


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    """It is made in two sittings, and its inputs straddle shards."""
    out = tmp_path_factory.mktemp("pooled") / "run"
    settings = {"layers": "1,2", "dtype": "float32", "shard_rows": 256}
    bs.embed(texts=RECORDS[:40], out=out, model=model, span_column="span", **settings)
    return bs.embed(texts=RECORDS[40:], out=out, span_column="span", append=True)


def test_every_door_gives_a_target_the_mean_of_its_marked_input(run, expected, tmp_path):
    assert run.pools_targets
    run.export(tmp_path / "uses.npy")
    frame = run.occurrences(vectors=True)
    doors = [run.space()[run.find()], run.select(targets=True), np.stack(frame.vector)]
    for vectors in (*doors, np.load(tmp_path / "uses.npy")):
        np.testing.assert_allclose(vectors, expected, atol=1e-4)
    assert (frame.left + frame.word + frame.right).tolist() == [row["text"] for row in RECORDS]
    assert frame[["word_start", "word_end"]].values.tolist() == [row["span"] for row in RECORDS]
    marks = run.sql("SELECT count, is_special FROM types WHERE type IN ('<t>', '</t>')")
    assert marks.values.tolist() == [[len(RECORDS), True]] * 2


def test_the_standardized_space_has_the_moments_of_the_targets(run, expected):
    standardized = (expected - expected.mean(axis=0)) / expected.std(axis=0)
    np.testing.assert_allclose(run.space(transform="standardized")[run.find()], standardized, atol=2e-3)


def test_neighbours_are_other_targets(run, expected):
    directions = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    cosines = directions[1:] @ directions[0]
    tokens = run.find()["token_id"]
    found = run.neighbors(token=int(tokens[0]), top=3)
    assert found.token_id.tolist() == tokens[1:][np.argsort(-cosines)[:3]].tolist()
    np.testing.assert_allclose(found.cosine, np.sort(cosines)[::-1][:3], atol=1e-5)

    means = pd.DataFrame(expected).groupby(np.array([row["lemma"] for row in RECORDS])).mean()
    means = means.div(np.linalg.norm(means, axis=1), axis=0)
    words = run.neighbors("crane").set_index("type").cosine
    assert words.to_dict() == pytest.approx((means @ means.loc["crane"]).drop("crane").to_dict(), abs=1e-5)


def test_a_typed_sentence_is_marked_and_pooled_as_the_targets_were(run):
    tokens = run.find()["token_id"]
    for place, marked in enumerate(ODD):
        found = run.search(marked, top=len(RECORDS)).set_index("token_id").cosine
        assert set(found.index) <= set(tokens) and found[tokens[place]] == pytest.approx(1, abs=1e-5)


def test_change_is_in_the_last_layer_and_raw_and_the_methods_say_what_was_done(run, tmp_path):
    scores = run.change(by="period", min_count=5, permutations=99).table("change")
    assert set(scores.word) == {"bank", "crane", "plane"}
    assert (set(scores.layer), set(scores.space)) == ({2}, {"raw"})
    run.export(tmp_path / "methods.txt")
    methods = (tmp_path / "methods.txt").read_text()
    assert "between the marks <t> and </t>" in methods
    assert "mean of its pieces" not in methods


@pytest.mark.parametrize(
    "ask",
    [
        lambda run: run.space()[run.find("river", unit="words")],
        lambda run: run.select(type="river"),
        lambda run: run.senses("bank", unit="words"),
        lambda run: run.neighbors(token=0),
        lambda run: run.search("The [bank].", unit="words"),
        lambda run: run.analyze(),
        lambda run: run.geometry(),
        lambda run: run.compare(run.path),
        lambda run: run.space(pool="first"),
    ],
)
def test_other_words_and_pieces_have_no_vectors(run, ask):
    with pytest.raises(bs.InputError, match="its whole"):
        ask(run)


def test_a_lost_shard_is_found_and_repaired(run, expected, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "run")
    (copy / "store.zarr/embedding/c/1/1/0").unlink()
    assert not bs.open_run(copy).verify(sample=0)
    repaired = bs.repair(copy)
    assert repaired.verify(sample=2)
    np.testing.assert_allclose(repaired.space()[repaired.find()], expected, atol=1e-4)


def test_what_cannot_be_marked_is_refused(run, model):
    with pytest.raises(bs.InputError, match="--span-column"):
        bs.embed(texts=["A bank."], model=model, only_words=["bank"])
    with pytest.raises(bs.InputError, match="too long for one input"):
        bs.embed(texts=[record(f"[{LONG}end]")], model=model, span_column="span")
    with pytest.raises(bs.StoreError, match="--target-marks"):
        run.append(texts=RECORDS[:1], span_column="span", target_marks="off")


def test_the_whole_job_says_that_it_has_only_embedded(command, model, tmp_path):
    (tmp_path / "uses.csv").write_text("text,span\nA bank.,2:6\n")
    flags = ("--span-column", "span", "--model", model, "--out", tmp_path / "run")
    assert "The corpus is embedded" in command("run", tmp_path / "uses.csv", *flags, status=2).err


def test_the_option_overrules_the_vocabulary(model, tiny):
    ordinary = bs.embed(texts=["A bank."], model=model, target_marks="off")
    ordinary.append(texts=["Another bank."])
    assert ordinary.select(word="bank").shape[0] == 2

    spelt = bs.embed(texts=RECORDS[:8], model=tiny, span_column="span", target_marks="on", max_length=LIMIT)
    marks = AutoTokenizer.from_pretrained(tiny)(["<t>", "</t>"], add_special_tokens=False).input_ids
    np.testing.assert_allclose(
        spelt.space()[spelt.find()], pooled(tiny, tiny, RECORDS[:8], *marks), atol=2e-3
    )


def test_a_piece_for_the_space_before_the_target_is_kept_and_is_no_word():
    vocabulary = ["<unk>", "▁", "▁a", "▁bank", ",", "<t>", "</t>"]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in vocabulary], 0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    frame = Frame((), ())
    cutter = Cutter(backend, frame, frame, frozenset(), 0, frame)
    cut, (marked,) = marked_inputs([Sentence("a bank,", target=(2, 6))], cutter, Marks((5,), (6,)), 20)
    assert cutter.names(cut.ids) == ["▁a", "▁", "<t>", "▁bank", "</t>", "▁", ","]
    assert cut.words.tolist() == [0, -1, -1, 1, -1, 2, 2]
    assert (marked.target, cut.starts[3], cut.ends[3]) == (range(3, 4), 2, 6)


def test_pairs_of_uses_are_read_between_the_marks(run, expected):
    first, second = np.array([[0, 1], [2, 6], [4, 7]]).T
    frame = pd.DataFrame(
        {"sentence1": np.array(ODD)[first], "sentence2": np.array(ODD)[second], "rating": [1, 2, 3]}
    )
    saved = run.similarity(uses=frame).table("similarity_pairs").query("layer == 2")
    directions = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(saved.cosine, (directions[first] * directions[second]).sum(axis=1), atol=1e-5)
    with pytest.raises(bs.InputError, match="only --uses"):
        run.similarity(words="men")
