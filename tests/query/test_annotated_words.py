"""Selecting a treebank's own words, and the targets that records mark."""

from collections import Counter

import numpy as np
import pytest
from small_runs import embed_here, stored

import bertspace as bs

# A token's text, then FORM/LEMMA/UPOS for each of its words.
SENTENCES = [
    [
        "Il il/il/PRON",
        "va va/aller/VERB",
        "au à/à/ADP le/le/DET",
        "marché marché/marché/NOUN",
        "à à/à/ADP",
        "10_000 10_000/10_000/NUM",
        "le le/le/DET",
    ],
    ["Del De/de/ADP el/el/DET", "mar mar/mar/NOUN", "al a/a/ADP el/el/DET", "río río/río/NOUN"],
    ["והוא ו/ו/CCONJ הוא/הוא/PRON", "בחדר ב/ב/ADP ה/ה/DET חדר/חדר/NOUN", "חדר חדר/חדר/NOUN"],
    [
        "I I/I/PRON",
        "don’t do/do/AUX n’t/not/PART",
        "do do/do/VERB",
        "U.S. U.S./U.S./PROPN",
        "e-mail e-mail/e-mail/NOUN",
    ],
]
WORDS = [
    word.replace("_", " ").split("/") for one in SENTENCES for token in one for word in token.split()[1:]
]


def conllu(sentence):
    lines, number = ["# text = " + " ".join(token.split()[0] for token in sentence).replace("_", " ")], 0
    for text, *words in map(str.split, sentence):
        if len(words) > 1:
            lines.append("\t".join([f"{number + 1}-{number + len(words)}", text, *"________"]))
        for word in words:
            number += 1
            form, lemma, pos = word.replace("_", " ").split("/")
            syntax = [str(number - 1), "dep" if number > 1 else "root"]
            lines.append(
                "\t".join([str(number), form, lemma, pos, pos.lower(), f"Id={number}", *syntax, *"__"])
            )
    return "\n".join(lines) + "\n\n"


@pytest.fixture(scope="module")
def treebank(tiny, tmp_path_factory):
    file = tmp_path_factory.mktemp("treebank") / "a.conllu"
    file.write_text("".join(map(conllu, SENTENCES)), encoding="utf-8")
    return embed_here(file, None, tiny)


def test_each_word_is_a_row_in_the_treebanks_order(treebank):
    found = treebank.occurrences()
    assert found[["word", "lemma", "pos"]].values.tolist() == WORDS
    assert (found.xpos == found.pos.str.lower()).all() and found.deprel.tolist()[:2] == ["root", "dep"]


def test_a_word_is_found_by_its_form_or_its_text_and_once(treebank):
    by_form = Counter(form.lower().replace("’", "'") for form, _, _ in WORDS)
    by_text = dict.fromkeys(["au", "del", "al", "בחדר", "והוא", "don't", "va au marché", "i don't do"], 1)
    found = treebank.occurrences([*by_form, *by_text, "mail", "don", "le marché", "u", "10"])
    assert Counter(found["query"]) == by_form | by_text
    spans = found.set_index("query")[["word", "word_start", "word_end"]]
    assert spans.loc[["au", "del", "n't"]].values.tolist() == [["au", 6, 8], ["Del", 0, 3], ["n’t", 4, 7]]
    assert treebank.sql(name="concordance", word="le").match.tolist() == ["au", "le"]


def test_a_word_has_the_pieces_that_it_overlaps(treebank):
    tokens, vectors = treebank.table("tokens"), stored(treebank)
    (don,) = tokens.token_id[tokens.type == "don"]
    found = treebank.select(word=["do", "don't", "n't"], limit=3)
    assert found["query"].values.tolist() == ["do", "don't", "n't"]
    expected = [vectors[don], *[vectors[don : don + 3].mean(axis=0)] * 2]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    "where, expected",
    [
        ("lemma = 'not'", ["n’t"]),
        ("pos = 'DET'", ["le", "le", "el", "el", "ה"]),
        ("xpos = 'det' AND head = 3 AND deprel = 'dep'", ["le", "ה"]),
        (
            "word_id = 2 AND source_id = 3 AND feats = 'Id=3' AND attributes IS NOT NULL",
            ["à", "mar", "ב", "n’t"],
        ),
        (
            "sentence_id = 3 AND sentence_attributes IS NULL AND file_name = 'a.conllu' AND type = 'don'",
            ["do", "n’t"],
        ),
    ],
)
def test_where_names_a_words_own_columns(treebank, where, expected):
    assert treebank.select(pool="mean", where=where).word.values.tolist() == expected


