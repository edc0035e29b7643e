"""A document's title, author and date, from a TEI header, a page's head or a record's fields."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element

from ....wording import clean
from ..metadata import exact_number
from .roles import FIELDS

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
    """What a header, a <meta> or a single field such as <title> says. Names of elements are in lower case."""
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
    """When the file was published, which for a digitised book is centuries after the book."""
    return next(map(_value, header.iterfind("filedesc/publicationstmt//date")), "")


def document_metadata(fields: Mapping[str, str]) -> dict[str, Any]:
    """Fields with numbers as numbers, and with a `year` where the date names just one."""
    metadata: dict[str, Any] = {}
    for key, written in fields.items():
        if (value := clean(written)) and key not in ("schemalocation", "nonamespaceschemalocation", "space"):
            number = None if key in ("title", "author", "date") else exact_number(value)
            metadata[key] = value if number is None else number
    if len(years := set(_YEAR.findall(metadata.get("date", "")))) == 1:
        metadata.setdefault("year", int(years.pop()))
    return metadata


def _value(element: Element) -> str:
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
