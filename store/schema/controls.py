"""The tables of the polysemy model and of the re-encodings, which `analyze` writes."""

from . import LAYER, TYPE, TYPE_ID, Column, Table

POLYSEMY_SAMPLE = Table(
    "polysemy_sample",
    "a sampled token whose type has a dictionary entry",
    (
        LAYER,
        Column("token_id", "BIGINT", "the store's row"),
        TYPE_ID,
        TYPE,
        Column("count", "BIGINT", "its type's tokens in the run"),
        Column("senses", "BIGINT", "its type's senses in the dictionary"),
        Column("silhouette", "DOUBLE", "as in `silhouettes`"),
        Column("loo_silhouette", "DOUBLE", "likewise"),
    ),
)
POLYSEMY_MODEL = Table(
    "polysemy_model",
    "a coefficient of the linear model",
    (
        LAYER,
        Column("outcome", "VARCHAR", "`silhouette`, as in the paper, or `loo_silhouette`"),
        Column("term", "VARCHAR", "`intercept`, `log_frequency` or `log_senses`; logarithms are natural"),
        Column("estimate", "DOUBLE", "by least squares; NULL if the sample cannot separate the terms"),
        Column("std_error", "DOUBLE", "clustered by type"),
        Column("low", "DOUBLE", "of a 95% interval from that error"),
        Column("high", "DOUBLE", "likewise"),
        Column("log10_p", "DOUBLE", "from that error"),
        Column("naive_std_error", "DOUBLE", "if tokens were independent, as the paper takes them to be"),
        Column("source", "VARCHAR", "the dictionary, with its checksum"),
    ),
)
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

TABLES = (POLYSEMY_SAMPLE, POLYSEMY_MODEL, REENCODING)
