"""The tables that `change` writes."""

from collections.abc import Mapping
from typing import Any

from ...store.schema import LAYER, SHARE, SPACE, Column, Table

_KEY = (
    LAYER,
    Column("field", "VARCHAR", "the `--by`"),
    Column("scope", "VARCHAR", "`all` if every word was screened, or `named`"),
    Column("word", "VARCHAR", "in lower case if the model is uncased; or the value of `--key`"),
)
_PAIR = (
    Column("group_a", "VARCHAR", "the earlier group, if they have an order"),
    Column("group_b", "VARCHAR", "the other"),
)
_SCORE = (
    Column("score", "DOUBLE", "higher for a greater difference; NULL where it cannot be measured"),
    Column("low", "DOUBLE", "of a 95% interval; for the default method, above 0 where p is below 0.05"),
    Column("high", "DOUBLE", "likewise"),
    Column("p_value", "DOUBLE", "of the permutation test; NULL where there are too few units for one"),
    Column(
        "q_value", "DOUBLE", "corrected for all the words that were tested, and for their pairs of groups"
    ),
)
_GROUP = (Column("name", "VARCHAR", "the group"), Column("place", "INTEGER", "its place in order, from 1"))

CHANGE = Table(
    "change",
    "a word, two groups and a method",
    (
        *_KEY,
        *_PAIR,
        Column("n_a", "BIGINT", "the uses measured in the first"),
        Column("n_b", "BIGINT", "in the second"),
        Column("method", "VARCHAR", "`shift`, `apd`, `prt` or `jsd`"),
        *_SCORE,
        Column("is_default", "BOOLEAN", "the method that ranks the words"),
        Column("unit", "VARCHAR", "what was moved whole: `documents`, `sentences`, or a field's values"),
        Column("units_a", "BIGINT", "how many of those have the word in the first group, repeats aside"),
        Column("units_b", "BIGINT", "in the second"),
        SPACE,
    ),
)
CHANGED_WORDS = Table(
    "changed_words",
    "a scored word, with the two groups between which it differs most surely. Its p and q are for all groups",
    (
        *_KEY,
        Column(
            "rank",
            "INTEGER",
            "from 1. Content words come first: those that stand out by score, then others by `low`",
        ),
        *_PAIR,
        *_SCORE,
        Column("step_a", "VARCHAR", "of ordered groups, the one after which it changes most"),
        Column("step_b", "VARCHAR", "the next one with enough uses"),
        Column("senses", "VARCHAR", "what its senses are: its `labels`, or the `clusters` of `senses`"),
        Column("doubts", "VARCHAR", "what else explains half of the score or more; NULL if nothing does"),
        Column("stands_out", "BOOLEAN", "true if q is below 0.05, and `low` is above `threshold`"),
        Column("function_word", "BOOLEAN", "by the corpus's tags, or by a list for its language"),
        Column("size", "VARCHAR", "the score in a word: `negligible`, `small`, `moderate` or `large`"),
        Column("typical", "DOUBLE", "the median score of comparable words; NULL if there are too few"),
        Column("threshold", "DOUBLE", "the score that nine in ten comparable words stay below"),
        Column("how", "VARCHAR", "for a top word that differs, the senses that it gains, loses or shifts"),
    ),
)
CHANGE_EFFECTS = Table(
    "change_effects",
    "with `--control`, a word and one field, while the other fields are held fixed",
    (*_KEY, Column("term", "VARCHAR", "the `--by` or a `--control`"), *_SCORE),
)
CHANGE_USES = Table(
    "change_uses",
    "a word in a group, scored or not",
    (
        *_KEY,
        *_GROUP,
        Column("uses", "BIGINT", "those that the run has"),
        Column(
            "per_million", "DOUBLE", "`corpus_uses`, in a million of the group's words in the whole corpus"
        ),
        Column("documents", "BIGINT", "that have one of those"),
        Column("enough", "BOOLEAN", "whether the uses reach `--min-count`"),
        Column(
            "corpus_uses", "BIGINT", "those in the whole corpus; NULL for a word that was not counted there"
        ),
    ),
)
CHANGE_EXAMPLES = Table(
    "change_examples",
    "a use that is typical of a group and unlike the other, if the word differs; or typical of a sense",
    (
        *_KEY,
        Column("name", "VARCHAR", "the group; NULL for a sense's"),
        Column("sense", "VARCHAR", "its cluster or label"),
        Column("rank", "INTEGER", "from 1"),
        Column("token_id", "BIGINT", "its first piece"),
        Column("sentence_id", "BIGINT", "its sentence"),
        Column("word_start", "INTEGER", "code points into `sentences.text`, from 0"),
        Column("word_end", "INTEGER", "one past the last"),
    ),
)
CHANGE_SENSES = Table(
    "change_senses",
    "a word's cluster or label in a group",
    (
        *_KEY,
        *_GROUP,
        Column("sense", "VARCHAR", "a label, or a cluster's number"),
        Column("count", "BIGINT", "its uses there"),
        *SHARE,
        Column(
            "sense_name", "VARCHAR", "model-labelled: the cluster's name, for a top word that has several"
        ),
    ),
)
CHANGE_NEIGHBORS = Table(
    "change_neighbors",
    "a word near one of the top words, within a group",
    (
        *_KEY,
        *_GROUP,
        Column("rank", "INTEGER", "from 1"),
        Column("neighbor", "VARCHAR", "the near word"),
        Column("cosine", "DOUBLE", "between the two words' mean vectors in that group"),
    ),
)

TABLES = (
    CHANGE,
    CHANGED_WORDS,
    CHANGE_EFFECTS,
    CHANGE_USES,
    CHANGE_EXAMPLES,
    CHANGE_SENSES,
    CHANGE_NEIGHBORS,
)
# The name of each result begins with this.
RESULT_PREFIX = "change_"
# What a word's senses can be.
LABELS, CLUSTERS = "labels", "clusters"
DEFAULT_METHOD = "shift"
# The q-value below which a difference counts as found.
FOUND = 0.05
# The least score of each size.
SIZES = {"negligible": float("-inf"), "small": 0.02, "moderate": 0.05, "large": 0.15}
# The key, in a result's setting `clusterings`, of the rule by which `senses` clustered all words.
ALL_WORDS = ""


def rule_of(clusterings: Mapping[str, dict[str, Any]], key: str, seed: int) -> dict[str, Any]:
    """Return the rule for the word with this key: its own, that of all words, or the usual one."""
    usual = {"clusters": None, "seed": seed, "grain": "usual"}
    return clusterings.get(key) or clusterings.get(ALL_WORDS) or usual


def unit_plural(unit: str) -> str:
    """Name the things that the column `unit` stands for."""
    return unit if unit in ("documents", "sentences") else f"values of {unit}"
