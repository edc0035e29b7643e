"""Files with a token a line: vertical files, as CWB and Sketch Engine have them, and bare columns."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, groupby, islice
from pathlib import Path
from typing import Any

from ....errors import InputError
from ....wording import clean, counted
from ...text.decoding import Note, numbered_lines, open_text
from ..documents import MAX_SENTENCE, Document, ReadOptions, Sentence, Word, within_limit
from ..metadata import number_or_text
from .tokens import Token, spelt_out

_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[^\W\d][\w:.-]*+)(?P<rest>\s.*?)?(?P<empty>/?)>|<[?!].*>")
_ATTRIBUTE = re.compile(r"""([\w:.-]++)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_DECLARATION = re.compile(r"<!--\s*(?:#vrt positional-attributes|Positional attributes):(.*?)-->")
_DOCUMENTS = ("text", "doc", "document", "article")
_SENTENCES = ("s", "sentence", "seg")
_BLOCKS = ("p", "paragraph", "head", "u", "l", "div", "chapter", "item", "title", "sp")
_OTHER_NAMES = {"form": "word", "token": "word", "tag": "pos", "upos": "pos"}
_OTHER_NAMES |= {"msd": "feats", "ref": "id", "dephead": "head"}  # Korp's
# Sketch Engine's lemma, with a letter for its part of speech.
_LEMPOS = re.compile(r".+-[a-z]")
_SAMPLE_LINES = 2000


@dataclass(frozen=True)
class _Layout:
    """With `bounded`, blank lines end the sentences. `guessed` is whether nothing named the columns."""

    columns: list[str]
    separator: str | None
    marked_up: bool
    bounded: bool
    guessed: bool


@dataclass(frozen=True)
class _Placed:
    """A sentence, with the number and the metadata of its document."""

    document: int
    metadata: dict[str, Any]
    sentence: Sentence


def looks_vertical(lines: Sequence[str]) -> bool:
    """Tags on lines of their own, around lines that each hold a token."""
    filled = [line.rstrip() for line in lines[:_SAMPLE_LINES] if line.strip()]
    tokens = [line for line in filled if not _TAG.fullmatch(line.strip())]
    alone = [line for line in tokens if re.match(r"[^\s<]+(?:\t|$)", line) and "</" not in line]
    return len(filled) > len(tokens) > 1 and filled[0][0] == "<" and len(alone) >= 0.9 * len(tokens)


def check_vertical(path: Path, options: ReadOptions) -> None:
    if not list(islice(_sentences(path, options, _layout(path, options)), 20)):
        raise InputError(f"{path}: the file has no tokens.")


def read_vertical(path: Path, name: str, options: ReadOptions, note: Note) -> Iterator[Document]:
    """A document for each `text` or `doc`, or else one for the file."""
    layout = _layout(path, options)
    if layout.guessed and len(layout.columns) > 1:
        note(
            f"{path.name}: its columns are taken as {','.join(layout.columns)}. --token-columns names others."
        )
    for number, group in groupby(_sentences(path, options, layout), lambda placed: placed.document):
        first = next(group)
        own = f"{name}#{first.metadata.get('id') or number}" if number else name
        yield Document(own, first.metadata, (placed.sentence for placed in chain([first], group)))


def _layout(path: Path, options: ReadOptions) -> _Layout:
    with open_text(path, options.encoding) as text:
        lines = [line.strip(" \n") for _, line in islice(numbered_lines(text, path), _SAMPLE_LINES)]
    marked_up = any(map(_TAG.fullmatch, lines))
    separator = "\t" if marked_up or any("\t" in line for line in lines) else None
    rows = [line.split(separator) for line in lines if _is_token(line, separator)]
    declared = next((found[1] for line in lines if (found := _DECLARATION.match(line))), "")
    names = (options.token_columns or declared).lower().replace(",", " ").replace("/", "").split()
    # Where a file has both `pos` and `tag`, each keeps its name.
    columns = [one if _OTHER_NAMES.get(one) in names else _OTHER_NAMES.get(one, one) for one in names]
    if names and ("word" not in columns or len(set(columns)) < len(columns)):
        raise InputError(f"{path}: --token-columns must name each column once, and one of them `word`.")
    bounded = not marked_up and "\n\n" in "\n".join(lines).strip()
    return _Layout(columns or _guessed_columns(rows), separator, marked_up, bounded, not names)


def _is_token(line: str, separator: str | None) -> bool:
    comment = line.startswith("# ") and separator == "\t" and "\t" not in line
    return (
        bool(line.strip()) and not comment and not _TAG.fullmatch(line) and not line.startswith("-DOCSTART-")
    )


