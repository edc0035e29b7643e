"""Surprisal against plain transformers, and tables of words there and back."""

import csv
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from random_models import save_random, tiny_config
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer
from transformers import PreTrainedTokenizerFast as Pretrained

import bertspace as bs
from bertspace.analysis.surprisal import pieces, words
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.formats import file_source

SENTENCES = ['She said "cat, dog" to the zebra.', "The cat sat (on the mat)."]
TEXT = " ".join(SENTENCES)
STORIES = {1: TEXT, 2: "The dog sat on the cat."}
ROWS = pd.DataFrame(
    [(word, zone, item) for item, text in STORIES.items() for zone, word in enumerate(text.split(), 1)],
    columns=["word", "zone", "item"],
)


def decoder(folder, model_type, splitter, build=AutoModelForCausalLM.from_config, **settings):
    """Save a random decoder with a vocabulary so small that most words have several pieces."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = splitter
    trainer = trainers.BpeTrainer(vocab_size=43, special_tokens=["<s>"], initial_alphabet=["0"])
    backend.train_from_iterator(STORIES.values(), trainer)
    config = tiny_config(
        model_type, vocab_size=48, bos_token_id=0, eos_token_id=0, pad_token_id=0, **settings
    )
    network = save_random(folder, config, build)
    tokenizer = Pretrained(tokenizer_object=backend, bos_token="<s>", eos_token="<s>")
    tokenizer.save_pretrained(folder)
    return folder, network, tokenizer


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return decoder(tmp_path_factory.mktemp("gpt2"), "gpt2", pre_tokenizers.ByteLevel(add_prefix_space=False))


@pytest.fixture(scope="module")
def stories(gpt2, tmp_path_factory):
    shuffled = pd.concat([ROWS, ROWS]).sample(frac=1, random_state=0).sort_values("item")
    run = bs.embed(
        texts=shuffled, out=tmp_path_factory.mktemp("run") / "run", model=gpt2[0], inputs="document"
    )
    run.surprisal()
    return run


def plainly(model, text, before=(0,)):
    """Each word's corrected and plain surprisal, from the probabilities of whole prefixes."""
    _, network, tokenizer = model
    is_boundary = np.zeros(48, bool)
    is_boundary[[0, *(at for piece, at in tokenizer.get_vocab().items() if piece[0] in "Ġ▁")]] = True

    def logs(prefix):
        ids = [*before, *tokenizer.encode(prefix)]
        return ids, network(torch.tensor([ids])).logits[0].double().log_softmax(1).numpy()

    ids, every = logs(text)
    opening = is_boundary if is_boundary[ids[len(before)]] else ~is_boundary
    totals = [(np.log(np.exp(every[len(before) - 1, opening]).sum()), 0)]
    for count in range(1, len(text.split()) + 1):
        ids, every = logs(" ".join(text.split()[:count]))
        total = sum(every[at - 1, ids[at]] for at in range(len(before), len(ids)))
        totals.append((total + np.log(np.exp(every[-1, is_boundary]).sum()), total))
    return -np.diff(totals, axis=0)


def values(run):
    return run.table("surprisal").sort_values("token_id")[["surprisal", "uncorrected"]].to_numpy(float)


def test_a_decoder_gives_what_transformers_does(gpt2, stories):
    expected = np.vstack([plainly(gpt2, text) for text in STORIES.values()])
    assert values(stories) == pytest.approx(expected, abs=0.01)
    table = stories.table("surprisal")
    assert list(zip(table.word, table.word_number, table.document_id + 1, strict=True)) == list(
        ROWS.itertuples(index=False, name=None)
    )
    assert "stored last layer was used" in stories.surprisal().notes[0]