def test_counts_are_those_of_a_real_treebank(public_data, tiny, tmp_path):
    blocks = (public_data / "ud/en_ewt-ud-dev.conllu").read_text(encoding="utf-8").split("\n\n")[:300]
    (tmp_path / "ewt.conllu").write_text(text := "\n\n".join(blocks) + "\n\n", encoding="utf-8")
    lines = [line.split("\t") for line in text.splitlines() if "\t" in line]
    words = [line for line in lines if line[0].isdigit()]
    run = embed_here(tmp_path / "ewt.conllu", None, tiny, layers="0")
    assert Counter(run.occurrences(width=0).pos) == Counter(line[3] for line in words)
    assert len(run.select(pool="mean", where="lemma = 'not'")) == sum(line[2] == "not" for line in words) > 10
    asked = ["n't", "do", "don't", "'s", "it's", "can", "the"]
    written = Counter(line[1].lower().replace("’", "'") for line in lines if "." not in line[0])
    assert Counter(run.select(word=asked)["query"].values) == {one: written[one] for one in asked}


USES = [
    ("A plane flew over the plane.", 22, 27, "plane_nn", 1850),
    ("Two banknotes, please.", 4, 13, "banknote_nn", 1850),
    ("They Pla\xadne the wood.", 5, 11, "plane_vb", 1990),
]


@pytest.fixture(scope="module")
def marked(tiny, tmp_path_factory):
    file = tmp_path_factory.mktemp("uses") / "uses.tsv"
    rows = [f"{text}\t{start}:{end}\t{lemma}\t{year}\n" for text, start, end, lemma, year in USES]
    file.write_text("text\tspan\tlemma\tyear\n" + "".join(rows), encoding="utf-8")
    return embed_here(file, None, tiny, span_column="span")


def test_a_target_is_a_row_with_its_records_fields(marked):
    found = marked.occurrences(targets=True, vectors=True)
    assert found[["left", "word", "right", "lemma"]].values.tolist() == [
        [text[:start], text[start:end], text[end:], lemma] for text, start, end, lemma, _ in USES
    ]
    assert found.target_id.tolist() == [0, 1, 2] and found["query"].tolist() == [
        "plane",
        "banknotes",
        "plane",
    ]
    assert found.pos.isna().all() and "metadata.lemma" not in found
    tokens, vectors = marked.table("tokens").dropna(), stored(marked)
    pieces = [
        vectors[tokens.token_id[(tokens.sentence_id == at) & tokens.char_start.between(start, end - 1)]]
        for at, (_, start, end, _, _) in enumerate(USES)
    ]
    assert max(map(len, pieces)) > 1
    np.testing.assert_allclose(np.stack(found.vector), [one.mean(axis=0) for one in pieces], atol=1e-6)
    np.testing.assert_array_equal(marked.select(targets=True, pool="last"), [one[-1] for one in pieces])


@pytest.mark.parametrize(
    "asked, expected",
    [
        ({"word": ["PLANE", "plane"]}, [0, 2]),
        ({"word": "plane", "metadata": {"year": 1990}}, [2]),
        ({"where": "lemma LIKE '%_nn' AND word_id > 1"}, [0]),
        ({"limit": 2}, [0, 1]),
    ],
)
def test_targets_are_chosen_as_words_are(marked, asked, expected):
    assert marked.select(targets=True, **asked).target_id.values.tolist() == expected


def test_a_word_that_is_no_target_is_noted(marked, capsys):
    assert marked.occurrences(["wood", "planes"], targets=True).empty
    first, second = capsys.readouterr().err.splitlines()
    assert "'wood' does not occur as a target" in first and second.endswith("Similar words that do: plane.")


def test_the_named_query_gives_targets_in_context(marked):
    found = marked.sql(name="targets", word="plane", width=4)
    assert found[["target_id", "before", "match", "after"]].values.tolist() == [
        [0, "the ", "plane", "."],
        [2, "hey ", "Pla\xadne", " the"],
    ]
    assert marked.sql(name="targets").token_id.tolist() == marked.table("targets").token_start.tolist()


def test_a_run_without_targets_says_how_to_get_them(treebank):
    with pytest.raises(bs.InputError, match="no marked targets.*--span-column"):
        treebank.select(targets=True)
