"""One rule of matching: in Python and SQL, at every door, and with either kind of tokenizer."""

import random
import sys
import unicodedata

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from small_runs import ROBERTA, embed_here, miniature, stored

from bertspace.inputs.text.matching import SAME_AS, match_key, match_key_macro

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
}
TEXTS = [line.replace("[", "").replace("]", "") for line in SPELLINGS.values()] + ["Mud by mud, mud."]


def marked(word):
    return [part.partition("]")[0] for part in SPELLINGS[word].split("[")[1:]]


@pytest.fixture(scope="module")
def connection():
    return duckdb.connect().execute(match_key_macro())


def assert_twins(connection, texts):
    keys = (
        connection.from_arrow(pa.table({"t": texts})).select("match_key(t, false), match_key(t)").fetchall()
    )
    expected = [(match_key(one, fold_case=False), match_key(one, fold_case=True)) for one in texts]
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
    generator, characters = random.Random(0), [*SAME_AS, *"   \t\xa0IİıJΣσςΑe\u0301\u0307\u030c" * 2]
    texts = ["".join(generator.choices(characters, k=at % 7)) for at in range(10_000)]
    assert_twins(connection, texts)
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
        ours = ours[(ours.char_end > one.word_start) & (ours.char_start < one.word_end)]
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
    assert "Similar words that do: official, ofﬁcial, oﬃcial" in capsys.readouterr().err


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
