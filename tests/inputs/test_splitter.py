"""Sentence splitting."""

import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertspace.inputs.corpus import splitter
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.languages import find_language
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.inputs.errors import InputError
from bertspace.inputs.text.unicode import clean


def split(text, language="english"):
    return [s.text for s in splitter.split_sentences(text.split("\n"), find_language(language), "test")]


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "“Come in.” |He sat."),
        ("en", "Mr. J. Smith came. |So did I. |Then he left."),
        ("en", "It cost $3.50 in 1851. |No. 5 won. |She said no. |We left."),
        ("en", "Owls, bats, etc. fly, e.g. Tawny owls. |They left the U.S.A. |The end... came."),
        ("en", "Type [SEP] here. |The \u200b owl \ufffd slept."),
        ("de", "Dr. Weber kam am 3. Mai, z.B. mit Äpfeln usw. |Dann ging er."),
        ("fr", "M. Dupont a dit : « Entrez. » |Il est entré."),
        ("es", "¿Vino el Sr. Ruiz? |¡Sí! |Vive en la pág. 5."),
        ("it", "Il dott. Rossi arriva. |Poi parte."),
        ("pt", "A Sra. Silva chegou. |Depois saiu."),
        ("nl", "Dhr. Jansen kwam. |Hij ging."),
        ("ru", "Он жил на ул. Мира в г. Москве. |Потом уехал."),
        ("zh", "他说：“请进。”|我坐下了！|好吗？"),
        ("ja", "「入って。」と言った。|座った。"),
        ("hi", "वह आया। |वह गया।"),
        ("other", "Hän tuli. |Hän lähti."),
    ],
)
def test_boundaries(language, marked):
    assert split(marked.replace("|", ""), language) == [part.strip() for part in marked.split("|")]


def test_a_blank_line_ends_a_sentence_and_a_line_end_does_not():
    assert split("A heading\n \nShe crossed the\r\nbridge.") == ["A heading", "She crossed the bridge."]
    assert split("A heading\n\u200b\nText.") == ["A heading", "\u200b", "Text."]


PIECES = [
    "Mr.",
    "I.",
    "etc.",
    "owl",
    "The",
    "he",
    ".",
    "...",
    "!",
    "?",
    '"',
    "”",
    "--",
    " ",
    " ",
    "\n",
    "3",
    "。",
]


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60).map("".join))
def test_nothing_but_space_is_lost(text):
    assert "".join(split(text)).replace(" ", "") == clean(text).replace(" ", "")


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=80).map("".join), st.integers(1, 30))
def test_the_size_of_the_buffer_moves_no_boundary(text, block):
    expected = split(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitter, "_BLOCK", block)
        assert split(text) == expected


def test_the_papers_books_agree_with_nltk(public_data, monkeypatch):
    import nltk
    from nltk.corpus.reader.util import read_blankline_block
    from nltk.tokenize.punkt import PunktTokenizer

    monkeypatch.setenv("NLTK_DATA", str(public_data / "nltk_data"))
    monkeypatch.setattr(nltk.data, "path", [str(public_data / "nltk_data")])
    punkt = PunktTokenizer()
    ours, theirs, years = {}, {}, {}
    with zipfile.ZipFile(public_data / "nltk_data" / "corpora" / "gutenberg.zip") as archive:
        for document in open_corpus(["gutenberg"], ReadOptions()).documents(print):
            ours[document.name] = sum(1 for _ in document.sentences)
            years[document.name] = document.metadata["year"]
            with zipfile.Path(archive, f"gutenberg/{document.name}").open(encoding="latin-1") as book:
                paragraphs = iter(lambda book=book: read_blankline_block(book), [])
                theirs[document.name] = sum(len(punkt.tokenize(text)) for (text,) in paragraphs)
    assert len(ours) == 14
    assert years["melville-moby_dick.txt"] == 1851
    assert sum(theirs.values()) == pytest.approx(61_273, rel=0.001)
    assert ours == pytest.approx(theirs, rel=0.03)
    # Stores hold sentence ids. A change here needs a new SPLITTER_VERSION.
    assert (splitter.SPLITTER_VERSION, sum(ours.values())) == (1, 60_905)
    with pytest.raises(InputError, match="no book 'alice.txt'. It has: austen-emma.txt"):
        open_corpus(["gutenberg:alice"], ReadOptions())
