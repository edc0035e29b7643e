"""CoNLL-U and CoNLL-U Plus treebanks, with their own documents, sentences and words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from pathlib import Path

from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELDS, parse_id_value, parse_pair_value

from ....errors import InputError
from ....wording import clean, counted
from ...text.decoding import Note, numbered_lines, open_text
from ..documents import MAX_SENTENCE, Document, ReadOptions, Sentence, Word, within_limit
from .tokens import Token, aligned, spelt_out

# STREUSLE's .conllulex files do not name their columns.
_CONLLULEX = ("smwe", "lexcat", "lexlemma", "ss", "ss2", "wmwe", "wcat", "wlemma", "lextag")
_NEW_DOCUMENT = ("newdoc", "newdoc id", "newdoc_id")


@dataclass(frozen=True)
class _Block:
    """One sentence as the file has it. `document` counts the `newdoc` comments so far."""

    line: int
    document: int
    comments: dict[str, str]
    tokens: list[Token]


def check_conllu(path: Path, options: ReadOptions) -> None:
    """Refuse a file whose first sentences are not CoNLL-U."""
    if not list(islice(_blocks(path, options), 20)):
        raise InputError(f"{path}: the file has no CoNLL-U sentences.")


def read_conllu(path: Path, name: str, options: ReadOptions, note: Note) -> Iterator[Document]:
    """A document for each `newdoc` comment, or else one for the file."""
    for number, blocks in groupby(_blocks(path, options), lambda block: block.document):
        yield _document(path, name, number, blocks, note)


def _document(path: Path, name: str, number: int, blocks: Iterator[_Block], note: Note) -> Document:
    first = next(blocks)
    metadata = {
        key.removeprefix("meta::").lower(): value
        for key, value in first.comments.items()
        if key.startswith("meta::")
    }
    if own_id := first.comments.get("newdoc id") or first.comments.get("newdoc_id"):
        metadata["id"] = own_id
    sentences = (_sentence(block, path, note) for block in chain([first], blocks))
    return Document(f"{name}#{own_id or number}" if number else name, metadata, sentences)


def _blocks(path: Path, options: ReadOptions) -> Iterator[_Block]:
    comments: dict[str, str] = {}
    rows: list[tuple[int, dict[str, str]]] = []
    columns = given = _columns((options.token_columns or "").replace(",", " "), f"{path}: --token-columns")
    document = size = 0
    with open_text(path, options.encoding) as text:
        for number, line in chain(numbered_lines(text, path), [(0, "")]):
            line = line.strip()
            # Where the form comes first, it may be a #.
            comment = line.startswith("#") and not (columns[:1] == ("form",) and "\t" in line)
            if rows and (comment or not line):
                yield _Block(rows[0][0], document, comments, _tokens(rows, path))
                comments, rows, size = {}, [], 0
            if comment:
                key, value = (clean(part or "") for part in parse_pair_value(line[1:]))
                document += key in _NEW_DOCUMENT
                if key == "global.columns":
                    columns = given or _columns(value, f"{path}, line {number}: global.columns")
                elif value:
                    comments[key] = value
            elif line:
                cells = line.split("\t")
                columns = columns or DEFAULT_FIELDS + _CONLLULEX * (len(cells) == 19)
                if len(cells) != len(columns):
                    raise InputError(
                        f"{path}, line {number}: {counted(len(cells), 'field')} between tabs, where "
                        f"CoNLL-U has {len(columns)}. Name other columns with --token-columns, or give "
                        "--format vrt for any file with a token a line."
                    )
                rows.append((number, dict(zip(columns, map(clean, cells), strict=True))))
                if (size := size + len(rows[-1][1]["form"]) + 1) > MAX_SENTENCE + 1:
                    within_limit(" ".join(row["form"] for _, row in rows), f"{path}, line {number}")


def _columns(names: str, where: str) -> tuple[str, ...]:
    columns = tuple({"word": "form", "pos": "upos"}.get(name, name) for name in names.lower().split())
    if columns and ("form" not in columns or len(set(columns)) < len(columns)):
        raise InputError(f"{where} must name each column once, FORM among them.")
    return columns


def _tokens(rows: Sequence[tuple[int, dict[str, str]]], path: Path) -> list[Token]:
    tokens: list[Token] = []
    count = covered = 0
    for number, row in rows:
        written = row.pop("id", str(count + 1))
        try:
            own = parse_id_value(written[:30])
        except ParseException:
            own = None
        first, mark, last = own if isinstance(own, tuple) else (own, "", 0)
        if mark == ".":  # an empty node stands for a word that the text leaves out
            continue
        if first != count + 1:
            raise InputError(
                f"{path}, line {number}: the word's id is {written[:20]!r}, where {count + 1} should follow. "
                "Sentences need a blank line between them."
            )
        if count >= covered:
            tokens.append(Token(row["form"], "SpaceAfter=No" not in row.get("misc", "").split("|")))
        if last:
            covered = last
        else:
            count += 1
            tokens[-1].words.append(_word(count, row))
    if covered > count:
        raise InputError(f"{path}, line {rows[-1][0]}: the sentence ends within a multiword token.")
    return tokens


def _word(number: int, row: dict[str, str]) -> Word:
    form = row.pop("form")
    known = {
        key: cell for key, cell in row.items() if cell and (cell != "_" or (key, form) == ("lemma", "_"))
    }
    head = int(known.pop("head")) if known.get("head", "").isdecimal() and len(known["head"]) < 9 else None
    lemma, pos, xpos, feats, deprel = (
        known.pop(name, None) for name in ("lemma", "upos", "xpos", "feats", "deprel")
    )
    return Word(form, lemma, pos, number, xpos, feats, head, deprel, known)


def _sentence(block: _Block, path: Path, note: Note) -> Sentence:
    comments = dict(block.comments)
    text = comments.pop("text", None)
    sentence = aligned(within_limit(text, f"{path}, line {block.line}"), block.tokens) if text else None
    if text and not sentence:
        note(f"{path.name}, line {block.line}: the words differ from the `# text` comment, and replace it.")
    own = {key: value for key, value in comments.items() if not key.startswith(("newdoc", "meta::"))}
    return replace(sentence or spelt_out(block.tokens), attributes=own)
