"""The formats of a run: its Zarr store, its tables, and how to read them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .run import Run, open_run

__all__ = ["Run", "open_run"]


def __getattr__(name: str) -> Any:
    # On first use, so that importing one of this package's small modules does not load NumPy and DuckDB.
    if name in __all__:
        from . import run

        return getattr(run, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
