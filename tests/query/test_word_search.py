"""One rule of matching: in Python and SQL, at every door, and with either kind of tokenizer."""

import random
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from small_runs import ROBERTA, embed_here, miniature, stored

from bertspace.inputs.text.matching import SAME_AS, match_key, match_key_macro
from bertspace.pipeline import recipe

# Each line is a sentence, with the spellings of one word in brackets.
SPELLINGS = {
    "government": "[government] [govern\xadment], \xad[gov\xadern\xad\xadment]\xad govern\xadments",
    "well-worn": "[well-worn] [well\xad-worn] [well-\xadworn] [well\u2011worn], well -worn well- worn",
    "don't": "[don't] [don’t] [donʼt] do not",
    "official": "[official] [oﬃcial] [ofﬁcial] ofﬁcials",
    "river bank": "[river bank] [ri\xadver \xad bank] riverbank river\xadbank river, bank",
    "govern": "to [govern] and [govern]\xad, not mis\xadgovern",
    "ment": "[ment] only",
    "ha ha": "ah [ha ha] ho",
    "北京": "在[北京]和 北 京",
    "banknote": "a [bank\u200bnote]",
    "οδος": "η [οδος] [ο\xadδος]",
    "wasser": "[waſſer] [wasser] [ｗａｓｓｅｒ] waſſers wassers",
    "café": "[café] [caf\u200dé] cafe cafés",
    "maße": "[maße] masse masse",
    "テレビ": "[テレビ]はここ。あの[テレビ]を、[ﾃﾚﾋﾞ]と[テレビ]。カラーテレビ",
    "食べる": "私は[食べる]のが好き、[食べる]。",
    "iphone": "この[iphone]をiphonesと",
    "บ้าน": "ฉันอยู่[บ้าน]นี้ [บ้าน]\u200bใหญ่ บ้านี",
    "ខ្មែរ": "ភាសា[ខ្មែរ]ល្អ",
    "ລາວ": "ພາສາ[ລາວ]ງາມ",
}
TEXTS = [line.replace("[", "").replace("]", "") for line in SPELLINGS.values()] + ["Mud by mud, mud."]


def marked(word):
    return [part.partition("]")[0] for part in SPELLINGS[word].split("[")[1:]]


@pytest.fixture(scope="module")
def connection():
    return duckdb.connect().execute(match_key_macro())


def assert_twins(connection, texts, turkic=False):
    keys = (
        connection.from_arrow(pa.table({"t": texts})).select("match_key(t, false), match_key(t)").fetchall()
    )
    expected = [
        (match_key(one, fold_case=False), match_key(one, fold_case=True, turkic=turkic)) for one in texts
    ]
    assert [text for text, key, one in zip(texts, keys, expected, strict=True) if key != one] == []


def test_sql_has_the_same_key_for_every_code_point(connection):
    """But for the case of letters that are newer than Python's tables, which DuckDB may know."""
    points = [chr(one) for one in range(sys.maxunicode + 1) if not 0xD800 <= one <= 0xDFFF]
    unknown = "".join(one for one in points if unicodedata.category(one) == "Cn")
    known = [one for one in points if unicodedata.category(one) != "Cn"]
    assert_twins(connection, ["A".join(known[at : at + 64]) for at in range(0, len(known), 64)])
    # Alone too, since a neighbour that needs replacing would hide that one was overlooked.
    assert_twins(connection, [f"a{one}b" for one in known if unicodedata.category(one) not in ("Lo", "Co")])
    spaced = " ".join(unknown)
    same = connection.execute("SELECT match_key($t, false) = nfc_normalize($t)", {"t": spaced}).fetchall()
    assert same == [(True,)] and match_key(spaced, fold_case=False) == spaced


def test_sql_has_the_same_key_for_characters_that_act_on_each_other(connection):
    generator, characters = random.Random(0), [*SAME_AS, *"   \t\xa0\xadIİıJΣσςΑeſﾋﾞ\u0301\u0307\u030c" * 90]
    texts = ["".join(generator.choices(characters, k=at % 7)) for at in range(10_000)]
    assert_twins(connection, texts)
    assert_twins(duckdb.connect().execute(match_key_macro(turkic=True)), texts[:2000], turkic=True)
    for fold in (False, True):
        keys = [match_key(one, fold_case=fold) for one in texts]
        assert [match_key(one, fold_case=fold) for one in keys] == keys


