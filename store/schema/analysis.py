"""The tables that `analyze` writes."""

from . import LAYER, TYPE, TYPE_ID, Column, Table

_SEGMENT = Column("segment", "INTEGER", "0 or 1")
_BIN = (
    Column("bin_low", "DOUBLE", "inclusive"),
    Column("bin_high", "DOUBLE", "exclusive, except in the last bin"),
    Column("count", "BIGINT", "values in the bin"),
)
_FREQUENCY = (
    Column("count_low", "BIGINT", "the least number of tokens of a type in this bin"),
    Column("count_high", "BIGINT", "the greatest"),
    Column("types", "BIGINT", "types in the bin"),
)
_MEANS = (
    Column("tokens", "BIGINT", "tokens measured"),
    Column("mean_cohesion", "DOUBLE", "their mean distance to their own centroid"),
    Column("mean_separation", "DOUBLE", "to the nearest other centroid"),
    Column("mean_silhouette", "DOUBLE", "their mean silhouette"),
    Column("negative_share", "DOUBLE", "the share of them with a silhouette below 0"),
    Column("loo_mean_silhouette", "DOUBLE", "mean leave-one-out silhouette"),
)
_GAP = Column("squared_gap", "DOUBLE", "squared distance between the two segments' centroids")
_NULL_GAP = Column("null_gap", "DOUBLE", "the same under the null, averaged over its draws")
_UNBIASED = Column(
    "unbiased_gap", "DOUBLE", "the gap less its sampling noise; needs two tokens in each segment"
)

SUMMARY = Table(
    "summary",
    "a headline figure",
    (
        LAYER,
        Column("experiment", "VARCHAR", "such as `cohesion`, `segments` or `cosines`"),
        Column("metric", "VARCHAR", "its name"),
        Column("value", "DOUBLE", "NULL where it is undefined"),
        Column("low", "DOUBLE", "of a 95% interval; for a `null_` metric, the least draw"),
        Column("high", "DOUBLE", "likewise, the greatest"),
        Column("paper_value", "DOUBLE", "from Mickus et al., beside the model's last layer; NULL where none"),
    ),
)
CENTROIDS = Table(
    "centroids",
    "a type",
    (
        LAYER,
        TYPE_ID,
        TYPE,
        Column("count", "BIGINT", "its tokens"),
        Column("centroid", "FLOAT[]", "their mean"),
    ),
)
SILHOUETTES = Table(
    "silhouettes",
    "a token",
    (
        LAYER,
        Column("token_id", "BIGINT", "the store's row"),
        TYPE_ID,
        Column("cohesion", "DOUBLE", "Euclidean distance to its type's centroid"),
        Column("separation", "DOUBLE", "to the nearest other centroid"),
        Column("silhouette", "DOUBLE", "(separation - cohesion) / the larger of the two"),
        Column("nearest_type_id", "BIGINT", "whose centroid that is"),
        Column(
            "loo_silhouette", "DOUBLE", "with the token left out of its centroid; NULL for a type seen once"
        ),
    ),
)
SILHOUETTE_HISTOGRAM = Table("silhouette_histogram", "a bin of silhouettes", (LAYER, *_BIN))
TYPE_COHESION = Table("type_cohesion", "a type", (LAYER, TYPE_ID, TYPE, *_MEANS))
COHESION_BY_FREQUENCY = Table("cohesion_by_frequency", "a frequency bin", (LAYER, *_FREQUENCY, *_MEANS))
POSITION_EFFECT = Table(
    "position_effect",
    "a position bin",
    (
        LAYER,
        Column("position_low", "INTEGER", "its first position"),
        Column("position_high", "INTEGER", "its last"),
        *_MEANS,
        Column("squared_shift", "DOUBLE", "squared length of its tokens' mean offset from their centroids"),
        Column("chance_shift", "DOUBLE", "what independent offsets of that size would give"),
    ),
)
SEGMENT_MSE = Table(
    "segment_mse",
    "a (type, segment), for types that occur in both segments of pairs",
    (
        LAYER,
        TYPE_ID,
        TYPE,
        _SEGMENT,
        Column("count", "BIGINT", "its tokens in that segment"),
        Column("mse_own", "DOUBLE", "their mean squared distance to that segment's centroid"),
        Column("mse_other", "DOUBLE", "to the other segment's centroid"),
    ),
)
SEGMENT_SHIFT = Table(
    "segment_shift",
    "a type that occurs in both segments of pairs",
    (
        LAYER,
        TYPE_ID,
        TYPE,
        Column("count_first", "BIGINT", "its tokens in first sentences"),
        Column("count_second", "BIGINT", "in second sentences"),
        _GAP,
        _UNBIASED,
        _NULL_GAP,
        Column("null_gap_sd", "DOUBLE", "its standard deviation over the draws"),
    ),
)
SEGMENT_NULL = Table(
    "segment_null",
    "a draw of the null",
    (
        LAYER,
        Column("draw", "INTEGER", "from 0"),
        Column("types", "BIGINT", "types in both segments under this draw"),
        Column("cohens_d", "DOUBLE", "the paper's effect size"),
        Column("mean_squared_gap", "DOUBLE", "over those types"),
        _UNBIASED,
    ),
)
SEGMENT_BY_FREQUENCY = Table(
    "segment_by_frequency",
    "a frequency bin, with means over its types",
    (
        LAYER,
        *_FREQUENCY,
        _GAP,
        _NULL_GAP,
        Column("null_gap_low", "DOUBLE", "the least draw"),
        Column("null_gap_high", "DOUBLE", "the greatest"),
        _UNBIASED,
    ),
)
SEGMENT_DIRECTION = Table(
    "segment_direction",
    "a layer",
    (LAYER, Column("shift", "FLOAT[]", "the one shift, second segment less first, that fits all types best")),
)
COSINE_HISTOGRAM = Table("cosine_histogram", "a (segment, bin) of cosines", (LAYER, _SEGMENT, *_BIN))
COSINE_P_VALUES = Table(
    "cosine_p_values",
    "a sample size for the rank-sum test",
    (
        LAYER,
        Column("method", "VARCHAR", "`bert` for the run's own vectors, or `word2vec`"),
        Column("sample_size", "BIGINT", "cosines drawn from each segment"),
        Column("median_log10_p", "DOUBLE", "over 40 samples"),
        Column("low_log10_p", "DOUBLE", "their first decile"),
        Column("high_log10_p", "DOUBLE", "their ninth"),
    ),
)

TABLES = (
    *(
        SUMMARY,
        CENTROIDS,
        SILHOUETTES,
        SILHOUETTE_HISTOGRAM,
        TYPE_COHESION,
        COHESION_BY_FREQUENCY,
        POSITION_EFFECT,
    ),
    *(SEGMENT_MSE, SEGMENT_SHIFT, SEGMENT_NULL, SEGMENT_BY_FREQUENCY, SEGMENT_DIRECTION),
    *(COSINE_HISTOGRAM, COSINE_P_VALUES),
)
