"""The tables that `similarity` writes."""

from ...store.schema import TYPE, TYPE_ID, Column, Table
from ..summary import PAPER_SETTING

_SCORED = (
    Column("layer", "INTEGER", "the model layer; NULL for a baseline"),
    Column("dataset", "VARCHAR", "the benchmark's name, or its file's name without the ending"),
    Column("unit", "VARCHAR", "`word`, `sentence` or `use`"),
    Column(
        "method",
        "VARCHAR",
        "`centroids`, `one_sentence`, `two_sentences`, `uses`, `word2vec`, `encoder:NAME`, `vectors:NAME`, "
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
        Column("low", "DOUBLE", "of a 95% interval, which allows for pairs that share a word or a text"),
        Column("high", "DOUBLE", "likewise"),
        Column("paper_value", "DOUBLE", "from Mickus et al., for a public set and the model's last layer"),
        Column("quoted", "BOOLEAN", "the system was not run here, and only `paper_value` is given"),
        Column("public_set", "VARCHAR", "`men`, `simlex`, `sts` or `sick`, if the pairs are exactly those"),
        Column("source", "VARCHAR", "where the vectors came from"),
        PAPER_SETTING,
        Column("space", "VARCHAR", "of the run's own vectors; NULL for a baseline, or raw in older results"),
        Column("auc", "DOUBLE", "for yes and no answers: the area under the ROC curve; chance gives 0.5"),
        Column("auc_low", "DOUBLE", "of its 95% interval"),
        Column("auc_high", "DOUBLE", "likewise"),
        Column("accuracy", "DOUBLE", "the share of right answers, with thresholds chosen on other pairs"),
        Column("accuracy_low", "DOUBLE", "of its 95% interval"),
        Column("accuracy_high", "DOUBLE", "likewise"),
        Column("baseline", "DOUBLE", "the accuracy of always giving the commoner answer"),
    ),
)
SIMILARITY_PAIRS = Table(
    "similarity_pairs",
    "a benchmark pair under one method",
    (
        *_SCORED,
        Column("pair_id", "BIGINT", "from 0, in the file's order"),
        Column("text1", "VARCHAR", "the first word or sentence; a use is in [square brackets]"),
        Column("text2", "VARCHAR", "the second"),
        Column("rating", "DOUBLE", "the benchmark's score; yes is 1 and no is 0"),
        Column("cosine", "DOUBLE", "NULL for a dropped pair"),
        Column("word", "VARCHAR", "for uses: their word in lower case, or their two words"),
    ),
)
WORD2VEC = Table(
    "word2vec",
    "a word piece that the word2vec baseline has",
    (TYPE_ID, TYPE, Column("vector", "FLOAT[]", "trained on the run, or read from a file")),
)

TABLES = (SIMILARITY, SIMILARITY_PAIRS, WORD2VEC)
