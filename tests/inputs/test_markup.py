"""TEI, other XML and HTML as corpora."""

import gzip
import socket
import tracemalloc

import pytest

from bertspace.errors import InputError
from bertspace.inputs.corpus.documents import ReadOptions
from bertspace.inputs.corpus.readers import markup, markup_body
from bertspace.inputs.corpus.readers.plain_text import markup_in

READERS = {"xml": (markup.check_xml, markup.read_xml), "html": (markup.check_html, markup.read_html)}


@pytest.fixture
def read(tmp_path):
    """Gives (name, metadata, sentences) for each document, and leaves the notes in `read.notes`."""

    def call(content, kind="xml", **options):
        path = tmp_path / f"a.{kind}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        check, reader = READERS[kind]
        check(path, ReadOptions(**options))
        call.notes = []
        documents = reader(path, path.name, ReadOptions(**options), call.notes.append)
        return [(d.name, d.metadata, [s.text for s in d.sentences]) for d in documents]

    return call


def tei(body, header=""):
    text = f"<text>\n<body>{body}</body></text>"
    return f'<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader>{header}</teiHeader>{text}</TEI>'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<head>One</head><p>It <hi>r</hi>ained. We\n\nleft</p><p>Two</p>", "One|It rained.|We left|Two"),
        ("<p><s>Oh! said he.</s><s>no stop</s></p>", "Oh! said he.|no stop"),
        ("<p>An owl<note><p>See below.</p></note> sat<fw>12</fw><pb/> here.</p>", "An owl sat here."),
        ("<p>A <subst>\n<del>cat</del>\n<add>bat</add>\n</subst>.</p>", "A bat."),
        ("<p>A <choice>\n<sic>teh</sic>\n<corr>the</corr>\n</choice>m.</p>", "A them."),
        ("<p><choice><expan>Doctor</expan><abbr>Dr</abbr></choice> No</p>", "Doctor No"),
        ("<p><choice><orig>olde</orig><sic>odle</sic></choice> inn</p>", "olde inn"),
        ("<p>a <app><rdg>red</rdg><lem>grey</lem><rdg>big</rdg></app> owl</p>", "a grey owl"),
        ('<p>won-\n <lb break="no"/>der and<lb/>won\n<pb break="no"/>\nder</p>', "wonder and wonder"),
        ("<p>won¬<lb/>\nder</p>", "wonder"),
        ("<lg><l>The owl</l><l>sat. It</l></lg><lg><l>flew</l></lg>", "The owl sat.|It|flew"),
        ("<sp><speaker>Ann</speaker><p>Go<stage>aside</stage>now</p></sp><sp><l>No</l></sp>", "Go now|No"),
        ("<p>Take:<list><item>tea</item><item>milk</item></list></p>", "Take:|tea|milk"),
        ("<u><seg>Order</seg><vocal><desc>Noise</desc></vocal><seg>Sit</seg></u>", "Order|Sit"),
        ("<p><seg>in</seg><seg>side</seg> <title>Emma</title> <date>then</date></p>", "inside Emma then"),
        ('<s>\n<w>We</w>\n<name><w join="right">won</w></name>\n<pc>!</pc>\n<linkGrp/></s>', "We won!"),
        ("<s><w>We</w><w>won</w><pc>,</pc><w>too</w><pc>.</pc></s>", "We won, too."),
        ("<s><w>We</w> <w>can</w><w>not</w><pc>.</pc></s>", "We cannot."),
        ("<p>a&nbsp;b &amp; <![CDATA[&c; < d]]><!-- &e; --> caf&eacute;</p>", "a b & &c; < d café"),
    ],
)
def test_the_running_text_of_tei(read, body, expected):
    assert read(tei(body)) == [("a.xml", {}, expected.split("|"))]


HEADER = """<fileDesc><titleStmt><title type="sub">A tale</title><title type="main">Owls</title>
<author><persName><forename>Ann</forename><surname>Lee</surname></persName><idno>7</idno></author></titleStmt>
<publicationStmt><date>2019</date></publicationStmt><sourceDesc>{}</sourceDesc></fileDesc>"""


