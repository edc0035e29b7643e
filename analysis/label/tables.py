"""The tables that `label` writes."""

from ...store.schema import SPACE, Column, Table

_LAYER = Column("layer", "INTEGER", "the layer that labels are spread in; of several, the highest")
_TOKEN = Column("token_id", "BIGINT", "its first piece")
_WORD = Column("word", "VARCHAR", "in lower case if the model is uncased; or the value of `--key`")
_LABEL = Column("label", "VARCHAR", "its sense")
_SOURCE = Column("source", "VARCHAR", "`given` by the user, or `spread` by the model")

LABELS = Table(
    "labels",
    "an occurrence that has a label",
    (
        _LAYER,
        _TOKEN,
        _WORD,
        _LABEL,
        _SOURCE,
        Column("confidence", "DOUBLE", "0 if another label is as near, up to 1; 1 if given. No probability."),
    ),
    offers=(("label", "min(label)"), ("label_source", "min(source)"), ("confidence", "min(confidence)")),
)
GIVEN_LABELS = Table(
    "given_labels",
    "a label in given-labels.csv",
    (
        Column("token_id", "BIGINT", "its first piece; NULL if this run lacks the occurrence"),
        _WORD,
        _LABEL,
        Column("source", "VARCHAR", "`given`, or `spread` for a member of a named cluster"),
        Column("text", "VARCHAR", "its sentence"),
        Column("word_start", "INTEGER", "code points into that, from 0"),
        Column("word_end", "INTEGER", "one past the last"),
    ),
)
LABELLED_WORDS = Table(
    "labelled_words",
    "a word whose labels are spread",
    (
        _LAYER,
        _WORD,
        Column("occurrences", "BIGINT", "all of them"),
        Column("given", "BIGINT", "those with a given label"),
        Column("spread", "BIGINT", "those with one of the model's"),
        Column("unlabelled", "BIGINT", "the rest: unlike every example, or their guess was removed"),
        Column("tested", "BIGINT", "distinct given examples whose label has another one"),
        Column("accuracy", "DOUBLE", "the share of those that the other examples label rightly"),
        Column("low", "DOUBLE", "of a 95% interval"),
        Column("high", "DOUBLE", "likewise"),
        Column("baseline", "DOUBLE", "the share of them that have the commonest label"),
        SPACE,
    ),
)
LABEL_CONFUSIONS = Table(
    "label_confusions",
    "a given label with one that the other examples predict for it",
    (
        _LAYER,
        _WORD,
        _LABEL,
        Column("predicted", "VARCHAR", "the nearest label, with the example left out"),
        Column("count", "BIGINT", "tested examples"),
    ),
)

TABLES = (LABELS, GIVEN_LABELS, LABELLED_WORDS, LABEL_CONFUSIONS)
