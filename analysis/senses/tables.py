"""The tables that `senses` writes, and how its results are told from others.

A named word has a result of its own. All words together have one result, the *inventory*, for each layer, key
and unit. Where a word is in both, the tables show its own result and hide the inventory's rows.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...store.schema import LAYER, SHARE, SPACE, Column, Table

if TYPE_CHECKING:
    from ...store.manifests import Manifest

RESULT_PREFIX, INVENTORY_PREFIX = "senses_", "inventory_"
# With `clusters`, `grain` and `seed`, these settings decide a word's clusters.
CLUSTERED_BY = ("layer", "key", "unit", "where", "date_format", "pool", "space")
# The order of `sense_words` from the most clearly ambiguous word, with content words first.
RANKING = "coalesce(function_word, false), ambiguity DESC NULLS LAST, occurrences DESC, word"
NEW, LOST = "new", "lost"
TYPICAL, FIRST, LAST = "typical", "first", "last"


def word_results(results: Mapping[str, "Manifest"]) -> list["Manifest"]:
    """Return those of these results that `senses` made for a named word. Each is of one word."""
    return [result for name, result in results.items() if name.startswith(RESULT_PREFIX)]


def inventories(results: Mapping[str, "Manifest"]) -> list["Manifest"]:
    """Return those of these results that `senses` made for all words. Their setting `word` is None."""
    return [result for name, result in results.items() if name.startswith(INVENTORY_PREFIX)]


def row_key(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `layer`, `word_key` and `of_targets` in the rows of a result with these settings."""
    return {
        "layer": settings["layer"],
        "word_key": None if settings["key"] == "word.word" else settings["key"],
        "of_targets": settings["unit"] == "targets" or None,
    }


def _unless_named(results: Mapping[str, "Manifest"]) -> str | None:
    """Return the SQL condition that hides an inventory's rows for the words that have their own result."""
    from ...store.database import literal

    named = []
    for result in word_results(results):
        key = row_key(result.options)
        values = key["layer"], literal(key["word_key"] or ""), bool(key["of_targets"])
        named.append("({}, {}, {}, {})".format(*values, literal(result.options["word"])))
    if not named or not inventories(results):
        return None
    row = "(layer, coalesce(word_key, ''), coalesce(of_targets, false), word)"
    return f"of_inventory IS NULL OR {row} NOT IN ({', '.join(sorted(named))})"


_WORD = Column("word", "VARCHAR", "the word; in lower case if the model is uncased")
_KIND = (
    Column("word_key", "VARCHAR", "the `--key`, such as `lemma`; NULL for a spelling"),
    Column("of_targets", "BOOLEAN", "true for marked targets, and NULL for words"),
    Column("of_inventory", "BOOLEAN", "true if all words were clustered, and NULL if this one was named"),
)
# A use that is in several results takes its cluster from the one with the key and the unit in use. Then
# comes the layer in use, or else the highest, and a word before a phrase.
_PREFERRED = (
    "(word_key IS NOT DISTINCT FROM {key}, coalesce(of_targets, false) = {targets}, layer = {layer}, layer, "
    "word_start - word_end, word, coalesce(word_key, ''))"
)
_SENSE = Column("sense", "INTEGER", "the cluster, from 1, largest first in the fitted sample")
_PLACE = (
    Column("token_id", "BIGINT", "its first piece"),
    Column("word_start", "INTEGER", "code points into `sentences.text`, from 0"),
    Column("word_end", "INTEGER", "one past the last"),
)

