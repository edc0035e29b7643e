"""Results as artifacts in Prefect's UI."""

from collections.abc import Sequence
from typing import Any

from prefect.artifacts import create_table_artifact

from ..sql.named import named_rows
from ..store.run import Run


def publish_table(key: str, description: str, rows: Sequence[dict[str, Any]]) -> None:
    create_table_artifact(list(rows), key=key, description=description)


def publish_summary(run: Run, key: str) -> None:
    publish_table(key, "Headline figures", named_rows(run, "headlines"))
