"""The tables that `embed` writes."""

from .schema import TYPE, TYPE_ID, Column, Table

_DOCUMENT = Column("document_id", "BIGINT", "from 0, in corpus order; the same for every model")
_SENTENCE = Column("sentence_id", "BIGINT", "from 0, in corpus order; the same for every model")
_INPUT = Column("input_id", "BIGINT", "from 0, in corpus order")
_WORD = Column("word_id", "INTEGER", "the word's place in its sentence, from 0; NULL for a special token")
_START = Column("token_start", "BIGINT", "its first token_id")
_COUNT = Column("token_count", "INTEGER", "how many rows it has")

DOCUMENTS = Table(
    "documents",
    "a document",
    (
        _DOCUMENT,
        Column("name", "VARCHAR", "the file, book or record"),
        Column("metadata", "JSON", "the record's other fields"),
    ),
)
SENTENCES = Table(
    "sentences",
    "a sentence that was encoded",
    (_SENTENCE, _DOCUMENT, Column("text", "VARCHAR", "in NFC, with single spaces")),
)
INPUTS = Table(
    "inputs",
    "one model input",
    (_INPUT, _START, _COUNT, Column("kind", "VARCHAR", "`pair`, `single`, or `window` of a long sentence")),
)
TOKENS = Table(
    "tokens",
    "a row of the store",
    (
        Column("token_id", "BIGINT", "the row"),
        TYPE_ID,
        TYPE,
        Column("segment", "INTEGER", "0 in the input's first sentence, 1 in its second"),
        Column("position", "INTEGER", "place in the input, from 0"),
        _INPUT,
        _SENTENCE,
        _WORD,
        Column(
            "char_start", "INTEGER", "code points into `sentences.text`, from 0; NULL for a special token"
        ),
        Column("char_end", "INTEGER", "one past the last"),
        Column("special", "BOOLEAN", "added by the tokenizer, like [CLS] and [SEP]"),
    ),
)
WORDS = Table(
    "words",
    "a whole word",
    (
        _SENTENCE,
        _WORD,
        Column("word", "VARCHAR", "as written"),
        _START,
        _COUNT,
        Column("word_start", "INTEGER", "code points into `sentences.text`, from 0"),
        Column("word_end", "INTEGER", "one past the last"),
        Column("lemma", "VARCHAR", "from CoNLL-U; otherwise NULL"),
        Column("pos", "VARCHAR", "part of speech, from CoNLL-U; otherwise NULL"),
    ),
)
TYPES = Table(
    "types",
    "a word piece that occurs",
    (
        TYPE_ID,
        TYPE,
        Column("count", "BIGINT", "its tokens"),
        Column("is_special", "BOOLEAN", "its tokens are special"),
    ),
)

TABLES = (DOCUMENTS, SENTENCES, INPUTS, TOKENS, WORDS, TYPES)
