"""CoNLL-U treebanks, with their own documents, sentences, lemmas and parts of speech."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from pathlib import Path

from ..errors import InputError
from ..text.decoding import Note, numbered_lines, open_text
from ..text.unicode import clean
from .documents import MAX_SENTENCE, Annotation, Document, ReadOptions, Sentence, within_limit

_COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_ID = re.compile(r"(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9})|(?P<empty>\.[0-9]+))?")


@dataclass(frozen=True)
class _Word:
    form: str
    lemma: str | None
    pos: str | None


@dataclass(frozen=True)
class _Token:
    """What stands in the text. A multiword token, such as Spanish "del", holds several words."""

    form: str
    space_after: bool
    words: list[_Word] = field(default_factory=list)


@dataclass(frozen=True)
class _Block:
    """One sentence as the file has it. `document` counts the `newdoc` comments so far."""

    line: int
    document: int
    comments: dict[str, str]
    tokens: list[_Token]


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
    if own_id := first.comments.get("newdoc id"):
        metadata["id"] = own_id
    sentences = (_sentence(block, path, note) for block in chain([first], blocks))
    return Document(f"{name}#{own_id or number}" if number else name, metadata, sentences)


def _blocks(path: Path, options: ReadOptions) -> Iterator[_Block]:
    comments: dict[str, str] = {}
    rows: list[tuple[int, str]] = []
    document = size = 0
    with open_text(path, options.encoding) as text:
        for number, line in chain(numbered_lines(text, path), [(0, "")]):
            line = line.strip()
            if rows and (not line or line.startswith("#")):
                yield _Block(rows[0][0], document, comments, _tokens(rows, path))
                comments, rows, size = {}, [], 0
            if line.startswith("#"):
                key, _, value = map(clean, line[1:].partition("="))
                if key == "global.columns" and value.split() != _COLUMNS:
                    raise InputError(f"{path}, line {number}: CoNLL-U Plus is not read, only CoNLL-U.")
                document += key in ("newdoc", "newdoc id", "newdoc_id")
                if key in ("text", "newdoc id", "newdoc_id") or key.startswith("meta::"):
                    comments[key.replace("newdoc_", "newdoc ")] = value
            elif line:
                if line.count("\t") != len(_COLUMNS) - 1:
                    fields = len(line.split("\t"))
                    raise InputError(
                        f"{path}, line {number}: {fields} field(s) between tabs, where CoNLL-U has 10."
                    )
                rows.append((number, line))
                if (size := size + len(line.split("\t", 2)[1]) + 1) > MAX_SENTENCE + 1:
                    within_limit(" ".join(row.split("\t")[1] for _, row in rows), f"{path}, line {number}")


def _tokens(rows: Sequence[tuple[int, str]], path: Path) -> list[_Token]:
    tokens: list[_Token] = []
    count = covered = 0
    for number, line in rows:
        word_id, form, lemma, pos, *_, misc = map(clean, line.split("\t"))
        parts = _ID.fullmatch(word_id)
        # An empty node stands for a word that the text leaves out.
        if parts and parts["empty"]:
            continue
        if not parts or int(parts["first"]) != count + 1:
            raise InputError(
                f"{path}, line {number}: the word's id is {word_id[:20]!r}, where {count + 1} should follow. "
                "Sentences need a blank line between them."
            )
        if count >= covered:
            tokens.append(_Token(form, "SpaceAfter=No" not in misc.split("|")))
        if parts["last"]:
            covered = int(parts["last"])
        else:
            count += 1
            known = lemma and (lemma != "_" or form == "_")
            tokens[-1].words.append(_Word(form, lemma if known else None, pos.strip("_") or None))
    return tokens


def _sentence(block: _Block, path: Path, note: Note) -> Sentence:
    where = f"{path}, line {block.line}"
    if "text" in block.comments:
        if sentence := _aligned(within_limit(block.comments["text"], where), block.tokens):
            return sentence
        note(f"{path.name}, line {block.line}: the words differ from the `# text` comment, and replace it.")
    text = clean("".join(token.form + " " * token.space_after for token in block.tokens))
    # Without a space, a form that begins with a combining mark merges with the one before.
    spaced = clean(" ".join(token.form for token in block.tokens))
    sentence = _aligned(text, block.tokens) or _aligned(spaced, block.tokens)
    assert sentence is not None
    return sentence


def _aligned(text: str, tokens: Sequence[_Token]) -> Sentence | None:
    """The text with its annotations, if the tokens spell it."""
    annotations: list[Annotation] = []
    position = 0
    for token in tokens:
        position += text.startswith(" ", position)
        if not text.startswith(token.form, position):
            return None
        for word in _surface_words(token):
            if word.form:
                annotations.append(Annotation(position, position + len(word.form), word.lemma, word.pos))
            position += len(word.form)
    return Sentence(text, tuple(annotations)) if position == len(text) else None


def _surface_words(token: _Token) -> list[_Word]:
    """Words that spell their token (do, n't) get a span each. Others (de, el) share the token's."""
    if "".join(word.form for word in token.words) == token.form:
        return token.words
    lemma = _joined([word.lemma for word in token.words])
    return [_Word(token.form, lemma, _joined([word.pos for word in token.words]))]


def _joined(values: Sequence[str | None]) -> str | None:
    return "+".join(value or "_" for value in values) if any(values) else None
