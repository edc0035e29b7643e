"""The tables that `similarity` writes."""

from ...store.schema import TYPE, TYPE_ID, Column, Table
from ..summary import PAPER_SETTING

_SCORED = (
    Column("layer", "INTEGER", "the model layer; NULL for a baseline"),
    Column("dataset", "VARCHAR", "the benchmark's name, or its file's name without the ending"),
    Column("unit", "VARCHAR", "`word` or `sentence`"),
    Column(
        "method",
        "VARCHAR",
        "`centroids`, `one_sentence`, `two_sentences`, `word2vec`, `encoder:NAME`, `vectors:NAME`, "
        "or a quoted system",
    ),
)

SIMILARITY = Table(
    "similarity",
    "a benchmark score",
    (
        *_SCORED,
        Column("pairs", "BIGINT", "pairs scored"),
        Column("dropped", "BIGINT", "pairs that the method could not score"),
        Column("spearman", "DOUBLE", "of cosines with ratings; NULL where it is undefined or quoted"),
        Column("low", "DOUBLE", "of a 95% bootstrap interval over distinct pairs"),
        Column("high", "DOUBLE", "likewise"),
        Column("paper_value", "DOUBLE", "from Mickus et al., for a public set and the model's last layer"),
        Column("quoted", "BOOLEAN", "the system was not run here, and only `paper_value` is given"),
        Column("public_set", "VARCHAR", "`men`, `simlex`, `sts` or `sick`, if the pairs are exactly those"),
        Column("source", "VARCHAR", "where the vectors came from"),
        PAPER_SETTING,
        Column("space", "VARCHAR", "of the run's own vectors; NULL for a baseline, or raw in older results"),
    ),
)
SIMILARITY_PAIRS = Table(
    "similarity_pairs",
    "a benchmark pair under one method",
    (
        *_SCORED,
        Column("pair_id", "BIGINT", "from 0, in the file's order"),
        Column("text1", "VARCHAR", "the first word or sentence"),
        Column("text2", "VARCHAR", "the second"),
        Column("rating", "DOUBLE", "the benchmark's score"),
        Column("cosine", "DOUBLE", "NULL for a dropped pair"),
    ),
)
WORD2VEC = Table(
    "word2vec",
    "a word piece that the word2vec baseline has",
    (TYPE_ID, TYPE, Column("vector", "FLOAT[]", "trained on the run, or read from a file")),
)

TABLES = (SIMILARITY, SIMILARITY_PAIRS, WORD2VEC)