def test_a_use_gets_the_value_of_the_word_between_spaces(stories):
    of_word = stories.table("surprisal").set_index("word").surprisal
    uses = stories.occurrences("cat")
    assert uses.surprisal_word.tolist() == ['"cat,', "cat", "cat."]
    assert uses.surprisal.tolist() == of_word[uses.surprisal_word].tolist()
    assert len(stories.find("cat", where=f"surprisal > {uses.surprisal.min() + 1e-6}")) == 2


@pytest.mark.parametrize(
    ("model_type", "settings", "way"),
    [
        ("gemma2", {"final_logit_softcapping": 0.5}, "stored last layer was used"),
        # Its head has a layer of its own before the output matrix.
        ("bert", {"is_decoder": True, "type_vocab_size": 1}, "not exact enough"),
    ],
)
def test_other_heads_with_a_sentencepiece_vocabulary(tmp_path, model_type, settings, way):
    model = decoder(tmp_path / "model", model_type, pre_tokenizers.Metaspace(), **settings)
    run = bs.embed(texts=[TEXT], model=model[0], dtype="float32")
    assert way in run.surprisal().notes[0]
    assert values(run) == pytest.approx(np.vstack([plainly(model, text) for text in SENTENCES]), abs=1e-3)


def test_the_second_of_a_pair_follows_the_first(gpt2):
    run = bs.embed(texts=[TEXT], model=gpt2[0], inputs="pairs", layers=1)
    result = run.surprisal()
    assert "is not stored" in result.notes[0] and "second sentence of a pair" in result.findings[1]
    first = (0, *gpt2[2].encode(SENTENCES[0]), 0)
    expected = np.vstack([plainly(gpt2, SENTENCES[0]), plainly(gpt2, SENTENCES[1], first)])
    assert values(run) == pytest.approx(expected, abs=1e-3)


def test_windows_and_tasks_change_nothing_but_the_context(gpt2, monkeypatch):
    options = {"inputs": "document", "max_length": 16, "no_start_token": True, "dtype": "float32"}
    run = bs.embed(texts=list(STORIES.values()), model=gpt2[0], **options)
    stored = run.surprisal().table("surprisal")
    assert stored.surprisal.isna().tolist() == (ROWS.zone == 1).tolist()
    monkeypatch.setattr(pieces, "TOLERANCE", -1)
    monkeypatch.setattr(pieces, "_TASK_ROWS", 5)
    monkeypatch.setattr(words, "_PART_ROWS", 5)
    again = run.surprisal(no_correction=True).table("surprisal")
    pd.testing.assert_frame_equal(again, stored.assign(surprisal=stored.uncorrected), atol=1e-3)


def test_a_masked_model_gives_what_transformers_does(tiny):
    sentences = ["The zebroid, it sat.", "A ☃☃ melts."]
    run = bs.embed(texts=[" ".join(sentences)], model=tiny, inputs="pairs")
    table = run.surprisal().table("surprisal")
    tokenizer, network = (
        AutoTokenizer.from_pretrained(tiny),
        AutoModelForMaskedLM.from_pretrained(tiny).eval(),
    )
    given = tokenizer(*sentences, return_tensors="pt")
    expected, start = [], 1
    for sentence in sentences:
        for word in sentence.split():
            stop, total = start + len(tokenizer.tokenize(word)), 0
            for at in range(start, stop):
                ids = given.input_ids.clone()
                ids[0, at:stop] = tokenizer.mask_token_id
                logits = network(ids, token_type_ids=given.token_type_ids).logits[0, at].detach()
                total -= float(logits.log_softmax(0)[given.input_ids[0, at]])
            expected.append(np.nan if "[UNK]" in tokenizer.tokenize(word) else total)
            start = stop
        start += 1
    assert np.isnan(expected).sum() == 1
    assert table.surprisal.tolist() == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_a_model_without_a_head_is_refused(tmp_path):
    folder, *_ = decoder(tmp_path / "model", "llama", pre_tokenizers.Metaspace(), AutoModel.from_config)
    with pytest.raises(bs.ModelError, match="no trained language-model head"):
        bs.embed(texts=[TEXT], model=folder).surprisal()


