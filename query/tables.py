"""The tables that every analysis rests on. Each is computed when it is first needed, and then saved."""

from ..store.schema import LAYER, SEGMENT, Column, Table

REPEATS = Table(
    "repeats",
    "one occurrence of a sentence, or of a window, whose pieces occur more than once; none without repeats",
    (
        Column("sentence_id", "BIGINT", "this occurrence"),
        Column("token_start", "BIGINT", "its first token_id, special tokens included"),
        Column("token_count", "BIGINT", "how many rows it has"),
        Column("first_input_id", "BIGINT", "the input that it first occurs in, and is resampled with"),
        Column("tokens_back", "BIGINT", "how many rows earlier that first occurrence lies"),
        Column("copies", "BIGINT", "its occurrences, this one included"),
        Column("input_copies", "BIGINT", "the occurrences of this whole input, this one included"),
        Column("same_segment", "BIGINT", "its occurrences in this segment of pairs"),
        Column("other_segment", "BIGINT", "in the other segment of pairs"),
    ),
)
LAYER_MOMENTS = Table(
    "layer_moments",
    "a dimension of a layer, over the pieces of one segment; a standardized space is made of these",
    (
        LAYER,
        SEGMENT,
        Column("sink", "BOOLEAN", "these pieces are at a decoder's first position, which a space leaves out"),
        Column("dimension", "INTEGER", "from 0"),
        Column("tokens", "BIGINT", "the pieces, without special tokens"),
        Column("total", "DOUBLE", "the sum of their values"),
        Column("squares", "DOUBLE", "the sum of their squares"),
    ),
)

TABLES = (REPEATS, LAYER_MOMENTS)