def _guessed_columns(rows: list[list[str]]) -> list[str]:
    """The word comes first, but for a number. A lemma is often the word itself, and a tag is unlike it."""
    names = [f"column_{number}" for number in range(1, max(map(len, rows), default=1) + 1)]
    columns = list(zip(*(row for row in rows if len(row) == len(names)), strict=True))
    rest = [at for at, cells in enumerate(columns) if not all(map(str.isdigit, cells))] or [0]
    names[word := rest.pop(0)] = "word"

    def alike(at: int, letters: int | None) -> float:
        pairs = [
            (form, cell) for form, cell in zip(columns[word], columns[at], strict=True) if form.isalpha()
        ]
        return sum(form.lower()[:letters] == cell.lower()[:letters] for form, cell in pairs) / (
            len(pairs) or 1
        )

    # The word in lower case is more like the word than its lemma is.
    if lemmas := [at for at in rest if alike(at, None) >= 0.2]:
        names[max(lemmas, key=lambda at: alike(at, None) % 1)] = "lemma"
    for at in rest:
        entities = any(re.match("[BI]-", cell) for cell in columns[at])
        if all(map(_LEMPOS.fullmatch, columns[at])) and "lempos" not in names:
            names[at] = "lempos"
        elif at not in lemmas and alike(at, 2) < 0.5 and not entities and "pos" not in names:
            names[at] = "pos"
    return names


def _sentences(path: Path, options: ReadOptions, layout: _Layout) -> Iterator[_Placed]:
    # The elements that are open, the outermost first, with their attributes.
    around: dict[str, dict[str, Any]] = {}
    tokens: list[Token] = []
    document = size = 0
    stopped, opening = False, around

    def finished() -> Iterator[_Placed]:
        nonlocal size, stopped
        if tokens:
            metadata, attributes = _attributes(opening)
            yield _Placed(document, metadata, replace(spelt_out(tokens), attributes=attributes))
        tokens.clear()
        size, stopped = 0, False

    with open_text(path, options.encoding) as text:
        for number, line in numbered_lines(text, path):
            line = line.strip(" \n")
            in_sentence = any(name in around for name in _SENTENCES)
            if _is_token(line, layout.separator):
                word = _word(line, layout, f"{path}, line {number}", _stretches(around))
                # Where nothing marks the sentences, a full stop that is a token of its own ends one.
                if stopped and word.form.strip(".!?…)]”’»"):
                    yield from finished()
                stopped |= not in_sentence and not layout.bounded and not word.form.strip(".!?…。！？")
                opening = opening if tokens else dict(around)
                word = replace(word, source_id=word.source_id or len(tokens) + 1)
                tokens.append(Token(word.form, "SpaceAfter=No" not in line, [word]))
                if (size := size + len(word.form) + 1) > MAX_SENTENCE + 1:
                    within_limit(" ".join(token.form for token in tokens), f"{path}, line {number}")
            elif not (tag := _TAG.fullmatch(line)):
                if not in_sentence:
                    yield from finished()
                document += line.startswith("-DOCSTART-")
            elif (name := (tag["name"] or "").lower()) == "g" and tokens:
                tokens[-1].space_after = False
            elif name and not tag["empty"]:
                if name in _SENTENCES + _DOCUMENTS or (name in _BLOCKS and not in_sentence):
                    yield from finished()
                document += name in _DOCUMENTS and not tag["closes"]
                around.pop(name, None)
                if not tag["closes"]:
                    pairs = _ATTRIBUTE.findall(tag["rest"] or "")
                    around[name] = {
                        key.lower(): number_or_text(clean(_unescaped("".join(value))))
                        for key, *value in pairs
                    }
    yield from finished()


def _attributes(around: dict[str, dict[str, Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The document's and the sentence's. Those of other elements have the element's name before theirs."""
    names = list(around)
    last = max((at for at, name in enumerate(names) if name in _DOCUMENTS), default=-1)
    metadata: dict[str, Any] = {}
    attributes: dict[str, Any] = {}
    for at, name in enumerate(names):
        prefix = "" if at == last or name in _SENTENCES else f"{name}_"
        (metadata if at <= last else attributes).update(
            {prefix + key: one for key, one in around[name].items()}
        )
        if name in _SENTENCES:
            break
    return metadata, attributes


def _stretches(around: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Elements within a sentence, such as a name's, are attributes of their words."""
    found: dict[str, Any] = {}
    for name in list(dropwhile(lambda name: name not in _SENTENCES, around))[1:]:
        found |= {name: ""} | {f"{name}_{key}": one for key, one in around[name].items()}
    return found


def _word(line: str, layout: _Layout, where: str, stretches: dict[str, Any]) -> Word:
    cells = [clean(_unescaped(cell) if layout.marked_up else cell) for cell in line.split(layout.separator)]
    if len(cells) != len(layout.columns) and (len(cells) > 1 or " " in cells[0]):
        raise InputError(
            f"{where}: {counted(len(cells), 'column')}, where a token has these: {','.join(layout.columns)}."
        )
    row = dict(zip(layout.columns, cells, strict=False))
    form = row.pop("word", cells[0])
    known = {name: cell for name, cell in row.items() if cell and (cell != "_" or form == "_")}
    source_id, head = (
        int(known.pop(name)) if re.fullmatch("[0-9]{1,9}", known.get(name, "")) else None
        for name in ("id", "head")
    )
    lemma, pos, xpos, feats, deprel = (
        known.pop(name, None) for name in ("lemma", "pos", "xpos", "feats", "deprel")
    )
    if not lemma and _LEMPOS.fullmatch(known.get("lempos", "")):
        lemma = known["lempos"][:-2]
    return Word(form, lemma, pos, source_id, xpos, feats, head, deprel, stretches | known)


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text