def test_rows_come_back_as_they_were_given(stories, command, tmp_path):
    known = ROWS.assign(surprisal=stories.table("surprisal").surprisal)
    readers = pd.concat([known.assign(reader=name, time=250.5) for name in "ab"]).sample(
        frac=1, random_state=1
    )
    readers = readers.rename(columns={"word": "Wort"})
    with_gaps = readers[readers.zone % 3 > 0].assign(Wort=lambda rows: rows.Wort.str.strip('",.'))
    for wanted in (readers, with_gaps):
        found = stories.with_surprisal(wanted.drop(columns="surprisal"), "wort,item,zone")
        pd.testing.assert_frame_equal(found[wanted.columns], wanted)
    given, out = tmp_path / "times.tsv", tmp_path / "out.csv"
    readers.drop(columns="surprisal").to_csv(given, sep="\t", index=False, quoting=csv.QUOTE_NONE)
    arguments = (
        "surprisal",
        stories.path,
        "--words",
        given,
        "--word-columns",
        "wort,item,zone",
        "--out",
        out,
    )
    command(*arguments)
    pd.testing.assert_frame_equal(pd.read_csv(out)[readers.columns], readers.reset_index(drop=True))
    with pytest.raises(bs.InputError, match="exists"):
        stories.surprisal(words=given, out=out)


def test_the_other_columns_keep_their_numbers_and_truths(stories, tmp_path):
    given = {"rt": ["338,5", "1,250"], "p": ["1e-05", ".50"], "right": ["TRUE", "FALSE"], "code": "007"}
    ROWS.head(2).assign(count="1,250", **given).to_csv(tmp_path / "in.csv", sep=";", index=False)
    stories.surprisal(words=tmp_path / "in.csv", out=tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")[[*given, "count"]].to_numpy().tolist()
    assert written == [[338.5, 1e-05, True, "'007", "'1,250"], [1.25, 0.5, False, "'007", "'1,250"]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            ROWS.drop(index=2).assign(zone=lambda rows: rows.groupby("item").cumcount() + 1),
            "word 3 of item 1",
        ),
        (ROWS.iloc[1:5].assign(item=7), "no documents there"),
        (ROWS.assign(item=1), "tells the two texts apart"),
        (ROWS.assign(zone="x"), "no word's number"),
        (ROWS.assign(surprisal=1), "already"),
    ],
)
def test_rows_that_do_not_match_are_refused(stories, rows, cause):
    with pytest.raises(bs.InputError, match=cause):
        stories.with_surprisal(rows)


def test_a_table_of_words_is_read_as_texts(tmp_path):
    def texts(rows):
        rows.to_csv(path := tmp_path / "all.tok", sep="\t", index=False, quoting=csv.QUOTE_NONE)
        documents = file_source(path, path.name, ReadOptions()).documents(print)
        return {
            found.metadata["item"]: " ".join(line.text for line in found.sentences) for found in documents
        }

    assert texts(ROWS[::-1]) == STORIES
    assert list(map(str, texts(ROWS.astype({"item": float})))) == ["1", "2"]
    (spaced := tmp_path / "spaced.csv").write_text("word, zone, item\nA, 1, 1\ncat., 2, 1\n")
    assert file_source(spaced, spaced.name, ReadOptions()).settings["format"] == "words"
    for gap in (0, 3):
        with pytest.raises(bs.InputError, match=f"item 1 has no word {gap + 1}"):
            texts(ROWS.drop(index=gap))


def test_an_append_is_refreshed(gpt2, stories, tmp_path):
    run = bs.open_run(shutil.copytree(stories.path, tmp_path / "run"))
    run.append(texts=["The mat sat."]).refresh()
    assert values(run)[-3:] == pytest.approx(plainly(gpt2, "The mat sat."), abs=0.01)