@pytest.mark.parametrize(
    ("source", "dated"),
    [
        (
            '<bibl><date>1901</date></bibl><bibl type="firstEdition"><date>1851</date></bibl>',
            {"date": "1851", "year": 1851},
        ),
        ('<bibl><date when="1851-05-03">3 May</date></bibl>', {"date": "1851-05-03", "year": 1851}),
        ('<bibl><date notBefore="1850" notAfter="1860"/></bibl>', {"date": "1850/1860"}),
        ("", {"date": "2019", "year": 2019}),
    ],
)
def test_the_works_date_comes_before_the_editions(read, source, dated):
    assert read(tei("<p>Hoot.</p>", HEADER.format(source)))[0][1] == {
        "title": "Owls",
        "author": "Ann Lee",
        **dated,
    }
    assert any("publicationStmt" in note for note in read.notes) == (not source)


def titled(title):
    return f"<teiHeader><fileDesc><titleStmt><title>{title}</title></titleStmt></fileDesc></teiHeader>"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '<corpus>\n<doc id="1"><s>It came in.</s><s>They rose.</s></doc><doc id="007">Ebb</doc></corpus>',
            [("a.xml#1", {"id": 1}, ["It came in.", "They rose."]), ("a.xml#2", {"id": "007"}, ["Ebb"])],
        ),
        (
            f"<teiCorpus><teiHeader>{HEADER}</teiHeader><TEI>{titled('A')}<text><p>One</p></text></TEI>"
            f"<TEI>{titled('B')}<text><front>By me</front>"
            "<body><p>Two or more</p></body></text></TEI></teiCorpus>",
            [("a.xml#1", {"title": "A"}, ["One"]), ("a.xml#2", {"title": "B"}, ["Two or more"])],
        ),
        (
            f'<!DOCTYPE TEI.2 SYSTEM "tei2.dtd" [<!ENTITY me "<hi>Ann</hi>">]>'
            f"<TEI.2>{titled('A')}<text><group>"
            "<text><div1><p>&me;&mdash;I</p></div1></text><text><p>Two</p></text></group></text></TEI.2>",
            [("a.xml#1", {"title": "A"}, ["Ann—I"]), ("a.xml#2", {"title": "A"}, ["Two"])],
        ),
        (
            '<bncDoc><teiHeader><profileDesc><creation date="1991">?</creation></profileDesc></teiHeader>'
            '<wtext><s><w c5="V">Gon</w><w c5="T">na</w><c c5="P">?</c></s>'
            '<s><mw><w c5="P">Of </w><w c5="N">course</w></mw><c c5="P">.</c></s></wtext></bncDoc>',
            [("a.xml", {"date": "1991", "year": 1991}, ["Gonna?", "Of course."])],
        ),
        (
            '<document><s><time value="0:01"/>\nGo. Now.\n</s>'
            "<meta><source><year>1999</year></source></meta></document>",
            [("a.xml", {"date": "1999", "year": 1999}, ["Go. Now."])],
        ),
        (
            '<doc id="1" url="u?a&b" title="A "B"">\nA "B"\n\nAT&T is < 3\nNext &amp; last\n</doc>\n'
            '<doc id="2" url="v" title="C">\nC\n\nSee.\n</doc>\n',
            [
                ("a.xml#1", {"id": 1, "url": "u?a&b", "title": 'A "B"'}, ["AT&T is < 3", "Next & last"]),
                ("a.xml#2", {"id": 2, "url": "v", "title": "C"}, ["See."]),
            ],
        ),
        (
            '<all><review n="1"><stars>5</stars><text>Good\n\nVery</text><date>3 May 2001</date></review>'
            '<review n="2"><text>Bad</text></review></all>',
            [
                ("a.xml#1", {"n": 1, "stars": 5, "date": "3 May 2001", "year": 2001}, ["Good", "Very"]),
                ("a.xml#2", {"n": 2}, ["Bad"]),
            ],
        ),
        (
            "<talk><title>Tea</title><turn><who>Ann</who> came</turn>"
            "<turn><date>May</date> is hot</turn></talk>",
            [("a.xml", {"title": "Tea"}, ["Ann came", "May is hot"])],
        ),
        (
            "<story><head><title>Tea</title></head><body><p>Hot.</p></body></story>",
            [("a.xml#1", {"title": "Tea"}, ["Hot."])],
        ),
        (
            '<sentences><sentence id="1"><text>Good. Hot.</text><aspect term="tea"/></sentence>'
            '<sentence id="2"><text>Slow</text></sentence></sentences>',
            [("a.xml#1", {"id": 1}, ["Good. Hot."]), ("a.xml#2", {"id": 2}, ["Slow"])],
        ),
        (
            "<lexelt><context>On the <head>bank</head> we sat.</context>"
            "<context><head>Banks</head> fail.</context></lexelt>",
            [("a.xml", {}, ["On the bank we sat.", "Banks fail."])],
        ),
        ("<s> owls hunt </s>\n<s> mice hide </s>\n", [("a.xml", {}, ["owls hunt", "mice hide"])]),
    ],
    ids=["docs", "teiCorpus", "P4", "BNC", "OPUS", "WikiExtractor", "records", "unknown", "head"]
    + ["SemEval", "Senseval", "rootless"],
)
def test_documents_and_their_metadata(read, content, expected):
    assert read(content) == expected
    assert read(gzip.compress(content.replace("\n", "\r\n").encode("utf-16"))) == expected


