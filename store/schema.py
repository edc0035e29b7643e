"""How a SQL table is declared, and the tables that `embed` writes.

A table's Parquet files, its view and its reference page all follow from its declaration.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """A column of a table. `type` is DuckDB's name for its type."""

    name: str
    type: str
    meaning: str


@dataclass(frozen=True)
class Table:
    """A table of a run. `row` completes the phrase "a row is ...".

    A table with a `token_id` can `offer` columns to occurrences, where `--where` and `--by` can name them.
    Each is a name and a SQL aggregate over one token's rows, in which `{layer}` and `{key}` are those in
    use, and `{targets}` is whether marked targets are studied.

    A table that is made from a file which users edit has `withheld`. Given the run's location and contents,
    that says why the table no longer matches the file, or returns None. A query that reads it then fails.

    A table in which one result can supersede another's rows has `shown`. Given the results by name, that
    returns the SQL condition on the rows to show, or None for all.

    A `mapped` table was made by a user's function. It has one row for each token, so it offers plain columns.
    """

    name: str
    row: str
    columns: tuple[Column, ...]
    offers: tuple[tuple[str, str], ...] = ()
    withheld: Callable[..., str | None] | None = None
    shown: Callable[..., str | None] | None = None
    mapped: bool = False


LAYER = Column("layer", "INTEGER", "the model layer")
TYPE_ID = Column("type_id", "BIGINT", "the tokenizer's id")
TYPE = Column("type", "VARCHAR", "the word piece")
SEGMENT = Column("segment", "INTEGER", "0 or 1")
BIN = (
    Column("bin_low", "DOUBLE", "inclusive"),
    Column("bin_high", "DOUBLE", "exclusive, except in the last bin"),
    Column("count", "BIGINT", "values in the bin"),
)
FREQUENCY_BIN = (
    Column("count_low", "BIGINT", "the least number of tokens of a type in this bin"),
    Column("count_high", "BIGINT", "the greatest"),
    Column("types", "BIGINT", "types in the bin"),
)
SPACE = Column("space", "VARCHAR", "`raw`, `centered` or `standardized`")
FIGURE = (
    Column("metric", "VARCHAR", "its name"),
    Column("value", "DOUBLE", "NULL where it cannot be measured"),
    Column("low", "DOUBLE", "of a 95% interval; for a `null_` metric, the least draw"),
    Column("high", "DOUBLE", "likewise, the greatest"),
)
RESAMPLED = Column("unit", "VARCHAR", "what was resampled: `documents`, or `sentences` where those are few")
SHARE = (
    Column("share", "DOUBLE", "of the word's occurrences in that group"),
    Column("low", "DOUBLE", "of a 95% interval; NULL with a single unit"),
    Column("high", "DOUBLE", "likewise"),
    RESAMPLED,
)


