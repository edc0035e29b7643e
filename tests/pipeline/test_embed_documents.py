"""`--inputs document`, against transformers on whole documents and on windows that are cut by hand."""

import numpy as np
import pytest
import torch
from small_runs import GPT2, miniature, plain_tokenizer
from transformers import AutoModel

import bertspace as bs
from bertspace.analysis.mapp.request import pick_probes
from bertspace.analysis.mapp.study import sites_in_corpus, study_of_corpus
from bertspace.compute.cluster import computing
from bertspace.compute.options import ComputeOptions
from bertspace.errors import InputError
from bertspace.inputs.corpus import splitter
from bertspace.pipeline import entries, plan
from bertspace.pipeline.model import run_tokenizer
from bertspace.query.repeats import census, copies_at
from bertspace.query.scan import scan
from bertspace.store.windows import Windowing

SENTENCES = [
    "The café keeps a banknote 🙂 in a drawer.",
    "Unbelievably, dogs bark.",
    '"We sat on the bank of the Wandle," she said.',
    "🙂 is a sign.",
    "In 1850 the river rose and took the mill, the bridge, the bank and every house that stood near them.",
]
SHORT = "Dogs bark. Unbelievably, dogs bark."
LONG = " ".join(SENTENCES)
DOCUMENTS = [LONG, SHORT, LONG]
OPTIONS = {"inputs": "document", "max_length": 24, "dtype": "float32", "shard_rows": 16}
# Of 24 positions: the pieces in a window, its stride, and the pieces before the first that it stores.
LAYOUTS = {"encoder": (22, 12, 5), "decoder": (23, 19, 4)}


