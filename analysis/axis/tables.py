"""The tables that `axis` writes."""

from ...store.schema import LAYER, SPACE, Column, Table

# The p or q below which something counts as found.
FOUND = 0.05

_KEY = (
    LAYER,
    Column("poles", "VARCHAR", "the axis, as in `bad, evil → good, fine`"),
    Column("field", "VARCHAR", "the `--by`, or NULL"),
    Column("word", "VARCHAR", "in lower case if the model is uncased; or the value of `--key`"),
)
_INTERVAL = (Column("low", "DOUBLE", "of a 95% interval"), Column("high", "DOUBLE", "likewise"))

AXIS = Table(
    "axis",
    "a word in a group. `p_lean` tests whether it leans to a pole. `p_value` is the same without `--by`, and "
    "with it tests whether the word lies elsewhere than in other groups",
    (
        *_KEY,
        Column("name", "VARCHAR", "the group, or `all` without `--by`"),
        Column("place", "INTEGER", "the group's place in order, from 1"),
        Column("score", "DOUBLE", "the mean cosine of its uses with the axis; above 0 towards `--to`"),
        *_INTERVAL,
        Column(
            "p_value",
            "DOUBLE",
            "without `--by`, `p_lean`. With it, the least p in `axis_shifts` between this group and another, "
            "corrected for their number; NULL where nothing could be compared",
        ),
        Column("q_value", "DOUBLE", "`p_value`, corrected for all the rows of the result"),
        Column("p_lean", "DOUBLE", "of the score, against random axes of words comparable to the poles'"),
        Column("uses", "BIGINT", "the uses measured"),
        Column("unit", "VARCHAR", "what the interval is over: `documents`, `sentences`, or a field's values"),
        Column("units", "BIGINT", "how many of those have the word, repeats aside"),
        SPACE,
    ),
)
AXIS_SHIFTS = Table(
    "axis_shifts",
    "a word and two groups",
    (
        *_KEY,
        Column("group_a", "VARCHAR", "the earlier group, if they have an order"),
        Column("group_b", "VARCHAR", "the other"),
        Column(
            "shift", "DOUBLE", "the score in the second less that in the first, with `--control` held fixed"
        ),
        *_INTERVAL,
        Column("usual_shift", "DOUBLE", "the median shift of comparable words; NULL if there are too few"),
        Column("p_deals", "DOUBLE", "of dealing the units at random. A change of style can make this small"),
        Column(
            "p_value",
            "DOUBLE",
            "the same; but where all words drift, small only if the shift goes beyond theirs",
        ),
        Column("q_value", "DOUBLE", "`p_value`, corrected for all the words and pairs of groups"),
    ),
)
AXIS_POLES = Table(
    "axis_poles",
    "a word of a pole",
    (
        *_KEY,
        Column("pole", "VARCHAR", "`from` or `to`"),
        Column("uses", "BIGINT", "the uses measured"),
        Column("score", "DOUBLE", "on the axis of the other words; NULL for a pole's only word"),
        Column("on_own_side", "BOOLEAN", "whether that score has its pole's sign"),
        Column("p_together", "DOUBLE", "of the whole axis: how often random words hold together as well"),
    ),
)
AXIS_EXAMPLES = Table(
    "axis_examples",
    "one of a word's uses that lie farthest towards a pole",
    (
        *_KEY,
        Column("pole", "VARCHAR", "`from` or `to`"),
        Column("name", "VARCHAR", "its group"),
        Column("score", "DOUBLE", "its cosine with the axis"),
        Column("token_id", "BIGINT", "its first piece"),
        Column("sentence_id", "BIGINT", "its sentence"),
        Column("word_start", "INTEGER", "code points into `sentences.text`, from 0"),
        Column("word_end", "INTEGER", "one past the last"),
    ),
)
TABLES = (AXIS, AXIS_SHIFTS, AXIS_POLES, AXIS_EXAMPLES)
