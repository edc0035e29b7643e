"""The table of centroids."""

from ...store.schema import LAYER, TYPE, TYPE_ID, Column, Table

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

TABLES = (CENTROIDS,)