@pytest.fixture(scope="module", params=["wordpiece", "bytes"])
def run(request, tiny, tmp_path_factory):
    model = (
        tiny if request.param == "wordpiece" else miniature(ROBERTA, tmp_path_factory.mktemp("bytes"), 130)
    )
    return embed_here((), None, model, texts=[{"text": one, "kind": "a"} for one in TEXTS], split=False)


def test_every_spelling_is_found_and_nothing_else(run):
    found = run.occurrences(SPELLINGS, vectors=True)
    assert found[["query", "word"]].values.tolist() == [
        [one, each] for one in SPELLINGS for each in marked(one)
    ]
    assert (found.left + found.word + found.right).tolist() == [TEXTS[at] for at in found.sentence_id]
    tokens, vectors = run.table("tokens").dropna(), stored(run)
    for one in found.itertuples():
        ours = tokens[tokens.sentence_id == one.sentence_id]
        opens = ours.char_start == one.word_start  # as a bare space marker does
        ours = ours[(opens | (ours.char_end > one.word_start)) & (ours.char_start < one.word_end)]
        np.testing.assert_allclose(one.vector, vectors[ours.token_id].mean(axis=0), atol=1e-6)


def test_every_door_takes_any_spelling(run, capsys):
    asked, word = " we\xadll\u2010worn", "well-worn"
    expected = marked(word)
    assert run.select(word=[asked, word]).word.values.tolist() == expected
    assert "does not occur" not in capsys.readouterr().err
    in_any_case = asked.upper() if run.provenance["lowercases"] else asked
    assert run.sql(name="concordance", word=in_any_case).match.tolist() == expected
    assert run.sql(name="word_counts", word=asked, field="kind")["count"].tolist() == [len(expected)]
    assert run.neighbors(asked).equals(run.neighbors(word))


def test_a_word_has_one_result_of_senses_however_it_is_spelt(run):
    run.senses(["oﬃcial", "official"], clusters=1)
    run.senses("of\xadficial", clusters=1, seed=1)
    assert run.table("sense_words")[["word", "occurrences"]].values.tolist() == [["official", 3]]
    assert sorted(run.sql(name="sense_lines", word="Ofﬁcial").match) == sorted(marked("official"))


def test_counts_and_hints_see_through_typesetting(run, capsys):
    counts = run.sql(name="frequent_words", limit=99).set_index("word")["count"]
    assert counts["official"] == 3 and "οδος" in counts
    assert run.occurrences("oﬃciall").empty
    assert "Similar words that do: official, officials." in capsys.readouterr().err


def test_a_cased_model_names_the_cases_that_it_leaves_out(run, capsys):
    found = run.occurrences(["Don't", "Government"])
    notes = capsys.readouterr().err
    if run.provenance["lowercases"]:
        assert len(found) == 6 and not notes
    else:
        assert found.empty and "leaves out: don't (3)." in notes and "leaves out: government (3)." in notes
        assert run.occurrences(["mud", "BY"]).word_start.tolist() == [7, 12]
        notes = capsys.readouterr().err
        assert "'mud' leaves out: Mud (1)" in notes and "'BY' does not occur" in notes
        assert run.select(word=["mud", "Mud"])["query"].values.tolist() == ["Mud", "mud", "mud"]


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("café", "spelt nearly alike: cafe (1)."),
        ("maße maße", "spelt nearly alike: masse masse (1), maße masse (1)."),
        ("テレビ", "leaves out 1 place where it is part of a longer word in katakana."),
    ],
)
def test_every_door_says_what_it_leaves_out(run, capsys, word, said):
    for door in (run.find, lambda word: run.sql(name="concordance", word=word)):
        door(word)
        assert said in capsys.readouterr().err


