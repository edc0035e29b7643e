"""Treebank words, marked targets and unknown pieces, from the files into the store."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from readings import saved
from small_runs import (
    ROBERTA,
    embed_here,
    miniature,
    plain_model,
    plain_tokenizer,
    plain_vectors,
    rows,
    stored,
)

import bertspace as bs


def treebank(*tokens):
    lines = (f"{id}\t{form}\t{form.lower()}\t{pos}\t_\t_\t_\t_\t_\t_\n" for id, form, pos in tokens)
    return "".join(lines) + "\n"


def pieces_of(run, table, name):
    query = f"""
        SELECT {name} AS name, list(type ORDER BY token_id) AS pieces
        FROM {table} one JOIN tokens ON token_id >= token_start AND token_id < token_start + token_count
        GROUP BY one.sentence_id, token_start, name, {"one.word_id" if table == "words" else "target_id"}
        ORDER BY one.sentence_id, {"one.word_id" if table == "words" else "target_id"}
    """
    return [(row["name"], " ".join(row["pieces"])) for row in rows(run, query)]


def test_words_are_the_treebanks_own(tiny, public_data, tmp_path):
    blocks = (public_data / "ud/en_ewt-ud-dev.conllu").read_text(encoding="utf-8").split("\n\n")[:700]
    saved(tmp_path, {"ewt.conllu": "\n\n".join(blocks) + "\n\n"})
    run = embed_here(tmp_path / "ewt.conllu", None, tiny)
    lines = [line.split("\t") for block in blocks for line in block.splitlines()]
    expected = [cells[:8] for cells in lines if cells[0].isdigit()]
    query = "SELECT source_id, word, lemma, pos, xpos, feats, head, deprel FROM words"
    found = [["_" if one is None else str(one) for one in row.values()] for row in rows(run, query)]
    assert len(found) == 9648 and found == expected
    for column, at, value in (("lemma", 2, "not"), ("pos", 3, "SYM")):
        selected = run.select(pool="mean", where=f"{column} = $value", parameters={"value": value})
        assert len(selected) == Counter(cells[at] for cells in expected)[value]
    ids = [line[12:] for block in blocks for line in block.splitlines() if line.startswith("# sent_id = ")]
    assert [json.loads(one)["sent_id"] for one in run.table("sentences").sentence_attributes] == ids


def test_words_may_share_a_piece_and_a_window_cuts_none(tiny, tmp_path):
    content = treebank(("1-2", "don't", "_"), (1, "do", "AUX"), (2, "n't", "PART"), (3, "\u200b", "X"))
    content += treebank(*((n, "e-mail", "NOUN") for n in (1, 2, 3)))
    model = miniature(tiny, tmp_path / "model", 10)
    run = embed_here(saved(tmp_path, {"a.conllu": content}) / "a.conllu", None, model)
    assert pieces_of(run, "words", "word") == [
        ("do", "don"),
        ("n't", "don ' t"),
        *[("e-mail", "e - mail")] * 3,
    ]
    owners = rows(run, "SELECT word_id FROM tokens WHERE NOT special ORDER BY token_id")
    assert [row["word_id"] for row in owners] == [0, 1, 1, 0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert run.table("inputs").token_count.tolist() == [5, 8, 5]


USES = pd.DataFrame(
    {
        "lemma": ["bank", "banknote", "café"],
        "text": ["  A  bank.\nThe bank shut.", "Two banknotes.", "The cafe\u0301 by the cafe\u0301 shut."],
        "span": ["15:19", "4:13", "17:22"],
    }
)


@pytest.mark.parametrize("door", ["file", "texts"])
def test_a_target_has_the_vectors_of_its_pieces_in_its_whole_record(tiny, tmp_path, door):
    USES.to_csv(tmp_path / "uses.csv", index=False)
    given = {"corpus": tmp_path / "uses.csv"} if door == "file" else {"texts": USES}
    run = bs.embed(**given, model=tiny, span_column="span", dtype="float32")
    assert pieces_of(run, "targets", "target") == [
        ("bank", "bank"),
        ("banknotes", "bank ##notes"),
        ("café", "cafe"),
    ]
    targets = run.table("targets")
    assert targets.char_start.tolist() == [12, 4, 16] and set(run.table("inputs").kind) == {"single"}
    for text, place, row in zip(USES.text, (5, 2, 5), targets.token_start, strict=True):
        expected = plain_vectors(plain_model(tiny), plain_tokenizer(tiny)(text))[place]
        np.testing.assert_allclose(stored(run)[row], expected, atol=1e-4)


@pytest.mark.parametrize("before", [0, 3, 13, 14, 25, 39, 40])
def test_in_a_long_record_the_target_is_in_the_middle_of_its_window(before, short_roberta):
    text = "a " * before + "well-worn" + " a" * (40 - before)
    run = bs.embed(
        texts=[{"text": text, "at": [2 * before, 2 * before + 9]}], model=short_roberta, span_column="at"
    )
    ((_, pieces),) = pieces_of(run, "targets", "target")
    assert pieces.lstrip("Ġ") == "well - worn" and len(run.select(pool="mean")) == 43
    query = """
        SELECT position, i.token_count
        FROM targets t JOIN tokens ON token_id = t.token_start JOIN inputs i USING (input_id)
    """
    (found,) = rows(run, query)
    left, right = found["position"] - 1, found["token_count"] - found["position"] - 4
    assert left >= min(before, 5) and right >= min(40 - before, 5)


@pytest.fixture(scope="module")
def short_roberta(tmp_path_factory):
    return miniature(ROBERTA, tmp_path_factory.mktemp("roberta"), 18)


def test_a_target_longer_than_a_window_is_refused(short_roberta):
    with pytest.raises(bs.InputError, match=r"texts\[0\]: the target 'a a .* is too long"):
        bs.embed(texts=[{"text": "a " * 40, "at": "0:60"}], model=short_roberta, span_column="at")


@pytest.mark.report
def test_formats_warnings_and_unknown_pieces_are_told_and_kept(command, tiny, tmp_path):
    files = {"a.txt": "The bank🦉 shut. 🦉 🐭 🦉", "b.csv": "n,body\n1,Go.\n", "c.txt": "\u200b"}
    out = tmp_path / "run"
    said = command("embed", saved(tmp_path / "corpus", files), "--out", out, "--model", tiny).err
    unknown = "4 of 9 pieces (44.4%) are [UNK]"
    assert "Read as text: a.txt, c.txt.\nRead as csv: b.csv." in said
    assert f"Warning: {unknown}" in said and "such as 🦉 bank🦉 🐭." in said
    info = command("info", out).out
    assert unknown in info and "csv: b.csv" in info and "c.txt has no sentence" in info
    command("report", out)
    top = (out / "report.html").read_text(encoding="utf-8").partition("<h2>Findings")[0]
    assert unknown in top and "c.txt has no sentence" in top
    table = bs.open_run(out).sql("FROM files LEFT JOIN documents USING (file_name) ORDER BY file_name")
    assert table["format"].tolist() == ["text", "csv", "text"] and "'body'" in table.notes[1]


def test_a_few_unknown_pieces_are_a_note_and_no_warning(tiny, capsys):
    bs.embed(texts=["The bank🦉 shut." + " It rained." * 10], model=tiny)
    said = capsys.readouterr().err
    assert "1 of 34 pieces (2.94%) are [UNK]" in said and "Warning" not in said