def test_the_element_with_the_text_can_be_named(read):
    feed = "<rss><item><guid>a1</guid><summary>Rain.</summary></item></rss>"
    assert read(feed)[0][2] == ["a1", "Rain."]
    assert read.notes[-1].startswith(
        "Warning: a.xml: has no <text> or <body>, so all of these are text: <guid>"
    )
    assert read(feed, text_column="summary") == [("a.xml#1", {"guid": "a1"}, ["Rain."])]
    assert not any("Warning" in note for note in read.notes)
    with pytest.raises(InputError, match="no element <story>. It has: rss, item, guid, summary"):
        read(feed, text_column="story")


def test_posts_of_several_years_do_not_quietly_get_one(read):
    blog = (
        "<Blog><date>2004</date><post>It rained all day.</post><date>2005</date><post>It snows.</post></Blog>"
    )
    assert len(read(blog)) == 1
    assert read.notes[-1].startswith("Warning: a.xml: date changes within a document")
    assert [metadata["year"] for _, metadata, _ in read(blog, text_column="post")] == [2004, 2005]
    assert not any("Warning" in note for note in read.notes)


PAGE = """<html><head><title>Owls</title><meta name="author" content="Ann Lee"/><style>p {}</style>
<meta property="article:published_time" content="2020-01-02T10:00:00+1000"/><script>go("x")</script></head>
<body><header>Site</header><nav><ul><li>Home</li></ul></nav><article><header><h1>At night</h1></header>
<p>The <b>o</b>wl&nbsp;sat.<sup class="reference">[1]</sup> It<br/>flew <span class="pagenum">[2]</span>

far<br/> <br/>away</p><table><tr><td>one</td><td>two</td></tr></table><p hidden="">Not this</p>
<pre>kept
together

apart</pre></article><footer>Mine</footer></body></html>"""


@pytest.mark.parametrize("kind", READERS)
def test_a_web_page(read, kind):
    metadata = {"title": "Owls", "author": "Ann Lee", "date": "2020-01-02T10:00:00+1000", "year": 2020}
    sentences = ["At night", "The owl sat.", "It flew far", "away", "one", "two", "kept together", "apart"]
    assert read(PAGE, kind) == [(f"a.{kind}", metadata, sentences)]
    (note,) = read.notes
    assert "1 <nav>" in note and "1 <script>" in note


def test_sloppy_html_loses_nothing(read):
    page = "<title>T</title><main>One<p>a < b<li>Two" + "<font>" * 500 + "</body></html><p>Three"
    assert read(page, "html")[0][2] == ["One", "a < b", "Two", "Three"]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("xml", tei("<p>Ten chars..<note>{}</note></p>")),
        ("xml", "<a><p>{}</p><text>Ten chars..</text></a>"),
        ("xml", "<a><turn><said>{}</said></turn><text>Ten chars..</text></a>"),
        ("xml", "<a><pair><source>{}</source><target>Ten chars..</target></pair></a>"),
        ("html", "<p>Ten chars..<aside>{}"),
        ("html", "<p>Ten chars..<!-- {:.83}</body>"),
        ("html", "<p>Ten chars..<script>{:.83}</body>"),
    ],
)
def test_losing_most_of_the_text_is_a_warning(read, kind, content):
    assert read(content.format("x" * 90), kind)[0][2] == ["Ten chars.."]
    assert read.notes[-1].startswith(f"Warning: a.{kind}: 90% of the text was left out")


