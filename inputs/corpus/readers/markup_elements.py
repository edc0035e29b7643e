"""What the elements of TEI, other XML and HTML mean: their effect on running text, and a header's fields."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal
from xml.etree.ElementTree import Element

from ....wording import clean
from ..documents import exact_number

Role = Literal[
    "document",  # starts a document
    "division",  # ends sentences, and holds other blocks
    "paragraph",  # ends sentences, and holds text
    "sentence",  # is exactly one sentence
    "line",  # parts words, but a sentence runs on
    "token",  # is one word
    "inline",  # does not even part words
    "choice",  # holds several readings of the same words
    "header",  # holds metadata
    "omitted",  # holds text that is not part of the running text
    "code",  # holds nothing that a reader would miss
    "unknown",  # is inline among text, and a division among other elements
]


def _roles(names: Mapping[Role, str]) -> dict[str, Role]:
    return {name: role for role, listed in names.items() for name in listed.split()}


_HEADINGS = "h1 h2 h3 h4 h5 h6"
XML_ROLES = _roles(
    {
        "document": "doc document tei tei.2 bncdoc",
        "division": """text body wtext stext group floatingtext div div0 div1 div2 div3 div4 div5 div6 div7
            lg sp list item table row tr ul ol blockquote epigraph argument opener closer postscript chapter
            section speech""",
        "paragraph": f"""p para paragraph ab u head li cell td th trailer byline dateline salute signed
            headline {_HEADINGS}""",
        "sentence": "s sentence sent",
        "line": "l line lb br space",
        "token": "w c pc tok token word wf punc",
        "inline": "hi emph em i b a span name persname placename orgname rs mw pb cb g milestone anchor ptr",
        "choice": "choice app",
        "header": "teiheader header meta metadata",
        "omitted": """note fw del surplus speaker stage stagedir castlist front back figdesc desc gap vocal
            kinesic incident formula index interpgrp spangrp listbibl facsimile standoff metamark rt wit
            witdetail footnote include""",
        "code": "script style binaryobject linkgrp fs",
    }
)
_HTML_ROLES = _roles(
    {
        "paragraph": f"""html body main article section header div p pre blockquote center address hr ul ol
            li dl dt dd table caption tr td th figure figcaption details summary form fieldset legend doc
            {_HEADINGS}""",
        "line": "br",
        "header": "title meta",
        "omitted": """nav aside footer menu dialog button select textarea label del s strike rt rp noscript
            noframes iframe object video audio""",
        "code": "script style template svg annotation annotation-xml xml",
    }
)
# The side of a <choice> that is read, as a model knows today's spelling best, and an apparatus's own reading.
PREFERRED_READINGS = frozenset(("corr", "reg", "expan", "lem"))
# Beside the text of a record, in XML that has no header.
FIELDS = frozenset(("title", "author", "date", "year", "id", "docno", "url", "source", "genre", "category"))
# Inside a token, as taggers write them.
ANNOTATIONS = frozenset(
    ("lemma", "pos", "tag", "ner", "ana", "lex", "characteroffsetbegin", "characteroffsetend")
)

# Classes, ids and ARIA roles, of Project Gutenberg's books and MediaWiki's pages among others.
_FURNITURE = re.compile(
    r"""(?ix) (?<!\S) (?: page-?num(?:ber)? | pageno | linenum | fnanchor | footnotes? | sidenote | transnote
    | references | reflist | mw-editsection | mw-jump-link | navbox | catlinks | printfooter | toc
    | nav | navbar | navigation | breadcrumbs? | sidebar | footer | site-header | site-footer | cookie-banner
    | banner | contentinfo | complementary | doc-(?:noteref|footnote|endnotes|pagebreak) | sr-only ) (?!\S)"""
)
_INVISIBLE = re.compile(r"display\s*:\s*none")


def html_role(tag: str, attributes: Mapping[str, str], in_article: bool) -> Role:
    """Return what an HTML element does to running text. Page furniture and hidden elements are omitted."""
    role = _HTML_ROLES.get(tag, "inline")
    if tag == "header" and not in_article:  # an article's holds its heading, and a page's the site's name
        return "omitted"
    if attributes and role in ("paragraph", "inline") and tag not in ("html", "body", "main", "article"):
        names = " ".join(attributes.get(key, "") for key in ("class", "id", "role"))
        footnote_mark = tag == "sup" and "reference" in names
        hidden = "hidden" in attributes or _INVISIBLE.search(attributes.get("style", ""))
        if hidden or footnote_mark or _FURNITURE.search(names):
            return "omitted"
    return role


def is_html_block(tag: str) -> bool:
    """Return whether an element parts the text on either side of it, even where its own is left out."""
    return _HTML_ROLES.get(tag) == "paragraph" or tag in ("nav", "aside", "footer")


# A document's title, author and date, from a TEI header, a page's head or a record's fields.


# The first path that has a value counts. The work's own date comes before that of any edition.
_PATHS = {
    "title": (".//titlestmt/title[@type='main']", ".//titlestmt/title", ".//title"),
    "author": ("filedesc/titlestmt/author", ".//sourcedesc//author", ".//author", ".//creator"),
    "date": (
        ".//creation//date",
        ".//creation[@date]",
        ".//correspaction[@type='sent']/date",
        ".//sourcedesc//bibl[@type='firstEdition']//date",
        ".//sourcedesc//bibl[@type='printSource']//date",
        ".//sourcedesc//origdate",
        ".//sourcedesc//date",
        ".//settingdesc//date",
        "date",
        ".//year",
    ),
}
_META_NAMES = {
    **dict.fromkeys(("dc.title", "dcterms.title", "citation_title"), "title"),
    **dict.fromkeys(("author", "dc.creator", "dcterms.creator", "citation_author"), "author"),
    **dict.fromkeys(
        ("date", "dc.date", "dcterms.date", "article:published_time", "citation_publication_date"), "date"
    ),
}
_YEAR = re.compile(r"(?<![\d+])(?<!:\d\d-)(?<!:\d\d -)(1\d{3}|20\d\d)(?:[01]\d[0-3]\d)?(?!\d)")


def header_fields(header: Element) -> dict[str, str]:
    """Return what a header, a <meta> or a single field such as <title> says. Tags must be in lower case."""
    if header.tag == "meta" and (name := header.get("name") or header.get("property")):
        key = _META_NAMES.get(name.lower())
        return {key: header.get("content", "")} if key else {}
    if header.tag in FIELDS:
        return {header.tag: _value(header)}
    fields = {}
    for key, paths in _PATHS.items():
        for path in paths:
            if values := [value for element in header.iterfind(path) if (value := _value(element))]:
                fields[key] = "; ".join(dict.fromkeys(values)) if key == "author" else values[0]
                break
    return fields


def edition_date(header: Element) -> str:
    """Return when the file was published, which for a digitised book is centuries after the book."""
    return next(map(_value, header.iterfind("filedesc/publicationstmt//date")), "")


def document_metadata(fields: Mapping[str, str]) -> dict[str, Any]:
    """Return the fields with numbers as numbers, and with a `year` where the date names just one."""
    metadata: dict[str, Any] = {}
    for key, written in fields.items():
        if (value := clean(written)) and key not in ("schemalocation", "nonamespaceschemalocation", "space"):
            number = None if key in ("title", "author", "date") else exact_number(value)
            metadata[key] = value if number is None else number
    years = set(_YEAR.findall(metadata.get("date", "")))
    if len(years) == 1:
        metadata.setdefault("year", int(years.pop()))
    return metadata


def _value(element: Element) -> str:
    """Return an element's text or, for a date, its most exact value."""
    if element.tag not in ("date", "origdate", "creation"):
        return clean("".join(_texts(element)))
    exact = element.get("when") or element.get("when-iso") or element.get("value") or element.get("date")
    limits = "/".join(filter(None, map(element.get, ("from", "to", "notbefore", "notafter"))))
    date = clean(exact or "".join(_texts(element))) or limits
    return "" if date.startswith("0000") else date  # the BNC's "unknown"


def _texts(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag not in ("idno", "note", "email", "affiliation"):
            yield from _texts(child)
        yield child.tail or (" " if child.tag.endswith("name") or child.tag == "lb" else "")
