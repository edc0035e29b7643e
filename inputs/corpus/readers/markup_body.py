"""Gathers the running text of an XML or HTML file from the parser's events, a paragraph at a time."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

from ....errors import InputError
from ...text.limits import MAX_RECORD
from ..documents import text_size
from .markup_elements import (
    ANNOTATIONS,
    FIELDS,
    PREFERRED_READINGS,
    XML_ROLES,
    Role,
    edition_date,
    header_fields,
    html_role,
    is_html_block,
)

# Put around the elements of a file, which may have several at the top. Errors name it if a file stops short.
OUTERMOST = "end-of-file"
MAX_DEPTH = 10_000

# No parser lets these characters through, so they can mark places in a paragraph until it is complete.
_JOIN, _TOKEN = "\0\1", "\0\2"
_JOINED = re.compile(rf"(?:[-\u2010¬\xad](?=\s*+{_JOIN}-))?(?<!\s)\s*+(?:{_JOIN}[-+]\s*+)++")
_SPACED_TOKENS = re.compile(rf"\s{_TOKEN}|{_TOKEN}\s")
_TOKEN_GAP = re.compile(rf"(?<![(\[“‘¿¡-]){_TOKEN}{_TOKEN}(?![.,;:!?)\]”’…-]|'\w|n['’]t)")
_BLOCKS = ("document", "division", "paragraph", "sentence")
_ONE_DOCUMENT = ("html", "tei", "tei.2", "bncdoc")
_LONGEST_FIELD = 500


@dataclass(eq=False)
class Part:
    """An element that becomes a document if it has text. `scopes` are its fields and those around it."""

    scopes: list[dict[str, str]]
    is_file: bool
    known: dict[str, str] | None = None

    def fields(self) -> dict[str, str]:
        """Return the fields that stood before its text, and any others that have been read since."""
        fields = {key: value for scope in self.scopes for key, value in scope.items()}
        self.known = fields | (self.known or {})
        return self.known


@dataclass(frozen=True)
class Paragraph:
    """A block of text, and the part that it is in. With `is_sentence`, the file marks it as one sentence."""

    part: Part
    text: str
    is_sentence: bool


@dataclass(slots=True)
class _Open:
    """An element that has not ended yet."""

    tag: str
    role: Role
    fields: dict[str, str]
    part: Part
    in_body: bool
    in_sentence: bool = False
    in_article: bool = False
    keeps_lines: bool = True
    has_text: bool = False
    # Text that was taken for fields is lost unless a document gets them.
    field_size: int = 0
    describes_a_part: bool = False
    # For a <choice>: where its reading starts in the paragraph, and which element gave it.
    mark: int = 0
    reading: str = ""


@dataclass
class _Skipped:
    """An element that is not running text, while it lasts."""

    tag: str
    role: Role
    tree: TreeBuilder | None
    depth: int = 0
    elements: int = 0

    def growing_tree(self) -> TreeBuilder | None:
        """Return the header's tree while it is small. What is wanted comes before any list of speakers."""
        return self.tree if self.elements < 50_000 and self.depth < 100 else None


