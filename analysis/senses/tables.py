"""The tables that `senses` writes, and how its results are told from others."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...store.schema import LAYER, SHARE, SPACE, Column, Table

if TYPE_CHECKING:
    from ...store.manifests import Manifest

RESULT_PREFIX = "senses_"
# With `clusters` and `seed`, these settings decide a word's clusters.
CLUSTERED_BY = ("layer", "key", "unit", "where", "date_format", "pool", "space")

_WORD = Column("word", "VARCHAR", "the word asked for; in lower case if the model is uncased")
_KIND = (
    Column("word_key", "VARCHAR", "the `--key`, such as `lemma`; NULL for a spelling"),
    Column("of_targets", "BOOLEAN", "true for marked targets, and NULL for words"),
)
# A use that is in several results takes its cluster from the one with the key and the unit in use. Then
# comes the layer in use, or else the highest, and a word before a phrase.
_PREFERRED = (
    "(word_key IS NOT DISTINCT FROM {key}, coalesce(of_targets, false) = {targets}, layer = {layer}, layer, "
    "word_start - word_end, word, coalesce(word_key, ''))"
)
_SENSE = Column("sense", "INTEGER", "the cluster, from 1, largest first in the fitted sample")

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
        Column("x", "DOUBLE", "on the first principal component, as in the map"),
        Column("y", "DOUBLE", "on the second"),
        *_KIND,
    ),
    offers=(("cluster", f"arg_max(sense, {_PREFERRED})"), ("cluster_layer", f"arg_max(layer, {_PREFERRED})")),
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
        *_KIND,
    ),
)
SENSE_WORDS = Table(
    "sense_words",
    "a clustered word",
    (
        LAYER,
        _WORD,
        Column("occurrences", "BIGINT", "all of them are assigned"),
        Column("fitted", "BIGINT", "the uses, repeats aside, that the clusters were fitted on"),
        Column("clusters", "INTEGER", "how many there are"),
        Column("silhouette", "DOUBLE", "the clusters' mean silhouette; for one cluster, the best split's"),
        Column("null_silhouette", "DOUBLE", "the greatest that the same search found in 19 single clouds"),
        Column("segment_share", "DOUBLE", "the share of the variance of `segment` that the clusters explain"),
        Column("position_share", "DOUBLE", "likewise, of log position"),
        Column("map_share", "DOUBLE", "the share of the vectors' variance that x and y show"),
        SPACE,
        *_KIND,
    ),
)
SENSE_SHARES = Table(
    "sense_shares",
    "a (cluster, value of a field) for the fields given with --by",
    (
        LAYER,
        _WORD,
        Column("field", "VARCHAR", "crossed fields are joined by a comma and a space"),
        Column("value", "VARCHAR", "the group"),
        Column("place", "INTEGER", "the group's place in order, from 1"),
        _SENSE,
        Column("count", "BIGINT", "occurrences with this value in this cluster"),
        *SHARE,
        *_KIND,
    ),
)

TABLES = (SENSES, SENSE_CLUSTERS, SENSE_WORDS, SENSE_SHARES)


def word_results(results: Mapping[str, "Manifest"]) -> list["Manifest"]:
    """Return the results of `senses` among these. Each is of one word."""
    return [result for name, result in results.items() if name.startswith(RESULT_PREFIX)]
