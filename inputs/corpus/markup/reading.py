"""TEI, other XML and HTML: the text of the body, with what the header says of it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path

from ....errors import InputError
from ....wording import clean, counted
from ...text.decoding import Note, open_bytes, open_text
from ..documents import WARNING, Document, ReadOptions, Sentence, within_limit
from ..prose.gutenberg_body import body_lines
from ..prose.languages import Language, find_language
from ..prose.lost_text import warn_of_loss
from ..prose.splitter import split_sentences
from ..prose.stray_markup import note_markup
from .body import Body, Paragraph
from .header import document_metadata
from .parsing import MAX_PAGE, markup_encoding, parse_html, parse_xml

# Characters: how far to look for the elements that hold text, and for fields that follow a record's text.
_AHEAD = 1 << 20
_CHECKED_PARTS = 128
_HOLDERS = ("text", "body", "content", "wtext", "stext")


class _NoTarget:
    """Has the parser check a file and build nothing."""

    def close(self) -> None:
        pass


def check_xml(path: Path, options: ReadOptions) -> None:
    """Refuse a file that does not begin as well-formed XML."""
    encoding = markup_encoding(path, options.encoding)
    _holders(path, encoding, options)
    for _ in islice(parse_xml(path, encoding, _NoTarget(), Counter()), _CHECKED_PARTS):
        pass


def check_html(path: Path, options: ReadOptions) -> None:
    """Refuse a page that is too large, or does not begin as text in its encoding. Any text is HTML."""
    with open_bytes(path) as raw:
        raw.seek(MAX_PAGE)
        if raw.read(1):
            raise InputError(f"{path}: larger than the limit of {MAX_PAGE:,} bytes for HTML. Split it.")
    with open_text(path, markup_encoding(path, options.encoding)) as text:
        text.read(_AHEAD)


def read_xml(path: Path, name: str, options: ReadOptions, note: Note) -> Iterator[Document]:
    """A document for each <doc> or <text>, or else for the file."""
    encoding = markup_encoding(path, options.encoding, note)
    body = Body(path, html=False, holders=_holders(path, encoding, options))
    unresolved: Counter[str] = Counter()
    yield from _documents(body, parse_xml(path, encoding, body, unresolved), name, options, note)
    remedy = "If one element holds each record's text, name it with --text-column."
    if len(body.taken_from) > 1 and any(body.taken_from.values()):
        listed = ", ".join(f"<{tag}>" for tag in islice(body.taken_from, 12))
        note(f"{WARNING} {path.name}: has no <text> or <body>, so all of these are text: {listed}. {remedy}")
    if body.changed:
        note(
            f"{WARNING} {path.name}: {', '.join(sorted(body.changed))} changes within a document, which gets "
            f"only one value. {remedy}"
        )
    if unresolved:
        note(
            f"{WARNING} {path.name}: {counted(unresolved.total(), 'use')} of entities that it does not spell "
            f"out stay in the text as written: {' '.join(islice(unresolved, 5))}. No DTD or other file is "
            "read. If you trust the file, `xmllint --noent --loaddtd` writes them out."
        )


def read_html(path: Path, name: str, options: ReadOptions, note: Note) -> Iterator[Document]:
    """A page is one document."""
    body = Body(path, html=True)
    return _documents(
        body, parse_html(path, markup_encoding(path, options.encoding, note), body), name, options, note
    )


def _holders(path: Path, encoding: str, options: ReadOptions) -> frozenset[str]:
    wanted = [options.text_column.lower()] if options.text_column else _HOLDERS
    with open_text(path, encoding) as text:
        head = re.sub(r"(?s)<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)", "", text.read(_AHEAD))
    if re.search(rf"(?i)<(?:\w+:)?(?:{'|'.join(map(re.escape, wanted))})(?:\s[^<>]*)?(?<!/)>", head):
        return frozenset(wanted)
    if options.text_column:
        present = ", ".join(islice(dict.fromkeys(re.findall(r"<([^\W\d][\w.:-]*)", head)), 30))
        raise InputError(f"{path}: has no element <{options.text_column}>. It has: {present}.")
    return frozenset()


def _documents(
    body: Body, parsing: Iterator[None], name: str, options: ReadOptions, note: Note
) -> Iterator[Document]:
    language, path = find_language(options.language), body.path
    parts = groupby(_paragraphs(body, parsing, note), lambda paragraph: paragraph.part)
    for number, (part, group) in enumerate(parts, 1):
        paragraphs = _read_ahead(group)
        if body.html:
            sentences = _page_sentences(paragraphs, language, path, note)
        else:
            sentences = _sentences(paragraphs, language, path)
        own_name = name if part.is_file and number == 1 else f"{name}#{number}"
        yield Document(own_name, document_metadata(part.fields()), sentences)
    if body.left_out:
        listed = ", ".join(f"{count:,} <{tag}>" for tag, count in body.left_out.most_common(12))
        note(
            f"{path.name}: left out of the running text: {listed}{', and more' * (len(body.left_out) > 12)}."
        )
    if body.dated_by_edition:
        note(f"{path.name}: `date` is that of <publicationStmt>, which may be the file's and not the work's.")
    warn_of_loss(path.name, body.kept, body.lost, "notes, page furniture and the like", note)


def _paragraphs(body: Body, parsing: Iterator[None], note: Note) -> Iterator[Paragraph]:
    noted = False
    for _ in parsing:
        complete, body.paragraphs = body.paragraphs, []
        for paragraph in complete:
            noted = noted or note_markup(body.path.name, paragraph.text, note)
            yield paragraph


def _read_ahead(paragraphs: Iterator[Paragraph]) -> Iterator[Paragraph]:
    held, size = [], 0
    for paragraph in paragraphs:
        held.append(paragraph)
        if (size := size + len(paragraph.text) + 100) > _AHEAD:
            break
    return chain(held, paragraphs)


def _sentences(paragraphs: Iterable[Paragraph], language: Language, path: Path) -> Iterator[Sentence]:
    for paragraph in paragraphs:
        if paragraph.is_sentence:
            yield Sentence(within_limit(clean(paragraph.text), str(path)))
        else:
            yield from split_sentences(paragraph.text.split("\n"), language, str(path))


def _page_sentences(
    paragraphs: Iterable[Paragraph], language: Language, path: Path, note: Note
) -> Iterator[Sentence]:
    lines = (f"{line}\n" for paragraph in paragraphs for line in [*paragraph.text.strip().split("\n"), ""])
    book = body_lines(enumerate(lines, 1), f"the text of {path.name}", note)
    return split_sentences((line for _, line in book), language, str(path))
