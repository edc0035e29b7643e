"""An XML or HTML file as lxml is fed it: decoded, with one root, and with no external entity."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from html import escape, unescape
from html.entities import html5
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from lxml import etree

from ....errors import InputError
from ...text.decoding import (
    Note,
    codec_name,
    note_guess,
    numbered_lines,
    open_bytes,
    open_text,
    text_encoding,
)

# Put around the elements of a file, which may have several at the top. Errors name it if a file stops short.
OUTERMOST = "end-of-file"

# Bytes. libxml2 keeps all of a page that it has been fed, though none of an XML file.
MAX_PAGE = 200_000_000

_CHUNK = 1 << 16
_DECLARED = re.compile(
    rb"""(?isx) <!--.*?(?:-->|\Z)
    | (?: <\?xml\s[^>]{0,99}?encoding | <meta\s[^>]{0,99}?charset ) \s*=\s*["']?\s*(?P<name>[\w.:-]+)"""
)
_DOCTYPE = re.compile(r"(?s)(?:\s|<\?.*?\?>|<!--.*?-->)*+<!DOCTYPE")
_SPECIAL = re.compile(
    r"""&(?!(?:amp|lt|gt|quot|apos);)(?P<used>[^\W\d][\w.:-]*);"""
    r"""|<!ENTITY\s+(?P<defined>[\w.:-]+)\s+(?=["'])|<\?xml\s[^<>]*>|<!\[CDATA\[|\]\]>|<!--|-->"""
)
_VERBATIM = {"<![CDATA[": "]]>", "<!--": "-->"}
_WIKI_ARTICLE = re.compile(r'<doc id="(\d+)"(?: revid="\d*")? url="([^"]*)" title="(.*)">\s*')
_WIKI_START = re.compile(rf"\s*{_WIKI_ARTICLE.pattern}\n[^<\s]")


def markup_encoding(path: Path, given: str | None, note: Note | None = None) -> str:
    """The codec of an XML or HTML file: the one given, else the one that it declares, else the likeliest."""
    with open_bytes(path) as raw:
        names = (found["name"] for found in _DECLARED.finditer(raw.read(_CHUNK)))
    if given or not (name := next(filter(None, names), None)):
        codec = text_encoding(path, given)
        if note and not given:
            note_guess(path, codec, note)
        return codec
    try:
        declared = codec_name(name.decode())
    except InputError as error:
        raise InputError(
            f"{path}: declares an unknown encoding, {name.decode()}. Give --encoding."
        ) from error
    # A file that was saved anew as UTF-8 keeps its old declaration.
    with suppress(InputError):
        if not declared.startswith(("utf-8", "iso2022")) and (found := text_encoding(path)).startswith(
            "utf-8"
        ):
            return found
    # These are read as browsers read them. A declaration that can be read as ASCII is not in UTF-16.
    meant = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "utf-16": "utf-8"}
    return text_encoding(path, meant.get(declared, declared))


def parse_html(path: Path, encoding: str, target: Any) -> Iterator[None]:
    """Send a page to an lxml parser target, and pause after each part of it."""
    parser = etree.HTMLParser(target=target, encoding="utf-8", no_network=True)
    with open_text(path, encoding) as text:
        yield from _feed(parser, _chunks(text), path, "HTML")


def parse_xml(path: Path, encoding: str, target: Any, unresolved: Counter[str]) -> Iterator[None]:
    """As `parse_html`. An entity that neither the file nor HTML defines stays as written, and is counted."""
    parser = etree.XMLParser(
        target=target,
        encoding="utf-8",
        resolve_entities="internal",  # type: ignore[arg-type]  # the stubs are older than lxml 5
        load_dtd=False,
        no_network=True,
    )
    with open_text(path, encoding) as text:
        head = text.read(_CHUNK)
    with open_text(path, encoding) as text:
        chunks = (
            _wiki_articles(text, path) if _WIKI_START.match(head) else _resolved(_chunks(text), unresolved)
        )
        if not _DOCTYPE.match(head):
            chunks = chain([f"<{OUTERMOST}>"], chunks, [f"</{OUTERMOST}>"])
        yield from _feed(parser, chunks, path, "XML")


def _feed(parser: Any, chunks: Iterator[str], path: Path, kind: str) -> Iterator[None]:
    try:
        for chunk in chunks:
            parser.feed(chunk.encode())
            yield
        parser.close()
    except etree.XMLSyntaxError as error:
        cause = re.sub(r"\s*, line \d+, column \d+$", "", error.msg or "").rstrip(". \n")
        if cause.startswith("xmlParseEntityRef") or "EntityRef: expecting" in cause:
            cause = "an & must be written &amp;"
        remedy = " Repair it or, if it is a web page, give --format html." * (kind == "XML")
        raise InputError(f"{path}, line {error.lineno}: not well-formed {kind} ({cause}).{remedy}") from error
    yield


def _chunks(text: TextIO) -> Iterator[str]:
    """Parts that end where a tag does, or else between words, so that none cuts an entity in two."""
    for chunk in iter(partial(text.read, _CHUNK), ""):
        rest = ""
        while len(rest) < 2000 and (character := text.read(1)):
            rest += character
            if character == ">" or (character.isspace() and len(rest) > 1000):
                break
        yield chunk + rest


def _resolved(chunks: Iterator[str], unresolved: Counter[str]) -> Iterator[str]:
    # Where a file names a DTD, libxml2 drops the entities that it does not know without a word.
    defined: set[str] = set()
    verbatim_until = ""

    def replace(found: re.Match[str]) -> str:
        nonlocal verbatim_until
        if verbatim_until:
            verbatim_until = "" if found[0] == verbatim_until else verbatim_until
        elif found[0] in _VERBATIM:
            verbatim_until = _VERBATIM[found[0]]
        elif found["defined"]:
            defined.add(found["defined"])
        elif found[0].startswith("<?"):
            return "\n" * found[0].count("\n")
        elif (name := found["used"]) and name not in defined:
            if f"{name};" in html5:
                return "".join(f"&#{ord(character)};" for character in html5[f"{name};"])
            unresolved[found[0]] += 1
            return f"&amp;{name};"
        return found[0]

    return (_SPECIAL.sub(replace, chunk) for chunk in chunks)


def _wiki_articles(text: TextIO, path: Path) -> Iterator[str]:
    """WikiExtractor's output as XML. It has a paragraph a line, and only some of its releases escape them."""
    title = None
    for _, line in numbered_lines(text, path):
        if article := _WIKI_ARTICLE.fullmatch(line):
            number, url, title = (escape(unescape(value)) for value in article.groups())
            yield f'<doc id="{number}" url="{url}" title="{title}">\n'
        elif line.strip() == "</doc>":
            yield line
        else:
            paragraph = escape(unescape(" ".join(line.split())))
            yield "\n" if paragraph == title else f"<p>{paragraph}</p>\n"
            title = None