@pytest.mark.parametrize(
    ("kind", "template"),
    [("xml", '<?xml version="1.0" encoding="{}"?><p>{}</p>'), ("html", '<meta charset="{}"><p>{}')],
)
def test_encodings(read, kind, template):
    def text(declared, words, saved, **options):
        return read(template.format(declared, words).encode(saved), kind, **options)[0][2]

    assert text("koi8-r", "Да", "koi8-r") == text("koi8-r", "Да", "cp1251", encoding="cp1251") == ["Да"]
    assert text("ISO-8859-1", "“é”", "cp1252") == text("ISO-8859-1", "“é”", "utf-8") == ["“é”"]
    assert read.notes == []
    assert read("<p>The naïve café owner’s owl</p>".encode("cp1252"), kind)[0][2] == [
        "The naïve café owner’s owl"
    ]
    assert "a guess" in read.notes[0]
    with pytest.raises(InputError, match="line 1: .*UTF-8"):
        text("utf-8", "café au lait", "cp1252")
    with pytest.raises(InputError, match="unknown encoding, klingon"):
        text("klingon", "a", "ascii")


def test_nothing_outside_the_file_is_read(read, tmp_path):
    (tmp_path / "other.txt").write_text("LEAKED")
    (tmp_path / "other.dtd").write_text('<!ENTITY c "LEAKED">')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/x"
        for dtd in (url, (tmp_path / "other.dtd").as_uri()):
            content = f"""<!DOCTYPE p SYSTEM "{dtd}" [<!ENTITY a SYSTEM "{(tmp_path / "other.txt").as_uri()}">
            <!ENTITY b SYSTEM "{url}"><!ENTITY % more SYSTEM "{dtd}"> %more; <!ENTITY d "&a;">]>
            <p xmlns:xi="http://www.w3.org/2001/XInclude">1 &a; &b; &c; &d; 2<xi:include href="{url}"/></p>"""
            assert read(content)[0][2] == ["1 &a; &b; &c; &a; 2"]
            assert "1 <include>" in read.notes[0]
            assert read.notes[-1].startswith("Warning: a.xml: 4 uses of entities")
            assert "LEAKED" not in str(read(content, "html"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


NESTED = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<a>\n<p>Cut sho", "line 2: not well-formed XML .*end-of-file"),
        ("<a>\n\nAT&T</a>", "line 3: .*an & must be written &amp;"),
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{NESTED}]><a>&e9;</a>', "not well-formed XML .*entity"),
        (b"%PDF-1.7\n", "PDF"),
    ],
    ids=["cut short", "ampersand", "entities that multiply", "pdf"],
)
def test_a_broken_file_is_refused_by_the_check(tmp_path, content, cause):
    (tmp_path / "a.xml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"a.xml.*{cause}"):
        markup.check_xml(tmp_path / "a.xml", ReadOptions())


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="deeper than the limit of 10,000"):
        read("<div>" * 10_001, "html")
    monkeypatch.setattr(markup, "MAX_PAGE", 99)
    assert read(gzip.compress(b"x" * 99), "html")
    with pytest.raises(InputError, match="larger than the limit of 99 bytes"):
        read(gzip.compress(b"x" * 100), "html")
    monkeypatch.setattr(markup_body, "MAX_RECORD", 10)
    with pytest.raises(InputError, match="a paragraph is longer than the limit of 10 "):
        read("<p>Eleven char</p>")


def test_where_the_file_is_cut_for_the_parser_changes_nothing(read):
    unit = "<p>caf&eacute; <![CDATA[&eacute;]]> &yogh;</p>"
    for shift in range(0, len(unit), 3):
        content = "<a>" + " " * (markup._CHUNK - 3 - shift) + unit * 2 + "</a>"
        assert read(content)[0][2] == ["café &eacute; &yogh;"] * 2


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(markup, "_AHEAD", 1000)

    def peak(count):
        (tmp_path / "a.xml").write_text(tei(f"<s>{'x' * 1000}</s>" * count))
        tracemalloc.start()
        try:
            documents = markup.read_xml(tmp_path / "a.xml", "a", ReadOptions(encoding="utf-8"), print)
            assert sum(1 for document in documents for _ in document.sentences) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(3000) < peak(300) + 500_000


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Fish &amp; chips.<br />", "&amp;"),
        ("Good.<br /><br />Bad &amp; worse", "<br />"),
        ('AT&T; see <a href="x">it</a>', '<a href="x">'),
        ("It&#39;s <i>so</i>", "&#39;"),
        ("<i>so</i>", "</i>"),
        ("a < b > c, a<b and c>d, <unk> <s> </s> AT&T R&D; <ann@example.org> <3 &c; x<y z=1", None),
    ],
)
def test_markup_in_plain_text(text, found):
    assert markup_in(text) == found
