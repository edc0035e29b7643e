"""The tables that `senses` writes."""

from ...store.schema import LAYER, SHARE, SPACE, Column, Table

_WORD = Column("word", "VARCHAR", "the word asked for; in lower case if the model is uncased")
_SENSE = Column("sense", "INTEGER", "the cluster, from 1, largest first")

SENSES = Table(
    "senses",
    "an occurrence of a clustered word",
    (
        LAYER,
        _WORD,
        _SENSE,
        Column("token_id", "BIGINT", "its first piece"),
        Column("word_start", "INTEGER", "code points into `sentences.text`, from 0"),
        Column("word_end", "INTEGER", "one past the last"),
        Column("distance", "DOUBLE", "to its cluster's centre; the most typical occurrence has the least"),
        Column("x", "DOUBLE", "on the first principal component"),
        Column("y", "DOUBLE", "on the second"),
    ),
    # The cluster in the layer that is in use, or else in the highest one that has any.
    offers=(
        ("cluster", "arg_max(sense, (layer = {layer}, layer, word_start - word_end))"),
        ("cluster_layer", "arg_max(layer, (layer = {layer}, layer))"),
    ),
)
SENSE_CLUSTERS = Table(
    "sense_clusters",
    "a cluster of a word's occurrences",
    (
        LAYER,
        _WORD,
        _SENSE,
        Column("size", "BIGINT", "its occurrences"),
        Column("share", "DOUBLE", "of the word's occurrences"),
        Column(
            "stability", "DOUBLE", "mean Jaccard overlap with its best match over resamples; NULL if alone"
        ),
    ),
)
SENSE_WORDS = Table(
    "sense_words",
    "a clustered word",
    (
        LAYER,
        _WORD,
        Column("occurrences", "BIGINT", "all of them are assigned"),
        Column("fitted", "BIGINT", "the distinct vectors that the clusters were fitted on"),
        Column("clusters", "INTEGER", "how many there are"),
        Column("silhouette", "DOUBLE", "the clusters' mean silhouette; for one cluster, the best split's"),
        Column("null_silhouette", "DOUBLE", "the greatest that the same search found in 19 single clouds"),
        Column("segment_share", "DOUBLE", "the share of the variance of `segment` that the clusters explain"),
        Column("position_share", "DOUBLE", "likewise, of log position"),
        Column("map_share", "DOUBLE", "the share of the vectors' variance that x and y show"),
        SPACE,
    ),
)
SENSE_SHARES = Table(
    "sense_shares",
    "a (cluster, value of a field) for the fields given with --by",
    (
        LAYER,
        _WORD,
        Column("field", "VARCHAR", "crossed fields are joined by a comma and a space"),
        Column("value", "VARCHAR", "likewise; `(none)` where a document has no value"),
        Column("place", "INTEGER", "the value's place in sorted order, from 1"),
        _SENSE,
        Column("count", "BIGINT", "occurrences with this value in this cluster"),
        *SHARE,
    ),
)

TABLES = (SENSES, SENSE_CLUSTERS, SENSE_WORDS, SENSE_SHARES)