@pytest.fixture(scope="module", params=LAYOUTS)
def made(request, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    model = tiny if request.param == "encoder" else miniature(GPT2, folder / "model", 24)
    texts = [DOCUMENTS[0].replace("bark. ", "bark.\n\n"), *DOCUMENTS[1:]]
    return request.param, model, bs.embed(texts=texts, model=model, out=folder / "run", **OPTIONS)._stored


def test_each_token_is_stored_once_from_its_own_window(made):
    kind, model, run = made
    tokenizer, network = plain_tokenizer(model), AutoModel.from_pretrained(model)
    before, after = ([101], [102]) if kind == "encoder" else ([tokenizer.bos_token_id], [])
    room, stride, context = LAYOUTS[kind]
    ids, positions, vectors = [], [], []
    for text in DOCUMENTS:
        pieces = tokenizer(text, add_special_tokens=False)["input_ids"]
        ids += before + pieces + after
        for start in range(0, len(pieces), stride):
            window = before + pieces[start : start + room] + after
            is_last = start + room >= len(pieces)
            kept = range(1 + context if start else 0, len(window) if is_last else 1 + context + stride)
            with torch.no_grad():
                vectors.append(network(torch.tensor([window])).last_hidden_state[0, kept].numpy())
            positions += kept
            if is_last:
                break
    tokens = run.database.columns("FROM tokens ORDER BY token_id")
    assert tokens["type_id"].tolist() == ids
    assert tokens["position"].tolist() == positions
    inputs = run.database.columns("FROM inputs ORDER BY input_id")
    assert inputs["token_count"].tolist() == list(map(len, vectors))
    assert len(vectors) > 6
    np.testing.assert_allclose(run.vectors().read(0, len(ids)), np.concatenate(vectors), atol=1e-4)
    assert bs.open_run(str(run.location)).verify()


def test_words_and_their_spans_are_those_of_single_sentences(made):
    _, model, run = made
    single = bs.embed(texts=DOCUMENTS, model=model, inputs="single")._stored
    query = "SELECT sentence_id, word_id, word, word_start, word_end FROM words ORDER BY ALL"
    assert run.database.once(query) == single.database.once(query)


def test_repeats_are_sentences_and_copied_inputs_are_those_of_copied_documents(made):
    run = made[2]
    barks = run.database.columns("SELECT token_start FROM words WHERE word = 'Unbelievably' ORDER BY 1")
    found = copies_at(run, barks["token_start"])
    assert found.copies.tolist() == [3, 3, 3]
    assert found.input_copies.tolist() == [2, 1, 2]
    assert set(barks["token_start"] - found.tokens_back) == {barks["token_start"][0]}
    counts, inputs = census(run), run.provenance["counts"]["inputs"]
    assert (counts.inputs, counts.repeated_inputs) == (inputs, (inputs - 1) // 2)
    assert counts.sentences == run.provenance["counts"]["sentences"]


@pytest.mark.parametrize("made", ["encoder"], indirect=True)
def test_mapp_masks_a_word_in_the_whole_window_that_gave_its_target(made):
    _, model, run = made
    query = """SELECT min(token_start) FILTER (word = 'took') AS token_id,
               min(token_start) FILTER (word = 'rose') AS mask_token_id FROM words"""
    probes, tokenizer = pick_probes(run, query, print), run_tokenizer(run)
    site = sites_in_corpus(probes, run, tokenizer)(probes.probes[0])
    names = list(map(tokenizer.piece, site.cloze.ids))
    assert (len(names), names[0], names[-1]) == (24, "[CLS]", "[SEP]")
    assert names[site.position - 2 : site.position + 1] == ["[MASK]", "and", "took"]
    with torch.no_grad():
        states = AutoModel.from_pretrained(model)(torch.tensor([site.whole])).last_hidden_state[0]
    target = study_of_corpus(probes, [site], tokenizer, run).rows[0]
    np.testing.assert_allclose(run.vectors().read(target, target + 1)[0], states[site.position], atol=1e-4)


def _first_rows(block):
    return np.bincount([block.start], minlength=block.store.header.tokens)


def test_a_scan_cuts_no_sentence(made):
    run = made[2]
    with computing(ComputeOptions()):
        firsts = np.flatnonzero(scan("firsts", run, None, _first_rows))
    sentence_ids = run.column("sentence_id").read(0, run.header.tokens)
    assert len(firsts) > 2
    assert np.diff(sentence_ids, prepend=-1)[firsts].all()


def test_parts_an_append_and_a_repair_give_the_same_vectors(made, tmp_path, monkeypatch):
    _, model, whole = made
    monkeypatch.setattr(plan, "PART_SIZE", 1)
    monkeypatch.setattr(plan, "GROUP_SIZE", 1)
    monkeypatch.setattr(entries, "_BATCH_CHARACTERS", 1)
    monkeypatch.setattr(splitter, "_HANDED_ON", 1)
    texts = ["\u200b\n\n" + LONG.replace("bark. ", "bark.\n\n"), SHORT]
    bs.embed(texts=texts, model=model, out=tmp_path / "run", **OPTIONS)
    bs.embed(texts=[LONG], out=tmp_path / "run", model=model, append=True)
    (tmp_path / "run/store.zarr/embedding/c/0/2/0").unlink()
    grown = bs.repair(tmp_path / "run", model=model)._stored
    query = "SELECT type_id, position, input_id FROM tokens ORDER BY token_id"
    assert grown.database.once(query) == whole.database.once(query)
    rows = whole.header.tokens
    np.testing.assert_allclose(grown.vectors().read(0, rows), whole.vectors().read(0, rows), atol=1e-4)


def test_gpt2_predicts_each_piece_from_the_context_that_pimentel_and_meister_give_it():
    # Their windows hold 1,022 pieces and begin 823 apart. Each predicts those that the last did not hold.
    rows, positions = Windowing.for_model((0,), (), 1024, causal=True).inputs(np.array([2500]))
    contexts = np.concatenate(
        [first + np.arange(count) for count, first in zip(rows, positions, strict=True)]
    )
    assert contexts[:-1].tolist() == [*range(1022), *range(199, 1022), *range(199, 2500 - 2 * 823)]


@pytest.mark.parametrize(
    "option", [{"limit": 3}, {"only_words": ["a"]}, {"only_words": ["a"], "per_word": 2}]
)
def test_options_that_would_leave_out_context_are_refused(option):
    with pytest.raises(InputError, match="--inputs document keeps every token"):
        bs.embed(texts=[SHORT], inputs="document", **option)


def test_a_document_past_the_limit_is_refused_by_name(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "LONGEST_DOCUMENT", 20)
    (tmp_path / "saga.txt").write_text(LONG, encoding="utf-8")
    with pytest.raises(InputError, match=r"saga.*up to 20 word pieces"):
        bs.embed(tmp_path / "saga.txt", model=tiny, inputs="document")