SENSES = Table(
    "senses",
    "an occurrence of a clustered word",
    (
        LAYER,
        _WORD,
        _SENSE,
        *_PLACE,
        Column("distance", "DOUBLE", "to its cluster's centre; the most typical occurrence has the least"),
        Column("x", "DOUBLE", "on the first principal component, as in the map; NULL for a word with no map"),
        Column("y", "DOUBLE", "on the second"),
        *_KIND,
    ),
    offers=(("cluster", f"arg_max(sense, {_PREFERRED})"), ("cluster_layer", f"arg_max(layer, {_PREFERRED})")),
    shown=_unless_named,
)
SENSE_CLUSTERS = Table(
    "sense_clusters",
    "a cluster of a word's occurrences",
    (
        LAYER,
        _WORD,
        _SENSE,
        Column("size", "BIGINT", "its occurrences"),
        Column("share", "DOUBLE", "of the word's occurrences; from a sample, weighted to be the corpus's"),
        Column("stability", "DOUBLE", "mean Jaccard overlap with itself over resamples; NULL if alone"),
        Column("name", "VARCHAR", "model-labelled: a few words that tell it from the word's other clusters"),
        Column("named_by", "VARCHAR", "what those are: `substitutes`, `nearest words` or `collocates`"),
        Column("substitutes", "VARCHAR[]", "the words that could stand in its place, best first"),
        Column("collocates", "VARCHAR[]", "the words that stand near it, most telling first"),
        Column(
            "distinctness", "DOUBLE", "from 0 to 1: how unlike the `nearest` cluster it is; NULL if alone"
        ),
        Column("distinctness_in_words", "VARCHAR", "what a cluster that is so distinct usually is"),
        Column("nearest", "INTEGER", "the word's cluster that is most like it"),
        *_KIND,
    ),
    shown=_unless_named,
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
        Column(
            "ambiguity", "DOUBLE", "how clearly it has several senses, by which words are ranked; 0 for one"
        ),
        Column("function_word", "BOOLEAN", "such words are ranked after the others"),
        Column("silhouette", "DOUBLE", "only in results of releases 1.0 and 1.1: the mean silhouette"),
        Column("null_silhouette", "DOUBLE", "likewise: the greatest in 19 Gaussian clouds"),
        Column("segment_share", "DOUBLE", "the share of the variance of `segment` that the clusters explain"),
        Column("position_share", "DOUBLE", "likewise, of log position"),
        Column("map_share", "DOUBLE", "the share of the vectors' variance that x and y show"),
        SPACE,
        *_KIND,
    ),
    shown=_unless_named,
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
    shown=_unless_named,
)
SENSE_DATES = Table(
    "sense_dates",
    "a cluster's attestations in a --by that has numbers or dates",
    (
        LAYER,
        _WORD,
        Column("field", "VARCHAR", "the `--by`"),
        _SENSE,
        Column("documents", "BIGINT", "the dated documents that have this sense"),
        Column("first", "VARCHAR", "the field's own value at the run's first use that is not doubtful"),
        Column("last", "VARCHAR", "likewise, at the last"),
        Column(
            "doubtful_before", "BIGINT", "uses before `first`, too far from the cluster's centre to count"
        ),
        Column("doubtful_after", "BIGINT", "likewise, after `last`"),
        Column("new", "BOOLEAN", "it is absent from the early documents, and chance does not explain that"),
        Column("lost", "BOOLEAN", "likewise, from the late ones"),
        Column("p_value", "DOUBLE", "of the clearer absence, corrected for the cuts and the senses tried"),
        Column("q_value", "DOUBLE", "that, corrected for the result's other words; a flag needs under 0.05"),
        *_KIND,
    ),
    shown=_unless_named,
)
SENSE_EXAMPLES = Table(
    "sense_examples",
    "a line that shows a cluster",
    (
        LAYER,
        _WORD,
        _SENSE,
        Column("kind", "VARCHAR", "`typical`, or the `first` or `last` attestation"),
        Column("field", "VARCHAR", "for an attestation, its `--by`"),
        Column("rank", "INTEGER", "from 1, the most typical first"),
        Column("sentence_id", "BIGINT", "its sentence"),
        *_PLACE,
        Column("before", "VARCHAR", "the text to its left"),
        Column("match", "VARCHAR", "the word as written"),
        Column("after", "VARCHAR", "the text to its right"),
        *_KIND,
    ),
    shown=_unless_named,
)

TABLES = (SENSES, SENSE_CLUSTERS, SENSE_WORDS, SENSE_SHARES, SENSE_DATES, SENSE_EXAMPLES)
