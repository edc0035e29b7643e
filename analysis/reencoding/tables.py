"""The table of the re-encodings."""

from ...store.schema import LAYER, Column, Table

REENCODING = Table(
    "reencoding",
    "a change to sampled pairs; a displacement is a token as in the second slot, less itself as in the first",
    (
        LAYER,
        Column("change", "VARCHAR", "`segment`, `position`, `both`, or the `segment_term` of equation 3"),
        Column("applicable", "BOOLEAN", "false where the model has no such input; the figures are then NULL"),
        Column("tokens", "BIGINT", "tokens measured"),
        Column("mean_distance", "DOUBLE", "the mean length of their displacements"),
        Column("shared_shift", "DOUBLE", "the length of their mean displacement"),
        Column("observed_shift", "DOUBLE", "the length of the shift in `segment_direction`"),
        Column("cosine", "DOUBLE", "between the mean displacement and that observed shift"),
        Column("share", "DOUBLE", "the mean displacement along the observed shift, over that shift's length"),
        Column("share_low", "DOUBLE", "of a 95% bootstrap interval over the sampled pairs"),
        Column("share_high", "DOUBLE", "likewise"),
    ),
)

TABLES = (REENCODING,)
