"""CoNLL-U treebanks as corpora."""

import pytest
from readings import reading_of

from bertspace.errors import InputError
from bertspace.inputs.corpus.documents import ReadOptions, Word
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.wording import clean


def row(word_id, form, lemma="_", pos="_", misc="_"):
    return "\t".join([str(word_id), form, lemma, pos, "_", "_", "_", "_", "_", misc]) + "\n"


def read(path, content=None):
    if content is not None:
        path.write_text(content, encoding="utf-8")
    documents = open_corpus([str(path)], ReadOptions()).documents((notes := []).append)
    return [(d.name, d.metadata, list(d.sentences)) for d in documents], notes


def words(sentence):
    return [
        (sentence.text[a.char_start : a.char_end], a.word.lemma, a.word.pos) for a in sentence.annotations
    ]


ROWS = (
    row("1-2", "Don't")
    + row(1, "Do", "do", "AUX")
    + row(2, "n't", "not", "PART")
    + row("2.1", "go", "go", "VERB")
    + row("3-4", "del")
    + row(3, "de", "de", "ADP")
    + row(4, "el", "el", "DET")
    + row(5, "cafe\u0301", "cafe\u0301", "NOUN", "Gloss=x|SpaceAfter=No")
    + row(6, ".")
    + row(7, "10 000", "10 000", "NUM")
)
WORDS = [
    ("Do", "do", "AUX"),
    ("n't", "not", "PART"),
    ("de", "de", "ADP"),
    ("el", "el", "DET"),
    ("caf\xe9", "caf\xe9", "NOUN"),
    (".", None, None),
    ("10 000", "10 000", "NUM"),
]


@pytest.mark.parametrize("name", ["a.conllu", "a.txt"])
@pytest.mark.parametrize(
    "comment", ["", "# text = Don't  del cafe\u0301. 10 000\n", "# text = Another text\n"]
)
def test_multiword_tokens_and_empty_nodes(tmp_path, name, comment):
    ((found, _, (sentence,)),), notes = read(tmp_path / name, comment + ROWS)
    assert (found, sentence.text, words(sentence)) == (name, "Don't del caf\xe9. 10 000", WORDS)
    assert bool(notes) == ("Another" in comment)


def test_documents_and_their_metadata(tmp_path):
    go = row(1, "Go") + "\n"
    content = f"{go}# newdoc id = x\n# meta::Genre = news\n{go}{go}# newdoc\n{go}"
    documents, _ = read(tmp_path / "a.conllu", content)
    assert [(name, metadata, len(sentences)) for name, metadata, sentences in documents] == [
        ("a.conllu", {}, 1),
        ("a.conllu#x", {"genre": "news", "id": "x"}, 2),
        ("a.conllu#2", {}, 1),
    ]


def test_a_form_that_is_a_combining_mark_keeps_its_span(tmp_path):
    ((_, _, (sentence,)),), _ = read(
        tmp_path / "a.conllu", row(1, "e", misc="SpaceAfter=No") + row(2, "\u0301")
    )
    assert [form for form, _, _ in words(sentence)] == ["e", "\u0301"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# only a comment\n", "no CoNLL-U sentences"),
        ("1 Go go VERB _ _ _ _ _ _\n", "line 1: 1 field"),
        (row(1, "Go") + row(1, "Stop"), "line 2: .* blank line between"),
        ("# global.columns = ID LEMMA\n1\tgo\n", "FORM among them"),
        (row(1, "x" * 600_000) + row(2, "x" * 600_000), "line 2: a sentence is longer than the limit"),
    ],
    ids=["comment", "spaces", "joined", "plus", "long"],
)
def test_faults_are_refused_on_opening(tmp_path, content, cause):
    (tmp_path / "a.conllu").write_text(content)
    with pytest.raises(InputError, match=cause):
        open_corpus([str(tmp_path / "a.conllu")], ReadOptions())


def test_a_real_treebank(public_data):
    path = public_data / "ud" / "en_ewt-ud-dev.conllu"
    lines = path.read_text(encoding="utf-8").splitlines()
    documents, notes = read(path)
    sentences = [sentence for _, _, sentences in documents for sentence in sentences]
    assert notes == []
    assert len(documents) == sum(line.startswith("# newdoc") for line in lines)
    assert [s.text for s in sentences] == [clean(line[9:]) for line in lines if line.startswith("# text = ")]
    fields = [line.split("\t") for line in lines if line.partition("\t")[0].isdigit()]
    found = [(form, pos) for sentence in sentences for form, _, pos in words(sentence)]
    assert found == [(clean(word[1]), word[3]) for word in fields]


def test_words_that_their_token_does_not_show_have_all_of_it(tmp_path):
    content = row("1-2", "Au") + row(1, "à") + row(2, "le") + row("3-5", "בבית")
    (sentence,) = reading_of(
        tmp_path, "a.conllu", content + row(3, "ב") + row(4, "ה_") + row(5, "בית")
    ).sentences
    found = [(one.word.form, one.char_start, one.char_end) for one in sentence.annotations]
    assert found == [("à", 0, 2), ("le", 0, 2), ("ב", 3, 4), ("ה_", 3, 7), ("בית", 4, 7)]


WORD = "1\tGo\tgo\tVERB\tVB\tMood=Imp\t0\troot\t_\tGloss=a=b"
NAMES = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"


@pytest.mark.parametrize(
    ("name", "content", "more"),
    [
        ("a.conllu", WORD, {}),
        ("a.cupt", f"# global.columns = {NAMES} PARSEME:MWE\n{WORD}\t1:VPC", {"parseme:mwe": "1:VPC"}),
        ("a.conllulex", WORD + "\t_\tV\t_\tv.motion" + "\t_" * 5, {"lexcat": "V", "ss": "v.motion"}),
    ],
)
def test_every_column_and_comment_is_kept(tmp_path, name, content, more):
    found = reading_of(tmp_path, name, f"# sent_id = a=1\n{content}\n")
    assert found.words == [
        Word("Go", "go", "VERB", 1, "VB", "Mood=Imp", 0, "root", {"misc": "Gloss=a=b"} | more)
    ]
    assert found.sentences[0].attributes == {"sent_id": "a=1"}