@dataclass
class Body:
    """A target for lxml's parsers. Take what is complete from `paragraphs` as the parser goes.

    `holders` are the elements that hold a record's text. If there are any, what is beside them is metadata.
    """

    path: Path
    html: bool
    holders: frozenset[str] = frozenset()
    paragraphs: list[Paragraph] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    kept: int = 0
    lost: int = 0
    dated_by_edition: bool = False
    # Where no holder says what is text: the elements that had some, and whether each is of an unknown kind.
    taken_from: dict[str, bool] = field(default_factory=dict)
    # Fields that took another value after a document's text had begun.
    changed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        fields: dict[str, str] = {}
        self._open = [_Open("", "division", fields, Part([fields], True), not self.holders)]
        self._skipped: _Skipped | None = None
        self._pieces: list[str] = []
        self._size = 0
        # Whether an element of an unknown kind has just ended.
        self._may_break = False
        # The text of a field that has just ended.
        self._last_field = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        tag = _local(tag)
        if tag == OUTERMOST:
            return
        fields = {_local(key): value for key, value in attributes.items()} if attributes else {}
        if self._skipped is None:
            self.html = self.html or (tag == "html" and len(self._open) == 1)
            role = self._role(tag, fields)
            if role in ("header", "omitted", "code"):
                self._skip(tag, role)
            else:
                self._enter(tag, role, fields)
        if skipped := self._skipped:
            skipped.depth += 1
            skipped.elements += 1
            if tree := skipped.growing_tree():
                tree.start(tag, fields)

    def data(self, text: str) -> None:
        if skipped := self._skipped:
            if tree := skipped.growing_tree():
                tree.data(text)
            # An element that is never closed swallows the rest of a page, down to its last tags.
            if skipped.role == "omitted" or "</body>" in text:
                self.lost += text_size(text)
            return
        element = self._open[-1]
        if not text.isspace():
            if self._last_field and text[0] in " ,.'’" and element.in_body:
                self._pieces.append(self._last_field)  # it was the first words of a sentence after all
            element.has_text = True
            self._may_break = False
            self._last_field = ""
            if not self.holders and element.role in (*_BLOCKS, "unknown"):
                self.taken_from[element.tag] = element.role == "unknown"
        elif element.role == "choice" or element.tag == "subst":
            return
        elif "\n" in text:
            self._last_field = ""
        self._pieces.append(text if element.keeps_lines else text.replace("\n", " "))
        self._size += len(text)
        if self._size > MAX_RECORD:
            raise InputError(
                f"{self.path}: a paragraph is longer than the limit of {MAX_RECORD:,} characters."
            )

    def comment(self, text: str) -> None:
        if self.html and "</body>" in text:
            self.left_out["!--"] += 1
            self.lost += text_size(text)

    def end(self, tag: str) -> None:
        if skipped := self._skipped:
            if tree := skipped.growing_tree():
                tree.end(_local(tag))
            skipped.depth -= 1
            if not skipped.depth:
                self._skipped = None
                self._read_header(skipped)
        elif len(self._open) > 1:
            self._leave()

    def close(self) -> None:
        self._end_paragraph()

    def _role(self, tag: str, attributes: dict[str, str]) -> Role:
        """Decide what an element does to the running text, by its name and by what it stands in."""
        parent = self._open[-1]
        if self.html:
            return html_role(tag, attributes, parent.in_article)
        role = XML_ROLES.get(tag, "unknown")
        if parent.role == "choice":
            return self._reading(parent, tag)
        if parent.role == "token" and tag in ANNOTATIONS:
            return "code"
        among_text = parent.has_text or parent.role in ("paragraph", "sentence", "line", "token", "inline")
        if (tag in self.holders and not parent.in_body) or (tag == "text" and not among_text):
            return "document"
        if tag in ("head", "info", "front") and not parent.in_body:
            return "header"
        if tag == "head" and (parent.has_text or parent.tag == "context"):
            return "inline"  # the target word, as in Senseval
        if role != "unknown":
            return "division" if role == "inline" and not parent.tag else role
        if tag == "seg" and parent.tag == "u" and not parent.has_text:
            return "paragraph"  # as in ParlaMint
        if among_text:
            return "inline"
        return "header" if tag in FIELDS and (parent.role == "document" or not self._in_holder()) else role

    def _in_holder(self) -> bool:
        return bool(self.holders) and self._open[-1].in_body

    def _reading(self, choice: _Open, tag: str) -> Role:
        """Return the role of a child of <choice>. The first is read, unless a preferred one replaces it."""
        if choice.reading:
            if tag not in PREFERRED_READINGS or choice.reading in PREFERRED_READINGS:
                return "omitted"
            self.left_out[choice.reading] += 1
            self.lost += text_size("".join(self._pieces[choice.mark :]))
            del self._pieces[choice.mark :]
        choice.reading = tag
        return "choice" if tag == "rdggrp" else "inline"

    def _skip(self, tag: str, role: Role) -> None:
        """Begin to pass over an element that is not running text. A header is kept as a tree."""
        self._skipped = _Skipped(tag, role, TreeBuilder() if role == "header" else None)
        if role == "omitted" or tag in ("script", "style") or (role == "header" and not self.html):
            self.left_out[tag] += 1
        if self.html and is_html_block(tag):
            self._end_paragraph()
        elif tag in ("gap", "stage", "vocal", "kinesic", "incident"):
            self._pieces.append(" ")

    def _read_header(self, skipped: _Skipped) -> None:
        """Give the fields of a header that has just ended to the element that it describes."""
        if skipped.tree is None:
            return
        header = skipped.tree.close()
        fields = header_fields(header)
        owner = self._open[0 if self.html else -1]
        if "date" not in fields and owner.tag != "teicorpus" and (date := edition_date(header)):
            fields["date"] = date
            self.dated_by_edition = True
        if self.html:
            owner.fields.update(fields | owner.fields)
        else:
            self._last_field = fields.get(skipped.tag, "")
            for key, value in fields.items():
                self._set_field(owner, key, value)

    def _set_field(self, owner: _Open, key: str, value: str) -> None:
        """Record a field, and count the text that is lost by being taken for one."""
        begun = owner.part.known is not None or "".join(self._pieces).strip()
        if begun and owner.describes_a_part and owner.in_body and owner.fields.get(key, value) != value:
            self.changed.add(key)
        if len(value) > _LONGEST_FIELD or key in owner.fields:
            self.lost += text_size(value)
        else:
            owner.field_size += text_size(value)
        owner.fields[key] = value

    def _enter(self, tag: str, role: Role, fields: dict[str, str]) -> None:
        """Open an element that may hold running text, and end the paragraph before it if it is a block."""
        parent = self._open[-1]
        if len(self._open) > MAX_DEPTH:
            raise InputError(f"{self.path}: elements are nested deeper than the limit of {MAX_DEPTH:,}.")
        if role in _BLOCKS and parent.in_sentence and parent.in_body:
            role = "line"
        if role in _BLOCKS or role == "unknown" or self._may_break or not parent.in_body:
            self._end_paragraph()
        self._last_field = ""
        element = _Open(tag, role, fields, parent.part, parent.in_body or self.html or tag in self.holders)
        element.in_sentence = parent.in_sentence or role == "sentence"
        element.in_article = parent.in_article or tag in ("article", "main", "section")
        if self.html:
            element.keeps_lines = tag == "pre" or (parent.keeps_lines and bool(parent.tag))
        else:
            element.keeps_lines = parent.keeps_lines and role not in ("paragraph", "line")
            if role == "document" or not (parent.tag or role in ("paragraph", "sentence")):
                element.part = self._new_part(element)
        self._open.append(element)
        if role == "choice":
            element.mark = len(self._pieces)
        elif fields.get("break") == "no" or (
            tag == "lb" and "".join(self._pieces[-1:]).endswith(("¬", "\xad"))
        ):
            self._pieces.append(f"{_JOIN}-")
        elif role == "line":
            self._pieces.append("\n" if tag == "br" else " ")
        elif role == "token":
            parent.has_text = True
            self._mark_token(element, "left")

    def _new_part(self, element: _Open) -> Part:
        """Start a document, which takes the fields of every element around it but the corpus's."""
        scopes = [outer for outer in self._open[1:] if "corpus" not in outer.tag] + [element]
        if len(self._open) == 1:
            is_file = element.tag != "doc"
        else:
            is_file = self._open[1].tag in _ONE_DOCUMENT and self._open[-1].tag != "group"
        for scope in scopes:
            scope.describes_a_part = True
        return Part([scope.fields for scope in scopes], is_file)

    def _leave(self) -> None:
        element = self._open[-1]
        if element.role in _BLOCKS or not element.in_body or len(self._open) == 2:
            self._end_paragraph(as_field=not element.in_body and element.role in ("unknown", "inline"))
        elif element.role == "unknown":
            self._may_break = True
        elif element.role == "token":
            self._mark_token(element, "right")
        elif element.role == "line" and element.has_text:
            self._pieces.append(" ")
        if not element.describes_a_part:
            self.lost += element.field_size
        self._open.pop()

    def _mark_token(self, token: _Open, side: str) -> None:
        """Mark the left or right edge of a token, for `_spaced` to decide whether a space goes there."""
        if token.fields.get("join") in (side, "both"):
            self._pieces.append(f"{_JOIN}+")
        elif "c5" not in token.fields:  # the BNC's words hold their own spaces
            self._pieces.append(_TOKEN)

    def _end_paragraph(self, as_field: bool = False) -> None:
        """Finish the text so far: as a paragraph if it is in the body, else as a field or as lost text."""
        text = _spaced("".join(self._pieces))
        self._pieces, self._size = [], 0
        self._may_break = False
        size = text_size(text)
        if not size:
            return
        element = self._open[-1]
        if element.in_body:
            if element.part.known is None:
                element.part.fields()
            self.kept += size
            self.paragraphs.append(Paragraph(element.part, text, element.in_sentence))
            return
        self.left_out[element.tag] += 1
        if as_field:
            self._set_field(self._open[-2], element.tag, text)
        else:
            self.lost += size


def _local(name: str) -> str:
    """Return a name in lower case, without its namespace."""
    return name.rpartition("}")[2].lower()


def _spaced(text: str) -> str:
    """Turn the marks of tokens and joins in a paragraph into spaces, or into the lack of them."""
    if "\0" not in text:
        return text
    # Some files put no space between any two tokens. Others put none only where the source had none.
    if not _SPACED_TOKENS.search(text.strip()):
        text = _TOKEN_GAP.sub(" ", text)
    return _JOINED.sub("", text.replace(_TOKEN, ""))
