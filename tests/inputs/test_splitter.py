"""Sentence splitting."""

import random
import re
import zipfile
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertspace.errors import InputError
from bertspace.inputs.corpus import splitter
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.languages import find_language
from bertspace.inputs.corpus.sources import open_corpus
from bertspace.wording import clean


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
        # Quotation marks and brackets between spaces
        ("en", '" The mill is shut . " |He left . |" Why ? " |" It is late . "'),
        ("en", '" It is shut . |We sail . " |She said , " Go . " |He went .'),
        ("en", 'it is shut . " |" Why ? " |he asked . |" No . "'),
        ("en", "He said , ' We sail . ' |The boys ' boat sank . |' It 's gone . ' |So it was ."),
        ("en", "\" He said ' No . ' \" |`` Go ! '' |`` Why ? '' |“ Stay . ” |“ No . ”"),
        ("en", "he left . |'' it rained . '' |she came . |'' why ? ''"),
        ("en", "He left . |( It rained . ) |She came ( why ? ) . |[ So it goes . ] |End ."),
        ("en", 'They sang " Help ! " , and left . |" Go . " [3] |He went. |"Stay," I said.'),
        ("fr", "« Il a dit ‹ non ! › » |« Pourquoi ? » |Il partit. |« Entrez. »[2] |Oui."),
        ("de", "„ Komm . “ |Er ging . |» Nein . « |Sie blieb . |» Ja ! « |„ Gut . “"),
        ("other", "» Kom . « |Han gik . |» Nej . «"),
        ("zh", "他说 ： “ 请进 。 ” |我 坐下 了 。"),
        # Punctuation with no word
        ("en", "What ? ! |No ! ! ! |Well ? . . . |The end . * * *"),
        ("en", '. . . The end came . |" . . . Who knows . " |He left . ('),
        # Footnote marks
        ("en", "It was built in 1802.[3] |It failed twice.[4][5] |Nobody rebuilt it.[6]"),
        ("en", "It fell.[citation needed] |“Why?”[a] |He knew.[2]:45 |We left.[1, 2] |So.(3) |Go."),
        ("en", "It fell.¹² |It rose.† |It failed.12 |He left. [3] |She came. |[4] shows why."),
        ("en", "Lee et al.[3] saw it in Chap.3 Owls, and on p.12 Bats at 1.25 Hz."),
        ("zh", "他来了。[3]|我走了！😀|好。"),
        # Emoji and emoticons
        ("en", "We won the cup! 🎉 |The party starts at six. 😀"),
        ("en", "Yes!🎉🎉 |Go. 👩🏽‍🚀 🇫🇷 ❤️ 1️⃣ |Why? 🤔|Mr. Lee knows 😀 the way."),
        ("en", "Good. :-) |Bad! :( |Love it. <3 |Ha! xD |So... ^_^ |Look. |:Default is off."),
        # Lists
        ("en", "1. Boil the water.\n|2. Add the tea.\n|3. Wait a while."),
        ("en", "1. Boil it. |2. Add tea. |2.1. Stir. |b. Wait. |iv. Pour. |II. The end."),
        ("en", "Do this: 1. Boil it. |2. Add tea."),
        ("en", "Steps\n|1. Boil the\n|2. Add the\ntea\n|3) Wait"),
        ("en", "Take:\n|(a) tea from\nAssam\n|(b) milk"),
        ("en", "Buy\n|- tea\n|- milk, if\nfresh\n|- jam\n|• eggs"),
        ("en", "✅ Tea.\n|✅ Milk."),
        ("en", "He came\n- or so\nshe said\n- at the age of\n12. |Then Mr.\nA. Lee left."),
        ("de", "1. Wasser kochen.\n|2. Tee dazu."),
        # Abbreviations before numbers
        ("en", "See Fig. 2 and Tab. 3 for the depths. |Pay the tab. |Go."),
        ("en", "See Tab. S1, Eqn. (3), Pt. II and fn. 4, c. 1850. |He said no. |I left."),
        ("de", "Siehe Tab. 3, Fig. 2 und Abschn. 4 dort."),
        ("fr", "Voir tab. 3 et ch. 2 ici."),
        ("es", "Véase tab. 3 y párr. 2 aquí."),
        ("it", "Vedi tab. 3 e tav. 2 qui."),
        ("pt", "Veja tab. 3 e fl. 2 aqui."),
        ("nl", "Zie tab. 3 en afb. 2 hier."),
        ("ru", "См. табл. 3 и разд. 2 здесь."),
    ],
)
def test_boundaries(language, marked):
    assert split(marked.replace("|", ""), language) == [clean(part) for part in marked.split("|")]


