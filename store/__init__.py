"""The formats of a run: its Zarr store, its tables, and how to read them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..api.run import Run, open_run

__all__ = ["Run", "open_run"]


def __getattr__(name: str) -> Any:
    # These were public here in 1.0. They come from above, where every analysis's tables are known.
    if name in __all__:
        from ..api import run

        return getattr(run, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