_DOCUMENT = Column("document_id", "BIGINT", "from 0, in corpus order; the same for every model")
_SENTENCE = Column(
    "sentence_id", "BIGINT", "from 0, in corpus order; the same for every model, except in a sample"
)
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
        Column("file_name", "VARCHAR", "its row of `files`"),
    ),
)
SENTENCES = Table(
    "sentences",
    "a sentence that was encoded",
    (
        _SENTENCE,
        _DOCUMENT,
        Column("text", "VARCHAR", "in NFC, with single spaces"),
        # A second `metadata` would be ambiguous in every query that joins `documents`.
        Column(
            "sentence_attributes",
            "JSON",
            "a treebank's comments, or a vertical file's attributes",
        ),
    ),
)
SENTENCE_SIZES = Table(
    "sentence_sizes",
    "a sentence of the corpus, encoded or not, in a run made with `--only-words`. With `--per-word` it is "
    "all of a document's text that has the same attributes, under a `sentence_id` below 0",
    (
        _SENTENCE,
        _DOCUMENT,
        Column("word_count", "INTEGER", "the rows of `words` that it has in a run of the whole corpus"),
        Column("sentence_attributes", "JSON", "as in `sentences`"),
    ),
)
_LISTED_WORD = Column("word", "VARCHAR", "the first form on its line of `--only-words`")
SAMPLED_USES = Table(
    "sampled_uses",
    "a use that `--per-word` drew. Other uses in the same sentences are not part of the sample",
    (_LISTED_WORD, _SENTENCE, Column("token_id", "BIGINT", "its first piece")),
)
ORDINARY_SENTENCES = Table(
    "ordinary_sentences",
    "a sentence that `--per-word` drew as ordinary text, whatever words it holds",
    (_SENTENCE,),
)
CORPUS_COUNTS = Table(
    "corpus_counts",
    "a listed word in a document's text that has the same attributes, in a run made with `--per-word`",
    (
        _DOCUMENT,
        Column("sentence_id", "BIGINT", "that text's row of `sentence_sizes`"),
        Column("sentence_attributes", "JSON", "as in `sentences`"),
        _LISTED_WORD,
        Column("form", "VARCHAR", "one of the word's forms, as it is listed"),
        Column("uses", "BIGINT", "all the uses of that form there, drawn or not"),
    ),
)
INPUTS = Table(
    "inputs",
    "one model input; with `--inputs document`, the rows that are stored from one window",
    (
        _INPUT,
        _START,
        _COUNT,
        Column("kind", "VARCHAR", "`pair`, `single`, `window` of a long sentence, or `document`"),
    ),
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
    "a whole word; from a treebank or a vertical file, one of its own words",
    (
        _SENTENCE,
        _WORD,
        Column("word", "VARCHAR", "as written"),
        _START,
        _COUNT,
        Column("word_start", "INTEGER", "code points into `sentences.text`, from 0"),
        Column("word_end", "INTEGER", "one past the last"),
        Column(
            "lemma", "VARCHAR", "from a treebank or a vertical file, like all that follows; otherwise NULL"
        ),
        Column("pos", "VARCHAR", "part of speech: UPOS, or a vertical file's tag"),
        Column("source_id", "INTEGER", "its ID in the source's sentence, from 1"),
        Column("xpos", "VARCHAR", "the language's own tag"),
        Column("feats", "VARCHAR", "features, such as `Number=Sing|Person=3`"),
        Column("head", "INTEGER", "the `source_id` of its head; 0 for the root"),
        Column("deprel", "VARCHAR", "its relation to its head"),
        Column("attributes", "JSON", "the source's other columns, such as `misc`"),
    ),
)
# A word's places in one part of the corpus are listed up to this number.
LISTED_PLACES = 256
WORD_PLACE = ("sentence_id", "word_id", "word_start", "word_end", "token_start", "token_count")
WORD_INDEX = Table(
    "word_index",
    "a spelling in one stretch of `words`, with its places there, by which a word is looked up",
    (
        Column("word", "VARCHAR", "as written"),
        Column("count", "BIGINT", "its rows of `words` in that stretch"),
        Column("annotated", "BOOLEAN", "one of them has a `source_id`"),
        Column("most_pieces", "INTEGER", "their greatest `token_count`"),
        *(
            Column(column.name, f"{column.type}[]", f"of each; empty if there are over {LISTED_PLACES}")
            for column in WORDS.columns
            if column.name in WORD_PLACE
        ),
    ),
)
TARGETS = Table(
    "targets",
    "the span that a record marks, with `--span-column`",
    (
        Column("target_id", "BIGINT", "from 0, in corpus order"),
        _DOCUMENT,
        _SENTENCE,
        Column("target", "VARCHAR", "as written"),
        Column("char_start", "INTEGER", "code points into `sentences.text`, from 0"),
        Column("char_end", "INTEGER", "one past the last"),
        _START,
        _COUNT,
    ),
)
FILES = Table(
    "files",
    "a file or book of the corpus",
    (
        Column("file_name", "VARCHAR", "with as many folders as tell it from the others"),
        Column("format", "VARCHAR", "what it was read as"),
        Column("encoding", "VARCHAR", "NULL where the format has its own"),
        Column("text_column", "VARCHAR", "the column or element that was read, where there is a choice"),
        Column("span_column", "VARCHAR", "the column that marked its targets"),
        Column("sha256", "VARCHAR", "of its bytes"),
        Column("notes", "VARCHAR", "what was cut, guessed or skipped in it, a note a line"),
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

CORPUS_TABLES = (
    DOCUMENTS,
    SENTENCES,
    SENTENCE_SIZES,
    SAMPLED_USES,
    ORDINARY_SENTENCES,
    CORPUS_COUNTS,
    INPUTS,
    TOKENS,
    WORDS,
    WORD_INDEX,
    TYPES,
    TARGETS,
    FILES,
)