def test_a_blank_line_ends_a_sentence_and_a_line_end_does_not():
    assert split("A heading\n \nShe crossed the\r\nbridge.") == ["A heading", "She crossed the bridge."]
    assert split("A heading\n\u200b\nText.") == ["A heading", "\u200b", "Text."]


PIECES = [
    *(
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
    ),
    *("[3]", "[see me]", "🎉", ":)", ":", "1. ", "2. ", "- ", ". ", "\n"),
    *(' " ', " ' ", " » ", " « ", " ) ", ' . " ', " , "),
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


@pytest.mark.parametrize("longest_held", [60, 10_000])
def test_blocks_give_the_sentences_of_the_whole_text(longest_held, monkeypatch):
    for name, value in {"_HANDED_ON": 30, "_PIECE": 10, "_LONGEST_HELD": longest_held}.items():
        monkeypatch.setattr(splitter, name, value)
    sure = [
        "the owl left. Then",
        "the owl left.\nThen",
        "and so etc. Owls",
        "see the fig. Two",
        "it viii. So",
    ]
    marks = ['. "', '"', "'", "«", ". »", "\n- a", "\n1. It", "\n2. It", ":\n", "\n\u200b\n", "\n\n"]
    draw = random.Random(0)
    pieces = 0
    for _ in range(150):
        lines = " ".join(draw.choices([*sure * 6, *marks * 2, *PIECES], k=50)).split("\n")
        text = splitter.RunningText(lines, find_language("english"), "text")
        blocks = list(text.blocks())
        pieces += sum(bool(getattr(block, "quotations", None)) for block in blocks)
        split_alone = (block if isinstance(block, splitter.RunningText) else [block] for block in blocks)
        assert [sentence for sentences in split_alone for sentence in sentences] == list(text)
    assert pieces > 300


def test_a_quotation_stays_open_from_buffer_to_buffer(monkeypatch):
    monkeypatch.setattr(splitter, "_BLOCK", 10)
    sentences = ['" Go .', *["We sail ."] * 9, 'Come . "', "He left .", '" Why ? "']
    assert split(" ".join(sentences)) == sentences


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
    assert (splitter.SPLITTER_VERSION, sum(ours.values())) == (3, 60_848)
    with pytest.raises(InputError, match="no book 'alice.txt'. It has: austen-emma.txt"):
        open_corpus(["gutenberg:alice"], ReadOptions())


def test_boundaries_agree_with_a_treebanks(public_data):
    def boundaries(sentences):
        return set(accumulate(len(sentence.replace(" ", "")) for sentence in sentences[:-1]))

    treebank = (public_data / "ud" / "en_ewt-ud-dev.conllu").read_text(encoding="utf-8")
    agreed = ours = theirs = 0
    for paragraph in re.split(r"(?m)^# new(?:par|doc)", treebank):
        sentences = [clean(text) for text in re.findall(r"(?m)^# text = (.*)", paragraph)]
        found, marked = boundaries(split(" ".join(sentences))), boundaries(sentences)
        agreed, ours, theirs = agreed + len(found & marked), ours + len(found), theirs + len(marked)
    assert agreed / ours > 0.985
    assert agreed / theirs > 0.815
