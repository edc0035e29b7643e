"""How unexpected each word of the corpus is to the run's model."""

from dataclasses import dataclass
from typing import Annotated

from ...errors import InputError
from ...inputs.corpus.documents import WordColumns
from ...inputs.text.decoding import Encoding
from ...options import Option, PathName
from ...pipeline.options import RunModel, RunRevision
from ...store.schema import Column, Table
from ..contract import Analysis, AnalysisOptions

SURPRISAL = Table(
    "surprisal",
    "a word as reading-time data have it, which is what stands between spaces",
    (
        Column("token_id", "BIGINT", "its first piece"),
        Column("word", "VARCHAR", "as written, with its punctuation"),
        Column("surprisal", "DOUBLE", "in nats; NULL where the model cannot give one"),
        Column("uncorrected", "DOUBLE", "the plain sum over its pieces, without the correction for spaces"),
        Column("token_count", "INTEGER", "its pieces"),
        Column("sentence_id", "BIGINT", "its sentence"),
        Column("document_id", "BIGINT", "its document"),
        Column("word_number", "BIGINT", "its place in the document, from 1; NULL with `--only-words`"),
    ),
)
SURPRISAL_PIECES = Table(
    "surprisal_pieces",
    "a piece of such a word. Through it a use, such as *cat* in *(cat)*, gets that word's `surprisal`",
    (
        Column("token_id", "BIGINT", "the piece"),
        Column("piece_surprisal", "DOUBLE", "the piece's own, in nats and uncorrected"),
        Column("word", "VARCHAR", "the word that it is part of"),
        Column("surprisal", "DOUBLE", "that word's"),
    ),
    offers=(("surprisal", "min(surprisal)"), ("surprisal_word", "min(word)")),
)


@dataclass(frozen=True, kw_only=True)
class SurprisalOptions(AnalysisOptions):
    """Give each word its surprisal: how unexpected it is to the model, in nats.

    A decoder predicts a word from what precedes it, and a masked model from both sides. The context is the
    run's own inputs, so embed running text with --inputs document. Afterwards --where, --by and the exports
    have the column `surprisal`.

    >>> words = bs.embed(texts=["She sat by the river."]).surprisal().table("surprisal")
    >>> words["word"].tolist()
    ['She', 'sat', 'by', 'the', 'river.']
    """

    words: Annotated[
        PathName | None,
        Option("A table with a row for a word, as of reading times. Its rows go to --out.", "FILE"),
    ] = None
    out: Annotated[
        PathName | None, Option("A new .csv or .xlsx, for the rows of --words with their surprisal.", "FILE")
    ] = None
    word_columns: WordColumns = None
    encoding: Encoding = None
    no_correction: Annotated[bool, Option("Leave out a decoder's correction for leading spaces.")] = False
    model: RunModel = None
    revision: RunRevision = None

    def __post_init__(self) -> None:
        if hasattr(self.words, "columns"):
            raise InputError("words= is for a file. Give a DataFrame to run.with_surprisal().")
        super().__post_init__()
        if (self.words is None) != (self.out is None):
            raise InputError("--words and --out go together: the rows of the one are written to the other.")
        if self.words is None and (self.word_columns or self.encoding):
            raise InputError("--word-columns and --encoding are for the table of --words.")


ANALYSIS = Analysis(__name__, SurprisalOptions, (SURPRISAL, SURPRISAL_PIECES), needs_tokens=True)