def test_uses_with_doubtful_vectors_are_counted(run, capsys):
    """BERT cannot spell full-width letters, nor Khmer, of which a whole stretch is one piece."""
    run.find(["wasser", "ខ្មែរ"])
    notes = capsys.readouterr().err
    is_bert = run.provenance["lowercases"]
    assert ("In 1 use of 'wasser' the model sees only its piece for unknown words" in notes) == is_bert
    assert ("In 1 use of 'ខ្មែរ' a piece of the model reaches beyond the word" in notes) == is_bert


def test_a_long_s_gets_the_pieces_of_a_plain_one(run):
    pieces = run.table("tokens").set_index("token_id").type_id
    words = run.table("words").set_index("word")
    long, plain = (
        pieces.loc[word.token_start : word.token_start + word.token_count - 1].tolist()
        for word in (words.loc["waſſers"], words.loc["wassers"])
    )
    assert long == plain


def test_a_run_that_gave_the_model_a_long_s_keeps_to_that(tiny, monkeypatch):
    load = recipe.load_tokenizer
    with monkeypatch.context() as patch:
        patch.setattr(
            recipe, "load_tokenizer", lambda *given, **named: replace(load(*given, **named), plain_s=False)
        )
        run = embed_here((), None, tiny, texts=["Waſſer"], inputs="single")
    run.append(texts=["waſſer"])
    assert run.sql("SELECT type FROM tokens WHERE NOT special").type.tolist() == ["[UNK]", "[UNK]"]


def test_labels_of_any_spelling_are_those_of_the_word(tiny):
    run = embed_here((), None, tiny, texts=["Waſſer", "Wasser", "ΟΔΟΣ"], inputs="single")
    rows = ["label,word,source,start,end,copy,text", "a,waſſer,given,0,6,1,Waſſer", "b,οδοσ,given,0,4,1,ΟΔΟΣ"]
    Path(run.path, "given-labels.csv").write_text("\n".join(rows), encoding="utf-8")
    run.label(rename=["a=c"], word=["waſſer"])
    labels = run.sql("SELECT word, label FROM labels WHERE source = 'given' ORDER BY token_id")
    assert labels.values.tolist() == [["wasser", "c"], ["οδος", "b"]]


@pytest.mark.parametrize("language", ["other", "turkish"])
def test_turkish_has_two_letters_i(tiny, language, capsys):
    texts = ["Işık çok parlaktı.", "Odada ışık yoktu.", "IŞIK SÖNDÜ.", "KIR kır kir KİR.", "ΟΔΟΣ οδος"]
    texts += ["あのテレビを", "あのラジオを"]
    listed = ["ışık", "kir", "οδος", "テレビ"]
    run = embed_here((), None, tiny, texts=texts, language=language, inputs="single", only_words=listed)
    assert run.table("sentences").text.tolist() == texts[:-1]
    for word in ("ışık", "IŞIK"):
        assert run.occurrences(word).word.tolist() == ["Işık", "ışık", "IŞIK"]
    assert not capsys.readouterr().err.count("does not occur")
    assert run.occurrences("kir").word.tolist() == ["kir", "KİR"]
    assert "'kir' leaves out what is spelt nearly alike: kır (2)." in capsys.readouterr().err
    names = run.find()["query"].tolist()
    assert [names.count(name) for name in ("ışık", "kır", "kir", "οδος")] == [3, 2, 2, 2]
    assert len(run.sql("FROM words WHERE match_key(word) = 'ışık'")) == 3


def test_users_have_the_macros_with_or_without_bertspace(run, monkeypatch):
    query = """
        WITH own AS (FROM words WHERE match_key(word) = match_key('OFFICIAL'))
        SELECT before || match || after AS line FROM in_context('own', 2) ORDER BY word_start
    """
    expected = ["official o", "l oﬃcial o", "l ofﬁcial o"]
    assert run.sql(query).line.tolist() == expected
    monkeypatch.chdir(run.path)
    with duckdb.connect() as plain:
        plain.execute((run.path / "views.sql").read_text(encoding="utf-8"))
        assert plain.sql(query).df().line.tolist() == expected
